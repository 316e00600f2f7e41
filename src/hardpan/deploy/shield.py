"""Limits on the policy's action: the joints' stops, and how far the edge may go below the target."""

import math

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS, MachineConfig
from hardpan.deploy.ground import EDGE_POINTS, HeightMap, Points, across
from hardpan.sim.machine.model import BOOM, STICK, TELE, TURN

_AT_STOP = 0.005  # [rad or m] from its stop, within which a joint is at it
_AIM = 0.85  # of the margin. The rest is for what the prediction leaves out, such as soil that forces a joint back
_HELD_BACK = 0.5  # of its travel, which a cutting joint is sure to make. Less would slow good digs
_SHARES = np.linspace(1, 0, 9)  # of the action, which the shield tries in this order
_MOMENTS = np.array([0.2, 0.4, 0.6, 0.8, 1.2, 10.0])  # of the time that a command takes to have its effect
_INTO_TARGET = np.array([[-1j], [-2 - 1j], [2 - 1j]])  # outward + i × up: into a floor, and into a ramp at either end
_LINK_ANGLES = np.array([[0, 0, 0], [1, 1, 1], [0, 1, 1], [0, 0, 0], [0, 0, 1]], float)  # by joint: boom, stick, bucket
_NUDGES = 1e-3 * np.eye(len(JOINTS))


class Edge:
    """Where the bucket's edge is, for postures of shape (..., joints)."""

    def __init__(self, machine: MachineConfig) -> None:
        self._pivot = complex(*machine.boom_pivot)
        self._lengths = np.array([machine.boom.length, machine.stick.length, machine.bucket.length], complex)
        self._leftward = 1j * across(machine.bucket.width, EDGE_POINTS)

    def in_plane(self, q: Values) -> Points:
        """[m] outward + i × up"""
        links = np.exp(-1j * (q @ _LINK_ANGLES))
        edge: Points = self._pivot + (links * self._lengths).sum(axis=-1) + q[..., TELE] * links[..., 1]
        return edge

    def on_map(self, q: Values) -> tuple[Points, Values]:
        """Points along it in the base frame, shape (..., points), and its height [m]."""
        edge = self.in_plane(q)
        return (edge.real[..., None] + self._leftward) * np.exp(1j * q[..., TURN, None]), edge.imag


