"""Mirrors `metrics.jsonl` to W&B from a process of its own, where W&B can neither prompt, stall nor kill training.

The process follows the file until its standard input closes, which also happens when training is killed.
"""

import json
import logging
import math
import multiprocessing
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hardpan.config import Config, fingerprint
from hardpan.output import warn
from hardpan.runs.folder import Run
from hardpan.runs.info import WandbRun
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.scalars import ITERATION, parse_row
from hardpan.runs.wandb_access import upload_command, wandb_mode, within
from hardpan.storage.redaction import on_every_text, shareable, without_secrets

_POLL_SECONDS = 1.0
_STDIN = 0  # multiprocessing replaces sys.stdin
_CLIENTS = 4  # that may be started one after another
_LONGEST_NAME = 128
_SIGNALS = (signal.SIGTERM, signal.SIGUSR2)
# What a sweep agent or an enclosing W&B run exports would make this run join theirs.
_INHERITED_IDENTITY = ("WANDB_RUN_ID", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SERVICE")


class WandbMirror:
    """The trainer's handle on the mirroring process."""

    def __init__(self, run: Run, cfg: Config) -> None:
        self._timeout = cfg.logger.timeout
        self._folder = run.path / "wandb"
        self._folder.mkdir(exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if name not in _INHERITED_IDENTITY}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        with (self._folder / "mirror.log").open("ab") as output, ExitStack() as restore:
            # The process inherits the mask, so Slurm's signals cannot end it even while it starts.
            restore.callback(
                signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
            )
            self._process = subprocess.Popen(
                # -P, since a folder named wandb in the working directory would hide the package.
                [sys.executable, "-P", "-m", "hardpan.runs.wandb_mirror", str(run.path)],
                stdin=subprocess.PIPE,
                stdout=output,
                env=environment,
                start_new_session=True,  # out of reach of Ctrl-C and of the terminal
            )

    def close(self) -> None:
        """Let the upload finish, for at most the logger's timeout."""
        try:
            self._process.communicate(timeout=self._timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        if self._process.returncode:
            warn(f"W&B may lack part of this run; metrics.jsonl has it all. See {self._folder}/mirror.log")
        elif upload := upload_command(self._folder.parent):
            warn(f"W&B recorded this run offline. Upload it with: {upload}")


def _supervise(run: Run) -> int:
    """Slurm's SIGTERM reaches every process, and W&B's service cannot ignore it. A new client sends what is missing."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    trainer, cfg = os.getppid(), run.config()
    # A warning about W&B's settings goes to the trainer's terminal, and all that follows to mirror.log.
    logging.basicConfig(format="warning: %(message)s")
    mode = wandb_mode(cfg.logger)
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    if mode is None:
        print("W&B is disabled, not installed, or nobody is logged in.")
        return 0
    for _ in range(_CLIENTS):
        client = multiprocessing.Process(target=_mirror, args=(run, cfg, mode, trainer))
        client.start()
        client.join()
        if client.exitcode in (0, -signal.SIGALRM):
            break
        mode = "offline" if client.exitcode == os.EX_UNAVAILABLE else mode
    return int(client.exitcode != 0)


def _mirror(run: Run, cfg: Config, mode: str, trainer: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    import wandb

    try:
        remote = _start(run, cfg, mode, trainer)
    except Exception as error:
        if mode == "offline":
            raise
        print(f"W&B did not start, so it records offline: {without_secrets(str(error))}", flush=True)
        os._exit(os.EX_UNAVAILABLE)  # a client that is still trying to connect would not end
    if not remote.offline:
        link = WandbRun(path=f"{remote.entity}/{remote.project}/{remote.id}", url=remote.url)
        Ledger(cfg.ledger_dir).publish_or_warn(run.edit(lambda _: {"wandb": link}))
    _follow(run.metrics_path, remote)
    signal.alarm(math.ceil(cfg.logger.timeout))  # the trainer may be dead, and unable to end this process
    state = remote.summary["state"] = run.info().state.replace("RUNNING", "FAILED")
    remote.finish(exit_code=int(state == "FAILED"))
    wandb.teardown()  # a child of multiprocessing runs no exit handlers


def _fitted(name: str | None) -> str | None:
    """Within the server's limit. Names that differ only beyond it stay apart."""
    return (
        name if name is None or len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}-{fingerprint(name)[:8]}"
    )


def _start(run: Run, cfg: Config, mode: str, trainer: int) -> Any:
    import wandb

    # Offline runs cannot resume. Each start replays the whole file instead, which makes earlier copies redundant.
    for earlier in (run.path / "wandb").glob("offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)
    info = run.info()
    entity, project = info.wandb.path.split("/")[:2] if info.wandb else (cfg.logger.entity, cfg.logger.project)
    start = partial(
        wandb.init,
        id=_fitted(info.run_id),
        name=_fitted(info.label or info.run_id),
        entity=entity,
        project=project,
        group=_fitted(cfg.logger.group or info.sweep),
        notes=info.purpose,
        config=on_every_text(json.loads(json.dumps(cfg.to_dict(), default=str)), shareable),
        dir=run.path,
        mode="online" if mode == "online" else "offline",
        resume="allow" if mode == "online" else None,
        settings=wandb.Settings(
            finish_timeout=cfg.logger.timeout,
            finish_timeout_raises=True,
            x_stats_pid=trainer,
            console="off",
            disable_git=True,
            x_disable_meta=True,
        ),
    )
    return within(cfg.logger.timeout, start) if mode == "online" else start()


def _follow(metrics: Path, remote: Any) -> None:
    """Send each row that W&B lacks, until training ends."""
    # W&B cannot replace a step, so iterations that a resumed run repeats keep the values sent first.
    next_step = remote.step
    with metrics.open("rb") as file:
        pending = b""
        while True:
            ending = bool(select.select([_STDIN], [], [], _POLL_SECONDS)[0])
            *lines, pending = (pending + file.read()).split(b"\n")
            for line in lines:
                if (row := parse_row(line, metrics)) and row[ITERATION] >= next_step:
                    remote.log(row, step=int(row[ITERATION]), commit=True)
                    next_step = row[ITERATION] + 1
            if ending:
                return


if __name__ == "__main__":
    sys.exit(_supervise(Run(Path(sys.argv[1]))))
