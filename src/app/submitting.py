"""What comes before and after `sbatch`: warnings, the smoke gate, a dry run, and the ids."""

import contextlib
import io
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from app.command import Command, Stopped
from hardpan.config import Config, fingerprint
from hardpan.config.composing import Composer, shrunk_for_smoke
from hardpan.config.overrides import Override
from hardpan.config.schema.cluster import minutes_of
from hardpan.errors import HardpanError
from hardpan.runs.folder import open_run, runs_folder
from hardpan.runs.launching.array import Array, Request
from hardpan.runs.launching.inputs import input_files
from hardpan.runs.resuming import check_resumable
from hardpan.runs.status import reconcile

log = logging.getLogger(__name__)


def request_for(command: Command) -> Request:
    """A command as a job will run it. For `resume=RUN`, that is the run's own config with what was typed."""
    cfg, overrides = command.cfg, [str(override) for override in command.overrides]
    reference = command.run_dir or getattr(cfg.options, "resume", None)
    if reference is None:
        return Request(cfg, command.line, overrides, point_id=command.point_id)
    run = open_run(reference, cfg.output_root)
    if run.path.parent.resolve() != runs_folder(cfg.output_root).resolve():
        raise HardpanError(f"{run.id} lies outside output_root. Give output_root={run.path.parents[1]}")
    if command.run_dir is None:
        info = run.info() if cfg.dry_run else reconcile([run], cfg).infos.get(run.id) or run.info()
        if info.live:
            raise HardpanError(f"{run.id} is still {info.state}. To stop it first: mode=cancel runs=[{run.id}]")
        cfg = command.applied_to(run.config()).updated({"resume": None})
        check_resumable(run, run.config(), cfg)
    return Request(cfg, command.line, overrides, run)


def submit(requests: Sequence[Request], sweep: str, composer: Composer) -> tuple[list[dict[str, Any]], list[str]]:
    """A document for each request and, in a dry run, the batch scripts. Equal resources share one array."""
    alike: dict[str, list[int]] = {}
    for index, cfg in enumerate(request.cfg for request in requests):
        alike.setdefault(fingerprint(cfg.cluster, cfg.choices["cluster"], cfg.smoke), []).append(index)
    arrays = [
        Array([requests[index] for index in indices], sweep, composer.config_dirs, composer.files.config_name)
        for indices in alike.values()
    ]
    for warning in dict.fromkeys(warning for request in requests for warning in _warnings(request.cfg)):
        log.warning(warning)
    documents = [_document(request) for request in requests]
    if requests[0].cfg.dry_run:
        print(f"Sweep {sweep} would submit:", *(f"  {request.command}" for request in requests), sep="\n")
        for array in arrays:
            array.warn_without_wandb(pushed=False)
            print(f"\n{array.script}")
        return documents, [array.script for array in arrays]
    for array in arrays:
        array.check_with_slurm()
    _smoke_gate(requests, composer)
    for array, indices in zip(arrays, alike.values(), strict=True):
        points = array.submit()
        print(f"Submitted sweep {sweep} to {array.site.host or 'Slurm'}. Its logs go to {points[0].folder / 'logs'}")
        for index, point in zip(indices, points, strict=True):
            run_id = point.point.run_id
            run_dir = run_id and runs_folder(requests[index].cfg.output_root) / run_id
            documents[index] |= {"run_id": run_id, "job_id": point.job.job_id, "run_dir": run_dir}
            print(f"  job {point.job.job_id}  {run_id or point.point.command}")
    return documents, []


def _document(request: Request) -> dict[str, Any]:
    run = request.run
    return {"run_id": run and run.id, "job_id": None, "run_dir": run and run.path, "command": request.command}


def _warnings(cfg: Config) -> list[str]:
    cluster, warnings = cfg.cluster, []
    if cfg.mode == "train" and not cfg.smoke and minutes_of(cluster.time) <= minutes_of(cluster.short_time):
        warnings.append(
            f"cluster.time={cluster.time} is short for real training. "
            f"At the limit a run saves and queues again, at most {cluster.max_requeues} times."
        )
    if cluster.gpus > 1:
        warnings.append(f"cluster.gpus={cluster.gpus}, but a job uses one GPU. The others will stand idle.")
    return warnings


def _smoke_gate(requests: Sequence[Request], composer: Composer) -> None:
    """Run a few seconds of each kind of point here. Points that differ only in numbers count as one kind."""
    gated = [request for request in requests if request.cfg.cluster.smoke_gate and not request.cfg.smoke]
    kinds = {fingerprint(request.cfg.choices, request.cfg.sim.soil_backend): request for request in reversed(gated)}
    for request in reversed(kinds.values()):
        print(f"Smoke test of: {request.command}", flush=True)
        try:
            with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
                _smoke_command(request, composer, Path(scratch)).run()
        except Stopped:
            raise KeyboardInterrupt from None
        except Exception as error:
            cause = str(error) if isinstance(error, HardpanError) else f"{type(error).__name__}: {error}"
            raise HardpanError(
                f"The smoke test failed, so nothing was submitted: {cause}\n"
                "Repeat it with smoke=true cluster=local, or skip it with cluster.smoke_gate=false."
            ) from error


def _smoke_command(request: Request, composer: Composer, scratch: Path) -> Command:
    """The request at smoke size. It reads what the job will read, and writes only under `scratch`."""
    cfg = shrunk_for_smoke(request.cfg)
    if cfg.mode != "train":
        (scratch / "runs").symlink_to(runs_folder(cfg.output_root))
    changes = {key: str(path) for key, path in input_files(cfg).items()}
    changes |= {"batch": str(scratch / "batch")} if getattr(cfg.options, "batch", None) else {}
    # This machine may lack the GPU and the cores that the job asks for.
    changes |= {"output_root": str(scratch), "ledger_dir": str(scratch), "device": "auto", "threads": "auto"}
    overrides = [*map(Override.parse, request.overrides), Override("", "smoke", "true")]
    return Command(cfg, overrides, composer, request.command).with_values(changes)
