"""A batch's report, as a page and as Markdown, made from its result files alone."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hardpan.config import fingerprint
from hardpan.config.names import SCOOP_OUTCOMES
from hardpan.evaluation.diagnose import diagnosis_tables
from hardpan.evaluation.diagnosis import Diagnosis, diagnose
from hardpan.evaluation.leaderboard import hardness, render
from hardpan.evaluation.leaderboard.naming import case_in_words, name_cases
from hardpan.evaluation.metrics.summary import METRICS, applies
from hardpan.evaluation.results import (
    Result,
    find_results,
    group_by_policy,
    is_scoop,
    outcome_kinds,
    policy_identity,
    read_results,
)
from hardpan.evaluation.robustness.curves import Curve, curves_of, draw_curves, robustness_table
from hardpan.evaluation.tables import case_label, full_tables, results_title
from hardpan.storage.atomic import locked, write_text
from hardpan.viewing import markdown
from hardpan.viewing.figures import save_figure
from hardpan.viewing.tables import Table

REPORT_PAGE = "report.html"

# Okabe and Ito's colours, which stay apart under colour blindness.
_BLUE, _SKY, _GREEN, _YELLOW, _RED, _GREY = "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#9aa3ad"
_SCOOPS = {"full_rate": _BLUE, "close_rate": _SKY}
_FAILURES = {"partial_rate": _YELLOW, "time_out_rate": _GREY, "negative_rate": _RED}
_DEPTHS = {"target_depth_m": _GREY, "sustainable_depth_m": _GREEN, "in_soil_cut_depth_mean_m": _BLUE}
_TORQUES = {"in_soil_tau_preclip_step_mean": _YELLOW, "in_soil_tau_sat_step_mean": _BLUE}

# Inches. Fixed margins draw in half the time that a layout engine needs.
_WIDTH, _ROW, _ABOVE, _BELOW, _PER_LETTER = 12.0, 0.42, 0.6, 0.55, 0.075


@dataclass(frozen=True)
class Bars:
    """A plot with a row for each case."""

    title: str
    series: list[tuple[str, str, list[float]]]  # a label, a colour and a value for each case
    stacked: bool = False
    limit: float = 0.0  # marked by a line

    @property
    def end(self) -> float:
        highest = max(self.limit, 1e-9, *(max(values) for _, _, values in self.series))
        return 100.0 if self.stacked else 1.05 * highest


@dataclass(frozen=True)
class Section:
    """One policy under one contract."""

    anchor: str
    title: str
    facts: dict[str, Any]
    cases: list[tuple[str, str, Diagnosis, list[Table]]]  # each one's label, its description and its diagnosis
    plots: list[Bars]
    tables: list[Table]
    robustness: list[tuple[list[Curve], Table]]  # for each case that has them


def write_report(batch_dir: Path) -> Path:
    """Write the page, which is returned, and report.md. Damaged files are listed and skipped."""
    with _turn(batch_dir):
        sections, skipped = _write_page(batch_dir)
        lines = [f"# Benchmark {markdown.plain(batch_dir.resolve().name)}", ""]
        for problem in skipped:
            lines += [f"Skipped: {markdown.plain(problem)}", ""]
        stale = {*batch_dir.glob("plots/overview_*.png"), *batch_dir.glob("plots/robustness_*.png")}

        def picture(kind: str, draw: Callable[..., None], *shown: Any) -> str:
            """Named by what it shows, so that adding a policy to a batch draws its pictures and not all."""
            name = f"plots/{kind}_{fingerprint(*shown)}.png"
            if not (batch_dir / name).exists():
                draw(*shown, batch_dir / name)
            stale.discard(batch_dir / name)
            return name

        for section in sections:
            overview = picture("overview", _draw, [label for label, *_ in section.cases], section.plots)
            curves = [picture("robustness", draw_curves, curves) for curves, _ in section.robustness]
            lines += _as_markdown(section, overview, curves)
        write_text(batch_dir / "report.md", "\n".join(lines))
        for path in stale:
            path.unlink(missing_ok=True)
    return batch_dir / REPORT_PAGE


def refresh_report_page(batch_dir: Path) -> Path:
    """Write the page if the batch has none, as in release 1, or has gained results since."""
    page = batch_dir / REPORT_PAGE
    if not page.is_file() or any(file.stat().st_mtime > page.stat().st_mtime for file in find_results(batch_dir)):
        with _turn(batch_dir):
            _write_page(batch_dir)
    return page


def _turn(batch_dir: Path) -> AbstractContextManager[None]:
    """Of several jobs that end together, the last to write has then seen the results of all."""
    return locked(batch_dir / ".report.lock", wait=600, refusal=f"Another process is writing a report in {batch_dir}.")


def _write_page(batch_dir: Path) -> tuple[list[Section], list[str]]:
    results, errors = read_results(batch_dir)
    for contract in {result["contract"]["hash"] for result in results}:
        under = [result for result in results if result["contract"]["hash"] == contract]
        for result, (name, _) in zip(under, name_cases(under), strict=True):
            result["case"]["name"] = name
    sections = [_section(group) for group in group_by_policy(results)]
    skipped = [str(error).replace(f"{batch_dir}/", "") for error in errors]
    keys = {metric.label: key for key, metric in METRICS.items()}
    title = f"Report {batch_dir.resolve().name}"
    page = render("report.html", title=title, sections=sections, damaged=skipped, keys=keys, frame=hardness)
    write_text(batch_dir / REPORT_PAGE, page)
    return sections, skipped


def _section(results: list[Result]) -> Section:
    policy, contract = results[0]["policy"], results[0]["contract"]
    facts = {
        "Policy": policy.get("reference"),
        "iteration": policy.get("iteration"),
        "samples": policy.get("samples"),
        "SHA-256": (policy.get("sha256") or "")[:16] or None,
        "control period [s]": policy.get("policy_dt"),
        "compensation": policy.get("compensation"),
        "task": contract["task"],
        "machine": contract["machine"]["name"],
        "contract hash": contract["hash"],
        "physics version": contract["physics_version"],
    }
    diagnosed = [(result, diagnose([result])) for result in results]
    return Section(
        anchor=f"{fingerprint(*policy_identity(policy))}-{contract['hash']}",
        title=results_title(results[0]),
        facts={name: value for name, value in facts.items() if value is not None},
        cases=[(case_label(one), case_in_words(one["case"]), why, diagnosis_tables(why)) for one, why in diagnosed],
        plots=_plots(results),
        tables=full_tables(results),
        robustness=[(curves, robustness_table(one)) for one in results if (curves := curves_of(one))],
    )


def _plots(results: Sequence[Result]) -> list[Bars]:
    def series(colours: dict[str, str], scale: float) -> list[tuple[str, str, list[float]]]:
        values = {key: [scale * applies(key, one) * (one["summary"][key] or 0.0) for one in results] for key in colours}
        return [(METRICS[key].label, colour, values[key]) for key, colour in colours.items() if any(values[key])]

    own = [100 * _own_success_rate(one) for one in results]
    label, colour = ("Other success", _GREEN) if is_scoop(results[0]) else ("Success", _BLUE)
    successes = series(_SCOOPS, 100) + ([(label, colour, own)] if any(own) else [])
    plots = [
        Bars("Outcomes [% of episodes]", successes + series(_FAILURES, 100), stacked=True),
        Bars("Depths [cm]", series(_DEPTHS, 100)),
        Bars("Mean torque in the soil [share of the limit]", series(_TORQUES, 1), limit=1),
    ]
    return [plot for plot in plots if plot.series]


def _own_success_rate(result: Result) -> float:
    """Of the successes that a user's task declares."""
    own = [name for name, kind in outcome_kinds(result).items() if kind == "success" and name not in SCOOP_OUTCOMES]
    return float(sum(result["summary"]["counts"][name] for name in own) / result["summary"]["episodes"])


