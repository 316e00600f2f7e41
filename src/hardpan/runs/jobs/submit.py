"""Submitting points: what is checked and said first, and which of them share an array."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hardpan.config import Config, fingerprint
from hardpan.config.schema.cluster import minutes_of
from hardpan.errors import HardpanError, Stopped, nearest_choice
from hardpan.output import say, warn
from hardpan.runs.folder import check_resumable, open_run, runs_folder
from hardpan.runs.host.array import HostArray
from hardpan.runs.host.confirm import confirm_start
from hardpan.runs.jobs.array import Array, Request
from hardpan.runs.jobs.snapshot import input_files
from hardpan.runs.slurm.array import SlurmArray
from hardpan.runs.status import reconcile


def with_its_run(request: Request) -> Request:
    """A request as its job will run it. For `resume=RUN`, that is the run's own config under what was pinned."""
    cfg, reference = request.cfg, getattr(request.cfg.options, "resume", None)
    if not (run := request.run or (open_run(reference, cfg.output_root) if reference else None)):
        return request
    if run.path.parent.resolve() != runs_folder(cfg.output_root).resolve():
        raise HardpanError(f"{run.id} lies outside output_root. Give output_root={run.path.parents[1]}")
    if request.run is None:
        info = run.info() if cfg.dry_run else reconcile([run], cfg).infos.get(run.id) or run.info()
        if info.live:
            cancel = cfg.next_command("mode=cancel", f"runs=[{run.id}]")
            raise HardpanError(f"{run.id} is still {info.state}. To stop it first: {cancel}")
        cfg = cfg.laid_over(run.config()).updated({"resume": None})
        check_resumable(run, run.config(), cfg)
    return replace(request, cfg=cfg, run=run)


def submit(
    requests: Sequence[Request], sweep: str, run_here: Callable[[Request], None]
) -> tuple[list[dict[str, Any]], list[str]]:
    """A document for each request and, in a dry run, the batch scripts. Equal resources share one array."""
    alike: dict[str, list[int]] = {}
    for index, cfg in enumerate(request.cfg for request in requests):
        alike.setdefault(fingerprint(cfg.cluster, cfg.choices["cluster"], cfg.smoke, cfg.processes), []).append(index)
    arrays = [_array([requests[index] for index in indices], sweep) for indices in alike.values()]
    for warning in dict.fromkeys(warning for request in requests for warning in _warnings(request.cfg)):
        warn(warning)
    for indices in alike.values():
        _tell_the_bill(requests[indices[0]].cfg, len(indices))
    documents = [_document(request) for request in requests]
    if requests[0].cfg.dry_run:
        say("\n  ".join([f"Sweep {sweep} would submit:", *(request.command for request in requests)]))
        for array in arrays:
            array.warn_without_wandb(pushed=False)
            say(f"\n{array.script}")
        return documents, [array.script for array in arrays]
    for array in arrays:
        array.check()
    _smoke_gate(requests, run_here)
    on_hosts = []
    for array, indices in zip(arrays, alike.values(), strict=True):
        points = array.submit()
        on_hosts += [(array, indices, points)] if isinstance(array, HostArray) else []
        say(f"Submitted sweep {sweep} to {array.site.host or 'Slurm'}. Its logs go to {points[0].folder / 'logs'}")
        for index, point in zip(indices, points, strict=True):
            run_id = point.point.run_id
            run_dir = run_id and runs_folder(requests[index].cfg.output_root) / run_id
            documents[index] |= {"run_id": run_id, "job_id": point.job.job_id, "run_dir": run_dir}
            say(f"  job {point.job.job_id}  {run_id or point.point.command}")
    for host_array, indices, points in on_hosts:
        outcomes = confirm_start(points, requests[indices[0]].cfg)
        for index, error in outcomes.items():
            documents[indices[index]] |= {"error": error} if error else {}
        if None in outcomes.values():
            host_array.ask_for_wandb()
    return documents, []


def _array(requests: Sequence[Request], sweep: str) -> Array:
    return HostArray(requests, sweep) if requests[0].cfg.cluster.scheduler == "host" else SlurmArray(requests, sweep)


