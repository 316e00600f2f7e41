"""Watching a host's new jobs until they work, or showing why they do not."""

import time
from collections.abc import Sequence

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say, warn
from hardpan.runs.host.queue import Report, reports_on, verdict_on
from hardpan.runs.info import LIVE_STATES
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.submissions import SubmittedPoint
from hardpan.runs.provenance import cause_in_log
from hardpan.runs.status import reconcile
from hardpan.storage.redaction import without_secrets

_PATIENCE = 30  # [min] for installing torch and compiling the kernels
_SLOW_SETUP = 5  # [s] An environment that is there already takes less.


def confirm_start(points: Sequence[SubmittedPoint], cfg: Config) -> dict[int, str | None]:
    """By index, for each point that has left the queue: None once it works, or why it does not."""
    try:
        reports = _watch(points)
        ended = {index: verdict_on(report) for index, report in reports.items()}
        failed = [points[index] for index, verdict in ended.items() if verdict.state not in (*LIVE_STATES, "COMPLETED")]
        if failed:
            logs = [str(point.job.log) for point in failed]
            remote.fetch(remote.site_of(points[0].job), cfg.output_root, logs)
    except KeyboardInterrupt:
        say("The jobs go on. mode=status follows them, and mode=cancel stops them.")
        raise
    except HardpanError as error:
        warn(f"It is not confirmed that the jobs have begun. They do not need the connection. {error}")
        return {}
    runs = {index: run for index in reports if (run := points[index].run_in(cfg.output_root))}
    infos = reconcile(list(runs.values()), cfg).infos if runs and (failed or not cfg.smoke) else {}
    outcomes: dict[int, str | None] = {}
    for index, report in reports.items():
        point, info = points[index], infos.get(str(points[index].point.run_id))
        name, log = point.point.run_id or f"Job {point.job.job_id}", cfg.output_root / str(point.job.log)
        if point in failed:
            cause = (info and info.cause) or cause_in_log(log, None) or ended[index].detail
            outcomes[index] = without_secrets(f"{name} failed on {point.submission.host}: {cause}\nIts log: {log}")
        elif report and not _is_starting(report):
            place = f"GPU {', '.join(report['gpus'])}" if report["gpus"] else "the CPUs"
            say(f"{name} has begun{' to train' if point.point.run_id else ''}, on {place}.", "green")
            outcomes[index] = None
        else:
            warn(f"{name} has not begun after {_PATIENCE} minutes. It goes on trying.")
    if waiting := len(points) - len(reports):
        say(f"Waiting in the queue of {points[0].submission.host}: {waiting} of {len(points)}.")
    return outcomes


def _watch(points: Sequence[SubmittedPoint]) -> dict[int, Report | None]:
    """Only the points that have a place at once are waited for."""
    site, began, told = remote.site_of(points[0].job), time.monotonic(), False
    first = reports_on([point.job for point in points], site)
    watched = {index: report for index, report in enumerate(first) if not report or report["phase"] != "queued"}
    if any(map(_is_starting, watched.values())):
        say("Waiting for the first to begin. Ctrl-C stops only the waiting.")
    while any(map(_is_starting, watched.values())) and (waited := time.monotonic() - began) < 60 * _PATIENCE:
        if not told and waited > _SLOW_SETUP and any(one and one["phase"] == "setting up" for one in watched.values()):
            say(f"{site.host} is installing the packages. Later submissions reuse them.")
            told = True
        reports = reports_on([points[index].job for index in watched], site, other_than=list(watched.values()))
        watched = dict(zip(watched, reports, strict=True))
    return watched


def _is_starting(report: Report | None) -> bool:
    return report is not None and report["ending"] is None and report["phase"] != "working"
