"""A workspace on disk. The journal and the maps are its records; the ledger and the report are made from them."""

import contextlib
import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from hardpan.config.files import with_home
from hardpan.errors import HardpanError, nearest_choice
from hardpan.storage.atomic import locked, remove_unfinished, write_text
from hardpan.storage.documents import read_model, write_json
from hardpan.studies.workspace.records import (
    WORKSPACE,
    WORKSPACE_MAP,
    Attempt,
    Journal,
    Leg,
    Map,
    Site,
    map_file,
    read_map,
    write_map,
)
from hardpan.viewing.markdown import code, plain, table

_NOTES = {"problem": "What went wrong", "change": "What was changed", "reason": "Why"}
_HEADER = (
    *("attempt", "scoop", "reach [m]", "bearing [rad]", "outcome", "expected [m³]", "bucket [m³]", "removed [m³]"),
    *("left before [m³]", "left after [m³]", "design met", "RMSE [m]", "map"),
)


def write_scoop_ledger(folder: Path, legs: Sequence[Leg], attempts: Sequence[Attempt], kept: Sequence[Attempt]) -> Path:
    """`kept` are the attempts that led to the present map. Returns the CSV file."""
    numbers = {attempt.attempt for attempt in kept}
    write_text(folder / "scoop_ledger.csv", _as_csv(legs, attempts, numbers))
    write_text(folder / "scoop_ledger.md", _as_markdown(folder.name, legs, attempts, numbers))
    return folder / "scoop_ledger.csv"


def _as_csv(legs: Sequence[Leg], attempts: Sequence[Attempt], kept: set[int]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*Attempt.model_fields, "kept", *_NOTES])
    previous_leg = 0
    for attempt in attempts:
        notes = [getattr(legs[attempt.leg - 1], name) if attempt.leg != previous_leg else None for name in _NOTES]
        writer.writerow(map(_cell, [*attempt.model_dump().values(), int(attempt.attempt in kept), *notes]))
        previous_leg = attempt.leg
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.9g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _as_markdown(name: str, legs: Sequence[Leg], attempts: Sequence[Attempt], kept: set[int]) -> str:
    lines = [f"# Scoop ledger of {plain(name)}", ""]
    for number, leg in enumerate(legs, start=1):
        start = "the undug site"
        if leg.from_attempt:
            start = f"the map after scoop {attempts[leg.from_attempt - 1].scoop} (attempt {leg.from_attempt})"
        lines += [f"## Leg {number}: {plain(leg.policy)}", "", f"- Began {plain(leg.began)}, on {start}."]
        lines += [f"- {title}: {plain(note)}" for key, title in _NOTES.items() if (note := getattr(leg, key))]
        lines += [f"- Differs from the leg before: {', '.join(map(code, leg.changed))}"] if leg.changed else []
        rows = [_row(attempt, attempt.attempt in kept) for attempt in attempts if attempt.leg == number]
        lines += ["", *(table(_HEADER, rows) if rows else ["No attempts."]), ""]
    return "\n".join(lines)


def _row(attempt: Attempt, kept: bool) -> list[str]:
    volumes = attempt.expected_useful_m3, attempt.bucket_m3, attempt.removed_m3
    return [
        str(attempt.attempt),
        str(attempt.scoop) if kept else f"{attempt.scoop} (undone)",
        f"{attempt.aim_reach_m:.2f}",
        f"{attempt.aim_bearing_rad:.3f}",
        plain(attempt.outcome),
        *(f"{volume:.3f}" for volume in (*volumes, attempt.remaining_before_m3, attempt.remaining_after_m3)),
        f"{attempt.met_share:.0%}",
        f"{attempt.rmse_m:.3f}",
        code(attempt.map_file),
    ]


WORKSPACES_FOLDER = "workspaces"
_JOURNAL = "workspace.json"


def locate_workspace(reference: str, output_root: Path) -> Path:
    """By its name under the output root, its folder, or a file in that folder."""
    given, root = with_home(reference), output_root / WORKSPACES_FOLDER
    for folder in (root / reference, given, *([given.parent] if given.is_file() else [])):
        if (folder / _JOURNAL).is_file():
            return folder.absolute()
    names = [journal.parent.name for journal in root.glob(f"*/{_JOURNAL}")]
    raise HardpanError(
        f"resume={reference}: there is no such workspace. "
        + (nearest_choice(reference, sorted(names)[-10:]) if names else f"{root} holds none.")
    )


