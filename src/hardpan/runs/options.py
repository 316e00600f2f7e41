"""The options of the modes that follow runs and manage their jobs."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.modes import RunSelection
from hardpan.config.schema.base import Share


class StatusOptions(RunSelection):
    """Show what has become of each run, asking its scheduler first, and rewrite the ledger."""

    example = "sweep=NAME"


class CurvesOptions(RunSelection):
    """Compare the training curves of runs, and the order in which they discover each outcome."""

    uses = ("logger.timeout",)
    example = "runs=[A,B]"

    recent: int = Field(ge=1, description="how many of the latest runs to show when none is chosen")
    source: Literal["auto", "local", "wandb"] = Field(description="auto reads metrics.jsonl, or W&B if there is none")
    threshold: Share = Field(gt=0, description="the share at which an outcome counts as discovered")
    min_episodes: int = Field(ge=1, description="iterations are pooled until a share rests on this many episodes")


class NoteOptions(RunSelection):
    """Add a dated finding to runs in the ledger."""

    required = ("text",)
    example = 'runs=[RUN] text="Stalls in hard soil"'

    text: Annotated[str, Field(max_length=100_000)] | None = Field(description="the finding")


class CancelOptions(RunSelection):
    """Cancel the jobs of some runs or of a sweep. A run that is training saves first."""

    uses = ("dry_run",)
    example = "sweep=NAME"

    host_is_gone: bool = Field(description="give up the jobs of a cluster=host machine that has been deleted")


class ResubmitOptions(RunSelection):
    """Start a sweep's failed points again, with today's code. Each run continues from its last checkpoint."""

    uses = ("cluster", "dry_run")
    always_local = True
    example = "sweep=NAME cluster.time=48h"


class SyncOptions(RunSelection):
    """Fetch chosen runs from a remote cluster or host, with their checkpoints, logs and benchmark results."""

    example = "runs=[RUN,RUN@200]"

    checkpoints: Literal["latest", "all", "none"] = Field(description="latest, all or none; RUN@N names one instead")