def _draw(labels: Sequence[str], plots: Sequence[Bars], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import, and the leaderboard does without

    labels = [textwrap.fill(label, 48, max_lines=2).replace("$", r"\$") for label in labels]
    height, rows = _ABOVE + _BELOW + _ROW * max(len(labels), 2), np.arange(len(labels))
    figure = Figure(figsize=(_WIDTH, height), dpi=110)
    left = (0.3 + _PER_LETTER * min(max(map(len, labels)), 48)) / _WIDTH
    figure.subplots_adjust(left=left, right=0.98, top=1 - _ABOVE / height, bottom=_BELOW / height, wspace=0.12)
    for axes, plot in zip(figure.subplots(1, len(plots), sharey=True, squeeze=False)[0], plots, strict=True):
        start, thickness = np.zeros(len(labels)), 0.7 / (1 if plot.stacked else len(plot.series))
        for place, (label, colour, values) in enumerate(plot.series):
            offset = 0 if plot.stacked else (place + 0.5) * thickness - 0.35
            axes.barh(rows + offset, values, thickness, left=start, color=colour, label=label)
            start = start + plot.stacked * np.array(values)
        if plot.limit:
            axes.axvline(plot.limit, color=_RED, linewidth=1)
        axes.set_yticks(rows, labels)
        axes.set(xlim=(0, plot.end), ylim=(len(labels) - 0.5, -0.5))
        axes.set_xlabel(plot.title, fontsize=9)
        axes.tick_params(labelsize=9, left=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2 + plot.stacked, frameon=False, fontsize=8)
    save_figure(figure, path)


def _as_markdown(section: Section, picture: str, curves: Sequence[str]) -> Iterator[str]:
    facts = ", ".join(f"{markdown.plain(name)} {markdown.code(str(value))}" for name, value in section.facts.items())
    yield from (f"## {markdown.plain(section.title)}", "", facts, "", f"![The main figures by case]({picture})", "")
    yield from section.tables[0].as_markdown()
    for drawn, (_, table) in zip(curves, section.robustness, strict=True):
        yield from (*table.as_markdown(), f"![Success against each factor]({drawn})", "")
    for table in section.tables[1:]:
        yield from table.as_markdown()
    for label, words, diagnosis, tables in section.cases:
        yield from (f"### Diagnosis: {markdown.plain(label)}", "", markdown.plain(words), "")
        for table in tables:
            yield from table.as_markdown(level=4)
        yield from (f"**{markdown.plain(diagnosis.verdict)}**", "")
        yield from (*(f"- {markdown.plain(line)}" for line in diagnosis.evidence), "")
