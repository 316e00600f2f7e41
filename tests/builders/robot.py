"""An env of one machine as the robot behind a controller."""

from types import SimpleNamespace

import numpy as np
import torch

import hardpan
from hardpan.config.names import JOINTS


def robot_for(controller, soil="random", successes_wait=False, changes=()):
    """The policy's own machine, task and sensors, on held-out ground.

    An env resets before a controller can see its last state. With `successes_wait`, the controller ends the scoop.
    """
    usual = hardpan.load_config([f"soil={soil}"]).for_machine(controller.config.machine)
    small = {"num_envs": 1, "threads": 1, "device": "cpu", "task.starts.count": 256, "task.starts.cache": False}
    waits = {"task.rules.curl": 1.6} if successes_wait else {}
    cfg = controller.config.updated({"soil": usual.soil, "terrain": usual.terrain} | small | waits | dict(changes))
    return hardpan.make_env(cfg, level=100, held_out=True)


def ground_of(env, measured, lowered=0.0):
    """The env's maps as a robot would hold them. Beside a 2-D map its border continues, as in the simulator."""
    extra = 12 * (env.grid.lanes > 1)
    y = env.grid.y[0] + env.grid.lane_width * np.arange(-extra, env.grid.lanes + extra)
    layers = (measured.surface, measured.target - lowered, measured.ground)
    return hardpan.HeightMap(env.grid.x, y, *(np.pad(one[0], ((extra, extra), (0, 0)), "edge").T for one in layers))


def readings_of(conventions, measured):
    return {
        "positions": conventions.positions_to_robot(measured.q[0]),
        "velocities": conventions.velocities_to_robot(measured.qd[0]),
        "efforts": conventions.velocities_to_robot(measured.torque[0]),
        "fill": float(measured.fill_ratio[0]),
    }


def dig(controller, env, episode=0, without=(), one_scan=False):
    """One episode in closed loop, until either side ends it. Returns its steps, and the env's outcome if it has one."""
    observations, steps, outcome = env.reset(episodes=episode), [], None
    driven = [JOINTS.index(joint) for joint in env.joints]
    controller.stop()
    controller.start(fill=float(env.signals["fill_ratio"][0]))
    while outcome is None and controller.command.state == "digging":
        measured = env.measured()
        if not (one_scan and steps):
            controller.set_ground(ground_of(env, measured))
        readings = readings_of(controller.conventions, measured)
        command = controller.step(len(steps) * controller.period, **(readings | dict.fromkeys(without)))
        signals = env.signals.numpy()[0]
        steps.append(SimpleNamespace(command=command, observations=observations, signals=signals, fill=controller.fill))
        action = controller.conventions.action_from_robot(command.velocities)[None, driven]
        observations, _, done, _ = env.step(torch.tensor(action, dtype=torch.float32))
        outcome = env.outcomes[int(env.final_signals["outcome"][0])] if done else None
    return steps, outcome


def deepest_dives(controller, episodes):
    """[m] below the target in 6 s of each, at the longest delay and lag, with no negative to end the dive.

    A diver holds the boom fully down. Its other joints rest, hold a random command, or change it every third step.
    """
    hydraulics = controller.config.machine.hydraulics
    slowest = {f"machine.hydraulics.{key}": [getattr(hydraulics, key)[1]] * 2 for key in ("delay", "lag")}
    limits = {"overshoot": 0.9, "soil_speed": 5, "plate_speed": 3, "torque_ratio": 10, "pressure_centre": 10}
    loose = {f"task.rules.max_{name}": value for name, value in (limits | {"slip_ratio": 10}).items()}
    env = robot_for(controller, soil="soft", changes=slowest | loose | {"task.episode_seconds": 6})
    depths, network = [], controller.policy.network
    for episode in range(episodes):
        actions = np.random.default_rng(episode).uniform(-1, 1, (14, 1, env.num_actions)).astype(np.float32)
        actions = (0 * actions, actions[[0] * 14], actions)[episode % 3].repeat(3, axis=0)
        actions[..., env.joints.index("J_BOOM")] = 1
        controller.policy.network = lambda _, memory, actions=iter(actions): (next(actions), memory)  # noqa: B008
        steps, outcome = dig(controller, env, episode)
        ends = [env.final_signals.numpy()[0]] if outcome else []
        depths.append(-min(signals["target_error"] for signals in [step.signals for step in steps] + ends))
    controller.policy.network = network
    return np.array(depths)
