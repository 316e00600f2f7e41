"""The simulated world: time steps, soil presets, and the ground with its target."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from hardpan.config.schema.base import NonNegative, Range, Section, Share, UserPath, number_or_range
from hardpan.config.schema.units import FRACTION, METRE, PASCAL, RADIAN, SECOND, UNIT_WEIGHT
from hardpan.errors import HardpanError, nearest_choice

# Each class follows `hardpan.sim.backend.SoilModel`, and is imported on first use. Its keys are in conf/soil_model/.
SOIL_MODELS = {
    "basic": "hardpan.sim.analytic.simulator:Simulator",
    "field": "hardpan.sim.field.simulator:FieldSoil",
    "particles": "hardpan.sim.particles.model:ParticleSoil",
}
VOXELS_IN_A_BUCKET = 16  # along its length, unless `soil_model.voxel` says otherwise
_PARTICLE_KEYS = ("voxel", "time_step", "iterations", "tolerance")

# [Pa] The top of the `random` preset. Benchmarks call harder soil out of distribution.
HARD_CAP_COHESION = 105e3
# [Pa] Likewise within a layer and a hard spot: the tops of the presets `layered` and `hard_spots`.
_LAYER_CAP_COHESION, _SPOT_CAP_COHESION = 180e3, 330e3
_SMALLEST_PLAUSIBLE_STRENGTH = 1000.0
USUAL_SWELL = 0.25  # the share of its volume that common earth gains when it is dug


class SoilModelConfig(Section):
    """How the soil behaves."""

    name: str = Field(description="the model")

    voxel: Annotated[float, Field(ge=0.001, le=1), METRE(0.005, 0.25)] | None = Field(
        default=None, description="particles: the grid's size; null is a sixteenth of the bucket's length"
    )
    time_step: Annotated[float, Field(ge=0.001, le=0.1), SECOND(0.005, 0.1)] = Field(
        default=0.05, description="particles: the longest time between two solves"
    )
    iterations: Annotated[int, Field(ge=5, le=100_000)] = Field(
        default=1000, description="particles: the most in one solve"
    )
    tolerance: Annotated[float, Field(gt=0, le=0.1)] = Field(
        default=0.005, description="particles: the strain that a solve may leave in a voxel"
    )

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in SOIL_MODELS:
            raise ValueError(f"there is no such soil model. {nearest_choice(name, SOIL_MODELS)}")
        return name

    @model_validator(mode="after")
    def _keys_are_used(self) -> Self:
        if not self.has_particles and (unused := sorted(self.model_fields_set & set(_PARTICLE_KEYS))):
            raise ValueError(f"only soil_model=particles has a use for {unused[0]}")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if self.has_particles or key not in _PARTICLE_KEYS}

    @property
    def has_strata(self) -> bool:
        """Its ground can have layers, hard spots and a loose cover."""
        return self.name in ("field", "particles")

    @property
    def has_particles(self) -> bool:
        return self.name == "particles"

    @property
    def is_slow(self) -> bool:
        """One env's step takes about a second, so the usual budgets would take days."""
        return self.has_particles

    @property
    def runs_on_cuda(self) -> bool:
        return not self.has_particles

    def voxel_for(self, bucket_length: float) -> float:
        return self.voxel or bucket_length / VOXELS_IN_A_BUCKET

    def substeps_in_a_solve(self, sim: "SimConfig") -> int:
        """As many as fit into `time_step` and divide a step evenly."""
        most = max(1, int(self.time_step / sim.substep + 1e-6))
        return max(count for count in range(1, most + 1) if sim.decimation % count == 0)


class SimConfig(Section):
    """Time steps, and the code that computes the soil's force."""

    substep: Annotated[float, Field(ge=0.001, le=0.05), SECOND(0.001, 0.05)] = Field(
        description="the physics' time step"
    )
    decimation: Annotated[int, Field(ge=1, le=100)] = Field(description="substeps for each action")
    soil_backend: Literal["warp", "torch"] = Field(description="in which the force law runs")
    update_heights: bool = Field(description="false leaves the map uncut, for debugging; the bucket still fills")

    @property
    def policy_dt(self) -> float:
        return round(self.substep * self.decimation, 9)


Friction = Annotated[Range, *number_or_range(0, 1.1), RADIAN(0, 1.1)]
Thickness = Annotated[Range, *number_or_range(0, 20), METRE(0, 4)]


