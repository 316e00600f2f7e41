"""Starting the points of a sweep: one after another on this machine, or as a Slurm array."""

import contextlib
import io
import logging
import secrets
import statistics
import sys
import tempfile
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hardpan.cli.command import Command
from hardpan.config import Config, fingerprint
from hardpan.config.own_modules import modules_named_by, require_allowed
from hardpan.config.schema.cluster import minutes_of
from hardpan.errors import HardpanError, ModeFailed, Stopped
from hardpan.evaluation.results import read_header
from hardpan.learning.stopping import check_resumable
from hardpan.runs.folder import Run, open_run, runs_folder, slug
from hardpan.runs.info import LIVE_STATES, now
from hardpan.runs.options import ResubmitOptions
from hardpan.runs.slurm import remote
from hardpan.runs.slurm.array import Array, Request
from hardpan.runs.slurm.snapshot import input_files
from hardpan.runs.slurm.submissions import point_of, select_jobs
from hardpan.runs.status import reconcile

_NO_RUN = {"run_id": None, "job_id": None, "run_dir": None}


@dataclass
class Sweep:
    name: str | None = None
    runs: list[dict[str, Any]] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)

    def start(self, commands: Sequence[Command]) -> list[dict[str, Any]]:
        """Run or submit the commands, and return a document for each. A point that fails does not stop the rest."""
        self.name = self.name or _name_for(commands[0].cfg)
        requests = {index: request_for(command) for index, command in enumerate(commands) if command.is_submitted}
        for index, command in enumerate(commands):
            _check_inputs(requests[index].cfg if index in requests else command.cfg)
        documents: dict[int, dict[str, Any]] = {}
        if requests:
            submitted, scripts = submit(list(requests.values()), self.name)
            documents = dict(zip(requests, submitted, strict=True))
            self.runs += submitted
            self.scripts += scripts
        for index, command in enumerate(commands):
            if index not in documents:
                print(f"[{index + 1}/{len(commands)}] {command.line}", flush=True)
                documents[index] = self._run_here(command)
                self.runs.append(documents[index])
        return [documents[index] for index in range(len(commands))]

    def finish(self) -> dict[str, Any]:
        if failed := [run for run in self.runs if "error" in run]:
            summary = f"{len(failed)} of {len(self.runs)} points of sweep {self.name} failed."
            raise ModeFailed(f"{summary} The first: {failed[0]['error']}", self._document())
        if any(run["run_id"] for run in self.runs):
            print(f"Follow it with: python -m app mode=status sweep={self.name}")
        return self._document()

    def _document(self) -> dict[str, Any]:
        return {"sweep": self.name, "runs": self.runs} | ({"script": "\n".join(self.scripts)} if self.scripts else {})

    def _run_here(self, command: Command) -> dict[str, Any]:
        command.sweep = self.name
        planned = _NO_RUN | {"command": command.line}
        if command.cfg.dry_run:
            return planned
        try:
            return planned | command.run()
        except Stopped as stop:
            self.runs.append(planned | stop.document)
            raise Stopped(str(stop), self._document()) from None
        except HardpanError as error:
            print(f"error: {error}", file=sys.stderr)
            return planned | getattr(error, "document", {}) | {"error": str(error)}
        except Exception as error:
            traceback.print_exc()
            return planned | {"error": f"{type(error).__name__}: {error}"}


def success_rate(document: dict[str, Any]) -> float | None:
    """The mean over the benchmark results that a point made, if it made any."""
    results = document.get("results")
    paths = [Path(path) for path in results if isinstance(path, str | Path)] if isinstance(results, list) else []
    return statistics.fmean(read_header(path)["summary"]["success_rate"] for path in paths) if paths else None


def _check_inputs(cfg: Config) -> None:
    """A module that is not allowed, or an unfit terrain bank, must stop the sweep now, and not its hundredth point."""
    for module in sorted(modules_named_by(cfg)):
        require_allowed(module)
    if cfg.mode == "train" and cfg.terrain.bank_share is not None:
        from hardpan.sim.terrain.bank import open_bank

        open_bank(cfg)


def _name_for(cfg: Config) -> str:
    if name := cfg.mode == "train" and getattr(cfg.options, "sweep", None):
        return str(name)
    subject = cfg.choices.get("experiment", "sweep") if cfg.mode == "train" else cfg.mode
    return f"{slug(subject)}-{now():%y%m%d-%H%M}-{secrets.token_hex(2)}"


log = logging.getLogger(__name__)


