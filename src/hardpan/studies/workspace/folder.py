"""A workspace on disk: a journal, a map for each attempt, and the ledger that is made from them.

An attempt's row and its map share one file, so neither is saved without the other. `maps/attempt_NNNN.npz` holds `x`,
`y`, `ground`, `target` and `surface` over the cells that were within reach, from its header's `first_cell` on.
Attempt 0 and `final_surface.npz` hold the whole site. `workspace.json` lists the segments under `legs`.

The ledger's columns are the fields of `Attempt`, with `leg` for `segment`. Then come `kept`, which is 0 for an attempt
that was gone back on, and the user's notes, on the first attempt after them.
"""

import contextlib
import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hardpan.config import Config, stored_config
from hardpan.config.files import with_home
from hardpan.errors import HardpanError, nearest_choice
from hardpan.storage.archives import Arrays, read_archive, write_archive
from hardpan.storage.atomic import locked, remove_unfinished, write_text
from hardpan.storage.documents import Format, read_model, write_json
from hardpan.studies.workspace.site import Frame, Map, Plan, Site
from hardpan.viewing.markdown import code, plain, table

WORKSPACE = Format(kind="workspace", version=1)
# A map of format 1 is a patch that covers the whole site.
WORKSPACE_MAP = Format(kind="workspace_map", version=2, max_megabytes=1024, migrations={1: lambda document: document})
WORKSPACES_FOLDER = "workspaces"
_LEDGER_LAG = 20  # while a job runs, its ledger lacks at most one row in this many
_JOURNAL = "workspace.json"
NOTES = {"problem": "What went wrong", "change": "What was changed", "reason": "Why"}
_HEADER = (
    *("attempt", "scoop", "reach [m]", "bearing [rad]", "outcome", "expected [m³]", "bucket [m³]", "removed [m³]"),
    *("left before [m³]", "left after [m³]", "design met", "RMSE [m]", "map"),
)


def _stored_name(field: str) -> str:
    """The files call a segment a leg."""
    return field.replace("segment", "leg")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    model_config |= ConfigDict(alias_generator=_stored_name, validate_by_name=True, serialize_by_alias=True)


class Segment(_Record):
    """A stretch of work by one policy under one config. Going back, or changing either, begins the next."""

    began: str
    from_attempt: int  # whose map it began on; 0 is the undug site
    policy: str
    reference: str  # loads the policy again
    config: dict[str, Any]
    recipe: str  # a hash of all that decides what a scoop does
    changed: list[str]  # since the segment before
    problem: str | None
    change: str | None
    reason: str | None
    finish_policy: str | None = None
    finish_outcomes: dict[str, str] = Field(default_factory=dict)  # the kinds of its own task's outcomes


class Journal(_Record):
    segments: list[Segment] = Field(min_length=1)
    stopped: str | None  # why; None while at work, and after a kill


class Attempt(_Record):
    """One row of the scoop ledger."""

    attempt: int  # counts all, also those that were gone back on
    scoop: int  # counts those that led to this map
    from_attempt: int
    segment: int
    policy: str
    aim_reach_m: float
    aim_bearing_rad: float
    outcome: str
    seconds: float
    expected_useful_m3: float  # what the planner hoped for
    bucket_m3: float  # at the end, also after a negative
    spilled_m3: float  # cut, and put back
    removed_m3: float  # gone from the map
    overdug_m3: float  # the part of that from below the design
    remaining_before_m3: float  # above the design. These five are the whole job's
    remaining_after_m3: float
    met_share: float
    rmse_m: float
    max_error_m: float
    map_file: str
    stand_x_m: float = 0.0  # the turn axis, in the job's frame
    stand_y_m: float = 0.0
    stand_height_m: float = 0.0
    finishing: bool = False  # by the finishing policy
    drive_seconds: float = 0.0  # to get to the stand
    swing_seconds: float = 0.0  # to the spoil heap and back
    energy_j: float | None = None  # the joints' work while digging; release 1 did not record it
    spoil_m3: float = 0.0  # as heaped, so swelled
    spoil_x_m: float = 0.0
    spoil_y_m: float = 0.0

    @property
    def useful_m3(self) -> float:
        return self.remaining_before_m3 - self.remaining_after_m3


def map_file(attempt: int) -> str:
    return f"maps/attempt_{attempt:04}.npz"


@dataclass(frozen=True)
class Patch:
    """The ground that an attempt left, over the cells that it could change."""

    first: int
    surface: Map
    firm: Map | None = None  # the top of the soil that was never loosened

    @property
    def cells(self) -> slice:
        return slice(self.first, self.first + self.surface.shape[1])

    def lay_on(self, surface: Map, firm: Map) -> None:
        surface[:, self.cells] = self.surface
        firm[:, self.cells] = self.surface if self.firm is None else self.firm


