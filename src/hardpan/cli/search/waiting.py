"""Waiting for submitted points, through requeues and through times when the cluster gives no answer."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say, warn
from hardpan.runs.info import LIVE_STATES
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.submissions import Selection, SubmittedPoint, submitted_points
from hardpan.runs.status import reconcile

SHORTEST_PAUSE, LONGEST_PAUSE = 2.0, 60.0  # [s] between two questions to the scheduler
# [s] After these endings Slurm may yet requeue the job, or a shared file system may yet show what it wrote.
GRACE, _MAY_NOT_BE_THE_END = 90.0, ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "COMPLETED")
_NO_ACCOUNTING = re.compile(r"accounting storage is disabled|sacct\W+(No such file|command not found|is not installed)")


class Patience:
    """Pauses that grow with the wait, and troubles that are told once each. One that cannot pass is raised."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._troubles: set[str] = set()

    def pause(self, troubles: Sequence[str]) -> None:
        if lasting := next(filter(_NO_ACCOUNTING.search, troubles), None):
            raise HardpanError(
                f"A search needs Slurm's accounting, to learn from sacct that a job has ended. {lasting}\n"
                "The jobs that it has submitted keep running, and scancel ends them."
            )
        for trouble in set(troubles) - self._troubles:
            warn(f"{trouble.rstrip('.')}. The search keeps trying.")
        self._troubles = set(troubles)
        time.sleep(min(max(SHORTEST_PAUSE, (time.monotonic() - self._began) / 20), LONGEST_PAUSE))


def as_they_end(cfg: Config, sweep: str, point_ids: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each point's id and document, with its results on this machine, or with an `error`."""
    waiting, patience = dict.fromkeys(point_ids), Patience()
    in_doubt_since: dict[str, float] = {}
    if waiting:
        say(f"Waiting for {len(waiting)} submitted point{'s' * (len(waiting) > 1)}.")
    while waiting:
        # Read anew each time, since mode=resubmit gives a point another job.
        points = {one.point.point_id: one for one in submitted_points(cfg.output_root, sweep)}
        for point_id in [point_id for point_id in waiting if not _is_there(points.get(point_id), cfg)]:
            del waiting[point_id]
            yield point_id, {"error": f"The folder of {point_id}, or that of its submission, has been deleted."}
        troubles: list[str] = []
        for point_id, (state, cause) in _states([points[name] for name in waiting], cfg, troubles).items():
            if state in LIVE_STATES:
                in_doubt_since.pop(point_id, None)
                continue
            try:
                document = _fetched_document(points[point_id], cfg) if state == "COMPLETED" else {}
            except HardpanError as error:
                troubles.append(str(error))
                continue
            doubted = time.monotonic() - in_doubt_since.setdefault(point_id, time.monotonic())
            if document or state not in _MAY_NOT_BE_THE_END or doubted >= GRACE:
                del waiting[point_id]
                outcome = document or {"error": _ending(points[point_id], state, cause)}
                yield point_id, outcome | _places(points[point_id], cfg)
        if waiting:
            patience.pause(troubles)


def _is_there(one: SubmittedPoint | None, cfg: Config) -> bool:
    return one is not None and ((run := one.run_in(cfg.output_root)) is None or (run.path / "run.json").is_file())


def _states(points: Sequence[SubmittedPoint], cfg: Config, troubles: list[str]) -> dict[str, tuple[str, str | None]]:
    """The state and its cause, of each point that its scheduler has spoken for."""
    states: dict[str, tuple[str, str | None]] = {}
    try:
        if runs := [run for one in points if (run := one.run_in(cfg.output_root))]:
            found = reconcile(runs, cfg)
            troubles += [*found.unreachable, *found.problems]
            states = {name: (info.state, info.cause) for name, info in found.infos.items()}
            states = {name: state for name, state in states.items() if name not in found.unconfirmed}
        others = Selection([], [one for one in points if one.point.run_id is None])
        states |= {one.point.point_id: (state, None) for one, state in others.other_states()}
    except HardpanError as error:
        troubles.append(str(error))
    return states


def _fetched_document(one: SubmittedPoint, cfg: Config) -> dict[str, Any]:
    if not one.submission.host:
        return one.document()
    site, here = remote.site_of(one.job), cfg.output_root.absolute()
    remote.fetch(site, here, [str(one.document_path.relative_to(here))])
    document = one.document()
    there = PurePosixPath(one.point.paths["output_root"])
    results = [path.relative_to(there) for path in map(PurePosixPath, document.get("results") or [])]
    if results:
        remote.fetch(site, here, [f"{path.parent}/***" for path in results])
        document["results"] = [str(here / path) for path in results]
    return {key: value for key, value in document.items() if key not in ("checkpoint", "batch_dir")}


def _places(one: SubmittedPoint, cfg: Config) -> dict[str, Any]:
    run = one.run_in(cfg.output_root)
    return {"run_id": run and run.id, "job_id": one.job.job_id, "run_dir": run and run.path}


def _ending(one: SubmittedPoint, state: str, cause: str | None) -> str:
    cause = "it left no results" if state == "COMPLETED" else cause or f"see {one.job.log}"
    return f"Job {one.job.job_id} ended as {state}: {cause}"
