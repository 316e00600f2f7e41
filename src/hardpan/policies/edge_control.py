"""From velocities of the bucket's edge to joint commands, for scripted policies."""

import numpy as np
import torch
from torch import Tensor

from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS
from hardpan.sim.machine.valves import has_circuit
from hardpan.task.env import ExcavationEnv

_STOP_MARGIN = 0.02  # [rad or m]
_STOP_GAIN = 1.2  # [1/s] slow enough for the hydraulics' delay and lag
_CENTRING_GAIN = 0.3  # [1/s] with which the spare degree of freedom seeks the middle of the ranges
_DROOP_MADE_UP = 0.85  # a loaded servo lags its command; making up for all of that would wind up in a stall
_PRIORITIES = (300.0, 300.0, 30.0)  # outward, up and rake: at a joint's stop the path holds, and the rake gives way


class Valves:
    """The hydraulics as the machine's file has them: the middle of each range, and not what an episode drew.

    Joint vectors are in the order of `joints.by_name`, shape (envs, joints).
    """

    def __init__(self, env: ExcavationEnv) -> None:
        machine, self._env = env.cfg.machine, env
        self.slots = [JOINTS.index(name) for name in machine.joints.by_name]
        valves = [[machine.valve(name, way) for name in machine.joints.by_name] for way in DIRECTIONS]
        self._middles = {
            key: _on_device([[np.mean(valve[key]) for valve in way] for way in valves], env) for key in valves[0][0]
        }
        self._flow = float(np.mean(machine.hydraulics.pump.flow)) if machine.hydraulics.pump else np.inf

    def middle(self, key: str, way: Tensor) -> Tensor:
        """Of each joint's valve for the sign of `way`."""
        positive, negative = self._middles[key]
        return torch.where(way > 0, positive, negative)

    def commands(self, openings: Tensor) -> Tensor:
        """Those that give these shares of top speed."""
        dead_band, gain = self.middle("dead_band", openings), self.middle("gain", openings)
        return (dead_band * (openings != 0) + openings.abs() * (1 - dead_band) / gain).clamp(max=1).copysign(openings)

    def under_way(self) -> Tensor:
        """[rad or m] how far each joint would still move, if every command from now on were zero."""
        sent, step = self._env.sim.tensors()["commands"][..., self.slots], self._env.policy_dt
        dead_band, gain = self.middle("dead_band", sent), self.middle("gain", sent)
        openings = (gain * (sent.abs() - dead_band) / (1 - dead_band)).clamp(0, 1)
        openings = openings / (openings.sum(dim=2, keepdim=True) / self._flow).clamp(min=1)
        ages = step * torch.arange(sent.shape[1], device=sent.device)[:, None]
        to_come = (self.middle("delay", sent) - ages).clamp(0, step)
        speeds = self._env.signals["qd"][:, self.slots]
        queued = (sent.sign() * openings * self.middle("speed", sent) * to_come).sum(dim=1)
        return queued + self.middle("lag", speeds) * speeds


class EdgeControl:
    """`predicts` is False on release 1's machines, whose benchmarks must stay as they were."""

    def __init__(self, env: ExcavationEnv) -> None:
        machine, self._env, self.valves = env.cfg.machine, env, Valves(env)
        self.predicts = machine.is_sized or has_circuit(machine)
        self._slots = self.valves.slots[1:]
        self._speed = _on_device([joint.speed for joint in machine.joints.arm], env)
        self._lower, self._upper = _on_device([joint.range for joint in machine.joints.arm], env).T
        self._boom_pivot = _on_device(machine.boom_pivot, env)
        self._droop = machine.hydraulics.servo_droop
        self._rake_row = _on_device([-1, -1, 0, -1], env).expand(env.num_envs, 1, 4)
        self._slack = torch.diag(_on_device([machine.size**2] * 2 + [1], env) / _on_device(_PRIORITIES, env) ** 2)

    def under_way(self) -> Tensor:
        """Shape (envs, 4): how far the edge would still go outward and up [m], and the rake and the cabin [rad]."""
        if not self.predicts:
            return torch.zeros((self._env.num_envs, 4), device=self._env.device)
        joints = self.valves.under_way()
        return torch.cat([(self._jacobian() @ joints[:, 1:, None])[..., 0], joints[:, :1]], dim=1)

    def actions(self, outward: Tensor, up: Tensor, rake_rate: Tensor, turn_rate: Tensor) -> Tensor:
        """Velocities are in m/s and rad/s, each of shape (envs,). Too fast a request is slowed as a whole."""
        q = self._env.signals["q"][:, self._slots]
        q = q + self.valves.under_way()[:, 1:] if self.predicts else q
        wanted = torch.stack([outward, up, rake_rate], dim=1)
        jacobian = self._jacobian() * self._speed
        least = (_STOP_GAIN * (self._lower + _STOP_MARGIN - q) / self._speed).clamp(max=0)
        most = (_STOP_GAIN * (self._upper - _STOP_MARGIN - q) / self._speed).clamp(min=0)
        off_centre = (2 * q - self._lower - self._upper) / (self._upper - self._lower)
        arm: Tensor = -_CENTRING_GAIN * off_centre**3

        # A joint that would run into its stop is held at its bound, and the others make up for it.
        free = torch.ones_like(arm)
        for _ in range(3):
            usable = jacobian * free[:, None]
            missing = wanted[..., None] - jacobian @ arm[..., None]
            arm = arm + (usable.mT @ torch.linalg.solve(usable @ usable.mT + self._slack, missing))[..., 0]
            free = free * ((arm > least) & (arm < most))
            arm = arm.clamp(least, most)

        top = self.valves.middle("speed", torch.cat([turn_rate[:, None], arm], dim=1))
        share = self._speed / top[:, 1:]
        arm = arm * share / (arm * share).abs().amax(dim=1, keepdim=True).clamp(min=1)
        arm = arm + _DROOP_MADE_UP * self._droop * self._servo_load() * share
        commands = self.valves.commands(torch.cat([turn_rate[:, None] / top[:, :1], arm], dim=1))
        return commands if self._env.cfg.task.turn else commands[:, 1:]

    def _servo_load(self) -> Tensor:
        """The servos' own torque as a share of their effort, read from how far they lag."""
        signals = self._env.signals
        return ((signals["qd_desired"] - signals["qd"])[:, self._slots] / (self._droop * self._speed)).clamp(-1, 1)

    def _jacobian(self) -> Tensor:
        """Shape (envs, 3, joints): outward, up and rake by the arm's joints."""
        signals = self._env.signals
        edge, boom_tip, bucket_pivot = signals["edge"], signals["boom_tip"], signals["bucket_pivot"]

        def swung_about(pivot: Tensor) -> Tensor:
            lever = edge - pivot
            return torch.stack([lever[:, 1], -lever[:, 0]], dim=1)

        sliding = torch.nn.functional.normalize(bucket_pivot - boom_tip, dim=1)
        columns = [swung_about(self._boom_pivot), swung_about(boom_tip), sliding, swung_about(bucket_pivot)]
        return torch.cat([torch.stack(columns, dim=2), self._rake_row], dim=1)[..., [slot - 1 for slot in self._slots]]


def heights_at(heights: Tensor, lookout: Tensor, distances: Tensor) -> Tensor:
    """Interpolates `heights` at the `lookout` distances to others [m] inward of the edge, shape (envs, places)."""
    shares = ((distances[..., None] - lookout[:-1]) / lookout.diff()).clamp(0, 1)
    return heights[:, :1] + (shares * heights.diff(dim=1)[:, None]).sum(dim=2)


def _on_device(values: object, env: ExcavationEnv) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=env.device)
