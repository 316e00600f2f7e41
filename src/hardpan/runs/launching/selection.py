"""What `runs=[...]` and `sweep=NAME` stand for when jobs are meant: runs, and points that make none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hardpan.errors import HardpanError
from hardpan.runs import remote
from hardpan.runs.folder import Run
from hardpan.runs.launching.submissions import SubmittedPoint, submitted_points
from hardpan.runs.references import select_runs
from hardpan.runs.sacct import ask_sacct


@dataclass(frozen=True)
class Selection:
    runs: list[Run]
    other_points: list[SubmittedPoint]
    """Such as those of a sweep of benchmarks."""

    def other_states(self) -> list[tuple[SubmittedPoint, str]]:
        """A job that sacct does not know yet is PENDING."""
        states = []
        for host in {point.submission.host for point in self.other_points}:
            hosted = [point for point in self.other_points if point.submission.host == host]
            verdicts = ask_sacct([point.job for point in hosted], remote.shell_on(host))
            states += [(point, v.state if v else "PENDING") for point, v in zip(hosted, verdicts, strict=True)]
        return states


def select_jobs(output_root: Path, runs: Sequence[str] | None, sweep: str | None) -> Selection:
    if not runs and not sweep:
        raise HardpanError("Say which runs: runs=[A,B] or sweep=NAME. mode=status lists them.")
    others = [point for point in submitted_points(output_root, sweep) if point.point.run_id is None] if sweep else []
    if others:
        return Selection(select_runs(output_root, runs, None) if runs else [], others)
    return Selection(select_runs(output_root, runs, sweep), [])
