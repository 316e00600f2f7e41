"""Checks a scoop's raw measurements, and converts them to Hardpan's conventions. Each refusal is a `Fault`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.schema.machine import MachineConfig
from hardpan.deploy.command import Fault
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.perceiver import Joints

ByJoint = Mapping[str, float]

_PAST_STOP = 0.05  # [rad or m] more than a sensor's error or a stop's give explains
_LONGEST_GAP = 2.0  # periods between two calls, within which the clock has not jumped
_ROUNDING = 1e-6  # [s]
_LARGEST = 1e15  # its square still fits the kernel's float32


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def _number(what: str, value: Any) -> float:
    try:
        if abs(number := float(value)) < _LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise Fault("non_finite_input", f"{what} is {value}.")


def _fill(value: Any) -> float:
    if not -0.5 <= (share := _number("The fill", value)) <= 2:
        raise Fault("fill_out_of_range", f"The fill is {share:g}, and must be a share of the bucket's capacity.")
    return max(share, 0.0)


class Inputs:
    """Of one scoop. What it began with must keep coming, since an estimate cannot take over halfway."""

    def __init__(self, machine: MachineConfig, conventions: Conventions, period: float, timeout: float) -> None:
        self._conventions, self._period, self._timeout = conventions, period, timeout
        self._lower, self._upper = np.transpose([(-np.inf, np.inf), *machine.joints.arm_ranges])
        self._time: float | None = None
        self._measured: set[str] = set()
        self._earlier: tuple[float, Values, Values] | None = None

    def check_clock(self, time: float, stamp: float | None) -> tuple[float, float]:
        """The time, and the measurement's age [s]."""
        now = _number("The time", time)
        before, self._time = self._time, now
        if now == before:
            raise Fault("clock_stopped", f"The clock stands still at {now:.3f} s.")
        if before is not None and not 0 < now - before <= _LONGEST_GAP * self._period - _ROUNDING:
            raise Fault("clock_jump", f"The clock moved by {now - before:+.3f} s, and a step is {self._period:g} s.")
        age = 0.0 if stamp is None else now - _number("The measurement's stamp", stamp)
        if age > self._timeout + _ROUNDING:
            raise Fault("stale_input", f"The measurement is {age:.3f} s old, and {self._timeout:g} s is allowed.")
        if age < -self._period:
            raise Fault("clock_jump", f"The measurement is stamped {-age:.3f} s in the future. Is it on another clock?")
        return now, max(age, 0.0)

    def convert(
        self, stamp: float, positions: ByJoint, velocities: ByJoint | None, efforts: ByJoint | None, fill: float | None
    ) -> Joints:
        given = {"velocities": bool(velocities), "efforts": bool(efforts), "fill": fill is not None}
        for name in (name for name in self._measured if not given[name]):
            raise Fault("missing_input", f"This scoop began with measured {name}, and now has none.")
        self._measured |= {name for name in given if given[name]}

        q = self._conventions.positions_from_robot(self._complete("position", positions or {}))
        self._check_ranges(q)
        signed = self._conventions.velocities_from_robot
        return Joints(
            q=q,
            qd=signed(self._complete("velocity", velocities)) if velocities else self._differenced(stamp, q),
            torque=signed(self._complete("effort", efforts)) if efforts else None,
            fill_ratio=None if fill is None else _fill(fill),
        )

    def _complete(self, quantity: str, values: ByJoint) -> ByJoint:
        for name in (name for name in self._conventions.names if name not in values):
            listed = ", ".join(map(str, values)) or "no joint"
            raise Fault("missing_input", f"No {quantity} is given for {name}, only for: {listed}.")
        return {name: _number(f"The {quantity} of {name}", values[name]) for name in self._conventions.names}

    def _check_ranges(self, q: Values) -> None:
        for slot in np.flatnonzero((q < self._lower - _PAST_STOP) | (q > self._upper + _PAST_STOP)):
            name = self._conventions.names[self._conventions.slots.index(int(slot))]
            at, *ends = (self._conventions.positions_to_robot(one)[name] for one in (q, self._lower, self._upper))
            raise Fault(
                "joint_out_of_range",
                f"{name} is at {at:.3f}, outside {min(ends):.3f} to {max(ends):.3f}. Check its sign, zero and unit.",
            )

    def _differenced(self, stamp: float, q: Values) -> Values:
        """The mean velocity since a measurement at least half a step ago, so that fast calls do not magnify noise."""
        then, before, qd = self._earlier or (stamp, q, np.zeros_like(q))
        if stamp - then >= self._period / 2:
            qd = np.array([wrapped(q[0] - before[0]), *(q - before)[1:]]) / (stamp - then)
            then, before = stamp, q
        self._earlier = then, before, qd
        return qd
