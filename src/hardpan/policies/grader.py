"""`scripted:grade`: it follows the design to the stretch's end and lifts out. It reads privileged signals.

Lengths and speeds are written for generic_14t, and multiplied by the machine's size.
"""

import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.errors import HardpanError
from hardpan.policies.edge_control import EdgeControl, heights_at
from hardpan.sim.capability import Statics
from hardpan.task.env import ExcavationEnv

_GAIN = 3.6  # [1/s] on the error that the commands under way will leave
_SPEED = 0.2  # [m/s] along the design
_PREVIEW = 0.15  # [m] over which the design's slope is read
_RAKE, _DIVING_RAKE = 0.45, 0.25  # [rad] on a floor, and more while it comes down
_LOAD_SHARE = 0.82  # of the machine's limits that a cut may use
_SPEED_TRIM, _HEIGHT_TRIM = 0.3, 3.5  # [1/s] and [1/s²] with which lasting errors are integrated


class Grader:
    """Its memory is whether it lifts, and the speeds [m/s] outward and up that make up for this episode's valves."""

    memory_size = 3

    def __init__(self, env: ExcavationEnv) -> None:
        if not env.cfg.task.has_stretch:
            raise HardpanError(
                f"scripted:grade needs a stretch to finish, and {env.cfg.task.name} has none. Add task=grading."
            )
        machine, self._env, self._size = env.cfg.machine, env, env.cfg.machine.size
        self._control = EdgeControl(env)
        self._control.predicts = True  # on every machine: no earlier benchmark rests on this script
        self._statics = Statics(machine, env.cfg.task.rules, env.device, _LOAD_SHARE)
        self._lookout = torch.tensor(env.cfg.task.lookout, device=env.device)

    def __call__(self, observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
        signals, lifting, trim = self._env.signals, memory[:, 0], memory[:, 1:]
        under_way = self._control.under_way()
        lifting = lifting.bool() | (signals["edge"][:, 0] <= signals["stretch"][:, 1])
        cut, trim = self._cut(under_way, trim)
        outward, up, rake_rate = torch.where(lifting[:, None], self._lift(under_way), cut).unbind(dim=1)
        actions = self._control.actions(outward, up, rake_rate, -signals["bearing_error"])
        return actions, torch.cat([lifting.float()[:, None], trim], dim=1)

    def _cut(self, under_way: Tensor, trim: Tensor) -> tuple[Tensor, Tensor]:
        signals, size, (outward, rising, turning, _) = self._env.signals, self._size, under_way.unbind(dim=1)
        soil = torch.stack([signals[f"soil.{name}"] for name in SOIL_PARAMETERS], dim=1)
        # Where the soil is too hard to take the whole margin, it takes what the machine can hold.
        deepest = self._statics.deepest_cut(signals["q"], soil, signals["fill_ratio"])
        surface = signals["surface_ahead"][:, 1:].cummax(dim=1).values
        path = torch.maximum(signals["target_ahead"], torch.cat([surface[:, :1], surface], dim=1) - deepest[:, None])
        lead = -outward.clamp(max=0)
        step = _PREVIEW * size
        here, further_in = heights_at(path, self._lookout, torch.stack([lead, lead + step], dim=1)).unbind(dim=1)
        slope = (further_in - here) / step
        error, rake = here - rising, signals["rake"] + turning

        # Coming down from above, it saves its stroke for the design.
        gap = (-error).clamp(min=0)
        airborne = (-signals["depth"] + rising).clamp(min=0).minimum(gap)
        speed = _SPEED * size * (1.2 - airborne / (0.06 * size)).clamp(0, 1) / (1 + slope**2).sqrt()
        speed = speed * (1 - error / (0.1 * size)).clamp(0.3, 1)
        near = error > -0.05 * size
        lagging = _SPEED_TRIM * (-speed - signals["edge_velocity"][:, 0])
        off_path = _HEIGHT_TRIM * path[:, 0].clamp(-0.04 * size, 0.04 * size) * near
        trim = (trim + self._env.policy_dt * torch.stack([lagging, off_path], dim=1)).clamp(-0.25 * size, 0.25 * size)
        up = (_GAIN * error + slope * speed).clamp(-0.25 * size, 0.4 * size)
        # In the soil the edge may sink little faster than its plate leads it down.
        steepest = -0.9 * speed * rake.clamp(0, 1.1).tan() - 0.04 * size - _GAIN * airborne
        ahead = (path.diff(dim=1) / self._lookout.diff()).amin(dim=1).clamp(max=0)
        wanted_rake = _RAKE - 0.8 * ahead.atan() + _DIVING_RAKE * (gap / (0.1 * size)).clamp(max=1)
        rake_rate = (wanted_rake - rake).clamp(-0.12, 0.25)
        return torch.stack([trim[:, 0] - speed, trim[:, 1] + torch.maximum(up, steepest), rake_rate], dim=1), trim

    def _lift(self, under_way: Tensor) -> Tensor:
        signals, rules, size = self._env.signals, self._env.rules, self._size
        rake = signals["rake"] + under_way[:, 2]
        clear = signals["target_error"] > 0.03 * size
        # It stays in the soil until the bucket would hold its load.
        holds = rake < self._env.cfg.machine.bucket.spill_rake * (1 - signals["fill_ratio"]) + 0.1
        up = size * torch.where(holds, 0.25, 0.1)
        rake_rate = (1.5 * (-rules.curl - 0.15 - rake)).clamp(-0.4, 0) * torch.where(clear, 1, 0.3)
        left = signals["edge"][:, 0] + under_way[:, 0] - signals["stretch"][:, 1]
        return torch.stack([(-left - 0.2 * size).clamp(-0.1 * size, 0.1 * size), up, rake_rate], dim=1)
