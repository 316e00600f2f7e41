"""Limits on the policy's action: the joints' stops, and how far the edge may go below the target."""

import math

import numpy as np

from hardpan.config import Config
from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS, MachineConfig
from hardpan.deploy.ground import EDGE_POINTS, HeightMap, across, in_base_frame

_AT_STOP = 0.005  # [rad or m] from its stop, within which a joint is at it
_SHARES = np.linspace(1, 0, 11)  # of the action, which the shield tries in this order
_MOMENTS = np.array([0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 2.0, 10.0])  # of the time in which a command has its effect


def edge_of(machine: MachineConfig, q: Values) -> tuple[Values, Values]:
    """[m] outward and up, for postures of shape (..., joints)."""
    boom, stick = q[..., 1], q[..., 1] + q[..., 2]
    links = ((machine.boom.length, boom), (machine.stick.length + q[..., 3], stick))
    outward, up = np.array(machine.boom_pivot)
    for length, angle in (*links, (machine.bucket.length, stick + q[..., 4])):
        outward, up = outward + length * np.cos(angle), up - length * np.sin(angle)
    return outward, up


def under_edge(machine: MachineConfig, q: Values) -> tuple[Values, Values, Values]:
    """[m] x and y in the base frame of points along the edge, shape (..., points), and the edge's height."""
    outward, up = edge_of(machine, q)
    return *in_base_frame(outward[..., None], across(machine.bucket.width, EDGE_POINTS), q[..., :1]), up


class Shield:
    """It only ever slows or stops what the policy asks for. Joint vectors follow `JOINTS`."""

    def __init__(self, cfg: Config, margin: float, oldest: float) -> None:
        """`margin` [m] is the depth allowed below the target, and `oldest` [s] the age that a measurement may have."""
        machine, period = cfg.machine, cfg.sim.policy_dt
        self._machine, self._period, self._margin = machine, period, margin
        self.lower, self.upper = np.transpose([(-np.inf, np.inf), *machine.joints.arm_ranges])
        # An absent joint is never commanded, so any valve serves in its slot.
        names = [name if name in machine.joints.by_name else JOINTS[0] for name in JOINTS]
        valves = [[machine.valve(name, way) for name in names] for way in DIRECTIONS]
        # Each has the shape (directions, joints, the range's two ends).
        ranges = {key: np.array([[valve[key] for valve in way] for way in valves]) for key in valves[0][0]}
        # The weakest valves and the strongest, shape (directions, 2, 1, joints).
        self._speed, self._gain = (ranges[key].transpose(0, 2, 1)[:, :, None] for key in ("speed", "gain"))
        self._dead_band = ranges["dead_band"].transpose(0, 2, 1)[:, ::-1, None]
        self._flow = np.reshape(machine.hydraulics.pump.flow if machine.hydraulics.pump else (np.inf,) * 2, (2, 1, 1))
        # The quickest and the slowest, shape (2, 1, 1, joints).
        self._delay, self._lag = (
            np.stack([ranges[key][..., 0].min(axis=0), ranges[key][..., 1].max(axis=0)])[:, None, None]
            for key in ("delay", "lag")
        )
        self._delay[1] += max(cfg.sensors.angle.latency[1], cfg.sensors.velocity.latency[1])  # which no stamp shows
        self._times = _MOMENTS[:, None] * (self._delay.max() + self._lag.max() + period)
        self._slots = math.ceil((self._delay.max() + oldest) / period)
        self.begin()

    def begin(self) -> None:
        self.sent = np.zeros((max(self._slots, 1), len(JOINTS)))  # newest first

    def record(self, action: Values) -> None:
        self.sent = np.vstack([action, self.sent[:-1]])

    def at_stops(self, q: Values, action: Values) -> Values:
        """Which joints the action drives into a stop that they are at."""
        return ((action < 0) & (q < self.lower + _AT_STOP)) | ((action > 0) & (q > self.upper - _AT_STOP))

    def allowed_share(self, q: Values, qd: Values, age: float, action: Values, ground: HeightMap) -> float:
        """The largest share of the action after which zero commands would still stop the edge within the margin.

        Where none would, it is the share that leaves the edge highest. `age` [s] is that of the measurement.
        """
        x, y, up = under_edge(self._machine, self._deepest_paths(q, qd, age, action))
        target = ground.at(x, y, ground.desired_elevation)[0].max(axis=-1)
        here = ground.at(*under_edge(self._machine, q)[:2], ground.desired_elevation)[0].max()
        clearance = up - np.where(np.isnan(target), here, target)
        excess = np.maximum(-self._margin - clearance, 0).sum(axis=1)
        return float(_SHARES[np.argmin(excess)])

    def _deepest_paths(self, q: Values, qd: Values, age: float, action: Values) -> Values:
        """Shape (shares, moments, joints): each joint with the valve, within its ranges, that lowers the edge most."""
        lag, slots = self._lag, np.arange(1 + len(self.sent))[:, None, None]
        arrivals = age + self._delay - self._period * slots  # [s] after the measurement, newest first

        def travel(since: Values) -> Values:
            elapsed = np.maximum(self._times - np.maximum(since, 0), 0)
            return elapsed + lag * np.expm1(-elapsed / lag)

        # [s] for which each command has driven its joint by each moment, shape (timings, slots, moments, joints)
        driven = travel(arrivals) - travel(arrivals + self._period)
        speeds = self._speeds(np.vstack([_SHARES[:, None] * action, self.sent]))
        new, queued = speeds[:, : len(_SHARES)], speeds[:, len(_SHARES) :]
        under_way = np.einsum("tsmj,vsj->vtmj", driven[:, 1:], queued) - qd * (lag * np.expm1(-self._times / lag))[:, 0]
        moves = under_way[:, :, None] + new[:, None, :, None] * driven[:, :1]
        moves = moves.reshape(4, *moves.shape[2:])
        heights = edge_of(self._machine, q + 1e-3 * np.eye(len(q)))[1]
        deepest = np.where(heights < heights[0], moves.max(axis=0), moves.min(axis=0))
        deepest[..., 0] = moves[..., 0].mean(axis=0)
        return np.minimum(np.maximum(q + deepest, np.minimum(self.lower, q)), np.maximum(self.upper, q))

    def _speeds(self, actions: Values) -> Values:
        """[rad/s or m/s] that the weakest and the strongest valves give, shape (2, actions, joints)."""
        ways = np.stack([actions, -actions])[:, None]
        openings = np.minimum(np.maximum(self._gain * (ways - self._dead_band) / (1 - self._dead_band), 0), 1)
        positive, negative = openings * self._speed
        return (positive - negative) / np.maximum(openings.sum(axis=(0, 3))[..., None] / self._flow, 1)
