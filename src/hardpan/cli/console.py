"""What the terminal shows: progress, and under `json=true` one JSON document on stdout and nothing else."""

import contextlib
import json
import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.control import Control
from rich.progress import BarColumn, Progress, TextColumn
from rich.segment import ControlType
from rich.text import Text

from hardpan import output
from hardpan.output import LOG, as_plain_data
from hardpan.runs.scalars import SECONDS, SHARE_PREFIX, Show
from hardpan.viewing.tables import Table, print_line

_SECONDS_BETWEEN_LINES = 15
_BAR_WIDTH = 20
_SHARES = {"success": "success", "total_negative": "neg"}
_SCOOP_SHARES = {"full": "full", "close": "close", "partial": "partial", "total_negative": "neg"}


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
    return json.dumps(as_plain_data(document), indent=2)


class _Printer(logging.Handler):
    """What the library says goes to stdout, and its warnings to stderr."""

    _shows_bar = False

    def emit(self, record: logging.LogRecord) -> None:
        self.clear_bar()
        if isinstance(record.msg, output.Progress):
            self._progress(record.msg, record.levelno)
        elif record.levelno >= logging.WARNING:
            print_line(LastingConsole(stderr=True), f"warning: {record.getMessage()}", "yellow")
        elif isinstance(record.msg, Table):
            record.msg.print(stdout_console())
        elif isinstance(record.msg, str):
            print_line(stdout_console(), record.getMessage(), getattr(record, "style", ""))
        else:
            stdout_console().print(record.msg, soft_wrap=isinstance(record.msg, Text))

    def _progress(self, progress: output.Progress, level: int) -> None:
        # Rich's live display draws from a thread, at moments when stdout may lead to a benchmark's log.
        console = stdout_console()
        if console.is_interactive:
            done = round(_BAR_WIDTH * progress.share)
            line = Text.assemble(("━" * done, "bar.complete"), ("━" * (_BAR_WIDTH - done), "bar.back"), f" {progress}")
            line.truncate(console.width - 1)
            console.print(line, end="")
            self._shows_bar = True
        elif level >= logging.INFO:
            print_line(console, str(progress))

    def clear_bar(self) -> None:
        if self._shows_bar:
            stdout_console().control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))
            self._shows_bar = False


@contextlib.contextmanager
def printing() -> Iterator[None]:
    """Show what the library says inside this block."""
    printer, level = _Printer(), LOG.level
    LOG.addHandler(printer)
    LOG.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        printer.clear_bar()
        LOG.removeHandler(printer)
        LOG.setLevel(level)


def stdout_console() -> Console:
    return LastingConsole(highlight=False)


def _summary(iteration: int, used: float, scalars: Mapping[str, float | None]) -> str:
    minutes, seconds = divmod(round((scalars[SECONDS] or 0) * max(1 - used, 0) / used), 60)
    words = [
        f"it {iteration}",
        f"ETA {minutes}:{seconds:02}",
        f"{(scalars['Performance/samples_per_second'] or 0) / 1000:.0f}k/s",
        f"level {scalars['Curriculum/level']:.0f}",
    ]
    for key, word in (_SCOOP_SHARES if f"{SHARE_PREFIX}full" in scalars else _SHARES).items():
        if (share := scalars[SHARE_PREFIX + key]) is not None:
            words.append(f"{word} {share:.0%}")
    return "  ".join(words)


@contextlib.contextmanager
def training_progress() -> Iterator[Show]:
    """Yields a function of the iteration, the share of the budget used, and the iteration's scalars."""
    console = stdout_console()
    bar = Progress(BarColumn(), TextColumn("{task.description}"), console=console, refresh_per_second=2)
    task, last_line = bar.add_task("starting", total=1), 0.0

    def show(iteration: int, used: float, scalars: Mapping[str, float | None]) -> None:
        nonlocal last_line
        if console.is_terminal:
            bar.update(task, completed=used, description=_summary(iteration, used, scalars))
        elif used >= 1 or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            console.print(f"{min(used, 1):4.0%}  {_summary(iteration, used, scalars)}", soft_wrap=True)

    with bar if console.is_terminal else contextlib.nullcontext():
        yield show
