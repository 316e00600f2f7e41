"""A picture of one env."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.formats.trajectory import EpisodeLabel, Setting, Terrain, Trajectory, split_channels
from hardpan.viewing.frames import draw_frame

if TYPE_CHECKING:
    from hardpan.task.env import ExcavationEnv


def picture_of(env: "ExcavationEnv", index: int, final: bool, output_path: str | Path | None) -> NDArray[np.uint8]:
    all_signals, heights = (env.final_signals, env.final_heights) if final else (env.signals, env.heights)
    signals, starts = all_signals.numpy()[[index]], env.starts
    row = int(signals["start"][0])
    label = EpisodeLabel(
        env=index,
        target_kind=TARGET_KINDS[starts.kind[row]],
        trench_part=TRENCH_PARTS[starts.part[row]],
        partial_state=bool(starts.partial[row]),
        bearing=float(starts.bearing[row]),
    )
    surfaces = (starts.ground[row], starts.surface[row], starts.target[row], heights[[index]].cpu().numpy())
    setting = Setting.of(env.cfg.task, env.cfg.machine, env.policy_dt, env.level)
    frame = Trajectory(setting, label, split_channels(signals), Terrain(env.grid.x, env.grid.y, *surfaces))
    return draw_frame(frame, None if output_path is None else Path(output_path))
