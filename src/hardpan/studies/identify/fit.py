"""Least squares over one recording: the plant that explains it best, and what it leaves open."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.studies.identify.model import (
    DEAD_BAND,
    DELAY,
    DT,
    FLOW,
    GAIN,
    LAG,
    SPEED,
    THRESHOLD,
    UNLIMITED,
    Mask,
    Recording,
    changes,
    plain_valves,
)

FITTED_KEYS = (SPEED, DEAD_BAND, DELAY, LAG)
STILL = "it never moved"

# A gain below 1 is a lower top speed, and so is a flow below 1. A gain above 1 opens the valve fully before the end.
_LOWEST = np.array([0.001, 0.0, 0.0, 0.005, 1.0, 0.0, 1.0])
_HIGHEST = np.array([10.0, 0.9, 1.0, 5.0, 3.0, 0.9, UNLIMITED])
_HELD = int(0.4 / DT)  # cells for which a command must have been given to count
_NEARLY_FULL = 0.7  # of the command
_WORTHWHILE = 0.05  # of the cost, which a further parameter must save
_CORRELATED = 3  # the factor on a standard error, since neighbouring samples err together
_THRESHOLDS = np.arange(0.005, 0.62, 0.02)


class Misfit:
    """Compares motion within windows, each with an offset of its own, so that errors do not pile up along a log."""

    def __init__(self, recording: Recording, used: Mask) -> None:
        self.recording, self.used, self.joint = recording, used, recording.joint[used]
        self.piece = np.unique(np.cumsum(changes(recording.window) | changes(used))[used], return_inverse=True)[1]
        self._sizes = np.bincount(self.piece)
        self.logged = self.centred(recording.position)

    def centred(self, positions: Values) -> Values:
        used = positions[self.used]
        return np.asarray(used - (np.bincount(self.piece, used) / self._sizes)[self.piece])

    def errors(self, plant: Values) -> Values:
        return self.centred(self.recording.predicted(plant)) - self.logged

    def mean(self, values: Values) -> Values:
        """For each joint."""
        counts = np.bincount(self.joint, minlength=len(JOINTS)).clip(1)
        return np.asarray(np.bincount(self.joint, values, len(JOINTS)) / counts)

    def rms(self, values: Values) -> Values:
        return np.sqrt(self.mean(values**2))


def rough_plant(recording: Recording, used: Mask) -> tuple[Values, Values]:
    """The best of a grid, since a long delay is beyond a local search, and each joint's correlation with it."""
    misfit, trial, best = Misfit(recording, used & (recording.samples["extreme"] == 0)), plain_valves(), plain_valves()
    correlations, scores = np.zeros(len(JOINTS)), np.zeros(len(JOINTS))
    for dead_band in (0.0, 0.2, 0.4):
        for delay in np.arange(0.05, 1, 0.1):
            trial[..., [DEAD_BAND, DELAY]] = dead_band, delay
            predicted = misfit.centred(recording.predicted(trial))
            product, size = misfit.mean(predicted * misfit.logged), misfit.rms(predicted) + 1e-9
            correlation = product / (size * misfit.rms(misfit.logged) + 1e-9)
            # Under a periodic command, a reversed joint looks like one that is half a period late.
            score = np.maximum(correlation, -0.9 * correlation)
            for joint in np.flatnonzero(score > scores):
                scores[joint], correlations[joint] = score[joint], correlation[joint]
                speed = np.clip(abs(product[joint]) / size[joint] ** 2, 0.02, 3)
                best[joint][:, [SPEED, DEAD_BAND, DELAY]] = speed, dead_band / 2 + 0.02, delay
    return best, correlations


