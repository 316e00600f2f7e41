"""A search with Hydra's Optuna sweeper: its name and folder, its start or restart, and its best point."""

import contextlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from hardpan.cli.command import Command
from hardpan.cli.search.record import FREE_KEYS, Compose, Record
from hardpan.cli.search.study import catch_up, own_storage, point_of, with_plain_messages
from hardpan.cli.search.trials import Trials
from hardpan.cli.sweep import Sweep, check_inputs
from hardpan.config import fingerprint
from hardpan.config.hydra import SweepLoader
from hardpan.config.overrides import Override
from hardpan.errors import HardpanError, Stopped
from hardpan.output import say
from hardpan.runs.folder import slug
from hardpan.storage.atomic import locked

_SCORED_MODES = ("train", "benchmark")


class _Enough(Exception):
    """Ends a rehearsal."""


class Search:
    def __init__(self, loader: SweepLoader, swept: dict[str, str], compose: Compose, sweep: Sweep) -> None:
        self._loader, self._arguments, self._compose, self._sweep = loader, list(swept.values()), compose, sweep
        self._sweeper: DictConfig = loader.config.hydra.sweeper
        self._settings = cast(dict[str, Any], OmegaConf.to_container(self._sweeper, resolve=True))
        ranges = {key: argument.partition("=")[2] for key, argument in swept.items()}
        self._space = {key: str(text) for key, text in ((self._settings["params"] or {}) | ranges).items()}
        for key in ("n_trials", "n_jobs"):
            if self._sweeper[key] < 1:
                raise HardpanError(f"hydra.sweeper.{key}={self._sweeper[key]}: must be at least 1.")
        if not self._space and not (self._settings["search_space"] or self._settings["custom_search_space"]):
            raise HardpanError('A search needs a range to choose from, as in "agent.clip=interval(0.1,0.3)".')

    def run(self, scratch: str, has_direction: bool) -> dict[str, Any]:
        """The sweeper saves its files in `scratch`. Returns what is known of the best point beyond those."""
        self._sweeper.direction = direction = _direction(self._settings["direction"], has_direction)
        self._space["hydra.sweeper.direction"] = direction
        with with_plain_messages():
            valid, refusals = self._rehearse()
            sample, first = valid[0]
            cfg = first.cfg
            if cfg.mode not in _SCORED_MODES or getattr(cfg.options, "resume", None):
                raise HardpanError("A search needs a success rate from each trial: a new run, or mode=benchmark.")
            file = self._sweep.take_name(self._name(first), cfg) / "search.json"
            if file.exists():
                Record.read(file).require_same_search(self._space, self._compose, file)
            elif refusals:
                raise refusals[0]
            if cfg.dry_run:
                self._sweep.start([command for _, command in valid])
                say(f"Those are the first of {self._sweeper.n_trials} trials. The others depend on their results.")
                if file.exists():
                    say(f"This search has begun before, and would go on from {file}")
                return {}
            refusal = f"The search {self._sweep.name} is running in another process. Stop that first."
            with locked(file.with_name(".search.lock"), wait=0, refusal=refusal):
                record = Record.read(file) if file.exists() else Record.new(self._space, sample, cfg)
                return self._go_on(record, file, Trials(record, file, cfg, self._compose, self._sweep), scratch)

    def _rehearse(self) -> tuple[list[tuple[Sequence[str], Command]], list[HardpanError]]:
        """Draw the first points from a study in memory, so that a mistake is refused before anything is written."""
        valid: list[tuple[Sequence[str], Command]] = []
        refusals: list[HardpanError] = []

        def check(points: Sequence[Sequence[str]]) -> list[Any]:
            for point in points:
                try:
                    check_inputs((command := self._compose(point)).cfg)
                    valid.append((point, command))
                except HardpanError as error:
                    refusals.append(error)
            if valid or len(refusals) >= 20:
                raise _Enough
            return [lambda: 0.0] * len(points)

        self._loader.launch, self._sweeper.storage = check, None
        with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(_Enough):
            self._loader.sweep(self._arguments, scratch)
        if not valid:
            raise refusals[0]
        return valid, refusals

    def _name(self, first: Command) -> str:
        """The same command gets the same name, whatever it says of the cluster or of the number of trials."""
        if name := getattr(first.cfg.options, "sweep", None) if first.cfg.mode == "train" else None:
            return str(name)
        if name := self._settings["study_name"]:
            return str(name) if re.fullmatch(r"[A-Za-z][\w.-]{0,63}", name, re.ASCII) else _short(name, name)
        typed = [one for one in map(Override.parse, first.overrides) if one.key not in first.swept]
        fixed = {one.key: one.text for one in typed if one.key.partition(".")[0] not in FREE_KEYS}
        subject = first.cfg.choices.get("experiment") if "experiment" not in first.swept else None
        return _short(subject or "search", fixed, self._space, self._settings["sampler"], first.cfg.config_name)

    def _go_on(self, record: Record, file: Path, trials: Trials, scratch: str) -> dict[str, Any]:
        is_new, database, sweeper = not file.exists(), file.with_name("study.db"), self._sweeper
        say(f"Search {self._sweep.name}. If it is interrupted, the same command goes on with it.")
        record.save(file)
        try:
            sweeper.storage = self._settings["storage"] or own_storage(database)
            sweeper.study_name = self._settings["study_name"] or self._sweep.name
            study = catch_up(sweeper, sweeper.direction, record, trials)
            self._loader.launch = lambda points: [(lambda score=score: score) for score in trials.scores(points)]
            self._loader.sweep(self._arguments, scratch)
        except (Stopped, KeyboardInterrupt) as stop:
            cancel = self._sweep.status_command.replace("mode=status", "mode=cancel", 1)
            jobs = f" Its jobs keep running. To end them: {cancel}" * any(file.parent.glob("*/submission.json"))
            document = {"sweep": self._sweep.name, "runs": _documents(record)}
            raise Stopped(f"The search is interrupted, and the same command goes on with it.{jobs}", document) from stop
        except HardpanError:
            if is_new and not trials.has_begun:  # The command that mends the mistake is then free to differ.
                file.unlink()
                database.unlink(missing_ok=True)
            raise
        finally:
            self._sweep.runs = _documents(record)
        point = point_of(study.best_trial, record)
        best = (point and record.entry(point).document) or {}
        return {"best_run": best.get("run_id"), "best_command": best.get("command")}


def _documents(record: Record) -> list[dict[str, Any]]:
    return [entry.document for entry in record.entries if entry.document]


def _short(subject: str, *identity: Any) -> str:
    return f"{slug(subject)}-{fingerprint(*identity)[:6]}"


def _direction(given: Any, is_chosen: bool) -> str:
    """Optuna's own default is to minimise, which would seek the worst policy."""
    if not is_chosen and not isinstance(given, str):
        return "maximize"
    if given not in ("maximize", "minimize", ["maximize"], ["minimize"]):
        raise HardpanError(f"hydra.sweeper.direction={given}: must be maximize or minimize, for the success rate.")
    return str(given if isinstance(given, str) else given[0])
