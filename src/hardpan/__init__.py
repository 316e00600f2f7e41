"""Train, benchmark and track policies that dig with an excavator.

The public names load on first use, so that importing the package costs neither torch nor Warp.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hardpan.config import load_config
    from hardpan.deploy.controller import Controller
    from hardpan.deploy.ground import HeightMap
    from hardpan.errors import HardpanError
    from hardpan.evaluation import evaluate
    from hardpan.learning.train import train
    from hardpan.policies.loading import as_policy, load_policy
    from hardpan.task.env import make_env

__all__ = [
    "Controller",
    "HardpanError",
    "HeightMap",
    "as_policy",
    "evaluate",
    "load_config",
    "load_policy",
    "make_env",
    "train",
]

if sys.platform == "win32":  # Jobs, locks and stopping a run rest on POSIX signals and files.
    _refusal = "Hardpan does not run on Windows itself. Install WSL 2 with `wsl --install`, and use Hardpan inside it."
    # The command line ends with the message alone, and a program gets an error that it can catch.
    _is_command = sys.orig_argv[1:3] == ["-m", "app"] or sys.argv[0].removesuffix(".exe").endswith("hardpan")
    raise SystemExit(f"error: {_refusal}") if _is_command else ImportError(_refusal)

# rsl_rl imports GitPython, which otherwise raises on a machine without git.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

_HOMES = {
    "Controller": "deploy.controller",
    "HardpanError": "errors",
    "HeightMap": "deploy.ground",
    "as_policy": "policies.loading",
    "evaluate": "evaluation",
    "load_config": "config",
    "load_policy": "policies.loading",
    "make_env": "task.env",
    "train": "learning.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hardpan' has no attribute '{name}'")
    return getattr(importlib.import_module(f"hardpan.{_HOMES[name]}"), name)
