"""The options of every mode that benchmarks policies, or works on their results."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hardpan.config.modes import ALWAYS_USED, ModeOptions, RunSelection
from hardpan.config.schema.base import UserPath
from hardpan.config.schema.training import TOP_LEVEL


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | Path) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]
Paths = Annotated[tuple[UserPath, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]
Steps = Annotated[tuple[int, ...], BeforeValidator(_listed)]
Reason = Annotated[str, Field(max_length=10_000)]
Width = Annotated[int, Field(ge=320, le=3840)]

BENCHMARK_KEYS = (
    *("contract", "suite", "soil", "terrain", "task", "machine", "sensors", "soil_model", "sim", "experiment"),
    *("device", "threads", "smoke"),
)
MOST_SIDE_BY_SIDE = 3
EPISODE_KEYS = (
    *("contract", "suite", "sensors", "soil_model", "soil", "terrain", "task", "machine", "sim"),
    *("seed", "device", "threads"),
)


class SuiteOptions(RunSelection):
    policies: Names | None = Field(description="several policies, as in policies=[P,Q]")
    cases: Names | None = Field(description="a subset of the suite, as in cases=[A,B]")
    batch: UserPath | None = Field(description="a folder to add the results to; what it already holds is skipped")
    rubric: str | None = Field(description="a rubric of your own, as package.module:NAME")
    leaderboard: bool = Field(description="refresh the global leaderboard afterwards")


class BenchmarkOptions(SuiteOptions):
    """Run a suite of cases under a pinned contract, and report outcomes, precision and load."""

    uses = (*BENCHMARK_KEYS, "label", "cluster", "dry_run")
    example = "policy=scripted:dig suite=leaderboard"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or scripted:, bundled: or promoted:NAME")

    def missing(self) -> str | None:
        return None if self.references or self.runs or self.sweep else "policy=..."


class CompareOptions(SuiteOptions):
    """Play identical episodes with several policies, and give their paired differences from the first."""

    uses = BENCHMARK_KEYS
    example = "policies=[scripted:scrape,scripted:dig]"

    checkpoint: int | None = Field(ge=0, description="the iteration for all runs; by default the highest that all have")
    results: Paths | None = Field(description="result files or batches to compare instead, without simulating")

    def why_unused(self, key: str) -> str | None:
        unused = self.results and key not in (*ALWAYS_USED, "results", "cases")
        return f"results= compares files as they are, so it does not use '{key}'." if unused else None


class DiagnoseOptions(ModeOptions):
    """Say in which phase a policy fails, and the likely cause, from result files alone."""

    required = ("results",)
    example = "results=outputs/fee_benchmarks/BATCH"

    results: UserPath | None = Field(description="a result file, or the folder of a batch")
    cases: Names | None = Field(description="only these cases of a batch, as in cases=[A,B]")


class LeaderboardOptions(ModeOptions):
    """Rebuild the global leaderboard from the result files, without simulating."""

    batch: UserPath | None = Field(description="a batch whose own page is rebuilt too")


class ArchiveOptions(ModeOptions):
    """Move a batch from a worktree or another machine into the main archive, and check it on the global page."""

    required = ("batch",)
    example = "batch=DIR"

    batch: UserPath | None = Field(description="the folder that a benchmark wrote")
    keep: bool = Field(description="leave the original where it is")


class PromoteOptions(ModeOptions):
    """Make a checkpoint the team's best for a condition, if its benchmark beats the champion's."""

    uses = ("dry_run",)
    example = "policy=RUN condition=hard_soil"

    policy: str | None = Field(description="the checkpoint")
    condition: str | None = Field(description="by default, the first that the checkpoint has been benchmarked for")
    results: UserPath | None = Field(description="a batch to look in, besides those under output_root")
    overrule: Reason | None = Field(description="your reason for promoting it although the rule says no")
    retract: Reason | None = Field(description="your reason for withdrawing the condition's champion")

    @model_validator(mode="after")
    def _reasons_are_reasons(self) -> Self:
        for name, reason in (("overrule", self.overrule), ("retract", self.retract)):
            if reason is not None and reason.strip().lower() in ("", "true", "false", "yes", "no", "1", "0"):
                raise ValueError(f'{name} takes the reason, which goes into the ledger: {name}="..."')
        if self.retract and self.overrule:
            raise ValueError("overrule promotes and retract withdraws; give only one of them")
        return self


class RenderOptions(ModeOptions):
    debug_vis: bool = Field(description="add the failure wedge, force and velocity arrows, and the gates")
    width: Width = Field(description="of a frame, in pixels")
    fps: int = Field(ge=1, le=120, description="frames per second of video")


class PlayOptions(RenderOptions):
    """Show one episode, as a video or in 3-D."""

    uses = EPISODE_KEYS
    example = "policy=scripted:dig debug_vis=true"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or scripted:, bundled: or promoted:NAME")
    policies: Names | None = Field(description="policies side by side on one episode, as in policies=[P,Q]")
    results: UserPath | None = Field(description="a result file or batch, one of whose episodes is replayed")
    trajectory: Paths | None = Field(description="saved trajectories, to draw again without simulating")
    case: str | None = Field(description="a benchmark case")
    episode: Annotated[int, Field(ge=0)] | Literal["worst"] = Field(description="an entry of the benchmark, or worst")
    level: Annotated[int, Field(ge=0, le=TOP_LEVEL)] | None = Field(description="the curriculum level")

    viewer: Literal["video", "web", "none"] = Field(description="video, web (3-D, in a browser) or none")
    snapshots: Steps = Field(description="steps to save as PNG, as in snapshots=[0,20,-1]")
    gif: bool = Field(description="also save a GIF")
    output_dir: UserPath | None = Field(description="where the files go; by default a new folder in outputs/play")
    port: int = Field(ge=0, le=65535, description="of the 3-D viewer, on 127.0.0.1")
    gif_width: Width = Field(description="in pixels")
    gif_fps: int = Field(ge=1, le=50, description="frames per second of the GIF")

    @model_validator(mode="after")
    def _fits_in_a_frame(self) -> Self:
        if max(len(self.references), len(self.trajectory or ())) > MOST_SIDE_BY_SIDE:
            raise ValueError(f"at most {MOST_SIDE_BY_SIDE} episodes fit side by side")
        return self

    def why_unused(self, key: str) -> str | None:
        group = key.partition(".")[0]
        if self.trajectory and group in ("policy", "policies", "results", "case", "episode", "level", *EPISODE_KEYS):
            return f"{group}: trajectory= draws a saved episode as it is. Give one of the two."
        if self.results and group == "suite":
            return "suite: a result brings its own case. Choose among those of a batch with case=NAME."
        return None

    def missing(self) -> str | None:
        return None if self.references or self.results or self.trajectory else "policy=, results= or trajectory="


class VideosOptions(RenderOptions):
    """Render episodes of a benchmark batch, and link them from the leaderboard."""

    uses = ("device", "threads")
    required = ("batch",)
    example = "batch=DIR episodes=3"

    batch: UserPath | None = Field(description="the folder that a benchmark wrote")
    policy: str | None = Field(description="render only this policy, by its name in the results or its run")
    policies: Names | None = Field(description="several, as in policies=[P,Q]")
    cases: Names | None = Field(description="render only these cases, as in cases=[A,B]")
    episodes: int = Field(ge=1, le=1000, description="of each result: the first, the worst, then the next in order")
    variants: bool = Field(description="write _h264.mp4 and _vp9.webm; false writes one quick .mp4")
    workers: Annotated[int, Field(ge=1, le=256)] | Literal["auto"] = Field(description="encoders at a time, or auto")
    overwrite: bool = Field(description="render again what already has its videos")
    leaderboard: bool = Field(description="refresh the global leaderboard afterwards")
