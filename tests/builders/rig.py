"""The bare simulator on a test bench, with geometry worked out here and not by the code under test."""

import functools

import numpy as np
import torch

from hardpan.config.names import JOINTS, SOIL_PARAMETERS
from hardpan.sim.backend import make_soil_model
from tests.builders.envs import small_config

PLANAR, SHARED_TURN = "fee_excavation", "m445_excavation_shared_turn_w_cabin"
TASKS = (PLANAR, SHARED_TURN)
GENERIC, TRACKED = "generic_14t", ("mini_2t", "tracked_12t", "tracked_22t")
HARD_PRESETS = (
    "fixed_soil_random_hard_cap",
    "fixed_soil_hard_interp_25",
    "fixed_soil_hard_interp_50",
    "fixed_soil_hard_interp_75",
    "asphalt_like",
)
SWELL = 0.25
FIELD = {"soil_model.name": "field"}
# Each action lasts one substep and arrives at once.
DIRECT = {"sim.decimation": 1, "machine.hydraulics.delay": 0.0, "machine.hydraulics.lag": 0.001}
# A tracked machine's valves then give the speed that is asked for, both ways and all at once.
TRUE_VALVES = {
    "machine.hydraulics.dead_band": 0.0,
    "machine.hydraulics.gain": 1.0,
    "machine.hydraulics.pump": None,
    "machine.joints.J_BOOM.positive": None,
    "machine.joints.J_BOOM.negative": None,
}


@functools.cache
def _composed(overrides):
    return small_config(*overrides)


def config(*overrides, envs=1, changes=None):
    return _composed(overrides).updated({"num_envs": envs, "agent.minibatches": 1, **(changes or {})})


def machine_of(name):
    return config(f"task={PLANAR}", f"machine={name}").machine


def soil_of(preset, **changes):
    """The top of each of a preset's ranges."""
    soil = config(f"soil={preset}").soil
    top = {name: getattr(soil, name)[1] for name in SOIL_PARAMETERS}
    return top | {"adhesion": min(top["adhesion"], top["cohesion"])} | changes


def edge_pose(machine, arm):
    """Columns reach, height and rake, for rows of the four arm joints."""
    boom, stick, telescope, pitch = np.moveaxis(arm, -1, 0)
    edge = (
        complex(*machine.boom_pivot)
        + machine.boom.length * np.exp(-1j * boom)
        + (machine.stick.length + telescope) * np.exp(-1j * (boom + stick))
        + machine.bucket.length * np.exp(-1j * (boom + stick + pitch))
    )
    return np.stack([edge.real, edge.imag, np.pi - boom - stick - pitch - machine.bucket.plate_angle], axis=-1)


def edge_jacobian(machine, arm):
    """Shape (rows, 3, 4), by finite differences."""
    nudges = 1e-6 * np.eye(4)
    return np.stack(
        [(edge_pose(machine, arm + nudge) - edge_pose(machine, arm - nudge)) / 2e-6 for nudge in nudges], -1
    )


def _rotary_solution(machine, arm, change):
    """The motion of boom, stick and pitch that changes the edge's pose by `change`."""
    solution = np.linalg.solve(edge_jacobian(machine, arm)[..., [0, 1, 3]], change[..., None])[..., 0]
    return np.insert(solution, 2, 0.0, axis=-1)


def posture(machine, reach, height, rake, telescope=0.6):
    """Rows of arm joints, by Newton's method. They may lie outside the joints' ranges."""
    *pose, telescope = (np.ravel(value) for value in np.broadcast_arrays(reach, height, rake, telescope))
    arm = np.tile([-0.6, 1.7, 0.0, 0.6], (len(telescope), 1))
    arm[:, 2] = telescope if machine.telescope else 0
    for _ in range(25):
        arm += np.clip(_rotary_solution(machine, arm, np.stack(pose, -1) - edge_pose(machine, arm)), -0.3, 0.3)
    return arm


def within_ranges(machine, arm, margin=0.0):
    lower, upper = np.transpose(machine.joints.arm_ranges)
    margin = margin * (upper > lower)
    return np.all((arm >= lower + margin) & (arm <= upper - margin), axis=-1)


