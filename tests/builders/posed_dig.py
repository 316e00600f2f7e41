"""A trajectory posed by hand, for tests of drawing that need no simulator."""

import cmath
import math

import numpy as np

from hardpan.config import load_config
from hardpan.viewing.trajectory import EpisodeLabel, Setting, Terrain, Trajectory

# (step, edge distance, edge height, rake): approach, enter, cut 25 cm deep, curl, lift.
WAYPOINTS = np.array([(0, 5.9, 0.3, 0.9), (6, 5.4, -0.25, 0.6), (16, 4.0, -0.25, 0.4), (24, 3.6, 0.7, -0.6)])

# A task that is no scoop.
POKE = (
    "task.name=poke",
    "task.terminations=[invalid_state,bucket_velocity,{name:poked,func:'poke_terms:deeper',kind:success},time_out]",
)


def posed_dig(task="fee_excavation", policy="posed", outcome="desired_full", overrides=()):
    cfg = load_config([f"task={task}", *overrides])
    machine, grid = cfg.machine, cfg.task.map
    steps = np.arange(25)
    distance, height, rake = (np.interp(steps, WAYPOINTS[:, 0], WAYPOINTS[:, column]) for column in (1, 2, 3))
    distance, height = machine.size * distance, machine.size * height
    edge = distance + 1j * height
    pivot = edge - machine.bucket.length * np.exp(-1j * (math.pi - rake - machine.bucket.plate_angle))
    tip = np.array([_boom_tip(machine, point) for point in pivot])
    x = grid.near + grid.cell * (np.arange(grid.cells) + 0.5)
    y = machine.bucket.width / grid.lanes_per_bucket * (np.arange(grid.lanes) - (grid.lanes - 1) / 2)
    ground = np.zeros((len(y), len(x)))
    strip = np.abs(y)[:, None] < machine.bucket.width / 2
    swept = np.minimum(np.interp(x, distance[::-1], height[::-1]), 0)
    heights = np.array([np.where(strip & (x > reached), swept, ground) for reached in distance])
    q, torque = np.zeros((25, 5)), np.outer(np.sin(steps / 8), [0.1, -0.7, 0.9, 0.2, 0.5])
    q[:, 0] = cfg.task.turn * np.interp(steps, [0, 3], [0.4, 0])
    in_soil = height < 0
    channels = {
        "time": 0.15 * steps,
        "steps": steps,
        "q": q,
        "tau_applied": torque,
        "boom_tip": _pairs(tip),
        "bucket_pivot": _pairs(pivot),
        "edge": _pairs(edge),
        "edge_velocity": np.tile([-0.5, 0, 0], (25, 1)),
        "soil_force": np.outer(in_soil, [50e3, 0, -20e3]),
        "failure_angle": 0.5 * in_soil,
        "rake": rake,
        "bearing_error": q[:, 0],
        "depth": np.maximum(-height, 0),
        "height": height,
        "target_error": height + 0.3 * machine.size,
        "in_soil": in_soil,
        "fill_ratio": np.clip((steps - 4) / 16, 0, 1),
        "high": height > 0.5,
        "curl": rake < -0.5,
        "close": distance < 3.8,
        "soil.cohesion": np.full(25, 30e3),
        "outcome": np.where(steps == 24, cfg.task.outcomes.index(outcome), -1),
    }
    label = EpisodeLabel(
        policy=policy, case="default", level=100, target_kind="rbf", trench_part="", partial_state=False, bearing=0
    )
    terrain = Terrain(x, y, ground, ground, ground - 0.3 * machine.size * strip, heights)
    return Trajectory(Setting.of(cfg.task, machine, 0.15, 100), label, channels, terrain)


def _boom_tip(machine, bucket_pivot):
    foot, boom, stick = (
        complex(*machine.boom_pivot),
        machine.boom.length,
        machine.stick.length + 0.8 * bool(machine.telescope),
    )
    span, heading = cmath.polar(bucket_pivot - foot)
    return foot + cmath.rect(boom, heading + math.acos((span**2 + boom**2 - stick**2) / (2 * span * boom)))


def _pairs(points):
    return np.column_stack([points.real, points.imag])
