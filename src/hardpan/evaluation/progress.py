"""How far a command's episodes have come, and the time left. Nothing is said of a command that ends in seconds."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from time import monotonic

import numpy as np

from hardpan.output import Progress, show_progress

_QUIET_SECONDS = 3
_SECONDS_BETWEEN_REDRAWS, _SECONDS_BETWEEN_LINES = 0.5, 15


class Tracker:
    """Counts the steps of episodes that are played in waves. An episode's length is known only once it has ended.

    Those to come are taken to last like the `lengths` [steps] of others, or else until their time limit.
    """

    def __init__(self, episodes: int, lengths: Sequence[int] = ()) -> None:
        self._total, self._lengths = episodes, list(lengths)
        self._waiting, self._running, self._limit = episodes, 0, 0
        self._wave: list[int] = []  # the lengths of this wave's episodes that have ended
        self._step = self._steps_done = self._steps_timed = 0
        self._began: float | None = None
        self._next_redraw = self._next_line = 0.0

    def begin_wave(self, episodes: int, limit: int) -> None:
        # The first of a wave to end are its shortest, so only whole waves say what is typical.
        self._lengths += self._wave
        self._waiting, self._running, self._limit = max(self._waiting - episodes, 0), episodes, limit
        self._wave, self._step = [], 0

    def stepped(self, still_running: int) -> None:
        self._step += 1
        self._steps_done += self._running
        self._steps_timed += 0 if self._began is None else self._running
        self._wave += [self._step] * (self._running - still_running)
        self._running, now = still_running, monotonic()
        if self._began is None:  # the first step may have compiled kernels
            self._began, self._next_redraw, self._next_line = now, now + _QUIET_SECONDS, now + _SECONDS_BETWEEN_LINES
        elif now >= self._next_redraw:
            self._next_redraw, is_line = now + _SECONDS_BETWEEN_REDRAWS, now >= self._next_line
            if is_line:  # ever more rarely, so that hours of it fit on a page
                self._next_line = now + max(_SECONDS_BETWEEN_LINES, (now - self._began) / 20)
            show_progress(self._progress(now - self._began), logging.INFO if is_line else logging.DEBUG)

    def _progress(self, seconds: float) -> Progress:
        lengths = np.array(self._lengths or [self._limit])
        longer = lengths[lengths > self._step]
        expected = longer.mean() if len(longer) else self._limit
        steps_left = float(self._running * max(expected - self._step, 0) + self._waiting * lengths.mean())
        minutes, rest = divmod(round(seconds * steps_left / self._steps_timed), 60)
        ended = self._total - self._waiting - self._running
        left = f"{'about' if self._lengths else 'up to'} {minutes}:{rest:02} left"
        share = self._steps_done / (self._steps_done + steps_left)
        return Progress(share, f"{ended:,} of {self._total:,} episodes have ended, {left}")


_tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


@contextlib.contextmanager
def tracking(episodes: int, lengths: Sequence[int] = ()) -> Iterator[Tracker]:
    """Within another such block, the episodes count towards that one's."""
    if outer := _tracker.get():
        yield outer
        return
    token = _tracker.set(tracker := Tracker(episodes, lengths))
    try:
        yield tracker
    finally:
        _tracker.reset(token)
