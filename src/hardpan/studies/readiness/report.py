"""An audit's summaries, tables and pictures. All are made from what it saved, so a rebuild gives the same."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hardpan.storage.atomic import replacing
from hardpan.storage.documents import read_json, write_json
from hardpan.studies.readiness.files import (
    BRANCH,
    EPISODE,
    LABELS,
    SETUP,
    SETUP_FILE,
    SUMMARY,
    SUMMARY_FILE,
    Columns,
    read_tables,
)
from hardpan.studies.readiness.summary import Summary, summarise_audit
from hardpan.viewing.charts import Chart
from hardpan.viewing.frames import Film, save_image
from hardpan.viewing.tables import Table
from hardpan.viewing.trajectory import Array, Trajectory
from hardpan.viewing.video import write_gif


def write_summaries(folder: Path, thresholds: Mapping[str, float | None]) -> tuple[Summary, list[Summary]]:
    summary, episodes = summarise_audit(read_tables(folder), thresholds)
    setup = read_json(folder / SETUP_FILE, SETUP) if (folder / SETUP_FILE).exists() else {}
    summary = {"policy": setup.get("policy")} | summary
    for episode in episodes:
        write_json(episode_stem(folder, episode["episode"]).with_suffix(".json"), EPISODE, episode)
    write_json(folder / SUMMARY_FILE, SUMMARY, summary)
    return summary, episodes


def episode_stem(folder: Path, number: int) -> Path:
    return folder / "episodes" / f"episode_{number:04}"


def write_debug_log(path: Path, attempts: Columns) -> None:
    """A line for each attempt, which tells why a label is what it is."""

    def plain(column: Any) -> Any:
        if column.dtype.kind == "f":
            values = column.astype(float).round(5).astype(object)
            values[~np.isfinite(column)] = None
            return values.tolist()
        return [value if value != "" else None for value in column.tolist()]

    with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8") as file:
        for row in zip(*map(plain, attempts.values()), strict=True):
            file.write(json.dumps(BRANCH.stamp(dict(zip(attempts, row, strict=True)))) + "\n")


_MEANINGS = {
    "y_pre": "an entry from here succeeds",
    "y_ext": "lifting out now succeeds",
    "y_ready": "lifting out succeeds from here on",
}
_SCORES = {
    "AUROC": ("auroc", ".3f"),
    "AUPRC": ("auprc", ".3f"),
    "F1": ("f1", ".3f"),
    "threshold": ("threshold", ".3g"),
    "crossing step": ("crossing_step_median", "g"),
    "boundary error": ("boundary_error_abs_mean", ".1f"),
    "single switch": ("single_switch_rate", ".0%"),
    "reversion": ("reversion_rate", ".0%"),
}
_GAINS = {
    "episodes": ("episodes", "d"),
    "success": ("success_rate", ".0%"),
    "success gain": ("success_gain", "+.0%"),
    "fill gain": ("fill_gain", "+.3f"),
    "seconds saved": ("seconds_saved", "+.1f"),
    "return gain": ("return_gain", "+.2f"),
}


def timing_lines(summary: Summary) -> list[str]:
    timing, total = summary["timing"], summary["episodes"]
    outcomes = ", ".join(f"{count} {name}" for name, count in summary["outcomes"].items())
    lines = [f"{total} episodes, {summary['steps']:,} steps: {outcomes}."]
    if timing["ready_episodes"]:
        lines.append(f"{timing['ready_episodes']} became ready, typically at step {timing['ready_step_median']:g}.")
    else:
        lines.append("None became ready.")
    if (delay := timing["exit_after_ready_steps_median"]) is not None:
        lines.append(
            f"The edge typically left the soil {abs(delay):g} steps {'before' if delay < 0 else 'after'} that. "
            f"In {timing['exits_before_ready']} it left before readiness."
        )
    if timing["failures"]:
        saved = timing["failures_that_a_lift_would_have_saved"]
        lines.append(f"Lifting out at the right step would have saved {saved} of the {timing['failures']} failures.")
    return lines


def readiness_tables(summary: Summary) -> list[Table]:
    gains = [
        [f"{row['offset']:+d}", row["intervention"], *(_shown(row[key], style) for key, style in _GAINS.values())]
        for row in summary["interventions"]
    ]
    note = "The offset is in steps from readiness. Gains are over what the policy itself did from that step."
    interventions = Table("Interventions", ["offset", "intervention", *_GAINS], gains, note, labels=2)
    return [*(_score_table(summary, label) for label in LABELS), interventions]


def _score_table(summary: Summary, label: str) -> Table:
    own = summary["labels"][label]
    named = {"time (baseline)" if name == "time" else name: row for name, row in summary["scores"][label].items()}
    rows = [
        [name, *(_shown(row.get(key), style) for key, style in _SCORES.values())]
        for name, row in (named | {"the label itself": own}).items()
    ]
    title = f"{label}: {_MEANINGS[label]} ({own['positive_share']:.0%} of steps)"
    note = "Only one class occurs, so there are no scores." if own["positive_share"] in (0, 1) else ""
    return Table(title, ["signal", *_SCORES], rows, note)


def _shown(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)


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
