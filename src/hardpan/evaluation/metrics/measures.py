"""The record that a result keeps of one episode, measured from its trajectory.

A figure that an episode gave no chance to measure is None. Frame 0 is the start state and counts as no step. A step is
in the soil if the edge was at any of its substeps. A record holds its own value of each metric that is no rate
(leaderboard/templates/meanings.yaml defines those), and these:

`env`, `index`: which env played it, and which of that env's episodes it was.
`scoop`: whether the task is a scoop.
`outcome`, `outcome_kind`, `masks`, `steps`: the termination that won, its kind, all that fired, and the policy steps.
`soil`, `target_kind`, `trench_part`, `partial_state`: what it started from.
`in_soil_step_count`, `episode_best_fill_ratio`, `max_cut_depth_m`: how far it got.
`soil_work_j`, `joint_work_j`, `spilled_m3`: its totals.
`in_soil_dwell_sized`: dwell within 5 cm times the machine's size, where that is not 1. A diagnosis judges by it.
`offered_fill_ratio`: the fill that all soil above the target would give, up to the close gate.
`target_beyond_machine`: whether the target was deeper than the sustainable depth.
`episode_ever_high_gate`, `episode_ever_curl_gate`, `episode_ever_close_gate`: whether the gate was ever open.
`high_gate_miss_m`, `curl_gate_miss_rad`, `close_gate_miss_m`: its least distance from the gate, once it had dug.
`rubric_passed`, `progress`, `final_stages`: the judge's verdict, its score at each frame, and each final stage's value.
`joints`: the figures of each joint.
`last_steps`: for `bucket_velocity`, the last five steps' `qd_desired`, `arm_joint_vel`, `asked_edge_speed` and
`peak_soil_speed`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hardpan.config.names import JOINTS, SCOOP_OUTCOMES, SOIL_PARAMETERS, usual_kind
from hardpan.config.schema.benchmark import REFERENCE_STEP
from hardpan.evaluation.results import Episode
from hardpan.viewing.trajectory import Array, Trajectory

Figures = dict[str, Any]

GATES = ("high", "curl", "close")
DWELL_BAND = 0.05  # [m] to either side of the target
# A torque that was clipped to its limit can come out of a float32 mean a hair above it.
_LIMIT = 1 + 1e-5
_FEWEST_STEPS_FOR_A_SPECTRUM = 4
_STILL = 1e-12  # action variance that is only rounding
_LAST_STEPS_KEPT = 5
_SIGNIFICANT_DIGITS = 6  # about what the simulator's float32 holds


def episode_record(trajectory: Trajectory, sustainable_depth: float, action_weights: Mapping[str, float]) -> Episode:
    """Measure a trajectory. `sustainable_depth` [m] is the deepest cut that the machine can keep up in its soil."""
    label, sound = trajectory.label, without_invalid_end(trajectory)
    precision = _precision(sound)
    load, joint_load = _load(sound)
    smoothness, joint_smoothness = _smoothness(sound, action_weights)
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
        **_productivity(sound),
        **precision,
        **_finish(sound),
        **_capability(sound, sustainable_depth, precision["in_soil_cut_depth_mean_m"]),
        **load,
        **smoothness,
        "joints": {joint: joint_load[joint] | joint_smoothness[joint] for joint in trajectory.setting.joints},
        "last_steps": _last_steps(sound) if trajectory.outcome == "bucket_velocity" else None,
        **({"solves": label.solves, "unconverged_solves": label.unconverged_solves} if label.solves else {}),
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


def _precision(trajectory: Trajectory) -> Figures:
    error = trajectory["target_error"][1:]
    cutting, size = _in_soil(trajectory, "target_error"), trajectory.setting.machine.size
    return {
        "in_soil_dwell_5cm": _reduced(np.mean, np.abs(cutting) <= DWELL_BAND),
        **({"in_soil_dwell_sized": _reduced(np.mean, np.abs(cutting) <= DWELL_BAND * size)} if size != 1 else {}),
        "in_soil_abs_error_mean_m": _reduced(np.mean, np.abs(cutting)),
        "in_soil_too_shallow_share": _reduced(np.mean, cutting > DWELL_BAND),
        "in_soil_too_deep_share": _reduced(np.mean, cutting < -DWELL_BAND),
        "closest_approach_m": _reduced(np.min, np.abs(error)),
        "best_from_above_m": _reduced(np.min, error[error >= 0]),
        "best_in_soil_error_m": _reduced(np.min, np.abs(cutting)),
        "overshoot_m": _deepest(-error),
        "penetration_m": _deepest(-trajectory["height"][1:]),
        "max_cut_depth_m": _deepest(trajectory["depth"][1:]),
        "in_soil_cut_depth_mean_m": _reduced(np.mean, np.maximum(_in_soil(trajectory, "depth"), 0)),
    }


def _finish(trajectory: Trajectory) -> Figures:
    """Of the ground that the episode left, however it ended. Nothing for a task without a stretch."""
    if not trajectory.setting.rules.stretch_end:
        return {}
    begins, ends = trajectory["stretch"][-1].tolist()
    figures = {f"{name}_m": float(trajectory[name][-1]) for name in ("finished_rmse", "left_over", "over_dug")}
    return figures | {"stretch_m": begins - ends}


def _load(trajectory: Trajectory) -> tuple[Figures, dict[str, Figures]]:
    """Overall and by joint. Overall, a step's torque is that of its most loaded joint, and its power their sum."""
    joints, driven = trajectory.setting.joints, _driven(trajectory)
    demanded, applied, speed = (_in_soil(trajectory, name)[:, driven] for name in ("tau_preclip", "tau_applied", "qd"))
    drives = [getattr(trajectory.setting.machine.joints, joint) for joint in joints]
    positions = _in_soil(trajectory, "q")[:, driven].astype(float).T
    efforts = np.transpose([drive.effort_at(q) for drive, q in zip(drives, positions, strict=True)])
    joint_power = np.maximum(applied * efforts * speed, 0)
    demanded, applied = np.abs(demanded), np.abs(applied)
    force = np.linalg.norm(_in_soil(trajectory, "soil_force"), axis=1)
    power = _in_soil(trajectory, "soil_power")
    overall = _drive_load(demanded.max(axis=1), applied.max(axis=1), joint_power.sum(axis=1)) | {
        "in_soil_force_mean_n": _reduced(np.mean, force),
        "in_soil_force_max_n": _reduced(np.max, force),
        "in_soil_power_mean_w": _reduced(np.mean, power),
        "in_soil_power_max_w": _reduced(np.max, power),
    }
    columns = zip(joints, demanded.T, applied.T, joint_power.T, strict=True)
    return overall, {joint: _drive_load(*column) for joint, *column in columns}


