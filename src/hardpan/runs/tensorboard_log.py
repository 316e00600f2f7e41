"""Training scalars as a TensorBoard event file."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from hardpan.runs.scalars import ITERATION, Row


class TensorboardLog:
    """Writes in the caller's thread: a row takes under a millisecond, and a full disk is an ordinary OSError."""

    def __init__(self, folder: Path, first_iteration: int) -> None:
        folder.mkdir(exist_ok=True)
        # TensorBoard reads a folder's files in the order of their names.
        file = (folder / f"events.out.tfevents.{time.time():.6f}.hardpan").open("wb", buffering=0)
        self._writer = RecordWriter(file)
        self._write(file_version="brain.Event:2")
        # On this event TensorBoard forgets what earlier files hold from that step on.
        self._write(step=first_iteration, session_log=SessionLog(status=SessionLog.START))

    def write(self, row: Row) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != ITERATION]
        self._write(step=int(row[ITERATION]), summary=Summary(value=values))

    def close(self) -> None:
        self._writer.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
