"""Scripted, random and trained policies for tests of the physics."""

import torch

from hardpan.config.names import JOINTS
from hardpan.policies.base import Actor
from hardpan.policies.loading import load_policy
from hardpan.task.env import ExcavationEnv
from tests.builders.rig import config

# Rules that end no episode early, so that a policy may do what it likes to the simulator.
UNLIMITED = {
    f"task.rules.{name}": 1e9
    for name in (
        "high",
        "contact_margin",
        "max_soil_speed",
        "max_plate_speed",
        "max_overshoot",
        "max_height",
        "grace_time",
    )
}
LAWLESS = UNLIMITED | {"task.rules.min_reach": 1.6, "task.rules.max_reach": 8.0}


def env_for(task, *overrides, envs, changes=None):
    return ExcavationEnv(config(f"task={task}", *overrides, envs=envs, changes=changes), level=100)


def _random(env, mean_hold):
    """Each env has its own vigour, and each joint keeps its action for a while."""
    generator, shape = torch.Generator().manual_seed(0), env.sim.actions.shape
    driven = [JOINTS.index(name) for name in env.joints]
    vigour = torch.linspace(0.15, 1, env.num_envs)[:, None] * torch.tensor([0.3, 1, 1, 1, 1])[driven]
    towards_the_soil = torch.tensor([0, 0.2, 0.2, 0, 0])[driven]

    def step(_, held):
        fresh = vigour * (2 * torch.rand(shape, generator=generator) - 1 + towards_the_soil)
        held = torch.where(torch.rand(shape, generator=generator) < 1 / mean_hold, fresh, held.cpu()).to(env.device)
        return held, held

    return Actor(env, step, memory_size=shape[1])


def player(kind, env):
    if kind in ("random", "jitter"):
        return _random(env, mean_hold=8 if kind == "random" else 1)
    trained = "bundled:shared_turn" if env.cfg.task.turn else "bundled:fee_excavation"
    return load_policy({"trained": trained, "scripted": "scripted:dig"}.get(kind, kind)).for_env(env)


def steps_of(env, act, count):
    """Yields `done` after each step."""
    obs = env.get_observations()
    for _ in range(count):
        obs, _, done, _ = env.step(act(obs))
        act.reset(done)
        yield done
