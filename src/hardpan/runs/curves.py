"""`mode=curves`: when each run discovered each outcome, as a table and as a plot."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hardpan.config import Config, fingerprint
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.folder import Run
from hardpan.runs.info import WandbRun, now
from hardpan.runs.ledger.conditions import episodes_to_judge
from hardpan.runs.ledger.records import swept_values
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.options import CurvesOptions
from hardpan.runs.references import select_with_ledger
from hardpan.runs.scalars import (
    EPISODES_ENDED,
    ITERATION,
    LEVEL,
    SCOOP_FINISHES,
    SHARE_PREFIX,
    SUCCESS,
    Row,
    episodes_at_top_level,
    read_rows,
    shown_outcomes,
)
from hardpan.runs.wandb_access import read_wandb_rows
from hardpan.storage.atomic import replacing

Values = NDArray[np.float64]

WANDB = "wandb:"
# The name shown, and the name among the scalars.
NEGATIVES = {
    "negatives": "total_negative",
    "torque_negatives": "negative_torque_limits",
    "velocity_negatives": "negative_bucket_velocity",
}
CAPTION = "Training figures, not benchmarks: they move with the curriculum's level and with exploration noise."

_LEVEL = "Curriculum level"
_DASHES = ("-", "--", ":", "-.")  # one for each round of matplotlib's ten colours


@dataclass(frozen=True)
class Curve:
    iterations: Values
    values: Values

    @property
    def latest(self) -> float | None:
        return float(self.values[-1]) if self.values.size else None

    @property
    def maximum(self) -> float | None:
        return float(self.values.max()) if self.values.size else None

    def first_crossing(self, threshold: float) -> int | None:
        # Shares are logged from float32, where 10 of 200 is a hair away from 0.05.
        reached = self.iterations[self.values >= threshold - 1e-7]
        return int(reached[0]) if reached.size else None


@dataclass(frozen=True)
class RunCurves:
    shares: dict[str, Curve]
    level: Curve
    first_crossings: dict[str, int | None]
    iteration: int
    episodes: int
    episodes_at_top_level: int
    too_early: bool

    @property
    def discovery_order(self) -> list[str]:
        reached = {name: iteration for name, iteration in self.first_crossings.items() if iteration is not None}
        # Success is a sum of outcomes, and nothing more to discover.
        return sorted([name for name in reached if name != SUCCESS] or reached, key=reached.__getitem__)


def curves_of(rows: Sequence[Row], *, threshold: float, min_episodes: int, episodes_to_judge: int) -> RunCurves:
    outcomes = shown_outcomes(next((row for row in reversed(rows) if row.get(EPISODES_ENDED)), {}))
    scalars = {name: name for name in outcomes} | NEGATIVES
    if outcomes != SCOOP_FINISHES:  # such a task may have negatives of its own too
        met = {name.removeprefix(SHARE_PREFIX) for row in rows for name, share in row.items() if share}
        scalars |= {name: name for name in sorted(met - set(NEGATIVES.values())) if name.startswith("negative_")}
    shares = {name: pooled_share(rows, SHARE_PREFIX + scalar, min_episodes) for name, scalar in scalars.items()}
    at_top_level = episodes_at_top_level(rows)
    return RunCurves(
        shares=shares,
        level=Curve(*_columns(rows, ITERATION, LEVEL)),
        first_crossings={name: shares[name].first_crossing(threshold) for name in outcomes},
        iteration=int(rows[-1][ITERATION]) if rows else 0,
        episodes=int(sum(row.get(EPISODES_ENDED, 0) for row in rows)),
        episodes_at_top_level=at_top_level,
        too_early=at_top_level < episodes_to_judge,
    )


def pooled_share(rows: Sequence[Row], scalar: str, min_episodes: int) -> Curve:
    """At each iteration, the share over as few of the latest iterations as hold `min_episodes` episodes."""
    iterations, shares, episodes = _columns(rows, ITERATION, scalar, EPISODES_ENDED)
    ended, hits = (np.concatenate([[0], np.cumsum(counts)]) for counts in (episodes, shares * episodes))
    stops = np.flatnonzero(ended >= min_episodes)
    starts = np.searchsorted(ended, ended[stops] - min_episodes, side="right") - 1
    return Curve(iterations[stops - 1], (hits[stops] - hits[starts]) / (ended[stops] - ended[starts]))


def _columns(rows: Sequence[Row], *names: str) -> list[Values]:
    """The named scalars, from the rows that have all of them."""
    complete = [row for row in rows if all(name in row for name in names)]
    return [np.array([row[name] for row in complete], dtype=float) for name in names]


@dataclass(frozen=True)
class Source:
    run_id: str
    label: str | None
    folder: Run | None
    wandb_path: str | None
    swept: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        about = [self.label, *(f"{key}={text}" for key, text in self.swept.items() if key not in ("seed", "label"))]
        return f"{self.run_id} ({', '.join(filter(None, about))})" if any(about) else self.run_id

    def read(self, preference: str, timeout: float) -> tuple[str, list[Row]]:
        """("local" or "wandb", the rows). There are no rows if the preferred place does not have the run."""
        rows = read_rows(self.folder.metrics_path) if self.folder and preference != "wandb" else []
        if rows or preference == "local":
            return "local", rows
        if self.wandb_path:
            return "wandb", read_wandb_rows(self.wandb_path, timeout)
        if preference == "wandb":
            raise HardpanError(f"{self.run_id} never reached W&B. source=local reads its metrics.jsonl.")
        return "local", []


def choose_sources(cfg: Config, runs: Sequence[str] | None, sweep: str | None, recent: int) -> list[Source]:
    """Runs by id, folder, sweep or `wandb:entity/project/id`. Without a choice, the latest real runs made here."""
    paths = [name.removeprefix(WANDB) for name in runs or () if name.startswith(WANDB)]
    named = [name for name in runs or () if not name.startswith(WANDB)]
    sources = [Source(path, None, None, path) for path in paths]
    if paths and not named and not sweep:
        return sources
    ledger = Ledger(cfg.ledger_dir)
    folders, only_in_ledger = select_with_ledger(cfg.output_root, ledger, named, sweep)
    infos = [(run, run.info()) for run in folders]
    if not named and not sweep:
        real = [(run, info) for run, info in infos if not info.smoke]
        infos, only_in_ledger = sorted(real, key=lambda pair: pair[1].created)[-recent:], []
    known = ledger.histories()
    swept = swept_values([*(history.launch for history in known.values()), *(info for _, info in infos)])
    found: list[tuple[str, str | None, Run | None, WandbRun | None]]
    found = [(run.id, info.label, run, info.wandb) for run, info in infos]
    found += [(name, known[name].launch.label, None, known[name].latest.wandb) for name in only_in_ledger]
    return [
        Source(name, label, run, link.path if link else None, swept.get(name, {})) for name, label, run, link in found
    ] + sources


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