class Rig:
    """One env for each row of `arm`, at rest over level ground. `rig["field"]` is a copy of a field of the state.

    Hydraulics are at the low end of each of their ranges.
    """

    def __init__(self, arm, soil=None, task=PLANAR, changes=DIRECT, ground=0.0, turn=0.0, fill=0.0, machine=GENERIC):
        arm = np.atleast_2d(arm)
        self.cfg = config(f"task={task}", f"machine={machine}", envs=len(arm), changes=changes)
        self.machine, self.dt = self.cfg.machine, self.cfg.sim.policy_dt
        assert within_ranges(self.machine, arm, margin=-1e-9).all()
        drives = [getattr(self.machine.joints, name) for name in JOINTS]
        self.speed, self.effort = np.transpose([(one.speed, one.effort) if one else (1, np.inf) for one in drives])
        self.sim = make_soil_model(self.cfg)
        self._step = self.sim.stepper()
        self.sim.heights[:] = torch.as_tensor(ground)
        if self.cfg.soil_model.name == "field":
            self.sim.firm[:] = self.sim.heights
            self.sim.loose["swell"][:] = SWELL
        self["q"] = np.column_stack([np.broadcast_to(turn, len(arm)), arm])
        self["fill"] = fill
        self["delay"] = self.machine.hydraulics.delay[0]
        self["lag_blend"] = 1 - np.exp(-self.cfg.sim.substep / self.machine.hydraulics.lag[0])
        if self.sim.circuits:
            self.sim.circuits.warp.assign(self.sim.model.circuit_bounds.numpy()[[0] * len(arm)])
        for name, value in (soil or soil_of("soft")).items():
            self[f"soil.{name}"] = value

    def __getitem__(self, field):
        return self.sim.states[field].numpy().astype(float)

    def __setitem__(self, field, value):
        self.sim.states[field][:] = torch.as_tensor(np.array(value))

    def mean(self, field):
        """Over the substeps of the latest step."""
        return self[f"totals.{field}"] / self.cfg.sim.decimation

    @property
    def edge(self):
        return edge_pose(self.machine, self["q"][:, 1:])

    def efforts_at(self, q):
        """Of every joint, on a parabola through the three points of its effort curve."""
        shares = np.ones_like(q)
        for slot, name in enumerate(JOINTS):
            if curve := getattr(drive := getattr(self.machine.joints, name), "effort_curve", None):
                shares[..., slot] = np.polyval(np.polyfit(np.linspace(*drive.range, 3), curve, 2), q[..., slot])
        return shares * self.effort

    def step(self, actions, times=1):
        """`actions` has a column for every joint. Those of a locked cabin and an absent joint are dropped."""
        every = np.array(np.broadcast_to(actions, (self.sim.envs, 5)))
        self.sim.actions[:] = torch.as_tensor(every[:, [JOINTS.index(name) for name in self.cfg.joints]])
        for _ in range(times):
            self._step()

    def move_edge(self, outward=0.0, up=0.0, rake_rate=0.0, turn_rate=0.0, make_up_droop=False):
        """One step with the telescope held. Making up for the servos' droop needs `DIRECT`."""
        velocity = np.stack([np.broadcast_to(value, self.sim.envs) for value in (outward, up, rake_rate)], axis=-1)
        arm = _rotary_solution(self.machine, self["q"][:, 1:], velocity)
        actions = np.column_stack([np.broadcast_to(turn_rate, self.sim.envs), arm]) / self.speed
        if make_up_droop:
            actions[:, 1:] += (self["qd_desired"] - self["qd"])[:, 1:].clip(*self._droops()) / self.speed[1:]
        self.step(actions)

    def _droops(self):
        droop = self.machine.hydraulics.servo_droop * self.speed[1:]
        most = droop * (1 if self.machine.compensation == "after_clip" else 2)
        return -most, most

    def cut_level(self, speed, seconds):
        """Draw the edge in at its height and rake. Returns, for each env, whether it kept to that path and speed."""
        start = self.edge
        for _ in range(round(seconds / self.dt)):
            before = self.edge
            error = start - before
            self.move_edge(-speed, 8 * error[:, 1], 8 * error[:, 2], make_up_droop=True)
        kept_speed = (before - self.edge)[:, 0] / self.dt > 0.5 * speed
        return (
            kept_speed
            & (np.abs(self.edge - start)[:, 1] < 0.003 * self.machine.size)
            & (np.abs(self["qd"][:, 3]) < 0.01)
        )
