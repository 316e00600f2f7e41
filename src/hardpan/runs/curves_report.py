"""`mode=curves`: training curves as a terminal table and as a plot. Both say that they are training figures."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hardpan.config import Config, fingerprint
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.curves import RunCurves, choose_sources, curves_of
from hardpan.runs.info import now
from hardpan.runs.ledger.conditions import episodes_to_judge
from hardpan.runs.options import CurvesOptions
from hardpan.runs.scalars import SCOOP_FINISHES
from hardpan.storage.atomic import replacing

CAPTION = "Training figures, not benchmarks: they move with the curriculum's level and with exploration noise."

_LEVEL = "Curriculum level"
_DASHES = ("-", "--", ":", "-.")  # one for each round of matplotlib's ten colours


def curves_tables(runs: Mapping[str, RunCurves], threshold: float, episodes_to_judge: int) -> Group:
    parts: list[RenderableType] = []
    for name, run in runs.items():
        table = Table("Training share", box=box.SIMPLE_HEAD, show_edge=False)
        for column in (f"First ≥ {threshold:g}", "Latest", "Maximum"):
            table.add_column(column, justify="right")
        for outcome, curve in run.shares.items():
            crossing = run.first_crossings.get(outcome)
            first = (
                "" if outcome not in run.first_crossings else "never" if crossing is None else f"iteration {crossing}"
            )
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
    finishes = dict.fromkeys(outcome for run in runs.values() for outcome in run.first_crossings)
    others = dict.fromkeys(outcome for run in runs.values() for outcome in run.shares if outcome not in finishes)
    columns = [*itertools.zip_longest(finishes, others, fillvalue="."), (_LEVEL, _LEVEL)]
    figure.set_figwidth(3.25 * len(columns))
    panels = figure.subplot_mosaic([list(row) for row in zip(*columns, strict=True)], sharex=True)
    for number, run in enumerate(runs.values()):
        colour, dashes = f"C{number % 10}", _DASHES[number // 10 % len(_DASHES)]
        for outcome, curve in (run.shares | {_LEVEL: run.level}).items():
            panels[outcome].plot(curve.iterations, curve.values, color=colour, linestyle=dashes, linewidth=1.3)
            if (crossing := run.first_crossings.get(outcome)) is not None:
                panels[outcome].plot([crossing], curve.values[curve.iterations == crossing], "o", color=colour)
    for outcome, panel in panels.items():
        panel.set_title(_LEVEL if outcome == _LEVEL else f"{_title(outcome)} (training)", loc="left")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        if outcome in finishes:
            panel.axhline(threshold, color="grey", linewidth=0.8, linestyle="--")
        else:
            panel.set_xlabel("Iteration")
        if outcome != _LEVEL:
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_ylim(0, max(panel.get_ylim()[1], 0.02))
    # A dollar sign would start matplotlib's mathematics.
    names = [
        name.replace("$", r"\$") + (" (too early to judge)" if run.too_early else "") for name, run in runs.items()
    ]
    figure.legend(panels[_LEVEL].lines, names, loc="outside lower center", ncols=2, frameon=False)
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


def run_curves(cfg: Config, options: CurvesOptions) -> dict[str, Any]:
    needed = episodes_to_judge()
    shown: dict[str, RunCurves] = {}
    entries, without_scalars, too_short = [], [], {}
    for source in choose_sources(cfg, options.runs, options.sweep, options.recent):
        origin, rows = source.read(options.source, cfg.logger.timeout)
        if not rows:
            without_scalars.append(source.run_id)
            continue
        curves = curves_of(
            rows, threshold=options.threshold, min_episodes=options.min_episodes, episodes_to_judge=needed
        )
        if curves.episodes < options.min_episodes:
            too_short[source.run_id] = curves.episodes
            continue
        shown[source.title] = curves
        entries.append({"run_id": source.run_id, "source": origin, "swept": source.swept} | _figures(curves))
    left_out = _why_left_out(without_scalars, too_short, options.min_episodes)
    if not shown:
        raise HardpanError(left_out or f"There are no runs in {cfg.output_root}, smoke runs aside.")

    plot = cfg.output_root.absolute() / "curves" / f"{now():%y%m%d-%H%M%S}-{fingerprint(list(shown))[:4]}.png"
    say(curves_tables(shown, options.threshold, needed))
    if left_out:
        say(left_out)
    plot_curves(shown, options.threshold, plot)
    say(f"Plot: {plot}")
    not_shown = {"without_scalars": without_scalars, "too_few_episodes": list(too_short)}
    return {"figures": "training", "runs": entries, **not_shown, "plot": plot}


def _why_left_out(without_scalars: list[str], too_short: dict[str, int], min_episodes: int) -> str:
    lines = []
    if without_scalars:
        names = ", ".join(without_scalars)
        lines.append(f"There are no training scalars here for {names}. mode=sync fetches a remote run's.")
    if too_short:
        counts = ", ".join(f"{episodes:,} in {run_id}" for run_id, episodes in too_short.items())
        fewest = min(filter(None, too_short.values()), default=0)
        lower = f", or add min_episodes={max(1, fewest // 4)} for a noisy one" if fewest else ""
        lines.append(
            f"Too few episodes have ended for a curve: {counts}, and each point takes {min_episodes:,}. "
            f"Train for longer{lower}."
        )
    return "\n".join(lines)


def _figures(curves: RunCurves) -> dict[str, Any]:
    shares = {name: {"latest": curve.latest, "maximum": curve.maximum} for name, curve in curves.shares.items()}
    for name, iteration in curves.first_crossings.items():
        shares[name]["first_crossing"] = iteration
    unmeasured = dict.fromkeys(("latest", "maximum", "first_crossing"))
    return {
        "iteration": curves.iteration,
        "episodes_at_top_level": curves.episodes_at_top_level,
        "too_early": curves.too_early,
        "discovery_order": curves.discovery_order,
        "training_shares": dict.fromkeys(SCOOP_FINISHES, unmeasured) | shares,
    }
