"""A virtual environment points at one checkout. Started inside another, such as a worktree, run that one's code."""

import os
import sys
from pathlib import Path

from hardpan.config.locations import checkout_root


def switch_to_enclosing_checkout() -> None:
    """Replace this process if the working directory lies in a checkout other than the one that was imported."""
    imported, here = checkout_root(), Path.cwd().resolve()
    enclosing = next(filter(_is_checkout, [here, *here.parents]), None)
    if imported is None or enclosing in (None, imported):
        return
    source, path = str(Path(str(enclosing), "src")), os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if path[0] != source:
        print(f"Using the code in {enclosing}", file=sys.stderr, flush=True)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [source, *path]))}
        os.execve(sys.executable, [sys.executable, "-m", "app", *sys.argv[1:]], environment)


def _is_checkout(folder: Path) -> bool:
    marks = (".git", "conf/config.yaml", "src/hardpan/__init__.py")
    return all(os.path.exists(folder / mark) for mark in marks) and folder.stat().st_uid == os.getuid()  # noqa: PTH110