def _productivity(trajectory: Trajectory) -> Figures:
    """Only soil that was cut in this episode and lifted out in the bucket counts as delivered."""
    duration, cut, spilled, soil_work, joint_work = (
        float(trajectory[name][-1] - trajectory[name][0])
        for name in ("time", "cut_volume", "spilled_volume", "soil_work", "joint_work")
    )
    lifted_out = max(cut - spilled, 0.0) if trajectory.outcome in SCOOP_OUTCOMES else 0.0
    delivered = lifted_out if trajectory.setting.is_scoop else None
    return {
        "duration_s": duration,
        "cut_volume_m3": cut,
        "spilled_m3": spilled,
        "delivered_m3": delivered,
        "soil_work_j": soil_work,
        "joint_work_j": joint_work,
        "m3_per_hour": 3600 * delivered / duration if duration and delivered is not None else None,
        "energy_j_per_m3": joint_work / delivered if delivered else None,
    }


def _smoothness(trajectory: Trajectory, weights: Mapping[str, float]) -> tuple[Figures, dict[str, Figures]]:
    """Overall and by joint. The cost takes changes per reference step, so that control rates can be compared."""
    setting = trajectory.setting
    actions = trajectory["action"][:, _driven(trajectory)].astype(float)
    changes = np.abs(np.diff(actions, axis=0))
    cost = (changes * REFERENCE_STEP / setting.policy_dt) ** 2 @ [weights[joint] for joint in setting.joints]
    large_steps = np.percentile(changes, 95, axis=0).tolist() if len(changes) else [None] * len(setting.joints)
    cutoff = 1 / (2 * math.pi * float(np.mean([valve["lag"] for valve in setting.machine.valves()])))
    overall = {
        "action_rate_cost": _reduced(np.mean, cost),
        "action_step_p95": max(large_steps) if len(changes) else None,
        "action_power_above_cutoff": _power_above(actions[1:], cutoff, setting.policy_dt),
    }
    return overall, {joint: {"action_step_p95": step} for joint, step in zip(setting.joints, large_steps, strict=True)}