def write_map(path: Path, site: Site, surface: Map, attempt: Attempt | None) -> None:
    _write_patch(path, site, Patch(0, surface), attempt)


def read_map(path: Path) -> tuple[Site, Map, Attempt | None]:
    site, patch, attempt = _read_patch(path)
    return site, patch.surface, attempt


def _write_patch(path: Path, part: Site, patch: Patch, attempt: Attempt | None) -> None:
    header = {"cell_area": part.cell_area, "attempt": attempt and attempt.model_dump(), "first_cell": patch.first}
    arrays: Arrays = {"x": part.x, "y": part.y, "ground": part.ground, "target": part.target, "surface": patch.surface}
    arrays |= {} if patch.firm is None else {"firm": patch.firm}
    arrays |= {f"beside_{name}": values for name, values in vars(part.beside).items()} if part.beside else {}
    write_archive(path, WORKSPACE_MAP, header | {"frame": part.frame and part.frame.model_dump()}, arrays)


def _read_patch(path: Path) -> tuple[Site, Patch, Attempt | None]:
    header, arrays = read_archive(path, WORKSPACE_MAP)
    try:
        patch = Patch(int(header.get("first_cell", 0)), arrays.pop("surface"), arrays.pop("firm", None))
        beside = {name.removeprefix("beside_"): arrays.pop(name) for name in list(arrays) if "beside_" in name}
        frame = Frame.model_validate(header["frame"]) if header.get("frame") else None
        site = Site(
            cell_area=float(header["cell_area"]), frame=frame, beside=Plan(**beside) if beside else None, **arrays
        )
        for heights in (patch.surface, site.ground, site.target, *([] if patch.firm is None else [patch.firm])):
            if heights.shape != (len(site.y), len(site.x)) or heights.dtype != np.float32:
                raise ValueError("a map does not fit the grid")
        return site, patch, None if header["attempt"] is None else Attempt.model_validate(header["attempt"])
    except (KeyError, TypeError, ValueError) as error:
        raise WORKSPACE_MAP.damaged(path, str(error).splitlines()[0]) from error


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


def interrupted_workspaces(output_root: Path, like: Segment) -> Iterator[Path]:
    """Those with only this segment's recipe and label that never came to an end. Newest first."""
    for path in sorted((output_root / WORKSPACES_FOLDER).glob(f"*/{_JOURNAL}"), reverse=True):
        try:
            journal = read_model(path, WORKSPACE, Journal)
        except HardpanError:
            continue
        begun_as = {(segment.recipe, segment.config.get("label")) for segment in journal.segments}
        if journal.stopped is None and begun_as == {(like.recipe, like.config["label"])}:
            yield path.parent.absolute()


def holding(folder: Path) -> contextlib.AbstractContextManager[None]:
    return locked(folder / ".lock", wait=0, refusal=f"Another process is digging in {folder}.")


