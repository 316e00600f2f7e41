"""Trajectories, episode records and results that are written down instead of simulated."""

import copy
from functools import cache
from types import SimpleNamespace

import numpy as np

from hardpan.config import load_config
from hardpan.evaluation.metrics.measures import episode_record
from hardpan.evaluation.metrics.summary import summarise
from hardpan.evaluation.rubrics import SCOOP
from hardpan.evaluation.scenario import build_scenario
from hardpan.viewing.trajectory import EpisodeLabel, Setting, Terrain, Trajectory

SOIL = {
    "cohesion": 20e3,
    "adhesion": 5e3,
    "friction_angle": 0.5,
    "tool_friction_angle": 0.3,
    "unit_weight": 18e3,
    "cavity_factor": 100.0,
}
_ZERO = (
    "depth height target_error rake in_soil high curl close fill_ratio cut_volume spilled_volume soil_work joint_work "
    "soil_power peak_soil_speed"
)
_JOINT_CHANNELS = "action q qd qd_desired tau_preclip tau_applied"
_POSE = {"boom_tip": (3.0, 3.0), "bucket_pivot": (5.0, 1.5), "edge": (5.0, 0.0)}


@cache
def config(*overrides):
    return load_config(["mode=benchmark", *overrides])


def trajectory(steps, outcome="time_out", *, also_fired=(), target_depth=0.2, policy_dt=0.15, soil=SOIL, **channels):
    """Level ground over a level target. Each channel that is not given stays at rest; frame 0 is the start."""
    cfg, frames = config(), steps + 1
    setting = Setting.of(cfg.task, cfg.machine, policy_dt, level=100)
    masks = sum(1 << setting.outcomes.index(name) for name in (outcome, *also_fired))
    given = {name: np.zeros(frames) for name in _ZERO.split()}
    given |= {name: np.zeros((frames, 5)) for name in _JOINT_CHANNELS.split()}
    given |= {name: np.tile(point, (frames, 1)) for name, point in _POSE.items()}
    given |= {f"soil.{name}": np.full(frames, value) for name, value in soil.items()}
    given |= {"time": policy_dt * np.arange(frames), "finite": np.ones(frames), "soil_force": np.zeros((frames, 3))}
    given |= {"outcome": np.array([-1] * steps + [setting.outcomes.index(outcome)])}
    given |= {"masks": np.array([0] * steps + [masks])}
    given |= {name: np.array(values, dtype=float) for name, values in channels.items()}
    given["ever_in_soil"] = np.maximum.accumulate(given["in_soil"])
    level = np.zeros((1, 128))
    terrain = Terrain(1.625 + 0.05 * np.arange(128), np.zeros(1), level, level, level - target_depth)
    label = EpisodeLabel(target_kind="profile", trench_part="continuing", partial_state=False, bearing=0.0)
    return Trajectory(setting, label, given, terrain)


def record(played, sustainable_depth=0.5):
    return episode_record(played, sustainable_depth, config().contract.action_rate_weights) | SCOOP.judge(played)


@cache
def _plain_record():
    return record(trajectory(4, in_soil=[0, 1, 1, 1, 1]))


def episode(outcome="desired_full", **fields):
    """A record with four steps in the soil, on target, but for the fields that are given."""
    return copy.deepcopy(_plain_record()) | {"outcome": outcome, "masks": [outcome]} | fields


def result(episodes, name="policy", *overrides, case="default", trained=None, **described):
    """A whole result of these episodes, which are numbered in order. `trained` is a training config."""
    policy = SimpleNamespace(name=name, config=trained, describe=lambda: {"reference": name, **described})
    scenario = build_scenario(config(*overrides), case, policy)
    numbered = [entry | {"env": env} for env, entry in enumerate(episodes)]
    measured = {"summary": summarise(numbered, scenario.config.task.outcome_kinds), "episodes": numbered}
    return scenario.header() | {"created": "2026-01-01T00:00:00+00:00"} | measured
