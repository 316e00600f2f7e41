"""Under `json=true`, stdout carries one JSON document and nothing else."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python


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
