"""`mode=curves`: training curves side by side."""

from typing import Any

from app.command import Command
from hardpan.analysis.curves import RunCurves, run_curves
from hardpan.config import fingerprint
from hardpan.config.modes.curves import Options
from hardpan.errors import HardpanError
from hardpan.formats.run import now
from hardpan.runs.conditions import episodes_to_judge
from hardpan.runs.scalar_sources import choose_sources


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg, needed = command.cfg, episodes_to_judge()
    shown: dict[str, RunCurves] = {}
    entries, without_scalars, too_short = [], [], {}
    for source in choose_sources(cfg, options.runs, options.sweep, options.recent):
        origin, rows = source.read(options.source, cfg.logger.timeout)
        if not rows:
            without_scalars.append(source.run_id)
            continue
        curves = run_curves(
            rows, threshold=options.threshold, min_episodes=options.min_episodes, episodes_to_judge=needed
        )
        if curves.episodes < options.min_episodes:
            too_short[source.run_id] = curves.episodes
            continue
        shown[f"{source.run_id} ({source.label})" if source.label else source.run_id] = curves
        entries.append({"run_id": source.run_id, "source": origin} | _figures(curves))
    left_out = _why_left_out(without_scalars, too_short, options.min_episodes)
    if not shown:
        raise HardpanError(left_out or f"There are no runs in {cfg.output_root}, smoke runs aside.")

    from hardpan.report.curves import curves_tables, plot_curves

    plot = cfg.output_root.absolute() / "curves" / f"{now():%y%m%d-%H%M%S}-{fingerprint(list(shown))[:4]}.png"
    command.console.print(curves_tables(shown, options.threshold, needed))
    if left_out:
        print(left_out)
    plot_curves(shown, options.threshold, plot)
    print(f"Plot: {plot}")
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
    return {
        "iteration": curves.iteration,
        "episodes_at_top_level": curves.episodes_at_top_level,
        "too_early": curves.too_early,
        "discovery_order": curves.discovery_order,
        "training_shares": shares,
    }