def soil_on_offer(trajectory: Trajectory) -> tuple[float, float]:
    """What lies above the target between the edge's start and the close gate.

    Returns its greatest thickness [m], and the fill of a bucket that takes all of it.
    """
    terrain, bucket = trajectory.terrain, trajectory.setting.machine.bucket
    distances = terrain.x[(terrain.x >= trajectory.setting.rules.close) & (terrain.x <= trajectory["edge"][0, 0])]
    thickness = np.maximum(terrain.section(terrain.start - terrain.target, trajectory.label.bearing, distances), 0)
    volume = float(thickness.sum() * (terrain.x[1] - terrain.x[0])) * bucket.width
    return float(thickness.max(initial=0)), float(trajectory["fill_ratio"][0]) + volume / bucket.capacity


def _of_an_own_task(trajectory: Trajectory) -> Figures:
    """What a reader could not tell from the outcome's name."""
    kind = trajectory.outcome_kind
    told: Figures = {} if kind == usual_kind(str(trajectory.outcome)) else {"outcome_kind": kind}
    return told if trajectory.setting.is_scoop else told | {"scoop": False}


def _gates(trajectory: Trajectory) -> Figures:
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


def _capability(trajectory: Trajectory, sustainable: float, cut_depth: float | None) -> Figures:
    target_depth, offered_fill = soil_on_offer(trajectory)
    return {
        "target_depth_m": target_depth,
        "offered_fill_ratio": offered_fill,
        "sustainable_depth_m": sustainable,
        "target_beyond_machine": target_depth > sustainable,
        "cut_depth_share_of_sustainable": cut_depth / sustainable if cut_depth is not None and sustainable else None,
    }


def _last_steps(trajectory: Trajectory) -> Figures:
    """What the policy asked for and what the arm did, oldest step first."""
    last = slice(max(1, trajectory.steps + 1 - _LAST_STEPS_KEPT), None)
    driven = _driven(trajectory)
    return {
        "qd_desired": trajectory["qd_desired"][last, driven].tolist(),
        "arm_joint_vel": trajectory["qd"][last, driven].tolist(),
        "asked_edge_speed": edge_speed(trajectory, trajectory["qd_desired"])[last].tolist(),
        "peak_soil_speed": trajectory["peak_soil_speed"][last].tolist(),
    }


def _drive_load(demanded: Array, applied: Array, power: Array) -> Figures:
    return {
        "in_soil_tau_preclip_step_mean": _reduced(np.mean, demanded),
        "in_soil_tau_preclip_max": _reduced(np.max, demanded),
        "in_soil_tau_preclip_over_limit_step_share": _reduced(np.mean, demanded > _LIMIT),
        "in_soil_tau_sat_step_mean": _reduced(np.mean, applied),
        "in_soil_tau_sat_max": _reduced(np.max, applied),
        "in_soil_tau_applied_over_limit_step_share": _reduced(np.mean, applied > _LIMIT),
        "in_soil_joint_power_mean_w": _reduced(np.mean, power),
    }


def _power_above(actions: Array, cutoff: float, step: float) -> float | None:
    """The share of the actions' variance at frequencies above `cutoff` [Hz], which the actuators cannot follow."""
    if len(actions) < _FEWEST_STEPS_FOR_A_SPECTRUM or actions.var(axis=0).sum() < _STILL:
        return None
    power = (np.abs(np.fft.fft(actions - actions.mean(axis=0), axis=0)) ** 2).sum(axis=1)
    return float(power[np.abs(np.fft.fftfreq(len(actions), step)) > cutoff].sum() / power.sum())


def _driven(trajectory: Trajectory) -> list[int]:
    return [JOINTS.index(joint) for joint in trajectory.setting.joints]


def _in_soil(trajectory: Trajectory, channel: str) -> Array:
    values: Array = trajectory[channel][1:][trajectory["in_soil"][1:] != 0]
    return values


def _reduced(reduce: Callable[[Array], Any], values: Array) -> float | None:
    return float(reduce(values)) if len(values) else None


def _deepest(depths: Array) -> float | None:
    return _reduced(np.max, np.maximum(depths, 0))