def interrupted_workspaces(output_root: Path, like: Leg) -> Iterator[Path]:
    """Those that were begun with this leg's recipe and label, never changed, and never came to an end. Newest first."""
    for path in sorted((output_root / WORKSPACES_FOLDER).glob(f"*/{_JOURNAL}"), reverse=True):
        try:
            journal = read_model(path, WORKSPACE, Journal)
        except HardpanError:
            continue
        alike = (leg.recipe == like.recipe and leg.config.get("label") == like.config["label"] for leg in journal.legs)
        if journal.stopped is None and all(alike):
            yield path.parent.absolute()


def holding(folder: Path) -> contextlib.AbstractContextManager[None]:
    return locked(folder / ".lock", wait=0, refusal=f"Another process is digging in {folder}.")


class Workspace:
    """Use it while `holding` its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = read_model(folder / _JOURNAL, WORKSPACE, Journal)
        self.site = read_map(folder / map_file(0))[0]
        self.attempts = [self._read_attempt(number) for number in range(1, self._last_saved() + 1)]
        for place in (folder, folder / "maps"):
            remove_unfinished(place, "")

    @classmethod
    def create(cls, folder: Path, site: Site, leg: Leg) -> "Workspace":
        write_map(folder / map_file(0), site, site.ground, None)
        write_json(folder / _JOURNAL, WORKSPACE, Journal(legs=[leg], stopped=None).model_dump())
        return cls(folder)

    @property
    def leg(self) -> Leg:
        return self.journal.legs[-1]

    @property
    def scoops(self) -> list[Attempt]:
        """The attempts that led to the present map, in order."""
        at_work = self.attempts and self.attempts[-1].leg == len(self.journal.legs)
        line, number = [], len(self.attempts) if at_work else self.leg.from_attempt
        while number:
            line.append(self.attempts[number - 1])
            number = line[-1].from_attempt
        return line[::-1]

    def attempt_of(self, scoop: int) -> int:
        scoops = self.scoops
        if scoop > len(scoops):
            raise HardpanError(f"from_scoop={scoop}: {self.folder.name} has the scoops 0 (undug) to {len(scoops)}.")
        return scoops[scoop - 1].attempt if scoop else 0

    def surface(self) -> Map:
        return read_map(self.folder / map_file(self.attempt_of(len(self.scoops))))[1]

    def begin_leg(self, leg: Leg) -> None:
        self._save(Journal(legs=[*self.journal.legs, leg], stopped=None))

    def add(self, attempt: Attempt, surface: Map) -> None:
        write_map(self.folder / attempt.map_file, self.site, surface, attempt)
        self.attempts.append(attempt)
        self.write_ledger()

    def write_ledger(self) -> Path:
        return write_scoop_ledger(self.folder, self.journal.legs, self.attempts, self.scoops)

    def mark_stopped(self, reason: str) -> None:
        self._save(Journal(legs=self.journal.legs, stopped=reason))

    def _save(self, journal: Journal) -> None:
        write_json(self.folder / _JOURNAL, WORKSPACE, journal.model_dump())
        self.journal = journal

    def _last_saved(self) -> int:
        """Going by the highest number makes a missing map an error, where counting would write over later ones."""
        numbers = (path.stem.removeprefix("attempt_") for path in self.folder.glob("maps/attempt_*.npz"))
        saved = [int(number) for number in numbers if number.isdecimal()]
        return max([*saved, *(leg.from_attempt for leg in self.journal.legs)])

    def _read_attempt(self, number: int) -> Attempt:
        path = self.folder / map_file(number)
        attempt = read_map(path)[2]
        if attempt is None or not 0 <= attempt.from_attempt < attempt.attempt == number:
            raise WORKSPACE_MAP.damaged(path, f"it is not attempt {number}")
        if not 1 <= attempt.leg <= len(self.journal.legs):
            raise WORKSPACE_MAP.damaged(path, f"{_JOURNAL} has no leg {attempt.leg}")
        return attempt
