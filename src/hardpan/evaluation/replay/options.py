"""The options of `mode=play` and `videos`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.evaluation.options import Names, Paths

MOST_SIDE_BY_SIDE = 3
EPISODE_KEYS = (
    *("contract", "suite", "soil_model", "soil", "terrain", "task", "machine", "sim"),
    *("seed", "device", "threads"),
)

Width = Annotated[int, Field(ge=320, le=3840)]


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
    snapshots: tuple[int, ...] = Field(description="steps to save as PNG, as in snapshots=[0,20,-1]")
    gif: bool = Field(description="also save a GIF")
    output_dir: UserPath | None = Field(description="where the files go; by default a new folder in outputs/play")
    port: int = Field(ge=0, le=65535, description="of the 3-D viewer, on 127.0.0.1")
    gif_width: Width = Field(description="in pixels")
    gif_fps: int = Field(ge=1, le=50, description="frames per second of the GIF")

    @field_validator("snapshots", mode="before")
    @classmethod
    def _one_step_needs_no_brackets(cls, steps: Any) -> Any:
        return [steps] if isinstance(steps, int) else steps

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
