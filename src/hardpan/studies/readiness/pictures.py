"""An audited episode as keyframes and a GIF, with its signals and labels beside the picture."""

from pathlib import Path

import numpy as np

from hardpan.analysis.readiness import Summary
from hardpan.formats.columns import Columns
from hardpan.formats.readiness import LABELS
from hardpan.formats.trajectory import Array, Trajectory
from hardpan.viewing.charts import Chart
from hardpan.viewing.frames import Film, save_image
from hardpan.viewing.video import write_gif

_WIDTH = 960  # [px]
_LABEL_SPACING = 0.06  # keeps labels that agree from hiding each other


def draw_episode(stem: Path, trajectory: Trajectory, steps: Columns, episode: Summary) -> list[Path]:
    """The GIF, then the keyframes that the episode has. `steps` is the whole audit's table."""
    own = steps["episode"] == episode["episode"]

    def curve(name: str) -> Array:
        """The policy no longer acts in the last frame, so it has no row."""
        values = steps[name][own].astype(float)
        return np.append(values, values[-1])

    lines = {label: curve(label) + _LABEL_SPACING * (1 - place) for place, label in enumerate(LABELS)}
    charts = [
        Chart("Labels", lines, (-0.15, 1.15)),
        Chart("Signals", {name: curve(name) for name in ("approach", "fill", "phase")}, (-0.05, 1.1)),
    ]
    if np.isfinite(value := curve("value")).all():
        charts.append(Chart("Critic's value", {"value": value}, (value.min() - 0.5, value.max() + 0.5)))
    film = Film(trajectory, width=_WIDTH, charts=charts)

    written = [stem.with_suffix(".gif")]
    write_gif(film, written[0], fps=min(round(1 / trajectory.setting.policy_dt), 10) or 1)
    moments = {
        "start": 0,
        "entry": episode["labels"]["y_pre"]["crossing_step"],
        "ready": episode["ready_step"],
        "exit": episode["exit_step"],
        "end": trajectory.steps,
    }
    for name, step in moments.items():
        if step is not None:
            written.append(stem.with_name(f"{stem.name}_step{step:03}_{name}.png"))
            save_image(written[-1], film.at_step(step))
    return written