class Fit:
    """`plant` explains the samples in `allowed`. `start` is a plant that was fitted before, and whose shape is kept."""

    def __init__(self, recording: Recording, allowed: Mask | bool = True, start: Values | None = None) -> None:
        self.recording, used = recording, recording.driven & allowed
        self.plant = rough_plant(recording, used)[0] if start is None else start.copy()
        self.spread = np.full(self.plant.shape, np.inf)  # standard errors
        self._knees = np.zeros(self.plant.shape[:2], bool)
        demand = recording.demand(self.plant)
        self._shares_flow = np.sum(demand > 1.1) > 3 * _HELD and (start is None or start[0, 0, FLOW] < demand.max())
        if start is None:
            # Above the demand, the flow would have no gradient.
            self.plant[..., FLOW] = np.percentile(demand[demand > 1.1], 20) - 0.05 if self._shares_flow else UNLIMITED
        # The first fit keeps clear of what may be stops. It finds them, and the errors that weigh the second.
        self.misfit = Misfit(recording, used & (recording.samples["extreme"] == 0))
        self._solve(alike=(DELAY, LAG))  # Apart, the two directions can settle on errors that cancel.
        self.at_stops = recording.at_stops(self.plant) & used
        self.misfit = Misfit(recording, used & ~self.at_stops)
        self._solve()

    def refine(self) -> "Fit":
        """Try the shapes that a straight valve curve lacks, and drop a pump that explains nothing."""
        self._find_thresholds()
        straight, before = self.plant.copy(), self._costs(self.plant)
        for joint, way, _ in self._valves():
            self._knees[joint, way] = not self.reasons(joint, way)
        self._solve()
        self._knees &= (self._costs(self.plant) < (1 - 2 * _WORTHWHILE) * before)[:, None]
        self._knees &= self.plant[..., GAIN] > 1.04
        self.plant[~self._knees, :FLOW] = straight[~self._knees, :FLOW]
        if self._knees.any():
            self._solve()
        if self._knees.any() or self.plant[..., THRESHOLD].any():
            self._find_thresholds()
        unlimited = self.plant.copy()
        unlimited[..., FLOW] = UNLIMITED
        if (self._costs(unlimited) <= (1 + _WORTHWHILE) * self._costs(self.plant)).all():
            self.plant, self._shares_flow, self.spread[..., FLOW] = unlimited, False, np.inf
        self._solve()
        return self

    @property
    def error(self) -> Values:
        """[rad or m] for each joint."""
        return self.misfit.rms(self.misfit.errors(self.plant))

    @property
    def unexplained(self) -> Values:
        """Each joint's error as a share of its motion."""
        return self.error / (self.misfit.rms(self.misfit.logged) + 1e-9)

    def reasons(self, joint: int, way: int, doubt: float = 0.1) -> dict[int, str]:
        """Why each of a valve's keys cannot be told. `doubt` is the largest standard error to accept."""
        valve, levels = self.plant[joint, way], self._levels(joint, way, self.misfit.used)
        moving = levels[levels > max(valve[DEAD_BAND] + 0.01, valve[THRESHOLD])]
        if len(levels) < _HELD:
            stopped = len(self._levels(joint, way, self.at_stops)) >= _HELD
            return dict.fromkeys(
                FITTED_KEYS, "it was only driven against a stop" if stopped else "it was never commanded"
            )
        if len(moving) < _HELD or valve[SPEED] < 0.02:
            return dict.fromkeys(FITTED_KEYS, STILL)
        limits = doubt * np.array([1.5 * valve[SPEED], 1, 1, 1])
        reasons = {key: "the logs do not fix it" for key in FITTED_KEYS if self.spread[joint, way, key] > limits[key]}
        least, most = moving[_HELD // 2], moving[-_HELD // 2]
        if least > _NEARLY_FULL + 0.05 or most - least < 0.15:
            reasons[DEAD_BAND] = f"only commands of {least:.0%} or more moved it, and they varied too little"
        if most < (0.95 if DEAD_BAND in reasons else _NEARLY_FULL - 0.01):
            reasons[SPEED] = f"it was never reached: no command above {most:.0%} was held"
        return reasons

    def _levels(self, joint: int, way: int, samples: Mask) -> Values:
        """The steady commands in one direction whose effect these samples show, in rising order."""
        own, commands = self.recording.joint == joint, self.recording.commands[:, joint] * (1 - 2 * way)
        if not own.any():
            return commands[:0]
        arrival = np.arange(len(commands)) + self.plant[joint, way, [DELAY, LAG]].sum() / DT
        seen = np.interp(arrival, self.recording.samples["cell"][own], samples[own], 0, 0) == 1
        return np.sort(commands[seen & (commands > 0.01) & (np.abs(np.gradient(commands)) < 0.1)])

    def _valves(self) -> Iterator[tuple[int, int, Values]]:
        """Those that were commanded, with their commands."""
        for joint, way in np.ndindex(self.plant.shape[:2]):
            if len(levels := self._levels(joint, way, self.misfit.used)) >= _HELD:
                yield joint, way, levels

    def _costs(self, plant: Values) -> Values:
        """For each joint. Like the solver's loss, they grow slowly with an outlier."""
        return self.misfit.mean(np.hypot(self.misfit.errors(plant), 0.002) - 0.0019)

    def _find_thresholds(self) -> None:
        """The cost is a staircase in a threshold, so this scans it, and takes the middle of the lowest step."""
        before = self.plant[..., THRESHOLD].copy()
        for way in range(2):
            trial, costs = self.plant.copy(), []
            for trial[:, way, THRESHOLD] in _THRESHOLDS:
                costs.append(self._costs(trial))
            for joint, cost in enumerate(np.transpose(costs)):
                saved = cost[0] - cost.min()
                lowest = _THRESHOLDS[cost <= cost.min() + 0.02 * saved]
                found = saved > _WORTHWHILE / 2 * cost[0] and lowest[0] > trial[joint, way, DEAD_BAND] + 0.02
                self.plant[joint, way, THRESHOLD] = lowest.mean() if found else 0
        if not np.allclose(self.plant[..., THRESHOLD], before):
            self._solve()

    def _solve(self, alike: tuple[int, ...] = ()) -> None:
        """`alike` are the keys in which a joint's two directions share a value."""
        free = np.zeros(self.plant.shape, bool)
        for joint, way, levels in self._valves():
            free[joint, way, [SPEED, DELAY, LAG]] = True
            free[joint, way, [DEAD_BAND, GAIN]] = levels[_HELD // 2] < 0.9, self._knees[joint, way]
        if not free.any():
            return
        free[..., FLOW], names = self._shares_flow, np.arange(free.size).reshape(free.shape)
        names[..., FLOW], names[:, 1, list(alike)] = FLOW, names[:, 0, list(alike)]
        _, firsts, unknowns = np.unique(names[free], return_index=True, return_inverse=True)
        keys, scale = np.nonzero(free)[2][firsts], self.error.clip(0.001)[self.misfit.joint]
        start = np.clip(self.plant[free][firsts], _LOWEST[keys] + 0.004, _HIGHEST[keys] - 0.004)

        def residuals(values: Values) -> Values:
            self.plant[free] = values[unknowns]
            # The faint pull towards the start holds what the logs leave open.
            return np.append(self.misfit.errors(self.plant) / scale, values - start)

        found = least_squares(
            residuals,
            start,
            lambda values: approx_fprime(values, residuals, 1e-3).reshape(-1, len(start)),
            (_LOWEST[keys], _HIGHEST[keys]),
            loss="soft_l1",
            f_scale=2,
            ftol=1e-3,
            xtol=1e-4,
            max_nfev=25,
        )
        self.plant[free] = found.x[unknowns]
        self.spread = np.full(free.shape, np.inf)
        self.spread[free] = _CORRELATED * np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))[unknowns]
