"""Start failed points again."""

from dataclasses import replace
from typing import Any

from app.command import Command
from app.launching import Sweep
from hardpan.config import Config
from hardpan.config.composing import Composer
from hardpan.config.keys import get_key
from hardpan.config.modes.resubmit import Options
from hardpan.config.overrides import Override
from hardpan.errors import HardpanError
from hardpan.formats.run import LIVE_STATES
from hardpan.runs import remote
from hardpan.runs.folder import Run
from hardpan.runs.launching.selection import select_jobs
from hardpan.runs.launching.submissions import SubmittedPoint, point_of
from hardpan.runs.status import reconcile


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg = command.cfg
    chosen = select_jobs(cfg.output_root, options.runs, options.sweep)
    found = reconcile(chosen.runs, cfg)
    if found.unreachable or len(found.infos) < len(chosen.runs):
        raise HardpanError([*found.unreachable, *found.problems][0])
    # Whoever cancelled a point meant it, so it starts again only when it is named.
    left_alone = {*LIVE_STATES, "COMPLETED", *(() if options.runs else ("CANCELLED",))}
    runs = [run for run in chosen.runs if found.infos[run.id].state not in left_alone]
    points = [point for point, state in chosen.other_states() if state not in left_alone]
    if not runs and not points:
        print("Nothing has failed. To continue a cancelled run, name it in runs=[...].")
        return {"sweep": options.sweep, "runs": []}
    commands = [*(_run_again(command, run) for run in runs), *(_point_again(command, point) for point in points)]
    sweep = Sweep(options.sweep or found.infos[runs[0].id].sweep)
    sweep.start(commands)
    return sweep.finish()


def _run_again(command: Command, run: Run) -> Command:
    info = run.info()
    # The point that was submitted last holds the budget of a resumed run, and the resources that it asked for.
    point = info.job and point_of(info.job, command.cfg.output_root)
    cfg = _placed(point.config() if point else run.config(), command.cfg)
    if cfg.cluster.scheduler == "none" and not cfg.dry_run:
        remote.fetch_checkpoint(run, cfg.output_root, None)
    return replace(command, cfg=cfg.updated({"resume": None}), overrides=[], line=info.command, run_dir=run.path)


def _point_again(command: Command, submitted: SubmittedPoint) -> Command:
    submission, point = submitted.submission, submitted.point
    return replace(
        command,
        cfg=_placed(submitted.config(), command.cfg),
        overrides=[Override.parse(argument) for argument in point.overrides],
        composer=Composer([submitted.folder / copy for copy in submission.config_dirs], submission.config_name),
        line=point.command,
        point_id=point.point_id,
    )


def _placed(stored: Config, typed: Config) -> Config:
    """The stored config, with this command's folders and whatever it says about the cluster."""
    keys = ["output_root", "ledger_dir", "dry_run", *(key for key in typed.typed_keys if key.startswith("cluster"))]
    data = typed.to_dict()
    return stored.updated({key: get_key(data, key) for key in keys + ["choices.cluster"] * ("cluster" in keys)})
