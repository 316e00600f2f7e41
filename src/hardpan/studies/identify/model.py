"""Logs laid end to end on one clock, and the motion that the simulator's valves make of their commands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter

from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS
from hardpan.sim.machine.model import JointVector
from hardpan.sim.machine.valves import Circuit, desired_speeds
from hardpan.sim.runtime import compiling
from hardpan.studies.identify.logs import Log, Series

Mask = NDArray[np.bool_]

# A plant's parameters have the shape (joints, directions, keys). Every valve repeats the pump's flow.
# Commands below `threshold` are dropped before the valves see them: a dead band that does not rescale the rest.
KEYS = ("speed", "dead_band", "delay", "lag", "gain", "threshold", "flow")
SPEED, DEAD_BAND, DELAY, LAG, GAIN, THRESHOLD, FLOW = range(len(KEYS))
UNLIMITED = 10.0  # a flow

DT = 0.025  # [s]
WINDOW = 5.0  # [s] over which motion is predicted from the commands alone
SETTLING = 2.5  # [s] after which an unknown command no longer matters
_BIN = 0.08  # [s] of positions that are averaged into one sample
_SLOTS = 44  # commands on their way, for a delay of up to 1 s
_SPIKE = 0.2  # [rad or m] off its neighbours
_CIRCUIT: Any = np.dtype(Circuit.numpy_dtype())  # type: ignore[attr-defined]
_SAMPLE = np.dtype(
    [
        *((name, int) for name in ("log", "joint", "window")),
        *((name, float) for name in ("time", "cell", "position", "tolerance")),
        ("known", bool),  # so are the commands that led to it
        ("extreme", int),  # +1 at the highest position of its log, and -1 at the lowest
    ]
)


@wp.kernel(module="unique", enable_backward=False)
def _drive(circuits: wp.array[Circuit], commands: wp.array[JointVector], speeds: wp.array[JointVector]) -> None:
    """`commands` runs from newest to oldest, as in the simulator."""
    circuit, speed = circuits[0], JointVector()
    for cell in range(speeds.shape[0]):
        newest = speeds.shape[0] - 1 - cell
        # The addend keeps a speed that dies away from the subnormal numbers, which are slow.
        recent = commands[newest : newest + _SLOTS]
        speed = desired_speeds(circuit, JointVector(1.0), recent, speed, DT, 0, 1) + JointVector(1e-20)
        speeds[cell] = speed


class Recording:
    """`commands` has a row for each cell of `DT`. `samples` are the positions, by log, joint and time."""

    def __init__(self, logs: Sequence[Log]) -> None:
        commands, samples, first = [], [], 0
        for number, log in enumerate(logs):
            # A pause of hours takes no more cells than one of seconds.
            times = np.unique(np.concatenate([one.time for one in (*log.commands.values(), *log.positions.values())]))
            clock = SETTLING + np.append(0, np.cumsum(np.minimum(np.diff(times), WINDOW)))
            commands.append(np.zeros((int(clock[-1] / DT) + 2, len(JOINTS))))
            for joint, command in log.commands.items():
                own = _samples(log.positions[joint], command)
                own["log"], own["joint"] = number, JOINTS.index(joint)
                own["cell"] = first + np.interp(own["time"], times, clock) / DT
                samples.append(own)
                if own["tolerance"][0] < np.ptp(own["position"]) / 2:  # a joint that stands still draws no flow
                    held = Series(np.interp(command.time, times, clock), command.values)
                    commands[-1][:, JOINTS.index(joint)] = _cell_means(held, len(commands[-1]))
            first += len(commands[-1])
        self.commands, joined = np.concatenate(commands), np.concatenate(samples)
        self.samples: dict[str, NDArray[Any]] = {name: joined[name].copy() for name in _SAMPLE.names or ()}
        self.joint, self.position = self.samples["joint"], self.samples["position"]
        self.window = np.cumsum(np.any([changes(self.samples[key]) for key in ("log", "joint", "window")], axis=0)) - 1
        self.cell, self._share = self.samples["cell"].astype(int), self.samples["cell"] % 1
        self._before = (self.cell - 1) * len(JOINTS) + self.joint  # flat, since that is quicker
        reach = int(SETTLING / DT) // 2
        lately = maximum_filter1d(self.commands != 0, 2 * reach + 1, axis=0, origin=reach)[self.cell, self.joint]
        self.driven: Mask = (np.bincount(self.window, lately) > 0)[self.window] & self.samples["known"]
        self._history = np.pad(self.commands[::-1], ((0, _SLOTS), (0, 0)), "edge").astype(np.float32)
        with compiling("identify"):
            self.speeds(plain_valves())

    def speeds(self, plant: Values) -> NDArray[np.float32]:
        """[rad/s or m/s] at the end of each cell."""
        circuit: Any = np.zeros(1, _CIRCUIT)
        commands = self._history
        circuit["flow"], circuit["power"] = plant[0, 0, FLOW], 1e30
        for way, direction in enumerate(DIRECTIONS):
            for index, key in enumerate(KEYS[:THRESHOLD]):
                circuit[direction][key] = plant[:, way, index]
        if plant[..., THRESHOLD].any():
            commands = commands * ((commands >= plant[:, 0, THRESHOLD]) | (commands <= -plant[:, 1, THRESHOLD]))
        speeds = np.empty(self.commands.shape, np.float32)
        arrays = (circuit, Circuit), (commands, JointVector), (speeds, JointVector)
        views = [wp.array(ptr=data.ctypes.data, shape=len(data), dtype=kind, device="cpu") for data, kind in arrays]
        wp.launch(_drive, 1, views, device="cpu")
        return speeds

    def predicted(self, plant: Values) -> Values:
        """Each sample's position, but for an offset. The trapezoid rule makes it independent of a time step."""
        speeds = self.speeds(plant)
        travel = np.cumsum(speeds, axis=0, dtype=float).take(self._before)
        now, before = speeds[1:].take(self._before), speeds.take(self._before)
        within = self._share * (before + (now - before) * self._share / 2)
        return np.asarray(DT * (travel - before / 2 + within))

    def demand(self, plant: Values) -> NDArray[np.float32]:
        """The flow that the commands ask for in each cell, in joints at their top speed."""
        instant = plant.copy()
        instant[..., [SPEED, LAG, FLOW]] = 1, 0.001, UNLIMITED
        return np.asarray(np.abs(self.speeds(instant)).sum(axis=1))

    def at_stops(self, plant: Values, further: float = 0.0) -> Mask:
        """The spells at a log's furthest positions in which the valves would have driven the joint `further` on.

        The stops are found in the log, since a machine file's ranges may be estimates.
        """
        extreme, known = self.samples["extreme"], self.samples["known"]
        anew = changes(self.joint) | changes(self.samples["log"]) | changes(known)
        begins = anew | changes(extreme)
        firsts, ahead = np.flatnonzero(begins), self.predicted(plant) - self.position
        # From the sample before the spell to the one after it, since a joint may only touch its stop.
        reach = np.maximum(extreme * ahead, extreme * np.where(np.roll(anew, -1), ahead, np.roll(ahead, -1)))
        lost = np.maximum.reduceat(reach, firsts) - (extreme * np.where(anew, ahead, np.roll(ahead, 1)))[firsts]
        pushed = lost > further + 1.5 * self.samples["tolerance"][firsts]
        # It takes a moment to come free, too.
        return np.asarray(maximum_filter1d(pushed[np.cumsum(begins) - 1], 11, origin=4))