def request_for(command: Command) -> Request:
    """A command as a job will run it. For `resume=RUN`, that is the run's own config with what was typed."""
    cfg, overrides = command.cfg, command.overrides
    reference = command.run_dir or getattr(cfg.options, "resume", None)
    if reference is None:
        return Request(cfg, command.line, overrides, point_id=command.point_id, swept=command.swept)
    run = open_run(reference, cfg.output_root)
    if run.path.parent.resolve() != runs_folder(cfg.output_root).resolve():
        raise HardpanError(f"{run.id} lies outside output_root. Give output_root={run.path.parents[1]}")
    if command.run_dir is None:
        info = run.info() if cfg.dry_run else reconcile([run], cfg).infos.get(run.id) or run.info()
        if info.live:
            raise HardpanError(f"{run.id} is still {info.state}. To stop it first: mode=cancel runs=[{run.id}]")
        cfg = cfg.laid_over(run.config()).updated({"resume": None})
        check_resumable(run, run.config(), cfg)
    return Request(cfg, command.line, overrides, run)


def submit(requests: Sequence[Request], sweep: str) -> tuple[list[dict[str, Any]], list[str]]:
    """A document for each request and, in a dry run, the batch scripts. Equal resources share one array."""
    alike: dict[str, list[int]] = {}
    for index, cfg in enumerate(request.cfg for request in requests):
        alike.setdefault(fingerprint(cfg.cluster, cfg.choices["cluster"], cfg.smoke), []).append(index)
    arrays = [Array([requests[index] for index in indices], sweep) for indices in alike.values()]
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
    _smoke_gate(requests)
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


def _smoke_gate(requests: Sequence[Request]) -> None:
    """Run a few seconds of each kind of point here. Points that differ only in numbers count as one kind."""
    gated = [request for request in requests if request.cfg.cluster.smoke_gate and not request.cfg.smoke]
    kinds = {fingerprint(request.cfg.choices, request.cfg.sim.soil_backend): request for request in reversed(gated)}
    for request in reversed(kinds.values()):
        print(f"Smoke test of: {request.command}", flush=True)
        try:
            with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
                _smoke_command(request, Path(scratch)).run()
        except Stopped:
            raise KeyboardInterrupt from None
        except Exception as error:
            cause = str(error) if isinstance(error, HardpanError) else f"{type(error).__name__}: {error}"
            raise HardpanError(
                f"The smoke test failed, so nothing was submitted: {cause}\n"
                "Repeat it with smoke=true cluster=local, or skip it with cluster.smoke_gate=false."
            ) from error


def _smoke_command(request: Request, scratch: Path) -> Command:
    """The request at smoke size. It reads what the job will read, and writes only under `scratch`."""
    cfg = request.cfg.shrunk_for_smoke()
    if cfg.mode != "train":
        (scratch / "runs").symlink_to(runs_folder(cfg.output_root))
    changes = {key: str(path) for key, path in input_files(cfg).items()}
    changes |= {"batch": str(scratch / "batch")} if getattr(cfg.options, "batch", None) else {}
    # This machine may lack the GPU and the cores that the job asks for.
    changes |= {"output_root": str(scratch), "ledger_dir": str(scratch), "device": "auto", "threads": "auto"}
    changes |= {"cluster.scheduler": "none"}
    return Command(cfg.updated(changes), request.overrides, request.command)


def run_resubmit(cfg: Config, options: ResubmitOptions) -> dict[str, Any]:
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
    commands = [_run_again(cfg, run) for run in runs]
    commands += [
        Command(_placed(one.config(), cfg), one.point.overrides, one.point.command, point_id=one.point.point_id)
        for one in points
    ]
    sweep = Sweep(options.sweep or found.infos[runs[0].id].sweep)
    sweep.start(commands)
    return sweep.finish()


def _run_again(given: Config, run: Run) -> Command:
    info = run.info()
    # The point that was submitted last holds the budget of a resumed run, and the resources that it asked for.
    point = info.job and point_of(info.job, given.output_root)
    cfg = _placed(point.config() if point else run.config(), given)
    if cfg.cluster.scheduler == "none" and not cfg.dry_run:
        remote.fetch_checkpoint(run, cfg.output_root, None)
    return Command(cfg.updated({"resume": None}), [], info.command, run_dir=run.path)


def _placed(stored: Config, given: Config) -> Config:
    """The stored config, with this command's folders and whatever it says about the cluster."""
    places = {key: given.to_dict()[key] for key in ("output_root", "ledger_dir", "dry_run")}
    return stored.with_pins_of(given, ["cluster"]).updated(places)
