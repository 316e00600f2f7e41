"""What the ledger's records add up to: each run's history, and each condition's holder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hardpan.formats.ledger import Launch, Promotion, Record, Retraction, Sighting
from hardpan.formats.run import LIVE_STATES, RunInfo


@dataclass(frozen=True)
class History:
    launch: Launch
    latest: Sighting
    records: list[Record]  # oldest first

    @property
    def live(self) -> bool:
        return self.latest.state in LIVE_STATES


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


def standing(records: Iterable[Record], condition: str) -> list[Promotion]:
    """The condition's promotions that were not retracted. The last is the holder."""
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
        return [_launch(info), sighting(info)]
    known = history.latest
    if info.state_since < known.since or _essence(info) == _essence(known):
        return []
    return [sighting(info)]


def sighting(info: RunInfo) -> Sighting:
    return Sighting(
        run_id=info.run_id,
        state=info.state,
        since=info.state_since,
        cause=info.cause,
        iteration=info.iteration,
        job=info.job and info.job.model_copy(update={"host": None, "log": None}),
        wandb=info.wandb,
    )


def _essence(seen: RunInfo | Sighting) -> tuple[object, ...]:
    # Causes are not compared: the ledger holds them redacted, so they would always seem to differ.
    return seen.state, seen.iteration, bool(seen.cause), seen.job and seen.job.job_id, seen.wandb and seen.wandb.path


def _launch(info: RunInfo) -> Launch:
    shared = {name: value for name, value in info if name in Launch.model_fields}
    return Launch(**shared, at=info.created, commit=info.code.commit, uncommitted_changes=bool(info.code.diff))
