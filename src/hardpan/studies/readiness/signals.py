"""The continuous signals that an audit scores, but for the critic's value. Each has a value for each frame."""

import numpy as np

from hardpan.formats.columns import Columns
from hardpan.formats.trajectory import Array, Trajectory

_FAR = 1.0  # [m] from the soil or the close gate, where progress begins
_UNCURLED = 1.0  # [rad] short of the curl gate, likewise


def task_signals(trajectory: Trajectory) -> Columns:
    rules, fill, reach = trajectory.setting.rules, trajectory["fill_ratio"], trajectory["edge"][:, 0]
    distance = np.hypot(np.minimum(trajectory["depth"], 0), reach * trajectory["bearing_error"])
    approach = _share(_FAR - distance, _FAR)

    # A bucket is loaded once it is full, or holds enough and has come close.
    nearness = _share(rules.close + _FAR - reach, _FAR)
    load = np.maximum(_share(fill, rules.full_fill), np.minimum(_share(fill, rules.close_fill), nearness))
    curl = _share(_UNCURLED - rules.curl - trajectory["rake"], _UNCURLED)
    lift = _share(trajectory["height"], rules.high)
    entered = np.maximum(approach, trajectory["ever_in_soil"])
    phase = (entered + load * (1 + curl + lift)) / 4
    return {"approach": approach, "fill": fill, "phase": phase, "time": trajectory["time"]}


def _share(value: Array, whole: float) -> Array:
    share: Array = np.clip(value / max(whole, 1e-6), 0, 1)
    return share
