"""Scripted policies: baselines, and tests of the physics. They read privileged signals, the soil included."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.learning.edge_control import EdgeControl
from hardpan.learning.policy import Actor, Policy
from hardpan.sim.capability import Statics
from hardpan.task.env import ExcavationEnv

_GAIN = 1.5  # [1/s] about the most that the hydraulics' delay and lag allow
_LEAD = 0.3  # [s] that delay and lag together
_CUT_SPEED = 0.4  # [m/s]
_CUT_RAKE = 0.55  # [rad]
_LOAD_SHARE = 0.88  # of the machine's limits that a cut may use
_BAND = 0.04  # [m] below the target, taken when the stroke would otherwise end too empty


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
