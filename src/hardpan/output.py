"""What Hardpan has to tell. It is logged, so the library prints nothing, and the command line shows it."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TextIO

from pydantic_core import to_jsonable_python

LOG = logging.getLogger("hardpan")

# The streams and file descriptors that the innermost `others_output_to` took the place of.
_heard: ContextVar[tuple[Sequence[TextIO], Sequence[int]] | None] = ContextVar("heard", default=None)


@dataclass(frozen=True)
class Progress:
    share: float
    text: str

    def __str__(self) -> str:
        return f"{self.share:4.0%}  {self.text}"


def say(what: object, style: str = "") -> None:
    """Tell of progress or of a result: a line of plain text, a `Table`, or anything that rich can render."""
    _log(logging.INFO, what, style)


def warn(text: str) -> None:
    _log(logging.WARNING, text)


def show_progress(progress: Progress, level: int) -> None:
    """A terminal redraws one line at any level. A log gets a line at `logging.INFO`."""
    _log(level, progress)


def _log(level: int, what: object, style: str = "") -> None:
    heard = _heard.get()
    with _redirected(*heard) if heard else contextlib.nullcontext():
        LOG.log(level, what, extra={"style": style})


@contextlib.contextmanager
def others_output_to(log: TextIO) -> Iterator[None]:
    """What libraries print goes to `log`, while what Hardpan says is still heard."""
    streams = sys.stdout, sys.stderr
    with _redirected([log, log], [log.fileno()] * 2) as descriptors:
        token = _heard.set((streams, descriptors))
        try:
            yield
        finally:
            _heard.reset(token)


@contextlib.contextmanager
def _redirected(streams: Sequence[TextIO], descriptors: Sequence[int]) -> Iterator[list[int]]:
    """Also at the level of file descriptors, where Warp's compiler and other native code print."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = [os.dup(1), os.dup(2)]
    try:
        for number, descriptor in enumerate(descriptors, start=1):
            os.dup2(descriptor, number)
        with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
            yield saved
    finally:
        for number, original in enumerate(saved, start=1):
            os.dup2(original, number)
            os.close(original)


def as_plain_data(document: Any) -> Any:
    """As strict JSON holds it: paths become text, NumPy's values plain ones, and what is not finite becomes None."""
    plain = to_jsonable_python(document, fallback=lambda value: value.tolist())
    return json.loads(json.dumps(plain), parse_constant=lambda _: None)