def _in_pascals(pair: Range) -> Range:
    if 0 < pair[1] < _SMALLEST_PLAUSIBLE_STRENGTH:
        raise ValueError(f"is in Pa, and {pair[1]:g} looks like kPa. Write {pair[1] * 1000:g}, or 0 for none")
    return pair


Strength = Annotated[Range, *number_or_range(0, 5e6), AfterValidator(_in_pascals), PASCAL(200, 5e6)]


class Layer(Section):
    """Level ground that is harder than the soil around it. Where two overlap, their cohesions add up."""

    probability: Share = Field(default=1.0, description="that an episode has it")
    depth: Thickness = Field(description="of its top, below the mean level of the undisturbed ground")
    thickness: Thickness = Field(description="from its top down; of a hard spot, its side")
    added_cohesion: Strength = Field(description="on top of the soil's own")


class HardSpots(Layer):
    """Cubes of hard ground, anywhere on the map. Each is there with `probability`, and `thickness` is its side."""

    count: Annotated[int, Field(ge=0, le=16)] = Field(description="how many may be drawn")


class SoilRanges(Section):
    name: str = Field(description="names it in results")
    cohesion: Strength = Field(description="the shear strength without pressure")
    adhesion: Strength = Field(description="to the bucket; never drawn above the episode's cohesion")
    friction_angle: Friction = Field(description="of soil on soil")
    tool_friction_angle: Friction = Field(description="of soil on the bucket")
    unit_weight: Annotated[Range, *number_or_range(5e3, 40e3), UNIT_WEIGHT(9e3, 30e3)] = Field(
        description="of undisturbed soil"
    )
    cavity_factor: Annotated[Range, *number_or_range(0, 2000)] = Field(
        description="the teeth's resistance, in multiples of the overburden"
    )

    # soil_model=basic has no use for the rest.
    swell: Annotated[Range, *number_or_range(0, 1), FRACTION(0, 1)] = Field(
        default=(USUAL_SWELL, USUAL_SWELL), description="the volume gained by loosening; not in soil_model=basic"
    )
    loose_cover: Thickness = Field(
        default=(0.0, 0.0), description="how much of the top is loose at the start; not in basic"
    )
    layers: Annotated[dict[str, Layer], Field(max_length=8)] = Field(
        default={}, description="level ground that is harder; not in basic. Overlaps add up"
    )
    hard_spots: HardSpots | None = None

    @property
    def inclusions(self) -> list[Layer]:
        """Each layer and each hard spot that may be drawn."""
        spots = [self.hard_spots] * self.hard_spots.count if self.hard_spots else []
        return [one for one in (*(self.layers[name] for name in sorted(self.layers)), *spots) if one.probability > 0]

    @property
    def beyond_hard_cap(self) -> bool:
        own = self.cohesion[1]
        return own > HARD_CAP_COHESION or any(
            own + one.added_cohesion[1] > (_SPOT_CAP_COHESION if isinstance(one, HardSpots) else _LAYER_CAP_COHESION)
            for one in self.inclusions
        )


class MixedInSoil(SoilRanges):
    probability: Share = Field(description="that an episode draws this soil")


class SoilComponent(NamedTuple):
    name: str
    probability: float
    ranges: SoilRanges


class SoilConfig(SoilRanges):
    """The soil's properties. Each episode draws uniformly from the ranges."""

    mixture: dict[str, MixedInSoil] = Field(
        default={}, description="other soils, which take this one's place in some episodes"
    )

    @field_validator("mixture")
    @classmethod
    def _probabilities_fit(cls, mixture: dict[str, MixedInSoil]) -> dict[str, MixedInSoil]:
        total = sum(soil.probability for soil in mixture.values())
        if total > 1 + 1e-9:
            raise ValueError(f"probabilities add up to {total:g}, and may not exceed 1")
        return mixture

    def components(self) -> list[SoilComponent]:
        """Every soil that can be drawn, the base soil first."""
        mixed_in = [SoilComponent(name, soil.probability, soil) for name, soil in self.mixture.items()]
        rest = round(1 - sum(component.probability for component in mixed_in), 9)
        base = SoilComponent("base" if mixed_in else self.name, rest, self)
        return [component for component in (base, *mixed_in) if component.probability > 0]

    def require_modelled_by(self, model: SoilModelConfig) -> None:
        layered = any(soil.ranges.inclusions or soil.ranges.loose_cover[1] for soil in self.components())
        if layered and not model.has_strata:
            raise HardpanError(
                f"The soil '{self.name}' has layers, hard spots or a loose cover, and soil_model={model.name} has only "
                "uniform ground. Add soil_model=field, or choose another soil or suite."
            )

    @property
    def out_of_distribution(self) -> bool:
        return any(component.ranges.beyond_hard_cap for component in self.components())