def plain_valves() -> Values:
    return np.tile([1.0, 0.0, 0.0, 0.2, 1.0, 0.0, UNLIMITED], (len(JOINTS), len(DIRECTIONS), 1))


def changes(values: NDArray[Any]) -> Mask:
    return np.append(True, values[1:] != values[:-1])


def _cell_means(command: Series, cells: int) -> Values:
    """A command holds until the next, and the first has always held."""
    time, values = np.concatenate([[0], command.time, [cells * DT]]), np.append(command.values[0], command.values)
    integral = np.append(0, np.cumsum(values * np.diff(time)))
    return np.round(np.diff(np.interp(DT * np.arange(cells + 1), time, integral)) / DT, 6)


def _samples(position: Series, command: Series) -> NDArray[np.void]:
    sound = np.abs(position.values - median_filter(position.values, 5, mode="nearest")) < _SPIKE
    time, values = np.compress(sound, position, axis=1)
    bins = np.cumsum(changes(time // _BIN)) - 1
    time, values = (np.bincount(bins, column) / np.bincount(bins) for column in (time, values))
    samples = np.zeros(len(time), _SAMPLE)
    # A third difference holds 20 times the noise's variance, and little of the motion.
    noise = np.median(np.abs(np.diff(values, 3))) / 0.6745 / 20**0.5 if len(values) > 3 else 0.0
    smooth, tolerance = median_filter(values, 5, mode="nearest"), 4 * noise + 0.003
    samples["time"], samples["position"], samples["tolerance"] = time, values, tolerance
    highest = np.maximum(values, smooth) > smooth.max() - tolerance
    lowest = np.minimum(values, smooth) < smooth.min() + tolerance
    samples["extreme"] = np.select([highest, lowest], [1, -1])
    samples["window"] = time // WINDOW

    steps = np.diff(command.time)
    unchanged = (np.abs(np.diff(command.values)) < 0.05) & (steps < 0.5)
    gaps = np.flatnonzero((steps > max(0.1, 4 * np.median(steps))) & ~unchanged)
    starts = np.concatenate([[-np.inf], command.time[gaps], [command.time[-1] + np.median(steps)]])
    # A log that opens with no command is taken to start from rest.
    opening = command.time[0] + SETTLING * (abs(command.values[0]) > 0.05)
    ends = np.concatenate([[opening], command.time[gaps + 1] + SETTLING, [np.inf]])
    samples["known"] = time >= ends[np.searchsorted(starts, time) - 1]
    return samples
