"""Scoring the points of a search. Each runs once, however often it is drawn and however often the submitter starts."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardpan.cli.command import Command
from hardpan.cli.search.record import Compose, Entry, Record
from hardpan.cli.search.scores import scored
from hardpan.cli.search.waiting import Patience, as_they_end
from hardpan.cli.sweep import NO_RUN, Sweep, check_inputs
from hardpan.config import Config, fingerprint
from hardpan.errors import HardpanError, Stopped
from hardpan.output import as_plain_data, say, warn
from hardpan.runs.folder import list_runs
from hardpan.runs.jobs.recovery import find_unnoted_jobs
from hardpan.runs.jobs.remote import Unreachable
from hardpan.runs.jobs.submissions import submitted_points
from hardpan.storage.documents import FormatError

# A point that takes all of this machine's memory would otherwise end the search at every restart.
MAX_DEATHS = 3


class Trials:
    def __init__(self, record: Record, file: Path, cfg: Config, compose: Compose, sweep: Sweep) -> None:
        self._record, self._file, self._cfg, self._compose, self._sweep = record, file, cfg, compose, sweep
        self._name = file.parent.name

    @property
    def has_begun(self) -> bool:
        ended = any(entry.document for entry in self._record.entries)
        return ended or bool(self._sweep.runs) or any(self._file.parent.glob("*/submission.json"))

    def scores(self, points: Sequence[Sequence[str]]) -> list[float | None]:
        """None for a point that has failed or is invalid."""
        known = len(self._record.entries)
        entries = [self._record.entry(point) for point in points]
        self._record.save(self._file)
        unfinished = {tuple(entry.point): entry for entry in entries if entry.document is None}
        batch = [(entry, command) for entry in unfinished.values() if (command := self._command(entry))]
        self._find_runs([command for entry, command in batch if entry in self._record.entries[:known]])
        self._finish(batch)
        return [entry.document["score"] if entry.document else None for entry in entries]

    def _command(self, entry: Entry) -> Command | None:
        """An invalid corner of the search space must not cost the trials that are done."""
        try:
            command = self._compose(entry.point)
            check_inputs(command.cfg)
        except HardpanError as error:
            warn(f"A trial is skipped: {error}")
            return None
        command.point_id = fingerprint(self._record.began, entry.point)
        if self.has_begun:
            command.cfg = command.cfg.with_defaults({"cluster.smoke_gate": False})
        return command

    def _find_runs(self, commands: Sequence[Command]) -> None:
        """A point that has been started before goes on in its run's folder."""
        for run in list_runs(self._cfg.output_root) if commands else ():
            with suppress(FormatError):
                if (info := run.info()).sweep == self._name and info.created >= self._record.began:
                    for command in commands:
                        command.run_dir = run.path if command.swept == info.swept else command.run_dir

    def _finish(self, batch: list[tuple[Entry, Command]]) -> None:
        submitted = self._submit([command for _, command in batch])
        away = {_id_of(command): (entry, command) for entry, command in batch if _id_of(command) in submitted}
        for entry, command in batch:
            if _id_of(command) not in submitted:
                self._end(entry, command, self._run_here(entry, command))
        for point_id, document in as_they_end(self._cfg, self._name, list(away)):
            self._end(*away[point_id], document)

    def _submit(self, commands: list[Command]) -> set[str]:
        """Submit those that are meant for a cluster and have no job yet. Returns the ids of all that have one."""
        patience = Patience()
        while True:
            try:
                find_unnoted_jobs(self._cfg.output_root, self._name)
                known = {one.point.point_id for one in submitted_points(self._cfg.output_root, self._name)}
                if not (new := [one for one in commands if one.is_submitted and _id_of(one) not in known]):
                    return known
                # One array at a time, so that a failure leaves no doubt about which points have their jobs.
                new = [command for command in new if command.cfg.cluster == new[0].cfg.cluster]
                for command, document in zip(new, self._sweep.start(new), strict=True):
                    command.run_dir = document["run_dir"]
            except Unreachable as error:
                if not self.has_begun:  # more likely a wrong site file than a passing fault
                    raise
                patience.pause([str(error)])
                self._find_runs(commands)

    def _run_here(self, entry: Entry, command: Command) -> dict[str, Any]:
        if entry.deaths >= MAX_DEATHS:
            run = {"run_id": command.run_dir and command.run_dir.name, "run_dir": command.run_dir}
            return run | {"error": f"The search was killed {entry.deaths} times while it ran this point."}
        entry.deaths += 1  # in advance, since a killed process notes nothing
        self._record.save(self._file)
        try:
            return self._sweep.start([command])[0]
        except (Stopped, KeyboardInterrupt):
            entry.deaths -= 1
            self._record.save(self._file)
            raise

    def _end(self, entry: Entry, command: Command, document: dict[str, Any]) -> None:
        blank = NO_RUN | {"command": command.line}
        entry.document, entry.deaths = as_plain_data(scored(blank | document)), 0
        self._record.save(self._file)
        assert entry.document is not None
        name, error = entry.document["run_id"] or " ".join(entry.point), entry.document.get("error")
        if error:
            warn(f"{name} has no score. {error}")
        else:
            say(f"{name} scores {entry.document['score']:.1%}.")


def _id_of(command: Command) -> str:
    return command.run_dir.name if command.run_dir else command.point_id
