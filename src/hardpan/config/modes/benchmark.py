"""The options of `mode=benchmark`."""

from pydantic import Field

from hardpan.config.modes._exams import EXAM_KEYS, ExamOptions


class Options(ExamOptions):
    """Run a suite of cases under a pinned contract, and report outcomes, precision and load."""

    uses = (*EXAM_KEYS, "label", "cluster", "dry_run")
    example = "policy=scripted:dig suite=leaderboard"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or scripted:, bundled: or promoted:NAME")
