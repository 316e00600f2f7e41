"""`mode=readiness`: audit a policy's episodes, or rebuild an earlier audit's summaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hardpan.config import Config
from hardpan.config.names import PHYSICS_VERSION
from hardpan.errors import HardpanError
from hardpan.evaluation.results import declared_kinds
from hardpan.evaluation.scenario import ENV_SECTIONS
from hardpan.evaluation.setting import for_policy
from hardpan.output import say
from hardpan.runs.folder import dated_name, slug
from hardpan.storage.documents import read_json, write_json
from hardpan.studies.readiness import files
from hardpan.studies.readiness.files import LABELS, Columns
from hardpan.studies.readiness.options import ReadinessOptions
from hardpan.studies.readiness.summary import Summary, summarise_audit
from hardpan.viewing.charts import Chart
from hardpan.viewing.frames import Film, save_image
from hardpan.viewing.tables import Table
from hardpan.viewing.trajectory import Array, Trajectory
from hardpan.viewing.video import write_gif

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
_WIDTH = 960  # [px]
_LABEL_SPACING = 0.06  # keeps labels that agree from hiding each other


def run_readiness(cfg: Config, options: ReadinessOptions) -> dict[str, Any]:
    pictures: list[Path] = []
    if options.audit is not None:
        folder = (options.audit.parent if options.audit.is_file() else options.audit).absolute()
        summary, _ = _write_summaries(folder, options.thresholds.model_dump())
    else:
        folder, summary, pictures = _audit(cfg, options, str(options.policy))

    for table in _readiness_tables(summary):
        say(table)
    say("\n".join(["", *_timing_lines(summary), f"Audit: {folder}"]))
    paths = {"audit_dir": folder, "summary_file": folder / files.SUMMARY_FILE, "csv": folder / "steps.csv"}
    return paths | {"pictures": pictures, "summary": summary}


def _audit(cfg: Config, options: ReadinessOptions, reference: str) -> tuple[Path, Summary, list[Path]]:
    from hardpan.policies.loading import load_policy
    from hardpan.studies.readiness.audit import audit_readiness

    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    cfg = for_policy(cfg, policy, with_rewards=True)
    if not cfg.task.is_scoop:
        raise HardpanError(f"mode=readiness asks when to lift a scoop out, and the task {cfg.task.name} lifts none.")
    audit = audit_readiness(cfg, options, policy)

    name = dated_name(slug(policy.name))
    folder, stored = cfg.output_root.absolute() / "readiness" / name, audit.config.to_dict()
    setup = {"policy": policy.describe(), "physics_version": PHYSICS_VERSION}
    setup |= {key: stored[key] for key in ("seed", "level", "oracles", *ENV_SECTIONS) if key != "contract"}
    write_json(folder / files.SETUP_FILE, files.SETUP, setup)
    files.write_tables(folder, audit.tables)
    files.write_debug_log(folder, audit.attempts)
    summary, episodes = _write_summaries(folder, options.thresholds.model_dump())
    pictures = [
        path
        for number, trajectory in audit.shown.items()
        for path in _draw_episode(_episode_stem(folder, number), trajectory, audit.tables.steps, episodes[number])
    ]
    return folder, summary, pictures


def _write_summaries(folder: Path, thresholds: Mapping[str, float | None]) -> tuple[Summary, list[Summary]]:
    tables = files.read_tables(folder)
    setup = read_json(folder / files.SETUP_FILE, files.SETUP) if (folder / files.SETUP_FILE).exists() else {}
    declared = declared_kinds(setup.get("task", {}).get("terminations", ()))
    summary, episodes = summarise_audit(tables, thresholds, declared)
    summary = {"policy": setup.get("policy")} | summary
    for episode in episodes:
        write_json(_episode_stem(folder, episode["episode"]).with_suffix(".json"), files.EPISODE, episode)
    write_json(folder / files.SUMMARY_FILE, files.SUMMARY, summary)
    return summary, episodes


def _episode_stem(folder: Path, number: int) -> Path:
    return folder / "episodes" / f"episode_{number:04}"


def _timing_lines(summary: Summary) -> list[str]:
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


def _readiness_tables(summary: Summary) -> list[Table]:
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


def _draw_episode(stem: Path, trajectory: Trajectory, steps: Columns, episode: Summary) -> list[Path]:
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
