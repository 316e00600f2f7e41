"""The ledger's records, and what they add up to. Each is a file that never changes, so two people's always merge."""

import getpass
import shlex
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, RootModel

from hardpan.runs.info import LIVE_STATES, BenchmarkFailure, Job, RunId, RunInfo, Stored, WandbRun, now
from hardpan.storage.documents import Format

RECORD = Format("ledger_record", version=1, max_megabytes=4)

DWELL = "in_soil_dwell_5cm"
OVER_LIMIT = "in_soil_tau_applied_over_limit_step_share"

_NOT_SWEPT = ("purpose", "output_root", "ledger_dir", "json")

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
    swept: dict[str, str] = Field(default_factory=dict)
    command: str
    commit: str | None
    uncommitted_changes: bool
    parent: str | None
    task: str
    outcomes: dict[str, str] = Field(default_factory=dict)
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
    benchmark_failure: BenchmarkFailure | None = None


class Note(_Record):
    event: Literal["note"] = "note"
    text: str
    sweep: str | None = None  # if it was made on a whole sweep, whose finding it then is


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
    headline: str | None = None
    more: dict[str, float] = Field(default_factory=dict)  # further figures, by their key in a summary

    @property
    def figures(self) -> dict[str, float]:
        """All that were measured, by their key in a summary, with success first."""
        rates = {"success_rate": self.success_rate, "negative_rate": self.negative_rate}
        every = rates | {DWELL: self.dwell, OVER_LIMIT: self.over_limit} | self.more
        return {key: value for key, value in every.items() if value is not None}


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
    machine: str | None = None  # on which it played. Earlier records do not say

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
    replaces: str | None  # the champion that it was judged against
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


@dataclass(frozen=True)
class History:
    launch: Launch
    latest: Sighting
    records: list[Record]  # oldest first

    @property
    def live(self) -> bool:
        return self.latest.state in LIVE_STATES

    @property
    def benchmark_failure(self) -> BenchmarkFailure | None:
        failure = self.latest.benchmark_failure
        return None if failure is None or self.makes_good(failure) else failure

    def makes_good(self, failure: BenchmarkFailure) -> bool:
        """Whether each failed case has been played since, by that checkpoint or a later one."""
        later = [record for record in self.records if type(record) is Benchmark and record.at > failure.at]
        played = {score.name for record in later if record.iteration >= failure.iteration for score in record.scores}
        return bool(failure.cases) and played.issuperset(failure.cases)


def histories(records: Iterable[Record]) -> dict[str, History]:
    """By run id, from records that are in order. A run whose launch or state has not arrived yet is left out."""
    by_run: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_run[record.run_id].append(record)
    found = {}
    for run_id, own in by_run.items():
        launches = [record for record in own if type(record) is Launch]
        sightings = [record for record in own if type(record) is Sighting]
        if launches and sightings:
            found[run_id] = History(launches[0], max(sightings, key=lambda seen: (seen.since, seen.at)), own)
    return found


def promotions_in_force(records: Iterable[Record], condition: str) -> list[Promotion]:
    """The condition's promotions that were not retracted. The last is the champion."""
    promotions: list[Promotion] = []
    for record in records:
        if type(record) is Promotion and record.condition == condition:
            promotions.append(record)
        elif type(record) is Retraction and record.condition == condition:
            promotions = [promotion for promotion in promotions if promotion.checkpoint != record.checkpoint]
    return promotions


def news(info: RunInfo, history: History | None) -> list[Record]:
    """The records that `run.json` adds to a history. A stale copy of a run's folder adds none."""
    if info.smoke:
        return []
    if history is None:
        return [_launch(info), _sighting(info)]
    known = history.latest
    if info.state_since < known.since or _essence(info) == _essence(known):
        return []
    return [_sighting(info)]


def _sighting(info: RunInfo) -> Sighting:
    return Sighting(
        run_id=info.run_id,
        state=info.state,
        since=info.state_since,
        cause=info.cause,
        iteration=info.iteration,
        job=info.job and info.job.model_copy(update={"host": None, "log": None}),
        wandb=info.wandb,
        benchmark_failure=info.benchmark_failure,
    )


def _essence(seen: RunInfo | Sighting) -> tuple[object, ...]:
    # Causes are not compared: the ledger holds them redacted, so they would always seem to differ.
    job, wandb, failure = seen.job, seen.wandb, seen.benchmark_failure
    return (
        seen.state,
        seen.iteration,
        bool(seen.cause),
        job and job.job_id,
        wandb and wandb.path,
        failure and failure.at,
    )


def _launch(info: RunInfo) -> Launch:
    shared = {name: value for name, value in info if name in Launch.model_fields}
    changed = bool(info.code.diff or info.code.left_out)
    return Launch(**shared, at=info.created, commit=info.code.commit, uncommitted_changes=changed)


def swept_values(runs: Iterable[RunInfo | Launch]) -> dict[str, dict[str, str]]:
    """By run id. Release 1 stored none, so there they are the values in which a sweep's commands differ."""
    swept, typed = {}, defaultdict[str, dict[str, dict[str, str]]](dict)
    for run in runs:
        swept[run.run_id] = run.swept
        if run.sweep and not run.swept:
            with suppress(ValueError):  # redaction may have taken a closing quote
                words = (word.lstrip("+").partition("=") for word in shlex.split(run.command))
                typed[run.sweep][run.run_id] = {key: text for key, _, text in words if text and key not in _NOT_SWEPT}
    for commands in typed.values():
        shared = set.intersection(*(set(values.items()) for values in commands.values()))
        swept |= {
            name: dict(pair for pair in values.items() if pair not in shared) for name, values in commands.items()
        }
    return swept
