"""A readiness audit's summary as sentences and tables."""

from hardpan.analysis.readiness import Summary
from hardpan.formats.readiness import LABELS
from hardpan.report.tables import Table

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
