"""What the task's kernel tells a CPU about its memory. See `sim/hints.py`: no result depends on these."""

import warp as wp

from hardpan.sim.hints import assume_dense, never_negative, prefetch_row
from hardpan.sim.machine.model import TURN
from hardpan.sim.primitives import on_circle
from hardpan.sim.state import Model, World
from hardpan.sim.terrain.height_map import prefetch_ahead
from hardpan.task.state import Task

_STEP_TRAVEL = 0.1  # [m] about how far the edge comes in a step


@wp.func
def assume_dense_rows(world: World, task: Task, env: int) -> None:
    assume_dense(world.heights[env, 0])
    assume_dense(task.final_heights[env, 0])
    assume_dense(task.starts.surface[0, 0])
    assume_dense(task.starts.ground[0, 0])
    assume_dense(task.starts.target[0, 0])
    assume_dense(task.potentials[env])
    assume_dense(task.term_rewards[env])
    assume_dense(task.term_returns[env])
    assume_dense(task.numbers.weights)


@wp.func
def prefetch_next(model: Model, world: World, task: Task, present: int, with_sensors: bool) -> None:
    """What the next env's step will use. On the maps, that follows from where its edge was a step ago."""
    env = never_negative(wp.min(present + 1, task.signals.shape[0] - 1))
    prefetch_row(task.signals, env + 1)  # the one after, since this one's are read at once
    prefetch_row(world.states, env)
    prefetch_row(world.commands, env)
    prefetch_row(task.potentials, env)
    prefetch_row(task.term_rewards, env)
    prefetch_row(task.term_returns, env)
    prefetch_row(task.observations.policy, env)
    prefetch_row(task.observations.privileged, env)

    start, reach, heading = never_negative(task.signals[env].start), task.signals[env].edge.x, wp.vec2(1.0, 0.0)
    if model.layout.lanes > 1:
        heading = on_circle(task.signals[env].q[TURN])
    furthest = wp.max(task.lookout) + _STEP_TRAVEL
    prefetch_ahead(model.layout, task.starts.ground, start, reach, heading, _STEP_TRAVEL)
    prefetch_ahead(model.layout, task.starts.target, start, reach, heading, furthest)
    prefetch_ahead(model.layout, world.heights, env, reach, heading, furthest)
    if with_sensors:
        prefetch_row(task.sensors.states, env)
        prefetch_row(task.sensors.past, env)
        prefetch_row(task.observations.truth, env)
        prefetch_ahead(model.layout, task.sensors.ground, env, reach, heading, _STEP_TRAVEL)
        prefetch_ahead(model.layout, task.sensors.target, env, reach, heading, furthest)
        prefetch_ahead(model.layout, task.sensors.surface, env, reach, heading, furthest)
