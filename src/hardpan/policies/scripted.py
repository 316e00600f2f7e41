"""Scripted policies: baselines, and tests of the physics. They read privileged signals, the soil included.

Lengths and speeds are written for generic_14t, and multiplied by the machine's size.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config.arm import level_stroke
from hardpan.config.names import SOIL_PARAMETERS
from hardpan.config.schema.machine import DIRECTIONS
from hardpan.policies.base import Actor, Policy
from hardpan.policies.edge_control import EdgeControl, heights_at
from hardpan.policies.grader import Grader
from hardpan.sim.capability import Statics
from hardpan.task.env import ExcavationEnv

_GAIN = 1.5  # [1/s] about the most that generic_14t's delay and lag allow
_LEAD = 0.3  # [s] that delay and lag together
_ALIGNED = 0.01  # [rad] from the strip
_CUT_SPEED = 0.4  # [m/s]
_CUT_RAKE = 0.55  # [rad]
_CURL_STEP = 0.1  # [rad/s] by which a curl may be faster than the one under way
_LOAD_SHARE = 0.88  # of the machine's limits that a cut may use
_BAND = 0.04  # [m] below the target, taken when the stroke would otherwise end too empty


@dataclass(frozen=True)
class Style:
    max_depth: float = math.inf  # [m]
    curls: bool = True


class Operator:
    """Follows the target as deep as the machine can hold, then curls and lifts. Its memory is 1 once it lifts.

    Setting that memory to 1 makes it lift out from wherever it is; `cut` and `lift` can also be called alone.
    It steers by where the commands that are under way will take the edge.
    """

    def __init__(self, env: ExcavationEnv, style: Style) -> None:
        machine, self._env, self._style, self._control = env.cfg.machine, env, style, EdgeControl(env)
        self._statics = Statics(machine, env.cfg.task.rules, env.device, _LOAD_SHARE)
        self._lookout = torch.tensor(env.cfg.task.lookout, device=env.device)
        self._size, predicts = machine.size, self._control.predicts
        # Nearer than this the stick is folded, and the bucket cannot curl without drawing the edge in.
        folded = level_stroke(machine) if machine.is_sized else None
        self._stroke_end = max(env.rules.min_reach, folded[0] if folded else 0.0)
        self._waits = float(np.mean([np.mean(valve["delay"]) + np.mean(valve["lag"]) for valve in machine.valves()]))
        # Predicting makes up for most of a longer wait, but not for each episode's scatter about it.
        pace = math.sqrt(min(_LEAD / self._waits, 1.0)) if predicts else 1.0
        self._gain, self._speed, self._lead = _GAIN * pace, _CUT_SPEED * self._size * pace, 0.0 if predicts else _LEAD
        # [rad/s] a slower turn may vanish in a dead band that is wider than the middle of its range.
        widest = max(np.ptp(machine.valve("J_TURN", way)["dead_band"]) for way in DIRECTIONS)
        self._least_turn = float(widest / 2 * machine.joints.J_TURN.speed)

    def __call__(self, observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
        lifting = memory.bool() | self._has_dug_enough()[:, None]
        return self.actions(torch.where(lifting, self.lift(), self.cut())), lifting.float()

    def actions(self, motion: Tensor) -> Tensor:
        """`motion` has the columns outward [m/s], up [m/s] and rake [rad/s]. The cabin seeks the strip meanwhile."""
        signals = self._env.signals
        bearing = signals["bearing_error"] + self._control.under_way()[:, 3]
        turn_rate = -self._gain * (bearing + self._lead / 2 * signals["qd"][:, 0])
        if self._least_turn:
            turn_rate = turn_rate - self._least_turn * (bearing / _ALIGNED).clamp(-1, 1)
        outward, up, rake_rate = motion.unbind(dim=1)
        return self._control.actions(outward, up, rake_rate, turn_rate * (signals["depth"] < 0))

    def _has_dug_enough(self) -> Tensor:
        signals, rules, size = self._env.signals, self._env.rules, self._size
        fill, reach = signals["fill_ratio"], signals["edge"][:, 0]
        full = fill >= (1 + rules.full_fill) / 2
        is_close = reach <= rules.close - 0.1 * size
        scraping = math.isfinite(self._style.max_depth)
        enough = is_close & (fill >= rules.close_fill + 0.05) if not scraping else is_close
        # While the bucket fills quickly it is worth going on for a full one.
        filling = (signals["depth"] > 0.15 * size) & (reach > self._stroke_end + size)
        at_the_end = reach + self._control.under_way()[:, 0] <= self._stroke_end + 0.45 * size
        late = signals["time"] > self._env.cfg.task.episode_seconds - 6
        return (signals["ever_in_soil"] > 0) & (full | (enough & ~filling) | at_the_end | late)

    def cut(self) -> Tensor:
        signals, rules, bucket = self._env.signals, self._env.rules, self._env.cfg.machine.bucket
        size, gain, (outward, rising, turning, _) = self._size, self._gain, self._control.under_way().unbind(dim=1)
        soil = torch.stack([signals[f"soil.{name}"] for name in SOIL_PARAMETERS], dim=1)
        depth = self._statics.deepest_cut(signals["q"], soil, signals["fill_ratio"])
        depth = depth.clamp(max=self._style.max_depth * size)
        rake, reach, target = signals["rake"] + turning, signals["edge"][:, 0], signals["target_ahead"]
        stroke_left = (reach - self._stroke_end - 0.8 * size).clamp(min=0.1 * size) * bucket.width
        needed = (rules.close_fill + 0.08 - signals["fill_ratio"]) * bucket.capacity / stroke_left
        extra = (needed - signals["target_depth"]).clamp(0, _BAND * size)
        # The first cell may have been cut already, so the surface is read from those ahead.
        surface = signals["surface_ahead"][:, 1:3].amax(dim=1)
        path = torch.maximum(target - extra[:, None], (surface - depth)[:, None])
        if self._control.predicts:  # as it will be read from where the edge is going
            path = heights_at(path, self._lookout, self._lookout - outward[:, None]) - rising[:, None]
        # The greater of the next two slopes: it begins a climb early, and keeps it up to the rim.
        slope = (path[:, :3].diff(dim=1) / self._lookout[:3].diff()).amax(dim=1).clamp(-1.5, 1.5)

        sunk = signals["depth"] - rising
        off_strip = (signals["bearing_error"].abs() * reach > 0.12 * size) & (signals["ever_in_soil"] == 0)
        error = torch.where(off_strip, sunk + 0.25 * size, path[:, 0])
        gap = -torch.maximum(sunk, path[:, 0])
        # Coming down from far above, it saves its stroke for the soil.
        speed = self._speed * (1.3 - 5 / size * gap).clamp(0.1, 1) * ~off_strip / (1 + slope.clamp(min=0))
        drift = signals["edge_velocity"][:, 2] - slope * speed
        up = (2 * gain * (error - self._lead * drift) + slope * speed).clamp(-0.3 * size, 0.4 * size)
        steepest = -0.8 * speed * rake.clamp(0, 1.1).tan() - gain * (gap - 0.03 * size).clamp(min=0)
        # The plate must point down more steeply than the edge descends.
        diving = (-error / (0.1 * size) - 2 * slope).clamp(0, 1.2) if self._control.predicts else error < -0.15
        wanted_rake = _CUT_RAKE + 0.3 * diving
        return torch.stack([-speed, torch.maximum(up, steepest), (wanted_rake - rake).clamp(-0.3, 0.3)], dim=1)

    def lift(self) -> Tensor:
        signals, rules = self._env.signals, self._env.rules
        size, gain, (outward, rising, turning, _) = self._size, self._gain, self._control.under_way().unbind(dim=1)
        rake, height, reach = signals["rake"] + turning, signals["height"] + rising, signals["edge"][:, 0] + outward
        clear = signals["depth"] < -0.1 * size
        if self._style.curls:
            wanted_rake = torch.full_like(rake, -rules.curl - 0.12)
            # It stays low until the bucket would hold its load.
            holds = rake < self._env.cfg.machine.bucket.spill_rake * (1 - signals["fill_ratio"]) + 0.2
        else:
            wanted_rake, holds = _CUT_RAKE + 0.7 * clear, torch.ones_like(clear)
        up = torch.where(
            holds, (gain * (rules.high + 0.15 * size - height)).clamp(-0.2 * size, 0.35 * size), 0.04 * size
        )
        # Curl and height can both be had only near the machine; short of a full bucket, the close gate is needed too.
        full = signals["fill_ratio"] >= rules.full_fill
        wanted_reach = torch.where(full, rules.close + 0.8 * size, rules.close - 0.2 * size)
        inward = (gain * (wanted_reach - reach)).clamp(-0.5 * size, 0) * clear
        rake_rate = (gain * (wanted_rake - rake)).clamp(-0.5, 0.5)
        if self._control.predicts:  # joints that answer at different times would jerk the edge through the soil
            rake_rate = torch.maximum(rake_rate, turning.clamp(max=0) / self._waits - _CURL_STEP)
        return torch.stack([inward, up, rake_rate], dim=1)


# `idle` has no style: it does nothing.
STYLES = {"idle": None, "scrape": Style(max_depth=0.04), "spill": Style(curls=False), "dig": Style()}
SCRIPTS = (*STYLES, "grade")


class ScriptedPolicy(Policy):
    def __init__(self, script: str) -> None:
        self.name, self._style = f"scripted:{script}", STYLES.get(script)

    def for_env(self, env: ExcavationEnv) -> Actor:
        if self.name == "scripted:grade":
            grader = Grader(env)
            return Actor(env, grader, grader.memory_size)
        if self._style is None:
            return Actor(env, lambda _, memory: (torch.zeros_like(env.sim.actions), memory))
        return Actor(env, Operator(env, self._style), memory_size=1)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"reference": self.name}
