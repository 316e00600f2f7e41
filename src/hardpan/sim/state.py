"""What every soil model shares with the task: the constant `Model`, and the changing `World`.

State is arrays of structs, so that kernels read named fields and a snapshot is a few tensors. On CUDA this costs some
coalescing. torch owns the memory, and Warp points into it. An absent joint keeps its slot, held by a rigid servo, so
that terms, trajectories and the solver are the same for four joints and five.
"""

import warp as wp

from hardpan.config.arm import GRAVITY
from hardpan.sim.machine.dynamics import BaseLoad
from hardpan.sim.machine.hydraulics import TorqueStages
from hardpan.sim.machine.model import JointVector, Machine, with_turn
from hardpan.sim.machine.shell import Shell
from hardpan.sim.machine.valves import Circuit
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.strata import Inclusion, StrataRanges
from hardpan.sim.terrain.height_map import MapLayout, OpenCut


@wp.struct
class Model:
    machine: Machine
    circuit_bounds: wp.array[Circuit]  # the ends of the ranges that episodes draw from
    independent_valves: int
    layout: MapLayout
    dt: float  # [s] of a substep
    rate: float  # its reciprocal
    substeps: int
    turns: int  # 0 locks the cabin
    update_heights: int
    plate_margin: float  # [m] of depth within which pushing the plate is not recorded
    footing: float  # [m] out to which the machine stands on the ground; 0 where digging there does no harm
    strata: StrataRanges
    shell: Shell


@wp.func
def as_planar(given: Model) -> Model:
    """The same planar model, but with constants that let the compiler drop the turn and the loops over tines."""
    model = given
    model.turns = 0
    model.layout.lanes = 1
    model.layout.tines = 1
    return model


@wp.struct
class StepTotals:
    """Sums over the substeps of the current step, but for the peaks and the last two."""

    torque: TorqueStages
    soil_force: wp.vec3
    soil_power: float
    cutting_speed: float
    base: BaseLoad
    peak_soil_speed_squared: float
    peak_plate_speed: float
    in_soil: int
    failure_angle: float


@wp.struct
class EnvState:
    q: JointVector
    qd: JointVector
    qd_desired: JointVector
    servo_pieces: wp.vec4i  # where the solver ended last time, and so begins
    edge_velocity: wp.vec2  # [m/s] outward and up, in the previous substep
    cutting_force: float  # [N] that the wedge bore then

    soil: Soil
    delay: float  # [s]
    lag_blend: float  # the share of the way to its command that qd_desired moves in a substep

    fill: float  # [m³]
    cut_volume: float
    spilled_volume: float
    soil_work: float  # [J]
    joint_work: float
    unsolved_substeps: int  # in which the solver gave up and held the arm still
    totals: StepTotals


@wp.struct
class LooseSoil:
    swell: float  # the share of its volume that soil gains when it is loosened
    heap: float  # [m³] before the bucket, as it lay in the ground
    falling: float  # [m³] likewise: out of the bucket, and on the map by the end of the step
    first: int  # the cells in range(first, end) may have to settle
    end: int


@wp.struct
class World:
    """The changing state of all envs. The first dimension of each array is the env."""

    states: wp.array[EnvState]
    heights: wp.array3d[float]  # [m] (envs, lanes, cells)
    open_cuts: wp.array2d[OpenCut]  # (envs, tines)
    commands: wp.array2d[JointVector]  # (envs, slots): the latest actions, newest first
    circuits: wp.array[Circuit]  # empty for a machine whose joints share one delay and lag, and nothing else

    # Empty for a model whose ground is uniform.
    firm: wp.array3d[float]  # [m] the top of the soil that was never loosened; like `heights`, and never above it
    loose: wp.array[LooseSoil]
    inclusions: wp.array2d[Inclusion]


@wp.func
def payload_mass(state: EnvState) -> float:
    return state.fill * state.soil.unit_weight / GRAVITY


@wp.func
def begin_step(model: Model, world: World, env: int, state: wp.ref[EnvState], actions: wp.array2d[float]) -> None:
    """Queue the env's action, which drives the joints that move. A NaN survives the clip, for the task to find."""
    command, column = JointVector(), int(0)
    driven = with_turn(float(model.turns), model.machine.moves)
    for joint in range(len(command)):
        if driven[joint] != 0.0:
            action = actions[env, column]
            command[joint] = wp.where(wp.abs(action) > 1.0, wp.sign(action), action)
            column += 1
    for slot in range(world.commands.shape[1] - 1, 0, -1):
        world.commands[env, slot] = world.commands[env, slot - 1]
    world.commands[env, 0] = command
    state.totals = StepTotals()
