"""The options of `mode=play`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hardpan.config.modes._exams import Names, Paths
from hardpan.config.modes._filming import FilmOptions, Width
from hardpan.config.schema.base import UserPath
from hardpan.config.schema.curriculum import TOP_LEVEL

MOST_SIDE_BY_SIDE = 3
EPISODE_KEYS = ("contract", "suite", "soil", "terrain", "task", "machine", "sim", "seed", "device", "threads")


class Options(FilmOptions):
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

    @property
    def references(self) -> list[str]:
        return [*filter(None, [self.policy]), *(self.policies or ())]