class Shield:
    """It only ever slows or stops what the policy asks for. Joint vectors follow `JOINTS`.

    It predicts where the edge would come to rest, from the commands under way, the measurement's age, the ends of the
    valves' ranges, and soil that holds a joint back. A joint at its stop holds up no other: good digs use the stops.
    """

    def __init__(self, cfg: Config, margin: float, oldest: float) -> None:
        """`margin` [m] is the depth allowed below the target, and `oldest` [s] the age that a measurement may have."""
        machine, hydraulics = cfg.machine, cfg.machine.hydraulics
        self.edge, self._period, self._margin = Edge(machine), cfg.sim.policy_dt, margin
        self._lower, self._upper = np.transpose([(-np.inf, np.inf), *machine.joints.arm_ranges])
        # An absent joint is never commanded, so any valve serves in its slot.
        names = [name if name in machine.joints.by_name else JOINTS[TURN] for name in JOINTS]
        valves = [[machine.valve(name, way) for name in names] for way in DIRECTIONS]
        # Each has the shape (directions, joints, the range's two ends).
        ranges = {key: np.array([[valve[key] for valve in way] for way in valves], float) for key in valves[0][0]}

        # The weakest valves and the strongest, shape (directions, 2, 1, joints).
        self._speed, self._gain = (ranges[key].transpose(0, 2, 1)[:, :, None] for key in ("speed", "gain"))
        self._speed[:, 0] *= 1 - hydraulics.servo_droop
        self._dead_band = ranges["dead_band"].transpose(0, 2, 1)[:, ::-1, None]
        self._flow = np.reshape(hydraulics.pump.flow if hydraulics.pump else (np.inf, np.inf), (2, 1, 1))
        # The quickest and the slowest, shape (2, 1, 1, joints).
        self._delay, self._lag = (
            np.stack([ranges[key][..., 0].min(axis=0), ranges[key][..., 1].max(axis=0)])[:, None, None]
            for key in ("delay", "lag")
        )
        self._delay[1] += max(cfg.sensors.angle.latency[1], cfg.sensors.velocity.latency[1])  # which no stamp shows
        self._times = _MOMENTS[:, None] * (self._delay.max() + self._lag.max() + self._period)
        self.sent = np.zeros((math.ceil((self._delay.max() + oldest) / self._period), len(JOINTS)))  # newest first

    def record(self, action: Values) -> None:
        self.sent = np.vstack([action, self.sent[:-1]])

    def at_stops(self, q: Values, action: Values) -> NDArray[np.bool_]:
        """Which joints the action drives into a stop that they are at."""
        room = np.where(action < 0, q - self._lower, self._upper - q)
        held: NDArray[np.bool_] = (room < _AT_STOP) & (action != 0)
        return held

    def limited(self, q: Values, qd: Values, age: float, action: Values, ground: HeightMap) -> Values:
        """The largest share of the action after which zero commands would still stop the edge within the margin.

        Where none would, it is the share that goes least beyond. `age` [s] is that of the measurement.
        """
        choices = _SHARES[:, None] * action
        choices[:, BOOM] = np.minimum(choices[:, BOOM], action[BOOM])  # a rising boom is not slowed, only stopped
        choices = np.vstack([choices, np.zeros_like(action)])
        best: Values = choices[np.argmin(self._excess(q, qd, age, choices, ground))]
        return best

    def _excess(self, q: Values, qd: Values, age: float, choices: Values, ground: HeightMap) -> Values:
        """[m] by which the edge may pass the margin, summed over the moments to come."""
        least, most = self._travel(qd, age, choices)
        nudged = self.edge.in_plane(q + _NUDGES)
        towards = ((nudged - nudged[TURN]) * _INTO_TARGET.conj()).real > 0  # turning moves nothing in the plane
        towards[1, TURN] = True  # so that both ends of the turn's travel are tried
        paths = q + np.where(towards[:, None, None], most, least)
        points, up = self.edge.on_map(paths.clip(np.minimum(self._lower, q), np.maximum(self._upper, q)))
        target = np.fmax.reduce(ground.at(points, ground.desired_elevation)[0], axis=-1)
        if (unknown := np.isnan(target)).any():  # it is taken to be as here, and is a fault once the edge is over it
            target[unknown] = ground.at(self.edge.on_map(q)[0], ground.desired_elevation)[0].max()
        excess: Values = np.maximum(target - _AIM * self._margin - up, 0).max(axis=0).sum(axis=1)
        return excess

    def _travel(self, qd: Values, age: float, choices: Values) -> tuple[Values, Values]:
        """[rad or m] the least and the most that each joint may move, shape (choices, moments, joints)."""
        lag, slots = self._lag, np.arange(1 + len(self.sent))[:, None, None]
        arrivals = age + self._delay - self._period * slots  # [s] after the measurement, newest first

        def lagged(since: Values) -> Values:
            elapsed = np.maximum(self._times - np.maximum(since, 0), 0)
            seconds: Values = elapsed + lag * np.expm1(-elapsed / lag)
            return seconds

        # [s] for which each command has driven its joint by each moment, shape (timings, slots, moments, joints)
        driven = lagged(arrivals) - lagged(arrivals + self._period)
        speeds = self._speeds(np.vstack([choices, self.sent]))
        new, queued = speeds[:, : len(choices)], speeds[:, len(choices) :]
        coasting = -qd * (lag * np.expm1(-self._times / lag))[:, 0]
        under_way = coasting + np.einsum("tsmj,vsj->vtmj", driven[:, 1:], queued)
        moves = under_way[:, :, None] + new[:, None, :, None] * driven[:, :1]
        least, most = moves.min(axis=(0, 1)), moves.max(axis=(0, 1))
        # The soil holds back joints that were to make up for a sinking boom: wholly, if they press the bucket's back.
        least[..., STICK:] = np.minimum(least[..., STICK:], _HELD_BACK * least[..., STICK:])
        most[..., STICK:] = np.maximum(most[..., STICK:], 0)
        return least, most

    def _speeds(self, actions: Values) -> Values:
        """[rad/s or m/s] that the weakest and the strongest valves give, shape (2, actions, joints)."""
        ways = np.stack([actions, -actions])[:, None]
        openings = (self._gain * (ways - self._dead_band) / (1 - self._dead_band)).clip(0, 1)
        positive, negative = openings * self._speed
        speeds: Values = (positive - negative) / np.maximum(openings.sum(axis=(0, 3))[..., None] / self._flow, 1)
        return speeds
