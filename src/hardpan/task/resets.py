"""Beginning an episode, inside the kernel."""

import warp as wp

from hardpan.sim.machine.dynamics import BaseLoad, base_load, dynamics_of
from hardpan.sim.machine.hydraulics import torque_stages
from hardpan.sim.machine.kinematics import pose_of
from hardpan.sim.machine.model import JointVector, effort_at, with_turn
from hardpan.sim.machine.valves import draw_circuit
from hardpan.sim.primitives import at_most
from hardpan.sim.soil.parameters import choice_at, draw_soil
from hardpan.sim.soil.strata import draw_inclusion
from hardpan.sim.state import EnvState, LooseSoil, Model, StepTotals, World, payload_mass
from hardpan.sim.terrain.height_map import OpenCut
from hardpan.task.signals import Signals
from hardpan.task.state import Task


@wp.func
def copy_map(source: wp.array2d[float], copy: wp.array2d[float]) -> None:
    for lane in range(copy.shape[0]):
        cell = int(0)
        while cell < copy.shape[1]:
            copy[lane, cell] = source[lane, cell]
            cell += 1


@wp.func
def _totals_at_rest(model: Model, state: EnvState) -> StepTotals:
    """As after a step of holding still, so that the first observation shows the arm's weight."""
    pose = pose_of(model.machine, state.q)
    dynamics = dynamics_of(model.machine, pose, state.q, state.qd, payload_mass(state))
    effort = effort_at(model.machine, state.q)
    torque = torque_stages(model.machine, effort, JointVector(), with_turn(0.0, dynamics.gravity))
    load, substeps = base_load(dynamics, pose, wp.vec3()), float(model.substeps)
    totals = StepTotals()
    totals.torque.preclip = substeps * torque.preclip
    totals.torque.clipped = substeps * torque.clipped
    totals.torque.applied = substeps * torque.applied
    totals.base = BaseLoad(substeps * load.normal, substeps * load.forward, substeps * load.leftward)
    return totals


@wp.func
def _draw_strata(model: Model, world: World, task: Task, env: int, start: int, given: wp.uint32) -> None:
    """`given` is what drew the soil, so that these belong to the same part of a mixture."""
    rng, ranges, ground = wp.uint32(given), model.strata, task.starts.ground[start]
    choice = choice_at(task.soils, wp.randf(rng))
    rng = wp.rand_init(wp.randi(rng), 1)
    loose = LooseSoil()
    loose.swell = wp.randf(rng, ranges.swell[choice].x, ranges.swell[choice].y)
    world.loose[env] = loose
    cover, total = wp.randf(rng, ranges.loose_cover[choice].x, ranges.loose_cover[choice].y), float(0.0)
    for lane in range(ground.shape[0]):
        for cell in range(ground.shape[1]):
            total += ground[lane, cell]
            world.firm[env, lane, cell] = at_most(world.heights[env, lane, cell], ground[lane, cell] - cover)
    level = total / float(ground.shape[0] * ground.shape[1])
    for slot in range(world.inclusions.shape[1]):
        own_rng = wp.rand_init(wp.randi(rng))
        world.inclusions[env, slot] = draw_inclusion(ranges.inclusions[choice, slot], model.layout, level, own_rng)


@wp.func
def begin_episode(model: Model, world: World, task: Task, env: int) -> Signals:
    """Put the env in the start state that its `Draw` selects. The signals still need sensing."""
    draw, machine = task.draws[env], model.machine
    rng = wp.rand_init(int(wp.rand_init(draw.seed, draw.stream)), draw.episode)
    drawn = wp.randi(rng, 0, task.starts.q.shape[0])
    start = wp.where(draw.start < 0, drawn, draw.start)

    state = EnvState()
    state.q = task.starts.q[start]
    state.fill = task.starts.fill[start] * machine.capacity
    state.delay = wp.randf(rng, machine.delay.x, machine.delay.y)
    state.lag_blend = 1.0 - wp.exp(-model.dt / wp.randf(rng, machine.lag.x, machine.lag.y))
    soil_rng = wp.uint32(rng)
    state.soil = draw_soil(task.soils, soil_rng)
    state.totals = _totals_at_rest(model, state)
    world.states[env] = state
    if world.circuits.shape[0] != 0:
        world.circuits[env] = draw_circuit(model.circuit_bounds, model.independent_valves, wp.rand_init(wp.randi(rng)))

    copy_map(task.starts.surface[start], world.heights[env])
    if world.firm.shape[0] != 0:
        _draw_strata(model, world, task, env, start, soil_rng)
    for tine in range(world.open_cuts.shape[1]):
        world.open_cuts[env, tine] = OpenCut()
    for slot in range(world.commands.shape[1]):
        world.commands[env, slot] = JointVector()

    s = Signals()
    s.start = start
    s.outcome = -1
    s.ever_in_soil = int(task.starts.partial[start])
    return s
