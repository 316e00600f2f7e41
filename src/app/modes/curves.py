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
    entries, without_scalars = [], []
    for source in choose_sources(cfg, options.runs, options.sweep, options.recent):
        origin, rows = source.read(options.source, cfg.logger.timeout)
        if not rows:
            without_scalars.append(source.run_id)
            continue
        curves = run_curves(
            rows, threshold=options.threshold, min_episodes=options.min_episodes, episodes_to_judge=needed
        )
        shown[f"{source.run_id} ({source.label})" if source.label else source.run_id] = curves
        entries.append({"run_id": source.run_id, "source": origin} | _figures(curves))
    missing = f"There are no training scalars here for {', '.join(without_scalars)}. mode=sync fetches a remote run's."
    if not shown:
        raise HardpanError(missing if without_scalars else f"There are no runs in {cfg.output_root}, smoke runs aside.")

    from hardpan.report.curves import curves_tables, plot_curves

    plot = cfg.output_root.absolute() / "curves" / f"{now():%y%m%d-%H%M%S}-{fingerprint(list(shown))[:4]}.png"
    command.console.print(curves_tables(shown, options.threshold, needed))
    if without_scalars:
        print(missing)
    plot_curves(shown, options.threshold, plot)
    print(f"Plot: {plot}")
    return {"figures": "training", "runs": entries, "without_scalars": without_scalars, "plot": plot}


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