RampAngle = Annotated[Range, *number_or_range(0.05, 1.5), RADIAN(0.05, 1.5)]


class Ground(Section):
    """A sum of Gaussian radial basis functions."""

    bumps: Annotated[int, Field(ge=1, le=64)] = Field(description="how many are summed")
    bump_width: Annotated[Range, *number_or_range(0.1, 10), METRE(0.1, 5)] = Field(description="a standard deviation")
    relief: Annotated[Range, *number_or_range(0, 1), METRE(0, 0.8)] = Field(
        description="the greatest departure from the mean level"
    )
    level: Annotated[Range, *number_or_range(-2, 2), METRE(-2, 2)] = Field(
        description="the mean level, above the machine's footing"
    )


class Parts(Section):
    """Relative odds of the part of a profile that an episode cuts."""

    continuing: NonNegative = Field(description="the level floor")
    entry: NonNegative = Field(description="the far ramp")
    exit: NonNegative = Field(description="the near ramp")

    @model_validator(mode="after")
    def _one_is_possible(self) -> Self:
        if self.continuing + self.entry + self.exit == 0:
            raise ValueError("at least one part needs odds above 0")
        return self


class Design(Section):
    """A polyline to be finished, under what bulk digging has left above it."""

    depth: Annotated[Range, *number_or_range(-3, 10), METRE(-2, 8)] = Field(
        description="below the tracks, where the edge starts"
    )
    run: Annotated[Range, *number_or_range(0.1, 100), METRE(0.1, 30)] = Field(description="from one corner to the next")
    level_share: Share = Field(description="of the runs; the others rise or fall")
    slope: Annotated[Range, *number_or_range(0, 1), RADIAN(0, 1)] = Field(description="of a run that is not level")
    margin: Annotated[Range, *number_or_range(0, 2), METRE(0, 0.9)] = Field(
        description="of soil above it, at its thickest"
    )
    finished_share: Share = Field(description="of episodes that start over ground which an earlier pass has finished")
    undug_share: Share = Field(description="of episodes in which undug ground rises right after the stretch")


class TerrainConfig(Section):
    """The shape of the ground, and of the target below it."""

    name: str = Field(description="names it in results")
    profile_share: Share = Field(description="of targets that are a trench's profile; the others follow the ground")
    target_depth: Annotated[Range, *number_or_range(0.01, 3), METRE(0.01, 2.5)] = Field(description="below the ground")
    depth_variation: Annotated[float, Field(ge=0, lt=1), FRACTION(0, 0.99)] = Field(
        description="of that depth, within one episode"
    )
    ground: Ground
    parts: Parts
    entry_angle: RampAngle = Field(description="of the far ramp")
    exit_angle: RampAngle = Field(description="of the near ramp")
    entry_rim: Annotated[Range, *number_or_range(-3, 3), METRE(-3, 3)] = Field(
        description="the far ramp's top, outward of the start"
    )
    exit_foot: Annotated[Range, *number_or_range(0, 5), METRE(0, 5)] = Field(
        description="the near ramp's foot, inward of the start"
    )
    design: Design | None = Field(
        default=None, description="for grading: a polyline to finish, in place of the target above"
    )

    bank: UserPath | None = Field(
        default=None, description="the file of dug ground that terrain_bank and bank_mix read"
    )
    bank_share: Annotated[Share, Field(gt=0)] | None = Field(
        default=None, description="of start states on the bank; the others are on fresh ground"
    )

    @model_validator(mode="after")
    def _bank_is_used(self) -> Self:
        if self.bank is not None and self.bank_share is None:
            raise ValueError(f"terrain={self.name} reads no bank: choose terrain=terrain_bank or terrain=bank_mix")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = ("bank", "bank_share") if self.bank_share is None else ()
        return {key: value for key, value in dump(self).items() if key not in unused}
