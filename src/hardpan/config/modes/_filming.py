"""What the modes that draw episodes share."""

from typing import Annotated

from pydantic import Field

from hardpan.config.modes import ModeOptions

Width = Annotated[int, Field(ge=320, le=3840)]


class FilmOptions(ModeOptions):
    debug_vis: bool = Field(description="add the failure wedge, force and velocity arrows, and the gates")
    width: Width = Field(description="of a frame, in pixels")
    fps: int = Field(ge=1, le=120, description="frames per second of video")
