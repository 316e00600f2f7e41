"""A batch's report, made from its result files alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardpan.config import fingerprint
from hardpan.evaluation.diagnosis import diagnose, diagnosis_tables
from hardpan.evaluation.metrics.statistics import Values
from hardpan.evaluation.metrics.summary import METRICS
from hardpan.evaluation.results import Result, group_by_policy, read_results
from hardpan.evaluation.tables import case_label, full_tables, results_title
from hardpan.storage.atomic import locked, replacing, write_text
from hardpan.viewing import markdown

# Okabe and Ito's colours, which stay apart under colour blindness.
_BLUE, _SKY, _GREEN, _YELLOW, _RED, _GREY = "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#9aa3ad"
_OUTCOMES = {
    "full_rate": _BLUE,
    "close_rate": _SKY,
    "partial_rate": _YELLOW,
    "time_out_rate": _GREY,
    "negative_rate": _RED,
}
_DEPTHS = {"target_depth_m": _GREY, "sustainable_depth_m": _GREEN, "in_soil_cut_depth_mean_m": _BLUE}
_TORQUES = {"in_soil_tau_preclip_step_mean": _YELLOW, "in_soil_tau_sat_step_mean": _BLUE}

# Inches. Fixed margins draw in half the time that a layout engine needs.
_WIDTH, _ROW, _ABOVE, _BELOW, _PER_LETTER = 12.0, 0.42, 0.6, 0.55, 0.075


def plot_cases(results: Sequence[Result], path: Path) -> None:
    """Outcomes, depths and torques side by side, a row for each case."""
    labels = [case_label(result) for result in results]
    height = _ABOVE + _BELOW + _ROW * max(len(results), 2)
    figure = Figure(figsize=(_WIDTH, height), dpi=110)
    left = (0.3 + _PER_LETTER * max(map(len, labels))) / _WIDTH
    figure.subplots_adjust(left=left, right=0.98, top=1 - _ABOVE / height, bottom=_BELOW / height, wspace=0.12)
    outcomes, depths, torques = figure.subplots(1, 3, sharey=True, width_ratios=(4, 3, 3))

    _stacked(outcomes, results)
    _grouped(depths, results, _DEPTHS, scale=100)
    _grouped(torques, results, _TORQUES, scale=1)
    torques.axvline(1, color=_RED, linewidth=1)
    outcomes.set_yticks(range(len(results)), labels)
    outcomes.invert_yaxis()
    for axes, unit in ((outcomes, "% of episodes"), (depths, "cm"), (torques, "mean share of the limit, in the soil")):
        axes.set_xlabel(unit, fontsize=9)
        axes.set_xlim(left=0)
        axes.tick_params(labelsize=9, left=False)
        axes.spines[["top", "right"]].set_visible(False)
        columns = 3 if axes is outcomes else 2
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=8, handlelength=1)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png")


def _values(results: Sequence[Result], key: str) -> Values:
    return np.array([result["summary"][key] or 0.0 for result in results])


def _stacked(axes: Axes, results: Sequence[Result]) -> None:
    start = np.zeros(len(results))
    for key, colour in _OUTCOMES.items():
        shares = 100 * _values(results, key)
        axes.barh(range(len(results)), shares, 0.7, left=start, color=colour, label=METRICS[key].label)
        start = start + shares
    axes.set_xlim(0, 100)


def _grouped(axes: Axes, results: Sequence[Result], colours: dict[str, str], scale: float) -> None:
    thickness = 0.7 / len(colours)
    for place, (key, colour) in enumerate(colours.items()):
        rows = np.arange(len(results)) + (place - (len(colours) - 1) / 2) * thickness
        axes.barh(rows, scale * _values(results, key), thickness, color=colour, label=METRICS[key].label)


def write_report(batch_dir: Path) -> Path:
    """A section for each policy and contract in the batch. Damaged files are listed and skipped."""
    report = batch_dir / "report.md"
    # Of several jobs that end together, the last to write has then seen the results of all.
    with locked(batch_dir / ".report.lock", wait=600, refusal=f"Another process keeps {report} locked."):
        results, skipped = read_results(batch_dir)
        lines = [f"# Benchmark {markdown.plain(batch_dir.resolve().name)}", ""]
        for problem in skipped:
            lines += [f"Skipped: {markdown.plain(str(problem).replace(f'{batch_dir}/', ''))}", ""]
        stale = set(batch_dir.glob("plots/overview_*.png"))
        for sitting in group_by_policy(results):
            # Named by what it shows, so that adding a policy to a batch draws one picture and not all.
            picture = f"plots/overview_{fingerprint([(case_label(one), one['summary']) for one in sitting])}.png"
            if not (batch_dir / picture).exists():
                plot_cases(sitting, batch_dir / picture)
            stale.discard(batch_dir / picture)
            lines += _section(sitting, picture)
        write_text(report, "\n".join(lines))
        for path in stale:
            path.unlink(missing_ok=True)
    return report


def _section(results: Sequence[Result], picture: str) -> Iterator[str]:
    yield from (f"## {markdown.plain(results_title(results[0]))}", "", _provenance(results[0]), "")
    yield from (f"![Outcomes, depths and torques by case]({picture})", "")
    for table in full_tables(results):
        yield from table.as_markdown()
    for result in results:
        diagnosis = diagnose([result])
        yield from (f"### Diagnosis: {markdown.plain(case_label(result))}", "")
        for table in diagnosis_tables(diagnosis):
            yield from table.as_markdown(level=4)
        yield from (f"**{markdown.plain(diagnosis.verdict)}**", "")
        yield from (*(f"- {markdown.plain(line)}" for line in diagnosis.evidence), "")


def _provenance(result: Result) -> str:
    policy, contract = result["policy"], result["contract"]
    facts = {
        "Policy": policy.get("reference"),
        "iteration": policy.get("iteration"),
        "samples": policy.get("samples"),
        "SHA-256": (policy.get("sha256") or "")[:16] or None,
        "control period [s]": policy.get("policy_dt"),
        "compensation": policy.get("compensation"),
        "task": contract["task"],
        "contract hash": contract["hash"],
        "physics version": contract["physics_version"],
    }
    return ", ".join(
        f"{markdown.plain(name)} {markdown.code(str(value))}" for name, value in facts.items() if value is not None
    )
