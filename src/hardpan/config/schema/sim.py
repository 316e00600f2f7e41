"""Time steps and the choice of soil backend."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import Section


class SimConfig(Section):
    substep: Annotated[float, Field(ge=0.001, le=0.05)]  # [s]
    decimation: Annotated[int, Field(ge=1, le=100)]  # substeps for each action
    soil_backend: Literal["warp", "torch"]
    update_heights: bool  # false leaves the map uncut, for debugging; the bucket still fills

    @property
    def policy_dt(self) -> float:
        return round(self.substep * self.decimation, 9)
