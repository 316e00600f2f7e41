"""`mode=export`: a checkpoint as files that a robot can run."""

import shlex
from typing import Any

from app.command import Command
from hardpan.config.modes.export import Options
from hardpan.errors import HardpanError, import_extra
from hardpan.formats.export import MANIFEST_FILE, ONNX_FILE, TORCHSCRIPT_FILE
from hardpan.report.tables import say
from hardpan.runs.folder import slug


def run(command: Command, options: Options) -> dict[str, Any]:
    assert options.policy is not None
    cfg, console = command.cfg, command.console
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "export")

    from hardpan.learning.export import export_policy
    from hardpan.learning.policies import load_policy
    from hardpan.learning.trained import TrainedPolicy

    policy = load_policy(options.policy, cfg.output_root, cfg.ledger_dir)
    if not isinstance(policy, TrainedPolicy):
        raise HardpanError(f"policy: {options.policy} is not a checkpoint. Give a run, a model_N.pt or bundled:NAME.")
    name = f"{slug(policy.checkpoint.run_id)}-{policy.checkpoint.iteration}-{policy.describe()['sha256'][:8]}"
    export = export_policy(policy, cfg, (options.output_dir or cfg.output_root / "exports" / name).absolute())

    golden, folder = export.manifest.golden, export.folder
    say(console, f"Exported {policy.name} to {folder}")
    say(console, f"Checked on a golden episode of {len(golden.actions)} steps, which ended in {golden.outcome}:")
    for file, error in export.errors.items():
        say(console, f"  {file} is within {error:.1e} of the checkpoint ({golden.tolerance:g} is allowed)")
    say(console, f"To benchmark it: python -m app mode=benchmark {shlex.quote(f'policy={folder / ONNX_FILE}')}")
    return {
        "onnx": folder / ONNX_FILE,
        "torchscript": folder / TORCHSCRIPT_FILE,
        "manifest": folder / MANIFEST_FILE,
        "errors": export.errors,
    }
