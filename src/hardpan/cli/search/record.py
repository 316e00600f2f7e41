"""`search.json`: what a search is about, each point that it has drawn, and what became of it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import AwareDatetime, BaseModel, Field

from hardpan.cli.command import Command
from hardpan.config import Config, differences, stored_config
from hardpan.errors import HardpanError
from hardpan.runs.info import now
from hardpan.storage.documents import Format, read_model, write_json
from hardpan.storage.redaction import on_every_text, without_secrets

SEARCH = Format("search", version=1)
# Where a point runs and what it is called. These may change while a search goes on.
FREE_KEYS = (
    *("output_root", "ledger_dir", "json", "dry_run", "label", "purpose", "sweep"),
    *("cluster", "device", "threads", "logger", "save_interval"),
)

Compose = Callable[[Sequence[str]], Command]  # from the overrides that a sweeper chose


class Entry(BaseModel):
    point: list[str]  # sorted
    deaths: int = 0  # times that the submitter was killed while it ran this point itself
    document: dict[str, Any] | None = None  # once it has ended, with its `score`


class Record(BaseModel):
    began: AwareDatetime = Field(default_factory=now)
    space: dict[str, str]  # the range of each key, and the direction
    sample: list[str]  # one point, whose config shows whether the other settings are still the same
    config: dict[str, Any]
    entries: list[Entry] = Field(default_factory=list)

    @classmethod
    def new(cls, space: dict[str, str], sample: Sequence[str], cfg: Config) -> Self:
        return cls(space=space, sample=list(sample), config=_stored(cfg))

    @classmethod
    def read(cls, file: Path) -> Self:
        return read_model(file, SEARCH, cls)

    def save(self, file: Path) -> None:
        write_json(file, SEARCH, self.model_dump(mode="json"))

    def entry(self, point: Sequence[str]) -> Entry:
        """A point that is drawn twice has one entry, since the same config gives the same result."""
        if (entry := next((entry for entry in self.entries if entry.point == sorted(point)), None)) is None:
            self.entries.append(entry := Entry(point=sorted(point)))
        return entry

    def require_same_search(self, space: dict[str, str], compose: Compose, file: Path) -> None:
        """Scores that were earned under other settings would mislead the sampler, and could win."""
        changes = differences(self.space, space)
        if not changes:
            changes = differences(stored_config(self.config, file), _stored(compose(self.sample).cfg))
        for key, (old, new) in changes.items():
            if key.partition(".")[0] not in FREE_KEYS:
                raise HardpanError(
                    f"The search {file.parent.name} began with {key}={old}, and this command has {key}={new}. "
                    "Change that back to go on with it, or begin another under a new name: sweep=NAME"
                )


def _stored(cfg: Config) -> dict[str, Any]:
    return dict(on_every_text(cfg.to_dict(), without_secrets))
