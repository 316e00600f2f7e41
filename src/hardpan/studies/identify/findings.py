"""From several logs to ranges: signs, bad runs, the scatter, and a check on data that was held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.config.schema.base import Range
from hardpan.config.schema.machine import DIRECTIONS, BoundedDrive, Direction, MachineConfig
from hardpan.errors import HardpanError
from hardpan.studies.identify.fit import FITTED_KEYS, STILL, Fit, rough_plant
from hardpan.studies.identify.logs import NAMES, Log
from hardpan.studies.identify.model import (
    DEAD_BAND,
    DELAY,
    DT,
    FLOW,
    GAIN,
    KEYS,
    SETTLING,
    SPEED,
    THRESHOLD,
    Recording,
    changes,
)

_STRETCHES, _SHORTEST_STRETCH = 8, 30.0  # and [s]
_STRETCH_DOUBT = 0.04  # the standard error beyond which a stretch's value is noise, and not scatter
_PLAINLY_STOPPED = 0.05  # [rad or m] of lost travel, where less may be the misfit
_HELD_OUT = 4  # one window in so many
_UNEXPLAINED = 0.6  # of a joint's motion, beyond which its fit means nothing
# The least margin around a value, and the range that a machine file allows. A speed's margin is a share of it.
_LIMITS = {
    "speed": (0.02, 0.02, 10),
    "dead_band": (0.01, 0, 0.9),
    "delay": (0.02, 0, 1),
    "lag": (0.02, 0.001, 5),
    "flow": (0.03, 1, 10),
}


class Estimate(NamedTuple):
    value: float
    range: Range


class Prediction(NamedTuple):
    """One window that was held out. It starts from the logged position, and then has only the commands."""

    log: Path
    time: Values
    command: Values
    logged: Values
    predicted: Values


@dataclass
class Findings:
    valves: dict[str, dict[Direction, dict[str, Estimate]]] = field(default_factory=dict)  # only what the logs tell
    flow: Estimate | None = None
    least_flow: float = 0.0  # that was asked for and given, where the pump never ran short
    predictions: dict[str, list[Prediction]] = field(default_factory=dict)
    untold: list[str] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def mean(self, joint: str, key: str, directions: Sequence[Direction] = DIRECTIONS) -> float | None:
        told = [valve[key].value for way in directions if key in (valve := self.valves[joint][way])]
        return float(np.mean(told)) if told else None

    def error(self, joint: str) -> float | None:
        """[rad or m] the root mean square over the windows that were held out."""
        errors = [one.predicted - one.logged for one in self.predictions.get(joint, [])]
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else None


def identify(logs: Sequence[Log], machine: MachineConfig) -> Findings:
    found = Findings()
    logs = _oriented(logs, machine, found.notes)
    found.left_out = _bad_runs(logs) if len(logs) > 1 else {}
    if not (logs := [log for log in logs if log.path not in found.left_out]):
        reasons = (f"In {path}, {reason}." for path, reason in found.left_out.items())
        raise HardpanError("\n".join(["Every log has a fault.", *reasons]))
    recording = Recording(logs)
    fit = Fit(recording).refine()
    stretches = [Fit(Recording([stretch]), start=fit.plant) for stretch in _stretches(logs)]
    # Where runs differ, the misfit of one plant to all of them is scatter, and no doubt.
    fit.spread = np.min([one.spread for one in (fit, *stretches)], axis=0)
    for joint in machine.joints.by_name:
        _describe_joint(joint, logs, fit, stretches, found)
    if not any(valve for joint in found.valves.values() for valve in joint.values()):
        names = ", ".join(str(log.path) for log in logs)
        raise HardpanError("\n".join([f"Nothing can be fitted to {names}.", *found.untold]))
    _describe_pump(fit, stretches, found)
    found.predictions = _held_out(
        recording, logs, [joint for joint, both in found.valves.items() if any(both.values())]
    )
    return found


def _oriented(logs: Sequence[Log], machine: MachineConfig, notes: list[str]) -> Sequence[Log]:
    """Where a joint moves against its command in most logs, one of its two columns is negated in all."""
    recordings = (Recording([log]) for log in logs)
    correlations = np.array([rough_plant(recording, recording.driven)[1] for recording in recordings])
    against, along = (correlations < -0.6).sum(axis=0), (correlations > 0.6).sum(axis=0)
    for joint in (JOINTS[slot] for slot in np.flatnonzero(against > along)):
        drive, kind = machine.joints.by_name[joint], "command"
        positions = np.concatenate([log.positions[joint].values for log in logs if joint in log.positions])
        if isinstance(drive, BoundedDrive):
            given, negated = (np.abs(q - np.clip(q, *drive.range)).mean() for q in (positions, -positions))
            kind = "position" if negated < given / 2 else "command"
        logs = [log.negated(joint, kind) for log in logs]
        why = "since that suits the joint's range" if kind == "position" else "and the position's sign was kept"
        notes.append(
            f"{joint} moves opposite to its command. {NAMES[joint]}_{kind} was negated, {why}. "
            "If the other column is the reversed one, the two directions have changed places: negate it in the logs."
        )
    return logs


def _bad_runs(logs: Sequence[Log]) -> dict[Path, str]:
    """Each is fitted alone. One that only differs is scatter; one that the valves cannot explain is bad."""
    fits, bad = [Fit(Recording([log])) for log in logs], dict[Path, str]()
    errors, shares = np.array([fit.error for fit in fits]), np.array([fit.unexplained for fit in fits])
    for slot, joint in enumerate(JOINTS):
        for way, sign in enumerate((1, -1)):
            reasons = [fit.reasons(slot, way) for fit in fits]
            good = [run for run in range(len(logs)) if SPEED not in reasons[run] and shares[run, slot] < 0.3]
            speeds = [fit.plant[slot, way, SPEED] for fit in fits]
            for run, log in enumerate(logs):
                if not good or joint not in log.commands:
                    continue
                time, command = log.commands[joint]
                pushed = np.diff(time).clip(max=0.5)[sign * command[:-1] > 0.7].sum() > 1
                ratio = speeds[run] / np.median([speeds[other] for other in good])
                if shares[run, slot] > 0.25 and errors[run, slot] > 3 * errors[good, slot].min():
                    bad.setdefault(log.path, f"{joint} does not follow its command as in the other logs")
                elif pushed and not fits[run].recording.commands[:, slot].any():
                    bad.setdefault(log.path, f"{joint} stands still under commands that move it in the other logs")
                elif run in good and len(good) > 2 and not 0.5 < ratio < 2:
                    bad.setdefault(log.path, f"{joint} moves {ratio:.2g} times as fast as in the other logs")
    return bad


def _stretches(logs: Sequence[Log]) -> Iterator[Log]:
    """Every run, and a long one in parts."""
    times = [np.unique(np.concatenate([one.time for one in log.positions.values()])) for log in logs]
    lengths = [np.diff(time).clip(max=1).sum() for time in times]
    for log, time, length in zip(logs, times, lengths, strict=True):
        parts = max(1, int(length / max(_SHORTEST_STRETCH, sum(lengths) / _STRETCHES)))
        for part in np.array_split(time, parts):
            if (stretch := log.between(part[0] - SETTLING, part[-1] + DT)).commands:
                yield stretch


def _estimate(key: str, value: float, doubt: float, others: Sequence[float]) -> Estimate:
    margin, lowest, highest = _LIMITS[key]
    margin *= value if key in ("speed", "flow") else 1
    ends = min([value - doubt, *others]) - margin, max([value + doubt, *others]) + margin
    low, high = np.clip(ends, lowest, highest).round(3).tolist()
    return Estimate(round(float(value), 3), (low, high))


def _describe_joint(joint: str, logs: Sequence[Log], fit: Fit, stretches: Sequence[Fit], found: Findings) -> None:
    slot, commands = JOINTS.index(joint), [log.commands[joint].values for log in logs if joint in log.commands]
    found.valves[joint] = {direction: {} for direction in DIRECTIONS}
    faults = {
        "it is in no log": not commands,
        "it was never commanded": not any(np.abs(values).max() > 0.01 for values in commands),
        STILL: not fit.recording.commands[:, slot].any(),
        "it does not follow its command": fit.unexplained[slot] > _UNEXPLAINED,
    }
    if fault := next((text for text, holds in faults.items() if holds), None):
        found.untold.append(f"{joint}: {fault}.")
        return
    sound = [one for one in stretches if one.unexplained[slot] < _UNEXPLAINED / 2]
    for way, direction in enumerate(DIRECTIONS):
        reasons, valve, told = fit.reasons(slot, way), fit.plant[slot, way], found.valves[joint][direction]
        scatter = [(one.plant[slot, way], one.reasons(slot, way, _STRETCH_DOUBT)) for one in sound]
        for key in (key for key in FITTED_KEYS if key not in reasons):
            values = [other[key] for other, open_keys in scatter if key not in open_keys]
            # One fit to runs of several delays takes their spread for lag, and can lie outside all of them.
            value = np.clip(valve[key], min(values), max(values)) if len(values) > 1 else valve[key]
            if key == DEAD_BAND:
                values, value = [value, *values], max(value, valve[THRESHOLD])
            told[KEYS[key]] = _estimate(KEYS[key], value, fit.spread[slot, way, key], values)
        if "speed" in told:  # It holds the gain's error and its scatter, which the file must not apply again.
            gain = round(float(valve[GAIN]), 3)
            told["gain"] = Estimate(gain, (gain, gain))
        for reason in dict.fromkeys(reasons.values()):
            keys = [KEYS[key] for key in FITTED_KEYS if reasons.get(key) == reason]
            found.untold.append(f"{joint}, {direction} direction ({', '.join(keys)}): {reason}.")
        if valve[THRESHOLD] and "dead_band" in told:
            found.notes.append(
                f"{joint}, {direction} direction: the speed jumps at the edge of the dead band, where the simulator's "
                f"rises from zero. The range reaches down to {valve[DEAD_BAND]:.2f}, which suits the larger commands."
            )
        if valve[DELAY] > 0.99 and "delay" in told:
            found.notes.append(f"{joint}, {direction} direction: the delay may be above the simulator's limit of 1 s.")
    if stopped := np.sum(fit.recording.at_stops(fit.plant, _PLAINLY_STOPPED)[fit.recording.joint == slot]):
        share = stopped / np.sum(fit.recording.joint == slot)
        found.untold.append(f"{joint}: {share:.1%} of the time was spent against a stop, and is not fitted.")


def _describe_pump(fit: Fit, stretches: Sequence[Fit], found: Findings) -> None:
    flow, doubt = fit.plant[0, 0, FLOW], fit.spread[0, 0, FLOW]
    most = float(np.sort(fit.recording.demand(fit.plant))[-int(1 / DT)])  # that was asked for during a second
    if doubt < 0.1 * flow:
        others = [one.plant[0, 0, FLOW] for one in stretches if one.spread[0, 0, FLOW] < _STRETCH_DOUBT * flow]
        found.flow = _estimate("flow", flow, doubt, others)
    elif 1.1 < most < flow:
        found.least_flow = round(most, 2)
        found.untold.append(f"The pump's flow: it never ran short, so it feeds at least {most:.2f} joints.")
    else:
        found.untold.append("The pump's flow: the joints did not move together enough.")


def _held_out(recording: Recording, logs: Sequence[Log], joints: Sequence[str]) -> dict[str, list[Prediction]]:
    """Fits again from nothing, without some of the windows in which each joint moves, and predicts those."""
    samples, firsts = recording.samples, np.flatnonzero(changes(recording.window))
    travel = np.maximum.reduceat(recording.position, firsts) - np.minimum.reduceat(recording.position, firsts)
    moving = (travel > 5 * samples["tolerance"][firsts]) & (np.bincount(recording.window, recording.driven) > 4)
    windows = {joint: np.flatnonzero(moving & (recording.joint[firsts] == JOINTS.index(joint))) for joint in joints}
    held = {joint: own[1::_HELD_OUT] for joint, own in windows.items()}
    plant = Fit(recording, ~np.isin(recording.window, np.concatenate([*held.values()]))).refine().plant
    plant[..., THRESHOLD] = 0  # The check is of what the simulator can do.
    predicted, free = recording.predicted(plant), recording.driven & ~recording.at_stops(plant)
    pieces = np.cumsum(changes(recording.window) | changes(free))
    predictions: dict[str, list[Prediction]] = {joint: [] for joint in joints}
    for joint in joints:
        for window in held[joint]:
            if len(own := np.flatnonzero((recording.window == window) & free)) > 4:
                own = own[pieces[own] == np.bincount(pieces[own]).argmax()]
                logged, command = recording.position[own], recording.commands[recording.cell[own], JOINTS.index(joint)]
                onward = logged[0] + predicted[own] - predicted[own[0]]
                path = logs[samples["log"][own[0]]].path
                predictions[joint].append(Prediction(path, samples["time"][own], command, logged, onward))
    return predictions
