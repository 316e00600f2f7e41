"""Training curves as a terminal table and as a plot. Both say that they are training figures."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hardpan.analysis.curves import FINISHES, NEGATIVES, RunCurves
from hardpan.formats.atomic import replacing

CAPTION = "Training figures, not benchmarks: they move with the curriculum's level and with exploration noise."

_DASHES = ("-", "--", ":", "-.")  # one for each round of matplotlib's ten colours


def curves_tables(runs: Mapping[str, RunCurves], threshold: float, episodes_to_judge: int) -> Group:
    parts: list[RenderableType] = []
    for name, run in runs.items():
        table = Table("Training share", box=box.SIMPLE_HEAD, show_edge=False)
        for column in (f"First ≥ {threshold:g}", "Latest", "Maximum"):
            table.add_column(column, justify="right")
        for outcome, curve in run.shares.items():
            crossing = run.first_crossings.get(outcome)
            first = "" if outcome not in FINISHES else "never" if crossing is None else f"iteration {crossing}"
            shares = ("-" if share is None else f"{share:.1%}" for share in (curve.latest, curve.maximum))
            table.add_row(_title(outcome), first, *shares)
        progress = f": {run.iteration} iterations, {run.episodes_at_top_level:,} episodes at level 100"
        parts += [Text.assemble((name, "bold"), progress), table, Text(f"Order of discovery: {_order(run)}")]
        if run.too_early:
            parts.append(Text(f"Too early to judge: that takes {episodes_to_judge:,} episodes at level 100.", "yellow"))
        parts.append(Text())
    return Group(*parts, Text(CAPTION, "dim"))


def plot_curves(runs: Mapping[str, RunCurves], threshold: float, path: Path) -> None:
    figure = Figure(figsize=(13, 6.6 + 0.2 * ((len(runs) - 1) // 2)), layout="constrained")
    panels = figure.subplot_mosaic([[*FINISHES, "level"], [*NEGATIVES, "level"]], sharex=True)
    for number, run in enumerate(runs.values()):
        colour, dashes = f"C{number % 10}", _DASHES[number // 10 % len(_DASHES)]
        for outcome, curve in (run.shares | {"level": run.level}).items():
            panels[outcome].plot(curve.iterations, curve.values, color=colour, linestyle=dashes, linewidth=1.3)
            if (crossing := run.first_crossings.get(outcome)) is not None:
                panels[outcome].plot([crossing], curve.values[curve.iterations == crossing], "o", color=colour)
    for outcome, panel in panels.items():
        panel.set_title("Curriculum level" if outcome == "level" else f"{_title(outcome)} (training)", loc="left")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        if outcome in FINISHES:
            panel.axhline(threshold, color="grey", linewidth=0.8, linestyle="--")
        else:
            panel.set_xlabel("Iteration")
        if outcome != "level":
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_ylim(0, max(panel.get_ylim()[1], 0.02))
    # A dollar sign would start matplotlib's mathematics.
    names = [
        name.replace("$", r"\$") + (" (too early to judge)" if run.too_early else "") for name, run in runs.items()
    ]
    figure.legend(panels["level"].lines, names, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(f"{CAPTION} Dots mark the first crossing of {threshold:g}.", fontsize=11)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)


def _title(outcome: str) -> str:
    return outcome.replace("_", " ").capitalize()


def _order(run: RunCurves) -> str:
    together: dict[int | None, list[str]] = {}
    for outcome in run.discovery_order:
        together.setdefault(run.first_crossings[outcome], []).append(outcome)
    return ", then ".join(" and ".join(outcomes) for outcomes in together.values()) or "nothing yet"
