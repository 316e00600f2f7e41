"""Asking a host's queue about jobs, in Slurm's words."""

import json
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hardpan.errors import HardpanError
from hardpan.runs.host import agent
from hardpan.runs.info import Job
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.site import Site
from hardpan.runs.jobs.verdict import Verdict

Report = dict[str, Any]  # as `Entry.describe` gives it

TOLD_TO_STOP = "it was told to stop, as when the host shuts down"
_ANSWER = "hardpan answers: "  # A login may print other lines.
_GOES_ON = "mode=resubmit continues it"


def call(site: Site, function: str, **arguments: Any) -> Any:
    """Run a function of `agent.py` there. The source goes along, so the host needs nothing but `python3`."""
    request = f"print('\\n{_ANSWER}' + json.dumps({function}(**json.loads({json.dumps(arguments)!r}))))"
    source = Path(agent.__file__).read_text(encoding="utf-8")
    done = remote.run_on(site, ["python3", "-I", "-"], f"{source}\n{request}\n")
    if done.returncode or _ANSWER not in done.stdout:
        raise HardpanError(f"The queue on {site.host or 'this machine'} failed: {remote.last_line(done.stderr)}")
    return json.loads(done.stdout.rpartition(_ANSWER)[2].partition("\n")[0])


def reports_on(jobs: Sequence[Job], site: Site, other_than: Sequence[Report | None] = ()) -> list[Report | None]:
    reports: list[Report | None] = call(site, "status", jobs=_keys(jobs), other_than=other_than or None)
    return reports


def ask_queue(jobs: Sequence[Job], site: Site) -> list[Verdict]:
    return [verdict_on(report) for report in reports_on(jobs, site)]


def array_id_of(name: str, site: Site) -> str | None:
    array_id: str | None = call(site, "array_id_of", name=name)
    return array_id


def cancel(jobs: Sequence[Job], site: Site) -> None:
    call(site, "cancel", jobs=_keys(jobs))


def verdict_on(report: Report | None) -> Verdict:
    if report is None:
        # The connection broke before it was queued, or the name now leads to another machine, and may lead back.
        return Verdict("NODE_FAIL", f"the host has no record of its job; {_GOES_ON}")
    ending = report["ending"]
    if ending is None:
        return Verdict({"queued": "PENDING", "setting up": "CONFIGURING"}.get(report["phase"], "RUNNING"))
    if ending == 0:
        return Verdict("COMPLETED", final=True)
    if report["cancelled"]:
        return Verdict("CANCELLED", "mode=cancel", final=True)
    if ending == "reboot":
        return Verdict("NODE_FAIL", f"the host was restarted; {_GOES_ON}", final=True)
    if ending == "lost":
        return Verdict("FAILED", "its supervisor on the host was killed, or could not start it", final=True)
    if ending in (os.EX_TEMPFAIL, -signal.SIGTERM):
        return Verdict("PREEMPTED", TOLD_TO_STOP, final=True)
    return Verdict("FAILED", f"killed by signal {-ending}" if ending < 0 else f"exit code {ending}", final=True)


def _keys(jobs: Sequence[Job]) -> list[tuple[str, int]]:
    """A submission's name alone is too short to tell it from all that a host has ever had."""
    parts = [job.job_id.partition("_") for job in jobs]
    return [(f"{job.name}.{array_id}", int(index)) for job, (array_id, _, index) in zip(jobs, parts, strict=True)]
