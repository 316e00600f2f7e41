"""The tables of one policy's results, a row for each case."""

from collections.abc import Iterable, Sequence

from hardpan.evaluation.metrics.summary import (
    JOINT_METRICS,
    METRICS,
    NOT_MEASURED,
    Summary,
    Topic,
    applies,
    on_topic,
    unconverged_note,
)
from hardpan.evaluation.results import Result, is_scoop
from hardpan.viewing.tables import Table

_OUT_OF_DISTRIBUTION = "†"
_TORQUE_NOTE = "Torques are shares of the effort limits. 'Within limits' means applied torque."
# A title, a note, and the figure that the note is about.
_TOPICS: dict[Topic, tuple[str, str, str]] = {
    "precision": ("Precision", "From the edge's height above the target.", "overshoot_m"),
    "capability": (
        "What the machine can do",
        "A target below the sustainable depth cannot be reached in one pass.",
        "target_depth_m",
    ),
    "load": ("Load in the soil", _TORQUE_NOTE, "in_soil_tau_sat_max"),
    "productivity": ("Productivity", "Delivered soil is what was cut and lifted out in the bucket.", "delivered_m3"),
    "smoothness": ("Smoothness", "", "action_rate_cost"),
}
_HEADLINE = "*"
# With these headers, the longest shipped case name still fits 80 columns.
_TERMINAL_OUTCOMES = {
    "success_rate": "Success [95%]",
    "full_rate": "Full",
    "negative_rate": "Neg.",
    "time_out_rate": "Time out",
    "finished_rmse_m": "Finish cm",
}
_TERMINAL_TRACKING = {
    "in_soil_dwell_5cm": "5 cm dwell",
    "in_soil_abs_error_mean_m": "Error cm",
    "in_soil_cut_depth_mean_m": "Cut cm",
    "sustainable_depth_m": "Can cut cm",
    "in_soil_tau_preclip_step_mean": "Torque demand",
    "in_soil_tau_sat_step_mean": "Torque applied",
    "in_soil_tau_applied_over_limit_step_share": "Over limit",
}


def case_label(result: Result) -> str:
    return f"{result['case']['name']} {_OUT_OF_DISTRIBUTION if result['out_of_distribution'] else ''}".strip()


def results_title(result: Result) -> str:
    contract = result["contract"]
    return (
        f"{result['policy']['name']} under the contract {contract['name']} ({contract['hash'][:8]}): "
        f"{result['summary']['episodes']} episodes a case, seed {contract['seed']}, level {contract['level']}"
    )


def with_interval(summary: Summary, key: str) -> str:
    metric, interval = METRICS[key], summary["intervals"].get(key)
    return metric.show(summary[key]) + (f" {metric.show_interval(*interval)}" if interval else "")


def compact_tables(results: Sequence[Result]) -> list[Table]:
    """What the terminal shows: outcomes, and beside them tracking and load."""
    headlines = [result["case"]["headline"] for result in results]
    unusual = {key: METRICS[key].label for key in headlines if key not in _TERMINAL_OUTCOMES | _TERMINAL_TRACKING}
    outcomes, tracking = (
        {key: header[key] for key in _applying(results, header)}
        for header in (_TERMINAL_OUTCOMES | unusual, _TERMINAL_TRACKING)
    )
    note = (
        f"{_HEADLINE} The case's headline. {_legend(results)}".strip()
        + "\nCan cut: what the machine can sustain. Over limit: steps, by applied torque."
    )
    if is_scoop(results[0]):
        note += "\nError: to the target, even one too deep for one scoop, as most are in default."
    title = "Tracking and load in the soil" if "in_soil_dwell_5cm" in tracking else "Load in the soil"
    return [
        Table(results_title(results[0]), ["Case", *outcomes.values()], [_brief(one, outcomes) for one in results]),
        Table(title, ["Case", *tracking.values()], [_brief(one, tracking) for one in results], note),
    ]


def full_tables(results: Sequence[Result]) -> list[Table]:
    """What report.md shows."""
    topics = []
    for topic, (title, note, subject) in _TOPICS.items():
        keys = [metric.key for metric in on_topic(topic)]
        topics.append(_figures_table(title, results, keys, note if _applying(results, [subject]) else ""))
    rubric = results[0].get("rubric") or {}
    judged = ("rubric_pass_rate", "score", "peak_score", "fill_ratio")
    return [
        _headlines(results),
        _outcomes(results),
        _categories(results),
        _masks(results),
        _figures_table(f"The judge's rubric '{rubric.get('name')}'", results, judged, rubric.get("description", "")),
        *topics,
        _by_hardness(results),
        _joints(results),
    ]


