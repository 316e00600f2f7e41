"""From what a user types to a policy."""

from collections.abc import Collection, Iterable
from pathlib import Path

from hardpan.config import Config, load_config
from hardpan.config.files import with_home
from hardpan.deploy.manifest import MANIFEST_FILE, ONNX_FILE, TORCHSCRIPT_FILE
from hardpan.deploy.onnx_policy import OnnxPolicy
from hardpan.errors import HardpanError, nearest_choice
from hardpan.policies.base import Actor, Policy, as_policy
from hardpan.policies.scripted import SCRIPTS, ScriptedPolicy
from hardpan.policies.trained import TrainedPolicy
from hardpan.runs.folder import runs_folder
from hardpan.runs.references import PROMOTED, locate_checkpoint

__all__ = ["Actor", "Policy", "as_policy", "load_policies", "load_policy"]

BUNDLED_FOLDER = Path(__file__).with_name("bundled")


def load_policy(
    reference: str | Path, output_root: str | Path | None = None, ledger_dir: str | Path | None = None
) -> Policy:
    """Load a run, `RUN@N`, a `.pt` or `.onnx` file, `scripted:NAME`, `bundled:NAME` or `promoted:CONDITION`.

    Runs and promotions are looked up under the config's default folders unless others are given.
    """
    reference = str(reference)
    kind, _, name = reference.partition(":")
    if kind == "scripted":
        return ScriptedPolicy(_one_of(SCRIPTS, kind, name))
    if kind == "bundled":
        name = _one_of(_bundled_names(), kind, name)
        return TrainedPolicy(BUNDLED_FOLDER / f"{name}.pt", reference, name=reference)
    if reference.endswith(".onnx"):
        return OnnxPolicy(with_home(reference).absolute())
    if output_root is None or ledger_dir is None:
        defaults = load_config([])
        output_root, ledger_dir = output_root or defaults.output_root, ledger_dir or defaults.ledger_dir
    try:
        found = locate_checkpoint(reference, Path(output_root), Path(ledger_dir))
    except HardpanError as error:
        if meant := _probably_meant(reference):
            raise HardpanError(f"'{reference}' is no run and no policy. Did you mean '{meant}'?") from error
        raise
    in_own_runs = not reference.startswith(PROMOTED) and found.path.parent.parent == runs_folder(Path(output_root))
    pinned = f"{found.run_id}@{found.iteration}" if in_own_runs and found.iteration is not None else None
    return TrainedPolicy(found.path, pinned)


def load_policies(cfg: Config, references: Iterable[str]) -> list[Policy]:
    return [load_policy(reference, cfg.output_root, cfg.ledger_dir) for reference in references]


def _bundled_names() -> list[str]:
    return [path.stem for path in BUNDLED_FOLDER.glob("*.pt")]


def _probably_meant(reference: str) -> str | None:
    """The policy behind a name that lacks its prefix, or behind an export's folder or one of its other files."""
    for kind, names in (("bundled", _bundled_names()), ("scripted", SCRIPTS)):
        if reference in names:
            return f"{kind}:{reference}"
    path = with_home(reference)
    onnx = (path.parent if path.name in (TORCHSCRIPT_FILE, MANIFEST_FILE) else path) / ONNX_FILE
    return str(onnx) if onnx.is_file() else None


def _one_of(names: Collection[str], kind: str, name: str) -> str:
    if name not in names:
        raise HardpanError(f"There is no policy '{kind}:{name}'. {nearest_choice(name, names)}")
    return name
