"""Mirrors `metrics.jsonl` to W&B from a process of its own, where W&B can neither prompt, stall nor kill training.

The process follows the file until its standard input closes, which also happens when training is killed.
"""

import json
import math
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.output import warn
from hardpan.runs.folder import Run
from hardpan.runs.info import WandbRun
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.scalars import ITERATION, parse_row
from hardpan.runs.wandb_access import WandbMode, within
from hardpan.storage.redaction import on_every_text, shareable, without_secrets

_POLL_SECONDS = 1.0
# What a sweep agent or an enclosing W&B run exports would make this run join theirs.
_INHERITED_IDENTITY = ("WANDB_RUN_ID", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SERVICE")


class WandbMirror:
    """The trainer's handle on the mirroring process."""

    def __init__(self, run: Run, cfg: Config, mode: WandbMode) -> None:
        self._timeout = cfg.logger.timeout
        self._folder = run.path / "wandb"
        self._folder.mkdir(exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if name not in _INHERITED_IDENTITY}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        environment.setdefault("WANDB_ERROR_REPORTING", "false")
        with (self._folder / "mirror.log").open("ab") as output:
            self._process = subprocess.Popen(
                _command(run, mode),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,  # out of reach of Ctrl-C and of the terminal
            )

    def close(self, state: str) -> None:
        """Let the upload finish, for at most the logger's timeout."""
        try:
            self._process.communicate(state.encode(), timeout=self._timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        if self._process.returncode:
            warn(f"W&B may lack part of this run; metrics.jsonl has it all. See {self._folder}/mirror.log")
        elif any(self._folder.glob("offline-run-*")):
            folder = shlex.quote(str(self._folder))
            warn(f"W&B recorded this run offline. Upload it with: wandb sync {folder}/offline-run-*")


def _command(run: Run, mode: str) -> list[str]:
    # -P, since a folder named wandb in the working directory would hide the package.
    return [sys.executable, "-P", "-m", "hardpan.runs.wandb_mirror", str(run.path), mode]


def _mirror(run: Run, mode: str) -> None:
    cfg, environment = run.config(), dict(os.environ)
    try:
        remote = _start(run, cfg, mode)
    except Exception as error:
        if mode == "offline":
            raise
        print(f"W&B did not start, so it records offline: {without_secrets(str(error))}", flush=True)
        # A client that is still trying to connect cannot be reused, so this process starts afresh.
        os.execve(sys.executable, _command(run, "offline"), environment)
    if not remote.offline:
        link = WandbRun(path=f"{remote.entity}/{remote.project}/{remote.id}", url=remote.url)
        Ledger(cfg.ledger_dir).publish_or_warn(run.edit(lambda _: {"wandb": link}))
    state = _follow(run.metrics_path, remote)
    signal.alarm(math.ceil(cfg.logger.timeout))  # the trainer may be dead, and unable to end this process
    remote.summary["state"] = state
    remote.finish(exit_code=int(state == "FAILED"))


def _start(run: Run, cfg: Config, mode: str) -> Any:
    import wandb

    # Offline runs cannot resume. Each start replays the whole file instead, which makes earlier copies redundant.
    for earlier in (run.path / "wandb").glob("offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)
    info = run.info()
    entity, project = info.wandb.path.split("/")[:2] if info.wandb else (cfg.logger.entity, cfg.logger.project)
    start = partial(
        wandb.init,
        id=info.run_id,
        name=info.label or info.run_id,
        entity=entity,
        project=project,
        group=cfg.logger.group or info.sweep,
        notes=info.purpose,
        config=on_every_text(json.loads(json.dumps(cfg.to_dict(), default=str)), shareable),
        dir=run.path,
        mode="online" if mode == "online" else "offline",
        resume="allow" if mode == "online" else None,
        settings=wandb.Settings(
            finish_timeout=cfg.logger.timeout,
            finish_timeout_raises=True,
            x_stats_pid=os.getppid(),
            console="off",
            disable_git=True,
            x_disable_meta=True,
        ),
    )
    return within(cfg.logger.timeout, start) if mode == "online" else start()


def _follow(metrics: Path, remote: Any) -> str:
    """Send each row that W&B lacks, until training ends. Returns the state that it ended in."""
    # W&B cannot replace a step, so iterations that a resumed run repeats keep the values sent first.
    next_step = remote.step
    with metrics.open("rb") as file:
        pending = b""
        while True:
            ending = bool(select.select([sys.stdin], [], [], _POLL_SECONDS)[0])
            *lines, pending = (pending + file.read()).split(b"\n")
            for line in lines:
                if (row := parse_row(line, metrics)) and row[ITERATION] >= next_step:
                    remote.log(row, step=int(row[ITERATION]), commit=True)
                    next_step = row[ITERATION] + 1
            if ending:
                return sys.stdin.read() or "FAILED"


if __name__ == "__main__":
    # Slurm sends these to every process of a job. The trainer answers them, and then ends this one.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _mirror(Run(Path(sys.argv[1])), sys.argv[2])
