"""Precision, load, productivity and smoothness of one trajectory. docs/metrics.md defines each figure.

A figure that an episode gave no chance to measure is None. Frame 0 is the start state and counts as no step.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hardpan.config.names import JOINTS, SCOOP_OUTCOMES
from hardpan.config.schema.benchmark import REFERENCE_STEP
from hardpan.viewing.trajectory import Array, Trajectory

Figures = dict[str, Any]

DWELL_BAND = 0.05  # [m] to either side of the target
# A torque that was clipped to its limit can come out of a float32 mean a hair above it.
_LIMIT = 1 + 1e-5
_FEWEST_STEPS_FOR_A_SPECTRUM = 4
_STILL = 1e-12  # action variance that is only rounding


def precision(trajectory: Trajectory) -> Figures:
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


def load(trajectory: Trajectory) -> tuple[Figures, dict[str, Figures]]:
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


def productivity(trajectory: Trajectory) -> Figures:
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


def smoothness(trajectory: Trajectory, weights: Mapping[str, float]) -> tuple[Figures, dict[str, Figures]]:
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
