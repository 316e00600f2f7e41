"""Points that are submitted together: their run folders and their code snapshot. A refusal leaves nothing behind."""

import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.runs.folder import Run, create_run
from hardpan.runs.info import now
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.shell import probe_script
from hardpan.runs.jobs.site import Site
from hardpan.runs.jobs.snapshot import (
    copy_input,
    input_files,
    refuse_local_references,
    snapshot_code,
    snapshot_configs,
)
from hardpan.runs.jobs.submissions import Point, Submission, SubmittedPoint, relative_folder, write_submission
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.wandb_access import wandb_mode
from hardpan.storage.atomic import write_text
from hardpan.storage.redaction import on_every_text, without_secrets

_NO_WANDB = (
    "These runs will go without W&B online{where}: their curves stay in their folders. "
    "Run `wandb login`{where} and `wandb online`, and keep logger=auto or logger=wandb."
)


@dataclass(frozen=True)
class Request:
    """One point to submit."""

    cfg: Config
    command: str
    overrides: Sequence[str]
    run: Run | None = None
    """The run to continue. Without one, training gets a new folder."""
    point_id: str = ""
    """For a point that makes no run."""
    swept: dict[str, str] | None = None


class Array(ABC):
    """The requests must agree on the cluster's resources, on `processes`, and on where output goes."""

    _script: str

    def __init__(self, requests: Sequence[Request], sweep: str, site: Site) -> None:
        self._requests, self._sweep, self._cfg = requests, sweep, requests[0].cfg
        self._name = f"{sweep}.{secrets.token_hex(2)}"
        self._output_root = self._cfg.output_root.absolute()
        self._relative = relative_folder(sweep, self._name)
        self._folder = self._output_root / self._relative
        self.site = site
        self._inputs = [input_files(request.cfg) for request in requests]
        for request in requests if self.site.host else ():
            refuse_local_references(request.cfg, str(self.site.host))

    @property
    def script(self) -> str:
        """Set-up lines may hold credentials. Only the scheduler gets those, on its standard input."""
        return without_secrets(self._script)

    @abstractmethod
    def check(self) -> None:
        """Refuse what the scheduler would, without submitting anything."""

    @abstractmethod
    def _enqueue(self) -> str:
        """Hand the script to the scheduler, and return the array's id."""

    def submit(self) -> list[SubmittedPoint]:
        with ExitStack() as undo:
            undo.callback(self._remove_folder)
            (self._folder / "logs").mkdir(parents=True)
            snapshot_code(self._folder / "code", [request.cfg for request in self._requests])
            runs = [self._pending_run(request, undo) for request in self._requests]
            submission = self._write_folder(runs)
            if self.site.host:
                self._push([run for run in runs if run])
            self.warn_without_wandb(pushed=True)
            try:
                array_id = self._enqueue()
            except (remote.Unreachable, KeyboardInterrupt):
                undo.pop_all()
                warn(f"Slurm may have taken the job {self._name} without answering, so its folders are kept.")
                raise
            undo.pop_all()
        submission = submission.model_copy(update={"array_id": array_id})
        write_submission(self._folder, submission)
        points = [SubmittedPoint(self._folder, submission, index) for index in range(len(runs))]
        infos = [run.submitted(point.job) for run, point in zip(runs, points, strict=True) if run]
        try:
            if real := [info for info in infos if not info.smoke]:
                Ledger(self._cfg.ledger_dir).publish(real)
        except (HardpanError, OSError) as error:
            warn(f"The jobs are submitted, but not in the ledger until the next mode=status: {error}")
        return points

    def warn_without_wandb(self, pushed: bool) -> None:
        """What counts is the login on the cluster, and a remote one can be asked only once the code is there."""
        wanted = self._cfg.mode == "train" and not self._cfg.smoke
        if not self.site.host:
            uses_wandb = wanted and {wandb_mode(request.cfg.logger) for request in self._requests} == {"online"}
        elif pushed:
            probe = remote.run_on(self.site, ["bash", "-l"], probe_script(self.site, self._there(self._folder)))
            if probe.returncode:
                cause = without_secrets(remote.last_line(probe.stderr))
                warn(f"The site file's python and setup fail on {self.site.host}, so jobs may too: {cause}")
                return
            uses_wandb = remote.last_line(probe.stdout) == "wandb"
        else:
            return
        if wanted and not uses_wandb:
            warn(_NO_WANDB.format(where=f" on {self.site.host}" if self.site.host else ""))

    def _pending_run(self, request: Request, undo: ExitStack) -> Run | None:
        if request.run:
            before = request.run.info()
            undo.callback(request.run.edit, lambda _: dict(before))
            if before.job and before.job.host != self.site.host:
                remote.fetch_checkpoint(request.run, self._output_root, None)
            request.run.set_state("PENDING", sweep=before.sweep or self._sweep)
            return request.run
        if request.cfg.mode != "train":
            return None
        parent = getattr(request.cfg.options, "init_from", None)
        run = create_run(request.cfg, command=request.command, sweep=self._sweep, swept=request.swept, parent=parent)
        undo.callback(shutil.rmtree, run.path, ignore_errors=True)
        return run

    def _write_folder(self, runs: Sequence[Run | None]) -> Submission:
        copies = [f"config_dirs/{index}" for index in range(len(self._cfg.config_dirs))]
        for source, copy in zip(self._cfg.config_dirs, copies, strict=True):
            snapshot_configs(Path(source), self._folder / copy)
        points = [
            Point(
                point_id=run.id if run else request.point_id,
                run_id=run.id if run else None,
                command=without_secrets(request.command),
                overrides=tuple(map(without_secrets, request.overrides)),
                config=on_every_text(request.cfg.to_dict(), without_secrets),
                paths=self._paths(inputs),
            )
            for request, run, inputs in zip(self._requests, runs, self._inputs, strict=True)
        ]
        submission = Submission(
            name=self._name,
            sweep=self._sweep,
            created=now(),
            cluster=self._cfg.choices["cluster"],
            host=self.site.host,
            config_name=self._cfg.config_name,
            config_dirs=tuple(copies),
            per_job=self._cfg.cluster.for_processes(self._cfg.processes, self._cfg.smoke).per_job(len(points)),
            points=tuple(points),
        )
        write_submission(self._folder, submission)
        write_text(self._folder / "job.sh", self.script)
        return submission

    def _paths(self, inputs: dict[str, Path]) -> dict[str, str]:
        if not self.site.host:
            return {"output_root": str(self._output_root), "ledger_dir": str(self._cfg.ledger_dir.absolute())}
        copies = {key: str(self._there(copy_input(file, self._folder / "inputs"))) for key, file in inputs.items()}
        root = self.site.root
        return copies | {"output_root": f"{root}/{remote.OUTPUTS}", "ledger_dir": f"{root}/{remote.LEDGER}"}

    def _push(self, runs: Sequence[Run]) -> None:
        # rsync leaves empty folders out, and Slurm does not make the folder of its logs.
        write_text(self._folder / "logs" / "README", "Slurm writes each job's output here.\n")
        patterns = [f"{self._relative}/***"]
        for run in runs:
            files = [run.path / "run.json", run.config_path]
            if (job := run.info().job) is None or job.host != self.site.host:
                files += [run.metrics_path, *list(run.checkpoints().values())[-1:]]
            patterns += [f"runs/{run.id}/{file.name}" for file in files]
        remote.push(self.site, self._output_root, patterns)

    def _there(self, path: Path) -> PurePath:
        """A path under `output_root`, as the cluster sees it."""
        root = self.site.root
        return PurePosixPath(root, remote.OUTPUTS, path.relative_to(self._output_root)) if root else path

    def _remove_folder(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._folder.parent.is_dir() and not any(self._folder.parent.iterdir()):
            self._folder.parent.rmdir()
