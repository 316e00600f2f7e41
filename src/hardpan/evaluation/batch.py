"""A batch folder: result files that any number of commands and jobs may add to, and the videos of their episodes."""

import re
import secrets
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from hardpan.config.root import with_added_keys
from hardpan.evaluation.results import (
    ARCHIVE_FOLDER,
    RESULT_PREFIX,
    Result,
    case_key,
    policy_identity,
    read_header,
    write_result,
)
from hardpan.runs.folder import dated_name, slug
from hardpan.runs.references import split_pin
from hardpan.storage.atomic import locked
from hardpan.storage.documents import FormatError
from hardpan.viewing import H264_SUFFIX, PLAIN_SUFFIX, VP9_SUFFIX

_SUFFIXES = (H264_SUFFIX, VP9_SUFFIX, PLAIN_SUFFIX)
_CLIP_NAME = re.compile(rf"(\d+)_(\w+?)({'|'.join(map(re.escape, _SUFFIXES))})")


@dataclass(frozen=True)
class Batch:
    folder: Path

    @classmethod
    def new(cls, output_root: Path, subject: str) -> "Batch":
        """A folder in the archive that no other command will pick. It is made with the first file."""
        name = dated_name(_file_name(subject))
        return cls(output_root.absolute() / ARCHIVE_FOLDER / name)

    @property
    def log_path(self) -> Path:
        return self.folder / "engine.log"

    def find(self, header: Result) -> Path | None:
        """The whole file that holds this policy's result for this contract, case and rubric, if there is one."""
        for path in sorted(self.folder.glob(f"{RESULT_PREFIX}{header['case']['name']}*.json")):
            stored = _readable_header(path)
            if stored is not None and _identity(stored) == _identity(header):
                return path
        return None

    def add(self, result: Result, *, name_policy: bool = False) -> Path:
        """Store a result. It replaces only an earlier one of its own, and sets a damaged file aside."""
        with locked(self.folder / ".lock", wait=120, refusal=f"Another process keeps {self.folder} locked."):
            path = self.find(result) or self._free_path(result, name_policy)
            write_result(path, result)
        return path

    def _free_path(self, result: Result, name_policy: bool) -> Path:
        plain = f"{RESULT_PREFIX}{result['case']['name']}"
        named = f"{plain}__{_file_name(result['policy']['name'])}"
        for attempt in count(1 if name_policy else 0):
            path = self.folder / f"{(plain, named)[attempt] if attempt < 2 else f'{named}_{attempt}'}.json"
            if path.exists() and _readable_header(path) is None:
                path.replace(path.with_suffix(f".{secrets.token_hex(2)}.unreadable"))
            if not path.exists():
                break
        return path


def _file_name(policy: str) -> str:
    """A long name is cut short, but never its iteration."""
    name, iteration = split_pin(policy)
    return slug(name) if iteration is None else f"{slug(name)}_{iteration}"


def _identity(result: Result) -> tuple[Any, ...]:
    benchmark = result["contract"]["hash"], result["case"]["name"], case_key(result), result.get("rubric")
    sim = with_added_keys({"sim": result.get("config", {}).get("sim")})
    return *policy_identity(result["policy"]), *benchmark, sim


def _readable_header(path: Path) -> Result | None:
    try:
        return read_header(path)
    except FormatError:
        return None


@dataclass(frozen=True)
class Clip:
    """One rendered episode. `entry` is its place in the result file, and `files` hold it in each encoding."""

    entry: int
    outcome: str
    files: list[Path] = field(default_factory=list)


def clip_stem(result_path: Path, entry: int, outcome: str) -> Path:
    """The path of an episode's videos and trajectory, less their suffixes."""
    return _folder(result_path) / f"{entry:04d}_{re.sub(r'[^a-zA-Z0-9]', '_', outcome)}"


def find_clips(result_path: Path) -> list[Clip]:
    clips: dict[str, Clip] = {}
    for path in sorted(_folder(result_path).glob("*"), key=lambda path: (path.name.endswith(VP9_SUFFIX), path.name)):
        if (name := _CLIP_NAME.fullmatch(path.name)) and path.is_file():
            clips.setdefault(name[1], Clip(int(name[1]), name[2])).files.append(path)
    return sorted(clips.values(), key=lambda clip: clip.entry)


def _folder(result_path: Path) -> Path:
    return result_path.parent / "videos" / (result_path.stem.removeprefix(RESULT_PREFIX).strip(".") or "_")
