"""The record that a result file keeps of one episode."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hardpan.config.names import JOINTS, SOIL_PARAMETERS, usual_kind
from hardpan.evaluation.metrics import measures
from hardpan.evaluation.results import Episode
from hardpan.viewing.trajectory import Array, Trajectory

GATES = ("high", "curl", "close")

_LAST_STEPS_KEPT = 5
_SIGNIFICANT_DIGITS = 6  # about what the simulator's float32 holds


def episode_record(trajectory: Trajectory, sustainable_depth: float, action_weights: Mapping[str, float]) -> Episode:
    """Measure a trajectory. `sustainable_depth` [m] is the deepest cut that the machine can keep up in its soil."""
    label, sound = trajectory.label, without_invalid_end(trajectory)
    precision = measures.precision(sound)
    load, joint_load = measures.load(sound)
    smoothness, joint_smoothness = measures.smoothness(sound, action_weights)
    record = {
        "env": label.env,
        "index": label.index,
        "outcome": trajectory.outcome,
        **_of_an_own_task(trajectory),
        "masks": trajectory.masks,
        "steps": trajectory.steps,
        "soil": {name: float(trajectory[f"soil.{name}"][0]) for name in SOIL_PARAMETERS},
        "target_kind": label.target_kind,
        "trench_part": label.trench_part,
        "partial_state": label.partial_state,
        "fill_ratio": float(sound["fill_ratio"][-1]),
        "episode_best_fill_ratio": float(sound["fill_ratio"].max()),
        "in_soil_step_count": int(np.count_nonzero(sound["in_soil"][1:])),
        **_gates(sound),
        **measures.productivity(sound),
        **precision,
        **_capability(sound, sustainable_depth, precision["in_soil_cut_depth_mean_m"]),
        **load,
        **smoothness,
        "joints": {joint: joint_load[joint] | joint_smoothness[joint] for joint in trajectory.setting.joints},
        "last_steps": _last_steps(sound) if trajectory.outcome == "bucket_velocity" else None,
    }
    stored: Episode = storable(record)
    return stored


def without_invalid_end(trajectory: Trajectory) -> Trajectory:
    """An episode that ended in a non-finite state is measured up to the step before."""
    if trajectory["finite"][-1] or trajectory.steps == 0:
        return trajectory
    return replace(trajectory, channels={name: values[:-1] for name, values in trajectory.channels.items()})


def storable(value: Any) -> Any:
    """`value` with its floats rounded, and None in place of those that JSON cannot hold."""
    if isinstance(value, float):
        return float(f"{value:.{_SIGNIFICANT_DIGITS}g}") + 0.0 if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def edge_speed(trajectory: Trajectory, joint_speeds: Array) -> Array:
    """How fast [m/s] the edge would move in each frame's pose at these speeds of `JOINTS`, shape (frames,)."""
    points = trajectory.link_points
    turn, boom, stick, telescope, pitch = joint_speeds.T
    # All three hinges turn the same way: a positive speed swings an outward link down.
    levers = points[:, 3:] - points[:, :3]
    swing = np.einsum("jf,fjk->fk", np.stack([boom, stick, pitch]), levers)
    along_stick = points[:, 2] - points[:, 1]
    slide = telescope[:, None] * along_stick / np.linalg.norm(along_stick, axis=1, keepdims=True)
    outward, up, sideways = swing[:, 1] + slide[:, 0], slide[:, 1] - swing[:, 0], turn * points[:, 3, 0]
    speed: Array = np.sqrt(outward**2 + up**2 + sideways**2)
    return speed


def _of_an_own_task(trajectory: Trajectory) -> dict[str, Any]:
    """What a reader could not tell from the outcome's name."""
    kind = trajectory.outcome_kind
    told: dict[str, Any] = {} if kind == usual_kind(str(trajectory.outcome)) else {"outcome_kind": kind}
    return told if trajectory.setting.is_scoop else told | {"scoop": False}


def _gates(trajectory: Trajectory) -> dict[str, Any]:
    """Whether each gate was ever open, and by how much it was missed once the edge had been in the soil."""
    rules, counted = trajectory.setting.rules, trajectory["ever_in_soil"] != 0
    shortfalls = {
        "high_gate_miss_m": rules.high - trajectory["height"][counted],
        "curl_gate_miss_rad": rules.curl + trajectory["rake"][counted],
        "close_gate_miss_m": trajectory["edge"][counted, 0] - rules.close,
    }
    reached = {f"episode_ever_{gate}_gate": bool(trajectory[gate].any()) for gate in GATES}
    missed = {key: max(float(gaps.min()), 0.0) if len(gaps) else None for key, gaps in shortfalls.items()}
    return {**reached, **missed} if trajectory.setting.is_scoop else dict.fromkeys([*reached, *missed])


def _capability(trajectory: Trajectory, sustainable: float, cut_depth: float | None) -> dict[str, Any]:
    target_depth, offered_fill = measures.soil_on_offer(trajectory)
    return {
        "target_depth_m": target_depth,
        "offered_fill_ratio": offered_fill,
        "sustainable_depth_m": sustainable,
        "target_beyond_machine": target_depth > sustainable,
        "cut_depth_share_of_sustainable": cut_depth / sustainable if cut_depth is not None and sustainable else None,
    }


def _last_steps(trajectory: Trajectory) -> dict[str, Any]:
    """What the policy asked for and what the arm did, oldest step first."""
    last = slice(max(1, trajectory.steps + 1 - _LAST_STEPS_KEPT), None)
    driven = [JOINTS.index(joint) for joint in trajectory.setting.joints]
    return {
        "qd_desired": trajectory["qd_desired"][last, driven].tolist(),
        "arm_joint_vel": trajectory["qd"][last, driven].tolist(),
        "asked_edge_speed": edge_speed(trajectory, trajectory["qd_desired"])[last].tolist(),
        "peak_soil_speed": trajectory["peak_soil_speed"][last].tolist(),
    }