def _headlines(results: Sequence[Result]) -> Table:
    beside = ("success_rate", "negative_rate", "in_soil_tau_applied_over_limit_step_share")
    rows = [
        [case_label(result), METRICS[result["case"]["headline"]].label]
        + [with_interval(result["summary"], key) for key in (result["case"]["headline"], *beside)]
        for result in results
    ]
    note = f"Intervals are 95%. {_legend(results)}"
    return Table("Headlines", ["Case", "Headline", "Value", *_labels(beside)], rows, note, labels=2)


def _outcomes(results: Sequence[Result]) -> Table:
    counts = [result["summary"]["counts"] for result in results]
    seen = [name for name in counts[0] if any(count.get(name) for count in counts)]
    rows = [
        [case_label(result), *(str(count.get(name, 0)) for name in seen)]
        for result, count in zip(results, counts, strict=True)
    ]
    return Table("Outcomes", ["Case", *seen], rows)


def _categories(results: Sequence[Result]) -> Table:
    keys = _applying(results, ("success_rate", "full_rate", "negative_rate", "finished_rmse_m", "in_soil_dwell_5cm"))
    rows = [
        [case_label(result), name, str(figures["episodes"]), *(with_interval(figures, key) for key in keys)]
        for result in results
        for name, figures in result["summary"]["categories"].items()
        if figures["episodes"] < result["summary"]["episodes"]
    ]
    note = "A category that holds all of a case's episodes is left out."
    return Table("By terrain category", ["Case", "Category", "Episodes", *_labels(keys)], rows, note, labels=2)


def _by_hardness(results: Sequence[Result]) -> Table:
    depths = ("finished_rmse_m", "sustainable_depth_m", "in_soil_cut_depth_mean_m", "in_soil_dwell_5cm")
    keys = _applying(results, (*depths, "success_rate", "negative_rate"))
    rows = [
        [case_label(result), f"{band['cohesion'] / 1000:.0f} kPa", str(band["episodes"]), *_shown(band, keys)]
        for result in results
        for band in result["summary"]["cohesion_bands"]
    ]
    return Table("By soil hardness", ["Case", "Mean cohesion", "Episodes", *_labels(keys)], rows)


def _masks(results: Sequence[Result]) -> Table:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts.items()) or NOT_MEASURED

    rows = [
        [case_label(result), listed(masks["fired"]), listed(masks["together"]), f"{masks['together_rate']:.1%}"]
        for result in results
        if (masks := result["summary"]["negative_masks"])["fired"]
    ]
    note = "An outcome names only the first rule that fired."
    return Table("Raw negative masks", ["Case", "Fired", "Fired together", "Share of episodes"], rows, note, labels=3)


def _joints(results: Sequence[Result]) -> Table:
    rows = [
        [case_label(result), joint, *_shown(figures, JOINT_METRICS)]
        for result in results
        for joint, figures in result["summary"]["joints"].items()
    ]
    return Table("By joint", ["Case", "Joint", *_labels(JOINT_METRICS)], rows, _TORQUE_NOTE, labels=2)


def _figures_table(title: str, results: Sequence[Result], keys: Sequence[str], note: str) -> Table:
    keys = _applying(results, keys)
    rows = [[case_label(result), *_shown(result["summary"], keys)] for result in results]
    return Table(title, ["Case", *_labels(keys)], rows, note)


def _brief(result: Result, keys: Iterable[str]) -> list[str]:
    """Lengths go without their unit, which the header has."""
    summary, cells = result["summary"], [case_label(result)]
    for key in keys:
        metric, mark = METRICS[key], _HEADLINE if key == result["case"]["headline"] else ""
        shown = (
            with_interval(summary, key) if key == "success_rate" else metric.show(summary[key], unit=metric.unit != "m")
        )
        cells.append(mark + shown)
    return cells


def _legend(results: Sequence[Result]) -> str:
    notes = []
    if any(result["out_of_distribution"] for result in results):
        notes.append(f"{_OUT_OF_DISTRIBUTION} Out of distribution.")
    if results[0]["policy"].get("trained_out_of_distribution"):
        notes.append("This policy was trained on soil beyond the hard cap.")
    if note := unconverged_note(result["summary"] for result in results):
        notes.append(note)
    return " ".join(notes)


def _applying(results: Sequence[Result], keys: Iterable[str]) -> list[str]:
    return [key for key in keys if any(applies(key, result) for result in results)]


def _labels(keys: Iterable[str]) -> list[str]:
    return [METRICS[key].label for key in keys]


def _shown(figures: Summary, keys: Iterable[str]) -> list[str]:
    return [METRICS[key].show(figures.get(key)) for key in keys]
