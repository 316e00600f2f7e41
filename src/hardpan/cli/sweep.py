"""Starting the points of a sweep: one after another on this machine, or submitted together."""

import contextlib
import io
import secrets
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hardpan.cli.command import Command
from hardpan.config import Config
from hardpan.config.own_modules import modules_named_by, require_allowed
from hardpan.errors import HardpanError, ModeFailed, Stopped
from hardpan.output import say
from hardpan.runs.folder import Run, slug
from hardpan.runs.info import now
from hardpan.runs.jobs.array import Request
from hardpan.runs.jobs.control import to_resubmit
from hardpan.runs.jobs.submissions import SWEEPS
from hardpan.runs.jobs.submit import submit, with_its_run
from hardpan.runs.options import ResubmitOptions

NO_RUN = {"run_id": None, "job_id": None, "run_dir": None}


@dataclass
class Sweep:
    name: str | None = None
    runs: list[dict[str, Any]] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    status_command: str = ""
    folder: Path | None = None

    def take_name(self, name: str, cfg: Config) -> Path:
        self.name, self.status_command = name, cfg.next_command("mode=status", f"sweep={name}")
        self.folder = cfg.output_root.absolute() / SWEEPS / name
        return self.folder

    def start(self, commands: Sequence[Command]) -> list[dict[str, Any]]:
        """Run or submit the commands, and return a document for each. A point that fails does not stop the rest."""
        self.name = self.name or _name_for(commands[0].cfg)
        self.take_name(self.name, commands[0].cfg)
        requests = {index: _request(command) for index, command in enumerate(commands) if command.is_submitted}
        for index, command in enumerate(commands):
            check_inputs(requests[index].cfg if index in requests else command.cfg)
        documents: dict[int, dict[str, Any]] = {}
        if requests:
            submitted, scripts = submit(list(requests.values()), self.name, _run_silently)
            documents = dict(zip(requests, submitted, strict=True))
            self.runs += submitted
            self.scripts += scripts
        for index, command in enumerate(commands):
            if index not in documents:
                say(f"[{index + 1}/{len(commands)}] {command.line}" if len(commands) > 1 else command.line)
                documents[index] = self._run_here(command)
                self.runs.append(documents[index])
        names = [" ".join(f"{key}={value}" for key, value in command.swept.items()) for command in commands]
        if table := commands[0].cfg.options.sweep_table([(name, documents[index]) for index, name in enumerate(names)]):
            say(table)
        return [documents[index] for index in range(len(commands))]

    def finish(self) -> dict[str, Any]:
        if failed := [run for run in self.runs if "error" in run]:
            summary = f"{len(failed)} of {len(self.runs)} points of sweep {self.name} failed."
            raise ModeFailed(f"{summary} The first: {failed[0]['error']}", self._document())
        if any(run["run_id"] or run["job_id"] for run in self.runs):
            say(f"Follow it with: {self.status_command}")
        return self._document()

    def _document(self) -> dict[str, Any]:
        return {"sweep": self.name, "runs": self.runs} | ({"script": "\n".join(self.scripts)} if self.scripts else {})

    def _run_here(self, command: Command) -> dict[str, Any]:
        command.sweep = self.name
        planned = NO_RUN | {"command": command.line}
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


def check_inputs(cfg: Config) -> None:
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


def _request(command: Command) -> Request:
    run = Run(command.run_dir) if command.run_dir else None
    return with_its_run(Request(command.cfg, command.line, command.overrides, run, command.point_id, command.swept))


def _command(request: Request) -> Command:
    run_dir = request.run.path if request.run else None
    return Command(request.cfg, request.overrides, request.command, run_dir=run_dir, point_id=request.point_id)


def _run_silently(request: Request) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        _command(request).run()


def run_resubmit(cfg: Config, options: ResubmitOptions) -> dict[str, Any]:
    if not (requests := to_resubmit(cfg, options)):
        say("Nothing has failed. To continue a cancelled run, name it in runs=[...].")
        return {"sweep": options.sweep, "runs": []}
    sweep = Sweep(options.sweep or next(request.run.info().sweep for request in requests if request.run))
    sweep.start([_command(request) for request in requests])
    return sweep.finish()
