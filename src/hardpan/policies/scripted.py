"""Scripted policies: baselines, and tests of the physics. They read privileged signals, the soil included."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config.names import JOINTS, SOIL_PARAMETERS
from hardpan.policies.base import Actor, Policy
from hardpan.sim.capability import Statics
from hardpan.task.env import ExcavationEnv

_GAIN = 1.5  # [1/s] about the most that the hydraulics' delay and lag allow
_LEAD = 0.3  # [s] that delay and lag together
_CUT_SPEED = 0.4  # [m/s]
_CUT_RAKE = 0.55  # [rad]
_LOAD_SHARE = 0.88  # of the machine's limits that a cut may use
_BAND = 0.04  # [m] below the target, taken when the stroke would otherwise end too empty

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

        self._slots = [JOINTS.index(name) for name in joints.by_name][1:]
        self._speed = on_device([joint.speed for joint in joints.arm])
        self._lower, self._upper = on_device([joint.range for joint in joints.arm]).T
        self._boom_pivot = on_device(env.cfg.machine.boom_pivot)
        self._droop = env.cfg.machine.hydraulics.servo_droop
        self._rake_row = on_device([-1, -1, 0, -1]).expand(env.num_envs, 1, 4)
        self._slack = torch.diag(1 / on_device(_PRIORITIES) ** 2)

    def actions(self, outward: Tensor, up: Tensor, rake_rate: Tensor, turn_rate: Tensor) -> Tensor:
        """Velocities are in m/s and rad/s, each of shape (envs,). Too fast a request is slowed as a whole."""
        q = self._env.signals["q"][:, self._slots]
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


@dataclass(frozen=True)
class Style:
    max_depth: float = math.inf  # [m]
    curls: bool = True


class Operator:
    """Follows the target as deep as the machine can hold, then curls and lifts. Its memory is 1 once it lifts.

    Setting that memory to 1 makes it lift out from wherever it is; `cut` and `lift` can also be called alone.
    """

    def __init__(self, env: ExcavationEnv, style: Style) -> None:
        self._env, self._style, self._control = env, style, EdgeControl(env)
        self._statics = Statics(env.cfg.machine, env.cfg.task.rules, env.device, _LOAD_SHARE)
        self._lookout = torch.tensor(env.cfg.task.lookout, device=env.device)

    def __call__(self, observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
        lifting = memory.bool() | self._has_dug_enough()[:, None]
        return self.actions(torch.where(lifting, self.lift(), self.cut())), lifting.float()

    def actions(self, motion: Tensor) -> Tensor:
        """`motion` has the columns outward [m/s], up [m/s] and rake [rad/s]. The cabin seeks the strip meanwhile."""
        signals = self._env.signals
        turn_rate = -_GAIN * (signals["bearing_error"] + _LEAD / 2 * signals["qd"][:, 0])
        outward, up, rake_rate = motion.unbind(dim=1)
        return self._control.actions(outward, up, rake_rate, turn_rate * (signals["depth"] < 0))

    def _has_dug_enough(self) -> Tensor:
        signals, rules = self._env.signals, self._env.rules
        fill, reach = signals["fill_ratio"], signals["edge"][:, 0]
        full = fill >= (1 + rules.full_fill) / 2
        is_close = reach <= rules.close - 0.1
        scraping = math.isfinite(self._style.max_depth)
        enough = is_close & (fill >= rules.close_fill + 0.05) if not scraping else is_close
        # While the bucket fills quickly it is worth going on for a full one.
        filling = (signals["depth"] > 0.15) & (reach > rules.min_reach + 1.0)
        late = signals["time"] > self._env.cfg.task.episode_seconds - 6
        return (signals["ever_in_soil"] > 0) & (full | (enough & ~filling) | (reach <= rules.min_reach + 0.45) | late)

    def cut(self) -> Tensor:
        signals, rules = self._env.signals, self._env.rules
        soil = torch.stack([signals[f"soil.{name}"] for name in SOIL_PARAMETERS], dim=1)
        depth = self._statics.deepest_cut(signals["q"], soil, signals["fill_ratio"]).clamp(max=self._style.max_depth)
        rake, reach, target = signals["rake"], signals["edge"][:, 0], signals["target_ahead"]
        stroke_left = (reach - rules.min_reach - 0.8).clamp(min=0.1) * self._env.cfg.machine.bucket.width
        needed = (rules.close_fill + 0.08 - signals["fill_ratio"]) * self._env.cfg.machine.bucket.capacity / stroke_left
        extra = (needed - signals["target_depth"]).clamp(0, _BAND)
        # The first cell may have been cut already, so the surface is read from those ahead.
        surface = signals["surface_ahead"][:, 1:3].amax(dim=1)
        path = torch.maximum(target - extra[:, None], (surface - depth)[:, None])
        # The greater of the next two slopes: it begins a climb early, and keeps it up to the rim.
        slope = (path[:, :3].diff(dim=1) / self._lookout[:3].diff()).amax(dim=1).clamp(-1.5, 1.5)

        off_strip = (signals["bearing_error"].abs() * reach > 0.12) & (signals["ever_in_soil"] == 0)
        error = torch.where(off_strip, signals["depth"] + 0.25, path[:, 0])
        gap = -torch.maximum(signals["depth"], path[:, 0])
        # Coming down from far above, it saves its stroke for the soil.
        speed = _CUT_SPEED * (1.3 - 5 * gap).clamp(0.1, 1) * ~off_strip / (1 + slope.clamp(min=0))
        drift = signals["edge_velocity"][:, 2] - slope * speed
        up = (2 * _GAIN * (error - _LEAD * drift) + slope * speed).clamp(-0.3, 0.4)
        steepest = -0.8 * speed * rake.clamp(0, 1.1).tan() - _GAIN * (gap - 0.03).clamp(min=0)
        wanted_rake = _CUT_RAKE + 0.3 * (error < -0.15)
        return torch.stack([-speed, torch.maximum(up, steepest), (wanted_rake - rake).clamp(-0.3, 0.3)], dim=1)

    def lift(self) -> Tensor:
        signals, rules = self._env.signals, self._env.rules
        rake, height, depth = signals["rake"], signals["height"], signals["depth"]
        clear = depth < -0.1
        if self._style.curls:
            wanted_rake = torch.full_like(rake, -rules.curl - 0.12)
            # It stays low until the bucket would hold its load.
            holds = rake < self._env.cfg.machine.bucket.spill_rake * (1 - signals["fill_ratio"]) + 0.2
        else:
            wanted_rake, holds = _CUT_RAKE + 0.7 * clear, torch.ones_like(clear)
        up = torch.where(holds, (_GAIN * (rules.high + 0.15 - height)).clamp(-0.2, 0.35), 0.04)
        # Curl and height can both be had only near the machine; short of a full bucket, the close gate is needed too.
        wanted_reach = torch.where(signals["fill_ratio"] >= rules.full_fill, rules.close + 0.8, rules.close - 0.2)
        outward = (_GAIN * (wanted_reach - signals["edge"][:, 0])).clamp(-0.5, 0) * clear
        rake_rate = (_GAIN * (wanted_rake - rake)).clamp(-0.5, 0.5)
        return torch.stack([outward, up, rake_rate], dim=1)


# `idle` has no style: it does nothing.
STYLES = {"idle": None, "scrape": Style(max_depth=0.04), "spill": Style(curls=False), "dig": Style()}


class ScriptedPolicy(Policy):
    def __init__(self, script: str) -> None:
        self.name, self._style = f"scripted:{script}", STYLES[script]

    def for_env(self, env: ExcavationEnv) -> Actor:
        if self._style is None:
            return Actor(env, lambda _, memory: (torch.zeros_like(env.sim.actions), memory))
        return Actor(env, Operator(env, self._style), memory_size=1)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"reference": self.name}