class Workspace:
    """Use it while `holding` its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = read_model(folder / _JOURNAL, WORKSPACE, Journal)
        self.site = read_map(folder / map_file(0))[0]
        saved = [self._read_attempt(number) for number in range(1, self._last_saved() + 1)]
        self.attempts, self._patches = [attempt for attempt, _ in saved], [patch for _, patch in saved]
        self._kinds: dict[int, Mapping[str, str]] = {}  # of outcomes, by segment
        for place in (folder, folder / "maps"):
            remove_unfinished(place, "")

    @classmethod
    def create(cls, folder: Path, site: Site, segment: Segment) -> "Workspace":
        write_map(folder / map_file(0), site, site.ground, None)
        write_json(folder / _JOURNAL, WORKSPACE, Journal(segments=[segment], stopped=None).model_dump())
        return cls(folder)

    @property
    def segment(self) -> Segment:
        return self.journal.segments[-1]

    @property
    def scoops(self) -> list[Attempt]:
        """The attempts that led to the present map, in order."""
        at_work = self.attempts and self.attempts[-1].segment == len(self.journal.segments)
        line, number = [], len(self.attempts) if at_work else self.segment.from_attempt
        while number:
            line.append(self.attempts[number - 1])
            number = line[-1].from_attempt
        return line[::-1]

    def config(self, segment: Segment | None = None) -> Config:
        """By default the present segment's."""
        return stored_config((segment or self.segment).config, self.folder)

    def outcome_kind(self, attempt: Attempt) -> str | None:
        """In the task that it was dug under."""
        if attempt.finishing:
            return self.journal.segments[attempt.segment - 1].finish_outcomes.get(attempt.outcome)
        if attempt.segment not in self._kinds:
            self._kinds[attempt.segment] = self.config(self.journal.segments[attempt.segment - 1]).task.outcome_kinds
        return self._kinds[attempt.segment].get(attempt.outcome)

    def negatives(self) -> list[Attempt]:
        return [scoop for scoop in self.scoops if self.outcome_kind(scoop) == "negative"]

    def attempt_of(self, scoop: int) -> int:
        scoops = self.scoops
        if scoop > len(scoops):
            raise HardpanError(f"from_scoop={scoop}: {self.folder.name} has the scoops 0 (undug) to {len(scoops)}.")
        return scoops[scoop - 1].attempt if scoop else 0

    def patch_of(self, attempt: Attempt) -> Patch:
        return self._patches[attempt.attempt - 1]

    def surface(self) -> Map:
        return self._maps()[0]

    def firm(self) -> Map:
        return self._maps()[1]

    def _maps(self) -> tuple[Map, Map]:
        surface, firm = self.site.ground.copy(), self.site.ground.copy()
        for scoop in self.scoops:
            self.patch_of(scoop).lay_on(surface, firm)
        return surface, firm

    def begin_segment(self, segment: Segment) -> None:
        self._save(Journal(segments=[*self.journal.segments, segment], stopped=None))

    def add(self, attempt: Attempt, patch: Patch) -> None:
        _write_patch(self.folder / attempt.map_file, self.site.part(patch.cells), patch, attempt)
        self.attempts.append(attempt)
        self._patches.append(patch)
        # Rewriting it after every scoop would take a long job longer than digging does.
        if attempt.attempt % (1 + attempt.attempt // _LEDGER_LAG) == 0:
            self.write_ledger()

    def write_ledger(self) -> Path:
        """Returns the CSV file."""
        rows = self.journal.segments, self.attempts, {scoop.attempt for scoop in self.scoops}
        write_text(self.folder / "scoop_ledger.csv", _as_csv(*rows))
        write_text(self.folder / "scoop_ledger.md", _as_markdown(self.folder.name, *rows))
        return self.folder / "scoop_ledger.csv"

    def mark_stopped(self, reason: str) -> None:
        self._save(Journal(segments=self.journal.segments, stopped=reason))

    def _save(self, journal: Journal) -> None:
        write_json(self.folder / _JOURNAL, WORKSPACE, journal.model_dump())
        self.journal = journal

    def _last_saved(self) -> int:
        """Going by the highest number makes a missing map an error, where counting would write over later ones."""
        numbers = (path.stem.removeprefix("attempt_") for path in self.folder.glob("maps/attempt_*.npz"))
        saved = [int(number) for number in numbers if number.isdecimal()]
        return max([*saved, *(segment.from_attempt for segment in self.journal.segments)])

    def _read_attempt(self, number: int) -> tuple[Attempt, Patch]:
        path = self.folder / map_file(number)
        _, patch, attempt = _read_patch(path)
        if patch.first < 0 or self.site.ground[:, patch.cells].shape != patch.surface.shape:
            raise WORKSPACE_MAP.damaged(path, "it does not fit the site")
        if attempt is None or not 0 <= attempt.from_attempt < attempt.attempt == number:
            raise WORKSPACE_MAP.damaged(path, f"it is not attempt {number}")
        if not 1 <= attempt.segment <= len(self.journal.segments):
            raise WORKSPACE_MAP.damaged(path, f"{_JOURNAL} has no segment {attempt.segment}")
        return attempt, patch


def _as_csv(segments: Sequence[Segment], attempts: Sequence[Attempt], kept: set[int]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*map(_stored_name, Attempt.model_fields), "kept", *NOTES])
    previous = 0
    for attempt in attempts:
        notes = [getattr(segments[attempt.segment - 1], key) if attempt.segment != previous else None for key in NOTES]
        writer.writerow(map(_cell, [*attempt.model_dump().values(), int(attempt.attempt in kept), *notes]))
        previous = attempt.segment
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.9g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _as_markdown(name: str, segments: Sequence[Segment], attempts: Sequence[Attempt], kept: set[int]) -> str:
    lines = [f"# Scoop ledger of {plain(name)}", ""]
    for number, segment in enumerate(segments, start=1):
        start = "the undug site"
        if segment.from_attempt:
            start = f"the map after scoop {attempts[segment.from_attempt - 1].scoop} (attempt {segment.from_attempt})"
        lines += [f"## Segment {number}: {plain(segment.policy)}", "", f"- Began {plain(segment.began)}, on {start}."]
        lines += [f"- {title}: {plain(note)}" for key, title in NOTES.items() if (note := getattr(segment, key))]
        if segment.changed:
            lines.append(f"- Differs from the segment before: {', '.join(map(code, segment.changed))}")
        rows = [_row(attempt, attempt.attempt in kept) for attempt in attempts if attempt.segment == number]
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
