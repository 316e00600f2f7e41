"""A workspace on disk: `workspace.json`, which lists the segments under `legs`, and a map for each attempt."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from hardpan.config import Config, stored_config
from hardpan.config.files import with_home
from hardpan.errors import HardpanError, nearest_choice
from hardpan.storage.atomic import locked, remove_unfinished, write_text
from hardpan.storage.documents import Format, read_model, write_json
from hardpan.studies.workspace.maps import WORKSPACE_MAP, Patch, map_file, read_map, read_patch, write_map, write_patch
from hardpan.studies.workspace.records import Attempt, Journal, Segment
from hardpan.studies.workspace.scoop_ledger import as_csv, as_markdown
from hardpan.studies.workspace.site import Map, Site

WORKSPACE = Format(kind="workspace", version=1)
WORKSPACES_FOLDER = "workspaces"
_LEDGER_LAG = 20  # while a job runs, its ledger lacks at most one row in this many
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
        write_patch(self.folder / attempt.map_file, self.site.part(patch.cells), patch, attempt)
        self.attempts.append(attempt)
        self._patches.append(patch)
        # Rewriting it after every scoop would take a long job longer than digging does.
        if attempt.attempt % (1 + attempt.attempt // _LEDGER_LAG) == 0:
            self.write_ledger()

    def write_ledger(self) -> Path:
        """Returns the CSV file."""
        rows = self.journal.segments, self.attempts, {scoop.attempt for scoop in self.scoops}
        write_text(self.folder / "scoop_ledger.csv", as_csv(*rows))
        write_text(self.folder / "scoop_ledger.md", as_markdown(self.folder.name, *rows))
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
        _, patch, attempt = read_patch(path)
        if patch.first < 0 or self.site.ground[:, patch.cells].shape != patch.surface.shape:
            raise WORKSPACE_MAP.damaged(path, "it does not fit the site")
        if attempt is None or not 0 <= attempt.from_attempt < attempt.attempt == number:
            raise WORKSPACE_MAP.damaged(path, f"it is not attempt {number}")
        if not 1 <= attempt.segment <= len(self.journal.segments):
            raise WORKSPACE_MAP.damaged(path, f"{_JOURNAL} has no segment {attempt.segment}")
        return attempt, patch
