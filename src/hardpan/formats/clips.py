"""Where a batch keeps the videos of its episodes. The file names are the only index, so none can go stale."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hardpan.formats.result import RESULT_PREFIX

H264_SUFFIX, VP9_SUFFIX, PLAIN_SUFFIX = "_h264.mp4", "_vp9.webm", ".mp4"

_SUFFIXES = (H264_SUFFIX, VP9_SUFFIX, PLAIN_SUFFIX)
_NAME = re.compile(rf"(\d+)_(\w+?)({'|'.join(map(re.escape, _SUFFIXES))})")


@dataclass(frozen=True)
class Clip:
    """One filmed episode. `entry` is its place in the result file, and `files` hold it in each encoding."""

    entry: int
    outcome: str
    files: list[Path] = field(default_factory=list)


def clip_stem(result_path: Path, entry: int, outcome: str) -> Path:
    """The path of an episode's videos and trajectory, less their suffixes."""
    return _folder(result_path) / f"{entry:04d}_{re.sub(r'[^a-zA-Z0-9]', '_', outcome)}"


def find_clips(result_path: Path) -> list[Clip]:
    clips: dict[str, Clip] = {}
    for path in sorted(_folder(result_path).glob("*"), key=lambda path: (path.name.endswith(VP9_SUFFIX), path.name)):
        if (name := _NAME.fullmatch(path.name)) and path.is_file():
            clips.setdefault(name[1], Clip(int(name[1]), name[2])).files.append(path)
    return sorted(clips.values(), key=lambda clip: clip.entry)


def _folder(result_path: Path) -> Path:
    return result_path.parent / "videos" / (result_path.stem.removeprefix(RESULT_PREFIX).strip(".") or "_")
