"""Training's live progress bar. Without a terminal it prints a line now and then instead."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from hardpan.formats.scalars import SECONDS

_SECONDS_BETWEEN_LINES = 15
_SHARES = {"full": "full", "close": "close", "partial": "partial", "total_negative": "neg"}

Show = Callable[[int, float, Mapping[str, float | None]], None]


def _summary(iteration: int, used: float, scalars: Mapping[str, float | None]) -> str:
    minutes, seconds = divmod(round((scalars[SECONDS] or 0) * max(1 - used, 0) / used), 60)
    words = [
        f"it {iteration}",
        f"ETA {minutes}:{seconds:02}",
        f"{(scalars['Performance/samples_per_second'] or 0) / 1000:.0f}k/s",
        f"level {scalars['Curriculum/level']:.0f}",
    ]
    for key, word in _SHARES.items():
        if (share := scalars[f"Episode Termination/last_{key}"]) is not None:
            words.append(f"{word} {share:.0%}")
    return "  ".join(words)


@contextlib.contextmanager
def training_progress(console: Console) -> Iterator[Show]:
    """Yields a function of the iteration, the share of the budget used, and the iteration's scalars."""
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
