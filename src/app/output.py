"""Stdout: its reader may leave, and under `json=true` it carries one JSON document and nothing else."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console


class LastingConsole(Console):
    """When the reader leaves, as `head` does, the work goes on unseen. Rich would exit, and so fail a run."""

    def on_broken_pipe(self) -> None:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Also at the level of file descriptors, because native code and child processes print there."""
    sys.stdout.flush()
    stdout, saved = sys.stdout, os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def as_json(document: Any) -> str:
    """Strict JSON: paths become text, NumPy's values become plain ones, and what is not finite becomes null."""
    plain = to_jsonable_python(document, fallback=lambda value: value.tolist())
    return json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=2)