def _document(request: Request) -> dict[str, Any]:
    run = request.run
    return {"run_id": run and run.id, "job_id": None, "run_dir": run and run.path, "command": request.command}


def _warnings(cfg: Config) -> list[str]:
    cluster, warnings = cfg.cluster, []
    is_short = cluster.scheduler == "slurm" and minutes_of(cluster.time) <= minutes_of(cluster.short_time)
    if cfg.mode == "train" and not cfg.smoke and is_short:
        warnings.append(
            f"cluster.time={cluster.time} is short for real training. "
            f"At the limit a run saves and queues again, at most {cluster.max_requeues} times."
        )
    if cluster.gpus > (local := cfg.processes // cluster.nodes):
        warnings.append(
            f"cluster.gpus={cluster.gpus}, but a run uses {local}, one for each process. The rest stand idle."
        )
    for key, listed in (("gpu_type", cluster.gpu_types), ("partition", cluster.partitions)):
        if (name := getattr(cluster, key)) and listed and name not in listed:
            warnings.append(f"The preset does not list cluster.{key}={name}. {nearest_choice(name, listed)}")
    return warnings


def _tell_the_bill(cfg: Config, points: int) -> None:
    if not (node_gpus := cfg.cluster.whole_node_gpus):
        return
    cluster = cfg.cluster.for_processes(cfg.processes, cfg.smoke)
    per_job = cluster.per_job(points)
    nodes = math.ceil(points / per_job) * cluster.nodes
    hours = nodes * cluster.minutes(cfg.smoke) / 60
    idle = nodes * node_gpus - points * cfg.processes * min(cluster.gpus, 1)
    say(
        f"This site bills whole nodes, and this takes {nodes}, each for up to {per_job} of the points: "
        f"at most {round(hours, 2):g} node-hours, and as much again for each requeue."
    )
    if idle > 0:
        warn(
            f"{idle} of the {nodes * node_gpus} GPUs that are billed will stand idle. "
            f"A sweep fills its nodes with a multiple of {node_gpus} points, one GPU each, and "
            f"cluster.runs_per_node={node_gpus}."
        )


def _smoke_gate(requests: Sequence[Request], run_here: Callable[[Request], None]) -> None:
    """Run a few seconds of each kind of point here. Points that differ only in numbers count as one kind."""
    gated = [request for request in requests if request.cfg.cluster.smoke_gate and not request.cfg.smoke]
    kinds = {fingerprint(request.cfg.choices, request.cfg.sim.soil_backend): request for request in reversed(gated)}
    for request in reversed(kinds.values()):
        say(f"Smoke test of: {request.command}")
        try:
            with tempfile.TemporaryDirectory() as scratch:
                run_here(replace(request, cfg=_smoke_config(request.cfg, Path(scratch)), run=None))
        except Stopped:
            raise KeyboardInterrupt from None
        except Exception as error:
            cause = str(error) if isinstance(error, HardpanError) else f"{type(error).__name__}: {error}"
            raise HardpanError(
                f"The smoke test failed, so nothing was submitted: {cause}\n"
                "Repeat it with smoke=true cluster=local, or skip it with cluster.smoke_gate=false."
            ) from error


def _smoke_config(real: Config, scratch: Path) -> Config:
    """It reads what the job will read, and writes only under `scratch`."""
    cfg = real.updated({"processes": 1, "cluster.nodes": 1}).shrunk_for_smoke()
    if cfg.mode != "train":
        (scratch / "runs").symlink_to(runs_folder(cfg.output_root))
    changes = {key: str(path) for key, path in input_files(cfg).items()}
    changes |= {"batch": str(scratch / "batch")} if getattr(cfg.options, "batch", None) else {}
    # This machine may lack the GPU and the cores that the job asks for.
    changes |= {"output_root": str(scratch), "ledger_dir": str(scratch), "device": "auto", "threads": "auto"}
    return cfg.updated(changes | {"cluster.scheduler": "none"})
