"""Actions that move the edge at a wanted velocity: resolved-rate control within the joints' limits."""

import torch
from torch import Tensor

from hardpan.task.env import ExcavationEnv

_STOP_MARGIN = 0.02  # [rad or m]
_STOP_GAIN = 1.2  # [1/s] slow enough for the hydraulics' delay and lag
_CENTRING_GAIN = 0.3  # [1/s] with which the spare degree of freedom seeks the middle of the ranges
_DROOP_MADE_UP = 0.85  # a loaded servo lags its command; making up for all of that would wind up in a stall
_PRIORITIES = (300.0, 300.0, 30.0)  # outward, up and rake: at a joint's stop the path holds, and the rake gives way


class EdgeControl:
    def __init__(self, env: ExcavationEnv) -> None:
        self._env = env
        joints = env.cfg.machine.joints

        def on_device(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=env.device)

        self._speed = on_device([joint.speed for joint in joints.arm])
        self._lower, self._upper = on_device([joint.range for joint in joints.arm]).T
        self._boom_pivot = on_device(env.cfg.machine.boom_pivot)
        self._droop = env.cfg.machine.hydraulics.servo_droop
        self._rake_row = on_device([-1, -1, 0, -1]).expand(env.num_envs, 1, 4)
        self._slack = torch.diag(1 / on_device(_PRIORITIES) ** 2)

    def actions(self, outward: Tensor, up: Tensor, rake_rate: Tensor, turn_rate: Tensor) -> Tensor:
        """Velocities are in m/s and rad/s, each of shape (envs,). Too fast a request is slowed as a whole."""
        q = self._env.signals["q"][:, 1:]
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
        arm = arm / arm.abs().amax(dim=1, keepdim=True).clamp(min=1)
        arm = (arm + _DROOP_MADE_UP * self._droop * self._servo_load()).clamp(-1, 1)

        if not self._env.cfg.task.turn:
            return arm
        turn = (turn_rate / self._env.cfg.machine.joints.J_TURN.speed).clamp(-1, 1)
        return torch.cat([turn[:, None], arm], dim=1)

    def _servo_load(self) -> Tensor:
        """The servos' own torque as a share of their effort, read from how far they lag."""
        signals = self._env.signals
        return ((signals["qd_desired"] - signals["qd"])[:, 1:] / (self._droop * self._speed)).clamp(-1, 1)

    def _jacobian(self) -> Tensor:
        """Shape (envs, 3, 4): outward, up and rake by the arm's joints."""
        signals = self._env.signals
        edge, boom_tip, bucket_pivot = signals["edge"], signals["boom_tip"], signals["bucket_pivot"]

        def swung_about(pivot: Tensor) -> Tensor:
            lever = edge - pivot
            return torch.stack([lever[:, 1], -lever[:, 0]], dim=1)

        sliding = torch.nn.functional.normalize(bucket_pivot - boom_tip, dim=1)
        columns = [swung_about(self._boom_pivot), swung_about(boom_tip), sliding, swung_about(bucket_pivot)]
        return torch.cat([torch.stack(columns, dim=2), self._rake_row], dim=1)
