"""`mode=sync`: fetching the work of remote jobs."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.folder import Run
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.site import Site
from hardpan.runs.jobs.submissions import SubmittedPoint, point_of, select_jobs
from hardpan.runs.options import SyncOptions
from hardpan.runs.references import split_pin
from hardpan.runs.status import reconcile
from hardpan.runs.wandb_access import upload_command

_RUN_FILES = ("config.yaml", "metrics.jsonl", "tensorboard/***", "wandb/mirror.log", "wandb/offline-run-*/***")


def run_sync(cfg: Config, options: SyncOptions) -> dict[str, Any]:
    references = [split_pin(reference) for reference in options.runs or ()]
    pins = [(Path(name).name, iteration) for name, iteration in references if iteration is not None]
    chosen = select_jobs(cfg.output_root, [name for name, _ in references], options.sweep)
    sites = remote.by_site(chosen.runs)
    found = reconcile(chosen.runs, cfg)
    for message in found.unreachable:
        say(message)

    batches: list[Path] = []
    jobs = {point.submission.host: point.job for point in chosen.other_points if point.submission.host}
    for site in {*sites, *map(remote.site_of, jobs.values())}:
        runs, points = sites.get(site, []), [one for one in chosen.other_points if one.submission.host == site.host]
        points += [point for run in runs if (job := run.info().job) and (point := point_of(job, cfg.output_root))]
        # Files can still be fetched when only Slurm's accounting is down.
        remote.refresh([run for run in runs if run.id in found.unconfirmed], cfg.output_root, cfg.ledger_dir)
        patterns = [f"runs/{run.id}/{name}" for run in runs for name in _RUN_FILES]
        patterns += _checkpoint_patterns(site, runs, options.checkpoints, pins)
        patterns += [log for point in points for log in remote.logs_of(point.job)]
        patterns += [str(point.document_path.relative_to(cfg.output_root.absolute())) for point in points]
        remote.fetch(site, cfg.output_root, patterns)
        if folders := sorted({folder for point in points for folder in _result_folders(point)}):
            remote.fetch(site, cfg.output_root, [f"{folder}/***" for folder in folders])
            if chosen.other_points:
                remote.fetch_ledger_records(site, cfg.ledger_dir)
            batches += [cfg.output_root.absolute() / folder for folder in folders]

    fetched = {run.id for runs in sites.values() for run in runs}
    for run in chosen.runs:
        saved = ", ".join(map(str, run.checkpoints())) or "none"
        say(f"{run.id}: " + (f"fetched; checkpoints here: {saved}" if run.id in fetched else "is not a remote run"))
        if upload := upload_command(run.path):
            say(f"  W&B recorded it offline. Upload it with: {upload}")
    for batch in batches:
        say(f"Results: {batch}")
    rows = [
        {"run_id": run.id, "run_dir": run.path, "checkpoints": [*run.checkpoints().values()]} for run in chosen.runs
    ]
    return {"runs": rows, "batches": batches}


def _checkpoint_patterns(site: Site, runs: Sequence[Run], which: str, pins: list[tuple[str, int]]) -> Iterator[str]:
    available = remote.remote_checkpoints(site, runs) if runs else {}
    for run in runs:
        saved, pinned = available[run.id], [iteration for name, iteration in pins if name == run.id]
        if missing := [iteration for iteration in pinned if iteration not in saved]:
            held = ", ".join(map(str, saved)) or "none"
            raise HardpanError(f"{run.id} has no checkpoint {missing[0]} on {site.host}. It has: {held}.")
        for iteration in pinned or {"latest": saved[-1:], "all": saved, "none": []}[which]:
            yield f"runs/{run.id}/{run.checkpoint_path(iteration).name}"


def _result_folders(point: SubmittedPoint) -> Iterator[str]:
    """The folders of a job's benchmark results, relative to the site's outputs."""
    outputs = PurePosixPath(point.point.paths["output_root"])
    for result in map(PurePosixPath, point.document().get("results") or []):
        if outputs in result.parent.parents:
            yield str(result.parent.relative_to(outputs))
