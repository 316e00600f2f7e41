"""Copies for jobs to run from, so that later edits do not reach them: the code, and the files that a config reads."""

import importlib.util
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hardpan.config import Config, fingerprint
from hardpan.config.files import PACKAGE_DIR, checkout_root, is_yaml, with_home
from hardpan.config.keys import all_values
from hardpan.config.modes import RunSelection
from hardpan.config.own_modules import allowed_modules, modules_named_by
from hardpan.errors import HardpanError
from hardpan.runs.references import locate_checkpoint, select_runs

MAX_MEGABYTES = 200
_NEVER_COPIED = (".pyc", ".pem", ".key", ".env")
_POLICY_KEYS = ("policy", "policies", "init_from")
_PART_OF_THE_CODE = ("scripted:", "bundled:")
_WRITTEN = ("output_root", "ledger_dir", "batch")


def snapshot_code(target: Path, configs: Sequence[Config]) -> None:
    """Fill `target/src` and `target/conf`. The ledger, outputs, hidden files and what git ignores stay out."""
    leave_out = {folder.resolve() for cfg in configs for folder in (cfg.output_root, cfg.ledger_dir)}
    if root := checkout_root():
        sources = {root / "src": target / "src", root / "conf": target / "conf"}
    else:
        sources = {PACKAGE_DIR.parent / name: target / "src" / name for name in ("app", "hardpan")}
    for package in _users_packages(_modules_of_jobs(configs)):
        sources.setdefault(package, target / "src" / package.name)
    _copy(
        {
            copy / file.relative_to(source): file
            for source, copy in sources.items()
            for file in _files(source)
            if not any(folder in file.parents and folder not in source.parents for folder in leave_out)
        }
    )


def snapshot_configs(source: Path, target: Path) -> None:
    """The YAML files of a `--config-dir`, without any runs and site file that lie among them."""
    target.mkdir(parents=True)
    files = [file for depth in ("*", "*/*", "*/*/*") for file in source.glob(depth) if is_yaml(file)]
    wanted = [file for file in files if file.stem != "site" and _is_code(file.relative_to(source))]
    _copy({target / file.relative_to(source): file for file in wanted if not (file.parent / "run.json").exists()})


def _copy(files: dict[Path, Path]) -> None:
    if sum(file.stat().st_size for file in files.values()) > MAX_MEGABYTES * 1e6:
        largest = max(files.values(), key=lambda file: file.stat().st_size)
        raise HardpanError(f"The code snapshot would exceed {MAX_MEGABYTES} MB. Its largest file is {largest}.")
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    try:
        listing = ["git", "-C", str(source), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split("\0")[:-1]
    except (OSError, subprocess.CalledProcessError):
        names = []
    # Git lists nothing outside a repository, nor inside an ignored folder such as `.venv`.
    files = [source / name for name in names] or source.rglob("*")
    return [file for file in files if file.is_file() and _is_code(file.relative_to(source))]


def _is_code(path: Path) -> bool:
    return path.suffix not in _NEVER_COPIED and not any(part.startswith(".") for part in path.parts)


def _modules_of_jobs(configs: Sequence[Config]) -> set[str]:
    """A policy brings observation terms that the config does not name, so other modes get all that are allowed."""
    named = {module for cfg in configs for module in modules_named_by(cfg)}
    return named if all(cfg.mode == "train" for cfg in configs) else named | allowed_modules()


def _users_packages(modules: Iterable[str]) -> Iterator[Path]:
    """The packages that hold these modules, unless they are installed copies."""
    installed = [Path(sysconfig.get_path(kind)).resolve() for kind in ("purelib", "platlib", "stdlib")]
    for package in {module.partition(".")[0] for module in modules} - {"__main__"}:
        spec = importlib.util.find_spec(package)
        places = (spec.submodule_search_locations or [str(spec.origin)] * spec.has_location) if spec else []
        paths = [Path(place).resolve() for place in places]
        yield from (path for path in paths if not any(map(path.is_relative_to, installed)))


def input_files(cfg: Config) -> dict[str, Path]:
    """Absolute paths by dotted key. A policy that cannot be found is refused now, and not when its job starts."""
    files = {}
    for key, value in all_values(cfg.model_dump()):
        if key.partition(".")[0] in _POLICY_KEYS and isinstance(value, str):
            if not value.startswith(_PART_OF_THE_CODE):
                files[key] = _policy_file(value, cfg).absolute()
        elif isinstance(value, Path) and key not in _WRITTEN and value.exists():
            files[key] = value.absolute()
    return files


def refuse_local_references(cfg: Config, host: str) -> None:
    """Refuse options that would mean something else on `host`, and that a copy cannot stand in for."""
    if getattr(cfg.options, "batch", None):
        raise HardpanError(f"batch= names a folder here, but the job runs on {host}. mode=sync fetches its results.")
    if isinstance(cfg.options, RunSelection) and (cfg.options.runs or cfg.options.sweep):
        for run in select_runs(cfg.output_root, cfg.options.runs, cfg.options.sweep):
            if not ((job := run.info().job) and job.host == host):
                raise HardpanError(f"{run.id} was not trained on {host}. Name it in policies=[...] to send it there.")


def copy_input(file: Path, folder: Path) -> Path:
    """Copy a file or folder into `folder` under its own name, once however many points read it."""
    copy = folder / fingerprint(str(file)) / file.name
    if not copy.exists():
        copy.parent.mkdir(parents=True)
        if file.is_dir():
            shutil.copytree(file, copy)
        else:
            # An exported policy keeps its manifest beside it.
            for part in {file, *filter(Path.is_file, [file.with_suffix(".json")])}:
                shutil.copyfile(part, copy.with_name(part.name))
    return copy


def _policy_file(reference: str, cfg: Config) -> Path:
    if not reference.endswith(".onnx"):
        return locate_checkpoint(reference, cfg.output_root, cfg.ledger_dir).path
    if not (file := with_home(reference)).is_file():
        raise HardpanError(f"There is no policy file {reference}.")
    return file
