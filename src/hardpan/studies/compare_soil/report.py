"""A comparison of soil models as tables, and the page that holds them with its pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from hardpan.evaluation.metrics.summary import METRICS, NOT_MEASURED, Metric, estimate, unconverged_note
from hardpan.storage.atomic import write_text
from hardpan.studies.compare_soil.comparison import APART, DRAFT, OF_THE_GROUND, OF_THE_SOIL, SoilComparison, value_of
from hardpan.viewing import markdown
from hardpan.viewing.tables import Table

_FORCE, _FILL = METRICS["in_soil_force_mean_n"], METRICS["fill_ratio"]


def summary_tables(comparison: SoilComparison) -> list[Table]:
    outcomes = " ".join(
        f"{name}: {', '.join(f'{count} {outcome}' for outcome, count in comparison.counts(name).items())}."
        for name in comparison.names
    )
    paired = f"Intervals are 95%, and differences are from {comparison.names[0]}, episode by episode."
    solves = unconverged_note(episode for name in comparison.names for episode in comparison.episodes[name])
    swept = "Draft is the horizontal force. Section and swept volume lie between the edge's path and the start surface."
    apart = "Apart is the root mean square difference in height, where either model moved the ground."
    return [
        _paired(comparison, "How the policy fared", comparison.of_the_policy, f"{paired} {outcomes} {solves}".strip()),
        _paired(comparison, "The soil, for the same cut", OF_THE_SOIL, swept),
        _in_bands(comparison, "depth"),
        _in_bands(comparison, "fill"),
        _paired(comparison, "The ground left behind", OF_THE_GROUND, apart),
    ]


def _paired(comparison: SoilComparison, title: str, metrics: Sequence[Metric], note: str) -> Table:
    rows = []
    for metric in metrics:
        for place, name in enumerate(comparison.names):
            found, change = estimate(metric, comparison.episodes[name]), comparison.difference(metric, name)
            cells = [metric.show(found.value), metric.show_interval(*found[1:])] if found else [NOT_MEASURED, ""]
            if change:
                interval = metric.show_interval(change.low, change.high, signed=True)
                cells += [metric.show(change.value, signed=True), interval, change.reading]
            rows.append(["" if place else metric.label, name, *cells, *[""] * (5 - len(cells))])
    return Table(title, ["Figure", "Model", "Value", "Interval", "Difference", "Interval", "Reading"], rows, note, 2)


def _in_bands(comparison: SoilComparison, measure: Literal["depth", "fill"]) -> Table:
    """Against fill, the draft is taken over the section, since the depth changes along a stroke too."""
    unit, draft = (" cm", ("Draft", "draft_n", _FORCE)) if measure == "depth" else ("%", ("Draft", "draft_pa", DRAFT))
    columns = [(name, *figure) for figure in (draft, ("Upward", "upward_n", _FORCE)) for name in comparison.names]
    rows = [
        [
            f"{100 * band['from']:g} to {100 * band['to']:g}{unit}",
            str(band["episodes"]),
            *(metric.show(band["models"][name][key]) for name, _, key, metric in columns),
        ]
        for band in comparison.force_by(measure)
    ]
    header = [measure.capitalize(), "Episodes", *(f"{label} in {name}" for name, label, *_ in columns)]
    note = f"Over the episodes in which every model cut at that {measure}."
    return Table(f"Force against {measure}", header, rows, note)


def _by_episode(comparison: SoilComparison) -> Table:
    rows = []
    for entry, number in enumerate(comparison.numbers):
        for place, name in enumerate(comparison.names):
            episode = comparison.episodes[name][entry]
            soil = f"{DRAFT.show(episode['soil']['cohesion'])}, {episode['soil']['friction_angle']:.2f} rad"
            figures = (metric.show(value_of(metric, episode)) for metric in (_FILL, DRAFT, APART))
            rows.append([*(["", ""] if place else [str(number), soil]), name, episode["outcome"], *figures])
    header = ["Episode", "Cohesion, friction", "Model", "Outcome", "Fill", DRAFT.label, "Ground apart"]
    return Table("Each episode", header, rows, labels=4)


def write_report(
    path: Path, comparison: SoilComparison, policy: str, remarks: Sequence[str], pictures: Mapping[str, Path]
) -> None:
    """`pictures` lie beside the page, and go by their headings."""
    lines = [f"# {markdown.plain(policy)} in {markdown.plain(' and '.join(comparison.names))} soil", ""]
    lines += [f"{markdown.plain(remark)}\n" for remark in remarks]
    lines += [line for table in summary_tables(comparison) for line in table.as_markdown(2)]
    lines += [f"## {heading}\n\n![{heading}]({picture.name})\n" for heading, picture in pictures.items()]
    write_text(path, "\n".join([*lines, *_by_episode(comparison).as_markdown(2)]))
