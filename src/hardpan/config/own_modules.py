"""Which modules Hardpan may import for terms and rubrics.

Importing runs code, and a stored file can name any module. So a module must first be named by this user: in a config
that they compose, which is remembered for later commands, or in an environment variable.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from hardpan.config.files import decoded
from hardpan.config.keys import all_values
from hardpan.config.names import GRADING_TERMS
from hardpan.config.root import Config
from hardpan.errors import HardpanError

ALLOW_VARIABLE = "HARDPAN_ALLOW_MODULES"

_NAMES_CODE = re.compile(r"rubric|task\.terminations\.\d+|task\..*\.func", re.DOTALL)
_MODULE = re.compile(r"\w[\w.]*")

# For a home folder that cannot be written.
_named_in_this_process: set[str] = set()


def modules_named_by(cfg: Config) -> set[str]:
    values = all_values({"task": cfg.task.model_dump(), "rubric": getattr(cfg.options, "rubric", None)})
    references = [(key, value) for key, value in values if value and _NAMES_CODE.fullmatch(key)]
    # A term without a colon is built in.
    return {value.partition(":")[0] for key, value in references if ":" in value or key == "rubric"} - {GRADING_TERMS}


def allow_modules_of(cfg: Config) -> None:
    """For a config that comes from the user's own files and overrides alone."""
    named = set(filter(_MODULE.fullmatch, modules_named_by(cfg)))
    _named_in_this_process.update(named)
    if named and (new := named - _remembered()):
        with suppress(OSError):
            _list_file().parent.mkdir(parents=True, exist_ok=True)
            with _list_file().open("a", encoding="utf-8") as file:
                file.write("".join(f"\n{name}" for name in sorted(new)))


def allowed_modules() -> set[str]:
    given = _MODULE.findall(os.environ.get(ALLOW_VARIABLE, ""))
    return {*given, *_named_in_this_process, *_remembered()}


def require_allowed(module: str) -> None:
    """A module that is already imported has no code left to run."""
    if not _MODULE.fullmatch(module):
        raise HardpanError(f"{module!r} is not the name of a module. Write package.module:function.")
    if module != GRADING_TERMS and module not in sys.modules and module not in allowed_modules():
        raise HardpanError(
            f"This needs the Python module '{module}', which a stored file names and none of your configs has named. "
            f"Importing it runs its code.\nIf you trust it, set {ALLOW_VARIABLE}={module}, "
            f"or add the name to {_list_file()}."
        )


def _list_file() -> Path:
    """Not under `output_root`, which a stored config chooses and into which others' files are copied."""
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "hardpan", "modules.txt").expanduser()


def _remembered() -> set[str]:
    try:
        return set(filter(_MODULE.fullmatch, decoded(_list_file().read_bytes()).splitlines()))
    except OSError:
        return set()
