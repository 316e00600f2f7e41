"""What people concluded. A note is stored once for each run that it names, and read here as one finding."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from hardpan.runs.ledger.records import History, Note

_ONE_COMMAND = timedelta(minutes=1)


@dataclass(frozen=True)
class Subject:
    """What a section of the ledger is about: a sweep, or a run that belongs to none."""

    sweep: str | None
    runs: tuple[History, ...]  # oldest first

    @property
    def name(self) -> str:
        return self.sweep or self.runs[0].launch.run_id

    @property
    def questions(self) -> list[str]:
        return list(dict.fromkeys(filter(None, ((run.launch.purpose or "").strip() for run in self.runs))))


@dataclass(frozen=True)
class Finding:
    note: Note
    run_ids: tuple[str, ...]
    of_the_whole: bool  # about its subject, and not just some of its runs


def subjects(runs: Iterable[History]) -> list[Subject]:
    """The one with the latest launch comes last."""
    groups: dict[tuple[str | None, str | None], list[History]] = {}
    for run in sorted(runs, key=lambda run: (run.launch.at, run.launch.run_id)):
        key = (run.launch.sweep, None) if run.launch.sweep else (None, run.launch.run_id)
        groups[key] = groups.pop(key, [])
        groups[key].append(run)
    return [Subject(sweep, tuple(members)) for (sweep, _), members in groups.items()]


def findings(subject: Subject) -> list[Finding]:
    """Oldest first. Older notes do not name their sweep, but lie on every run that it had by then."""
    notes = [record for run in subject.runs for record in run.records if type(record) is Note]
    commands: dict[tuple[str, str], list[list[Note]]] = defaultdict(list)
    for note in sorted(notes, key=lambda note: (note.at, note.run_id)):
        alike = commands[note.author, note.text]
        if not alike or not of_one_command(alike[-1][-1], note):
            alike.append([])
        alike[-1].append(note)
    found = []
    for copies in (copies for alike in commands.values() for copies in alike):
        noted = dict.fromkeys(note.run_id for note in copies)
        whole = all(run.launch.run_id in noted or run.launch.at > copies[0].at for run in subject.runs)
        named = subject.sweep is not None and any(note.sweep == subject.sweep for note in copies)
        found.append(Finding(copies[-1], tuple(noted), whole or named))
    return sorted(found, key=lambda finding: finding.note.at)


def of_one_command(first: Note, second: Note) -> bool:
    return (first.author, first.text) == (second.author, second.text) and second.at - first.at <= _ONE_COMMAND


def conclusion(found: Sequence[Finding]) -> Finding | None:
    """The newest finding about a whole subject, which replaces those before it."""
    return next((finding for finding in reversed(found) if finding.of_the_whole), None)
