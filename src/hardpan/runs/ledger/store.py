"""Reading and appending the ledger's records."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, timedelta
from pathlib import Path

from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.runs.info import RunInfo
from hardpan.runs.ledger.conditions import read_conditions
from hardpan.runs.ledger.former_pages import former_lines
from hardpan.runs.ledger.page_blocks import ARCHIVE, INDEX, LATEST, generate_pages
from hardpan.runs.ledger.page_files import rewrite_pages
from hardpan.runs.ledger.records import (
    RECORD,
    AnyRecord,
    History,
    Promotion,
    Record,
    Retraction,
    histories,
    news,
    promotions_in_force,
)
from hardpan.storage.atomic import locked, remove_unfinished, write_text
from hardpan.storage.documents import FormatError, read_model, write_json
from hardpan.storage.redaction import on_every_text, shareable

_DECISIONS = ("-promotion.json", "-retraction.json")
_GIT_FILES = {
    ".gitignore": ".lock\n.*.unfinished\n",
    # Git keeps both sides of a page, which the next rewrite puts in order. Checksummed files keep their line ends.
    ".gitattributes": "/*.md merge=union\n/promoted/** -text\n",
}


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: dict[str, Record] = {}
        self.damaged: dict[str, str] = {}  # a message for each record that could not be read
        self._page_of: dict[str, str] = {}

    def records(self) -> list[Record]:
        """Every record, oldest first. One that cannot be read is skipped with a warning."""
        for path in self._record_files():
            if path not in self._seen and path not in self.damaged:
                try:
                    self._seen[path] = _read_record(Path(path))
                except FormatError as error:
                    kept = "latest.md, the index" if path.endswith(_DECISIONS) else "the index"
                    self.damaged[path] = (
                        f"{error} Until it is mended, {kept} and the section of its run will not change."
                    )
                    warn(self.damaged[path])
        return _in_order(self._seen)

    def histories(self) -> dict[str, History]:
        return histories(self.records())

    def champion(self, condition: str) -> Promotion | None:
        promotions = promotions_in_force(self.decisions(), condition)
        return promotions[-1] if promotions else None

    def page_of(self, run_id: str) -> Path:
        """The page that held this run's section at the last rewrite."""
        return self.folder / self._page_of.get(run_id, "done.md")

    def promoted_folder(self, promotion: Promotion) -> Path:
        return self.folder / "promoted" / promotion.condition / promotion.folder

    def publish(self, runs: Iterable[RunInfo], also: Sequence[Record] = ()) -> None:
        """Append what is new in these runs' `run.json`, then the records `also`, and rewrite the pages."""
        with self.writing():
            known = self.histories()
            whole = [info for info in runs if info.run_id not in self.damaged_runs()]
            for record in (*(record for info in whole for record in news(info, known.get(info.run_id))), *also):
                self.append(record)

    def publish_or_warn(self, info: RunInfo) -> None:
        """For a run in progress, which a read-only or broken ledger must not stop."""
        try:
            if not info.smoke:
                self.publish([info])
        except HardpanError as error:
            warn(f"The ledger was not updated; mode=status will catch up. {error}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer for the length of the block, and rewrite the pages after it."""
        with locked(self.folder / ".lock", wait=120, refusal=f"Another process keeps {self.folder} locked."):
            for folder in (self.folder, self.folder / ARCHIVE):
                remove_unfinished(folder, "")
            for name, content in _GIT_FILES.items():
                if not (self.folder / name).exists():
                    write_text(self.folder / name, content)
            yield
            self._rewrite_pages()

    def _rewrite_pages(self) -> None:
        records, damaged = self.records(), self.damaged_runs()
        layout = generate_pages(records, read_conditions(self.folder), without=damaged)
        self._page_of = layout.page_of
        if any(path.endswith(_DECISIONS) for path in self.damaged):
            del layout.pages[LATEST]
        if damaged and (self.folder / INDEX).exists():
            del layout.pages[INDEX]
        attributes = self.folder / ARCHIVE / ".gitattributes"
        if any(name.startswith(f"{ARCHIVE}/") for name in layout.pages) and not attributes.exists():
            write_text(attributes, "/*.md merge=union\n")
        rewrite_pages(self.folder, layout, lambda: former_lines(records), damaged)

    def append(self, record: Record) -> None:
        """Store a record, without secrets or home paths. Call it inside `writing`."""
        if isinstance(record, Promotion | Retraction) and (earlier := self.decisions()):
            # Their order decides which is the champion, and a teammate's clock may run ahead of ours.
            record = record.model_copy(update={"at": max(record.at, earlier[-1].at + timedelta(microseconds=1))})
        name = f"{record.at.astimezone(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}-{record.event}.json"
        document = on_every_text(record.model_dump(mode="json"), shareable) | {"run_id": record.run_id}
        write_json(self.folder / "records" / record.run_id / name, RECORD, document)

    def decisions(self) -> list[Record]:
        """Promotions and retractions. A damaged one is an error, since skipping it could name another checkpoint."""
        paths = [path for path in self._record_files() if path.endswith(_DECISIONS)]
        return _in_order({path: _read_record(Path(path)) for path in paths})

    def damaged_runs(self) -> set[str]:
        return {Path(path).parent.name for path in self.damaged}

    def _record_files(self) -> Iterator[str]:
        for folder, _, names in os.walk(self.folder / "records"):
            yield from (f"{folder}/{name}" for name in names if name.endswith(".json") and not name.startswith("."))


def _read_record(path: Path) -> Record:
    return read_model(path, RECORD, AnyRecord).root


def _in_order(by_path: dict[str, Record]) -> list[Record]:
    return [by_path[path] for path in sorted(by_path, key=lambda path: (by_path[path].at, path))]
