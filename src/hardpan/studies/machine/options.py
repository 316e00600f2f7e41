"""The options of `mode=machine`."""

from typing import Annotated

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import Positive, Section, UserPath
from hardpan.config.schema.units import CUBIC_METRE, KILOGRAM, METRE, NEWTON

FIGURES = ("mass", "boom_length", "stick_length", "bucket_capacity", "bucket_force")

Mass = Annotated[Positive, KILOGRAM(700, 90_000, possible=(200, 1e6))]
Length = Annotated[Positive, METRE(0.2, 12, possible=(0.05, 20))]
Capacity = Annotated[Positive, CUBIC_METRE(0.005, 6, possible=(0.001, 9))]
Force = Annotated[Positive, NEWTON(4000, 6e5, possible=(1000, 5e6))]


class JointNames(Section):
    swing: str | None = Field(description="its name in the URDF")
    boom: str | None = Field(description="its name in the URDF")
    stick: str | None = Field(description="its name in the URDF")
    bucket: str | None = Field(description="its name in the URDF")


class MachineOptions(ModeOptions):
    """Show a machine's data sheet and working range, or write a machine file from a maker's sheet or a URDF."""

    uses = ("machine", "task", "soil", "experiment")
    example = "mass=8000 boom_length=3.7 stick_length=1.7 bucket_capacity=0.28 bucket_force=55000 output=ours.yaml"

    output: UserPath | None = Field(description="the machine file to write, which names the machine")
    mass: Mass | None = Field(description="the operating mass in kg")
    boom_length: Length | None = Field(description="in m, from pivot to pivot")
    stick_length: Length | None = Field(description="in m, from pivot to pivot")
    bucket_capacity: Capacity | None = Field(description="in m³")
    bucket_force: Force | None = Field(description="the bucket's digging force in N")
    bucket_length: Length | None = Field(description="optional: the tip radius in m, from the pivot to the edge")
    urdf: UserPath | None = Field(description="a URDF or xacro file; the figures above fill in or overrule")
    urdf_joints: JointNames = Field(description="where they are ambiguous: .swing, .boom, .stick and .bucket")
    urdf_edge: str | None = Field(description="the URDF's link at the bucket's cutting edge")

    @property
    def figures(self) -> dict[str, float]:
        """Those that are given."""
        return {name: value for name in (*FIGURES, "bucket_length") if (value := getattr(self, name))}

    @property
    def writes(self) -> bool:
        return bool(self.output or self.urdf or self.figures)

    def why_unused(self, key: str) -> str | None:
        if key.startswith("urdf_") and not self.urdf:
            return f"{key} names a part of a URDF. Add urdf=PATH."
        if self.writes and key.partition(".")[0] in ("machine", "bucket"):
            return f"{key}: a new file comes from a sheet's figures or a URDF. Write it first, and then change it."
        return None

    def missing(self) -> str | None:
        needed = ["output"] if self.urdf else [*FIGURES, "output"] if self.writes else []
        return " ".join(f"{name}=..." for name in needed if getattr(self, name) is None) or None
