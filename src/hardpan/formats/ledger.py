"""The ledger's records. Each is a file of its own that never changes, so two people's records always merge."""

import getpass
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, RootModel

from hardpan.formats.documents import Format
from hardpan.formats.run import Job, RunId, Stored, WandbRun, now

RECORD = Format("ledger_record", version=1, max_megabytes=4)

ConditionName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers may run under an id that has no name
        return "unknown"


class _Record(Stored):
    run_id: RunId
    at: AwareDatetime = Field(default_factory=now)
    author: str = Field(default_factory=_user)


class Launch(_Record):
    event: Literal["launch"] = "launch"
    label: str | None
    purpose: str | None
    sweep: str | None
    command: str
    commit: str | None
    uncommitted_changes: bool
    parent: str | None
    task: str
    departures: dict[str, Any]
    soil_mixture: dict[str, float]
    out_of_distribution: bool


class Sighting(_Record):
    """A run's state, job and W&B run, recorded whenever one of them has changed."""

    event: Literal["state"] = "state"
    state: str
    since: AwareDatetime
    cause: str | None
    iteration: int | None
    job: Job | None
    wandb: WandbRun | None


class Note(_Record):
    event: Literal["note"] = "note"
    text: str


class CaseScore(Stored):
    name: str
    hash: str
    out_of_distribution: bool
    episodes: int
    success_rate: float
    success_interval: tuple[float, float]
    negative_rate: float
    dwell: float | None
    over_limit: float | None


class _AboutCheckpoint(_Record):
    iteration: int
    sha256: str

    @property
    def checkpoint(self) -> str:
        return f"{self.run_id}@{self.iteration}"


class Benchmark(_AboutCheckpoint):
    event: Literal["benchmark"] = "benchmark"
    batch: str
    suite: str
    contract: str
    contract_hash: str
    physics_version: int
    scores: tuple[CaseScore, ...]

    def repeats(self, other: "Benchmark") -> bool:
        return (self.sha256, self.contract_hash, self.scores) == (other.sha256, other.contract_hash, other.scores)


class Promotion(_AboutCheckpoint):
    event: Literal["promotion"] = "promotion"
    condition: ConditionName
    folder: str = Field(pattern=r"^\w[\w.@-]*$")  # in promoted/<condition>/
    checksums: dict[str, str]  # SHA-256 of each file in that folder
    contract_hash: str
    physics_version: int
    scores: tuple[CaseScore, ...]
    replaces: str | None  # the holder that it was judged against
    reasons: tuple[str, ...]
    overruled: str | None  # a person's reason for promoting against the rule

    @property
    def weights(self) -> str:
        return f"model_{self.iteration}.pt"

    @property
    def identities(self) -> frozenset[str]:
        """The checksums of the run's checkpoint and of its smaller copy, which are the same policy."""
        return frozenset([self.sha256, self.checksums.get(self.weights, self.sha256)])


class Retraction(_AboutCheckpoint):
    event: Literal["retraction"] = "retraction"
    condition: ConditionName
    reason: str


Record = Launch | Sighting | Note | Benchmark | Promotion | Retraction


class AnyRecord(RootModel[Annotated[Record, Field(discriminator="event")]]):
    pass
