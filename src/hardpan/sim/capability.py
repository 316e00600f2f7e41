"""The deepest steady cut that the machine can hold, from statics alone."""

from collections.abc import Mapping

import numpy as np
import torch
import warp as wp
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hardpan.config.arm import CUTTING_RAKE, GRAVITY, arm_postures, level_stroke
from hardpan.config.names import SOIL_PARAMETERS
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.task import Rules
from hardpan.sim.launch import shared
from hardpan.sim.machine.dynamics import Dynamics, base_load, dynamics_of, pressure_centre, slip_ratio
from hardpan.sim.machine.kinematics import Pose, edge_jacobian, joint_load, pose_of
from hardpan.sim.machine.model import JointVector, Machine, arm_part, build_machine, effort_at
from hardpan.sim.runtime import compiling, torch_stream
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.resistance import surcharge_on_wedge, teeth_pressure, wedge_in
from hardpan.sim.soil.wedge_warp import wedge_force

wp.set_module_options({"enable_backward": False})

_DEEPEST = 2.0  # [m] times the machine's size
_HALVINGS = 17  # to 0.02 mm
_STROKE = (0.45, 0.5, 0.55)  # generic_14t's reaches, as shares of the arm at full stretch
_SIZED_STROKE = (0.38, 0.47, 0.56)  # the same, as shares of the way along a level cut
_EXTENSIONS = 6


@wp.struct
class Limits:
    pressure_centre: float
    slip_ratio: float
    depth: float  # [m] at which the search stops
    share: float  # of every limit that may be used


@wp.func
def _holds(machine: Machine, limits: Limits, q: JointVector, pose: Pose, dynamics: Dynamics, force: wp.vec2) -> bool:
    servo = -joint_load(edge_jacobian(pose), force)
    torque = wp.abs(servo + dynamics.gravity)
    if machine.compensate_before_clip == 0:
        torque = wp.max(torque, wp.abs(servo))
    on_edge = wp.vec3(force.x, 0.0, force.y)
    base = base_load(dynamics, pose, on_edge)
    tipping = pressure_centre(machine, pose, base) / limits.pressure_centre
    footing = wp.max(tipping, slip_ratio(base, on_edge) / limits.slip_ratio)
    return wp.max(wp.max(wp.cw_div(torque, arm_part(effort_at(machine, q)))), footing) <= limits.share


@wp.kernel
def _deepest_cuts(
    machine: Machine,
    limits: Limits,
    q: wp.array[JointVector],
    soils: wp.array2d[float],
    fills: wp.array[float],
    depths: wp.array[float],
) -> None:
    i = wp.tid()
    soil = Soil(soils[i, 0], soils[i, 1], soils[i, 2], soils[i, 3], soils[i, 4], soils[i, 5])
    fill = fills[i] * machine.capacity
    pose = pose_of(machine, q[i])
    dynamics = dynamics_of(machine, pose, q[i], JointVector(), fill * soil.unit_weight / GRAVITY)
    held, stride = float(0.0), float(limits.depth)
    for _ in range(_HALVINGS):
        stride *= 0.5
        depth = held + stride
        surcharge = surcharge_on_wedge(machine, soil, fill, depth)
        wedge = wedge_force(wedge_in(soil, depth, machine.width, pose.rake, 0.0, surcharge), False)
        teeth = teeth_pressure(soil, depth) * machine.teeth_area * pose.plate_axis
        if _holds(machine, limits, q[i], pose, dynamics, wp.vec2(wedge.horizontal, -wedge.vertical) - teeth):
            held = depth
    depths[i] = held


class Statics:
    """A cut can be held while servo and applied torques are within their limits and, given rules, the base stands."""

    def __init__(self, machine: MachineConfig, rules: Rules | None, device: str, share: float = 1.0) -> None:
        with compiling(__name__):
            wp.load_module(__name__, device=device)
        self._machine, self._limits = build_machine(machine), Limits()
        self._limits.pressure_centre = rules.max_pressure_centre if rules else np.inf
        self._limits.slip_ratio = rules.max_slip_ratio if rules else np.inf
        self._limits.depth, self._limits.share = _DEEPEST * machine.size, share

    def deepest_cut(self, q: Tensor, soil: Tensor, fill_ratio: Tensor) -> Tensor:
        """[m] for a level cut in each posture. `soil` has a column for each of `SOIL_PARAMETERS`."""
        q, soil, fill_ratio = (tensor.float().contiguous() for tensor in (q, soil, fill_ratio))
        depths = torch.empty_like(fill_ratio)
        inputs = [self._machine, self._limits, shared(q, JointVector), shared(soil), shared(fill_ratio), shared(depths)]
        wp.launch(_deepest_cuts, len(q), inputs, device=str(q.device), stream=torch_stream(q.device))
        return depths


def sustainable_depth(
    machine: MachineConfig, soil: Mapping[str, ArrayLike], rules: Rules | None = None
) -> NDArray[np.float64]:
    """[m] for each soil: the deepest cut that an empty bucket can hold all through the middle of its stroke.

    The rake is 0.5 rad, and at each reach a telescope takes its best extension.
    """
    parameters = np.stack(np.broadcast_arrays(*(np.asarray(soil[name], float) for name in SOIL_PARAMETERS)), axis=-1)
    reaches = (machine.boom_pivot[0] + machine.arm_length) * np.array(_STROKE)
    if machine.is_sized and (stroke := level_stroke(machine)):
        reaches = np.interp(_SIZED_STROKE, (0, 1), stroke)
    postures, possible = arm_postures(machine, reaches, 0.0, CUTTING_RAKE, _EXTENSIONS)

    soils = torch.as_tensor(parameters).reshape(-1, len(SOIL_PARAMETERS))
    q = torch.nn.functional.pad(torch.as_tensor(postures).flatten(0, 1), (1, 0))
    rows = len(soils) * len(q)
    depths = Statics(machine, rules, "cpu").deepest_cut(
        q.repeat(len(soils), 1), soils.repeat_interleave(len(q), dim=0), torch.zeros(rows)
    )
    by_posture = depths.numpy().astype(float).reshape(*parameters.shape[:-1], *possible.shape) * possible
    deepest: NDArray[np.float64] = by_posture.max(axis=-1).min(axis=-1)
    return deepest
