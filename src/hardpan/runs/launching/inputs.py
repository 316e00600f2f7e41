"""The files that a config reads: policies, banks and surveys. A remote job needs copies of them."""

import shutil
from pathlib import Path

from hardpan.config import Config, fingerprint
from hardpan.config.keys import all_values
from hardpan.config.modes._runs import RunSelection
from hardpan.config.user_files import with_home
from hardpan.errors import HardpanError
from hardpan.runs.references import locate_checkpoint, select_runs

_POLICY_KEYS = ("policy", "policies", "init_from")
_PART_OF_THE_CODE = ("scripted:", "bundled:")
_WRITTEN = ("output_root", "ledger_dir", "batch")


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
