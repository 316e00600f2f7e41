"""A blade and a plate in a soil bin, on the functions that the simulator runs."""

from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from hardpan.config.schema.sim import SOIL_MODELS, USUAL_SWELL
from hardpan.errors import nearest_choice
from hardpan.output import warn
from hardpan.sim.field.laws import bearing_capacity, bearing_factors, heap_surcharge
from hardpan.sim.runtime import compiling
from hardpan.sim.soil.cutting import OutsideTheLaw
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.resistance import bearing_pressure, wedge_in
from hardpan.sim.soil.wedge_warp import wedge_force

wp.set_module_options({"enable_backward": False})

Values = NDArray[np.float64]

_ON_A_MAP = ("basic", "field")
_STEEPEST_FRICTION = 1.1  # [rad] as in a soil preset
_ABOVE_ZERO = ("width", "height", "diameter", "rake", "unit_weight")


class BladeForces(NamedTuple):
    horizontal: Values  # [N] against the cut
    vertical: Values  # [N] pulling the blade in


class PlatePressures(NamedTuple):
    pressure: Values  # [Pa]


@wp.struct
class _Blade:
    depth: float
    width: float
    height: float
    rake: float


@wp.kernel
def _draw_blade(
    travel: wp.array[float], forces: wp.array[wp.vec2], soil: Soil, heaps: bool, blade: _Blade, swell: float
) -> None:
    """A blade holds nothing, so all that it has cut lies before it."""
    index, surcharge = wp.tid(), float(0.0)
    volume = blade.width * blade.depth * travel[index]
    if heaps and volume > 0.0:
        surcharge = heap_surcharge(soil, swell, volume, blade.width, blade.height - blade.depth)
    force = wedge_force(wedge_in(soil, blade.depth, blade.width, blade.rake, 0.0, surcharge), False)
    forces[index] = wp.vec2(force.horizontal, force.vertical)


@wp.kernel
def _press_plate(sinkage: wp.array[float], pressure: wp.array[float], soil: Soil, field: bool, diameter: float) -> None:
    index, factors = wp.tid(), bearing_factors(soil.friction_angle)
    capacity = bearing_capacity(factors, soil.cohesion, soil.unit_weight, sinkage[index], diameter, diameter)
    pressure[index] = wp.where(field, capacity, bearing_pressure(soil, sinkage[index]))


def blade_test(
    *,
    depth: float,
    width: float,
    height: float,
    rake: float,
    travel: ArrayLike,
    cohesion: float,
    adhesion: float = 0.0,
    friction_angle: float,
    tool_friction_angle: float,
    unit_weight: float,
    swell: float = USUAL_SWELL,
    model: str = "field",
) -> BladeForces:
    """The force on a flat blade at each `travel`, as it is drawn through level soil at a steady `depth`.

    Units and signs are those of `cutting_force`. `height` is the blade's, from its edge up.
    """
    soil = {"cohesion": cohesion, "adhesion": adhesion, "friction_angle": friction_angle, "unit_weight": unit_weight}
    soil["tool_friction_angle"] = tool_friction_angle
    blade = {"depth": depth, "width": width, "height": height, "rake": rake}
    travels = _checked("blade_test", model, "travel", travel, **blade, **soil, swell=swell)
    if rake + friction_angle + tool_friction_angle >= np.pi:
        raise OutsideTheLaw("blade_test: rake + tool_friction_angle + friction_angle must be below π (radians)")
    if depth > height:
        raise OutsideTheLaw("blade_test: depth must not exceed the blade's height")
    if model == "particles":
        return _in_particles(travels, soil, **blade)
    forces = _run(_draw_blade, travels, wp.vec2, _filled(Soil, soil), model == "field", _filled(_Blade, blade), swell)
    return BladeForces(forces[..., 0], forces[..., 1])


def _in_particles(travels: Values, soil: dict[str, float], *, width: float, **blade: float) -> BladeForces:
    """A plane slice, so no soil spills round the blade's sides. Nor is there a `swell` to set."""
    from hardpan.sim.particles.blade import draw_blade

    draft = draw_blade(travels, blade["depth"], blade["height"], blade["rake"], soil)
    if draft.unconverged:
        warn(f"blade_test: {draft.unconverged} of {draft.solves} solves in particles did not converge.")
    return BladeForces(width * draft.horizontal, width * draft.vertical)


def plate_test(
    *,
    diameter: float,
    sinkage: ArrayLike,
    cohesion: float,
    friction_angle: float,
    unit_weight: float,
    model: str = "field",
) -> PlatePressures:
    """The pressure under a round plate at each `sinkage` [m], as it is pressed into level soil."""
    soil = {"cohesion": cohesion, "friction_angle": friction_angle, "unit_weight": unit_weight}
    sinkages = _checked("plate_test", model, "sinkage", sinkage, diameter=diameter, **soil)
    if model not in _ON_A_MAP:
        raise OutsideTheLaw(f"plate_test: model={model} is a plane slab, in which no round plate can be pressed")
    return PlatePressures(_run(_press_plate, sinkages, float, _filled(Soil, soil), model == "field", diameter))


def _checked(test: str, model: str, name: str, places: ArrayLike, **numbers: float) -> Values:
    if model not in SOIL_MODELS:
        raise OutsideTheLaw(f"{test}: there is no model '{model}'. {nearest_choice(model, SOIL_MODELS)}")
    for key, given in {name: places, **numbers}.items():
        value = np.asarray(given)
        if value.dtype.kind not in "iuf" or (key != name and value.ndim):
            raise OutsideTheLaw(f"{test}: {key} must be {'numbers' if key == name else 'one number'}")
        if not np.all(np.isfinite(value) & (value > 0 if key in _ABOVE_ZERO else value >= 0)):
            raise OutsideTheLaw(f"{test}: {key} must be finite and {'above' if key in _ABOVE_ZERO else 'at least'} 0")
        if key.endswith("friction_angle") and value > _STEEPEST_FRICTION:
            raise OutsideTheLaw(f"{test}: {key} is in radians, and must not exceed {_STEEPEST_FRICTION}")
    return np.asarray(places, dtype=float)


def _filled(struct: Any, fields: dict[str, float]) -> Any:
    filled = struct()
    for name, value in fields.items():
        setattr(filled, name, float(value))
    return filled


def _run(kernel: Any, places: Values, result: Any, *arguments: Any) -> Values:
    with compiling(__name__):
        kernel.module.load(wp.get_device("cpu"), block_dim=1)
    given, found = wp.array(places.ravel(), dtype=float, device="cpu"), wp.zeros(places.size, result, device="cpu")
    wp.launch(kernel, places.size, [given, found, *arguments], device="cpu")
    values: Values = found.numpy().astype(float).reshape(places.shape + found.numpy().shape[1:])
    return values
