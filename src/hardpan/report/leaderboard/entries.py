"""Result files as rows of the page. Whatever a damaged file could break happens here, one file at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from hardpan.analysis.catalogue import METRICS, Metric
from hardpan.analysis.sittings import policy_identity
from hardpan.analysis.summary import BRIEF_KEYS
from hardpan.config import fingerprint
from hardpan.config.names import FINISHES
from hardpan.config.schema.suite import Headline
from hardpan.formats.clips import Clip, find_clips
from hardpan.formats.documents import FormatError
from hardpan.formats.result import RESULT, read_header
from hardpan.report.leaderboard.columns import Column, Figure, cells, figure

_HEADLINES = {key: METRICS[key] for key in get_args(Headline)}
_LEAST_FINISHED = 0.5


@dataclass(frozen=True)
class Band:
    """The episodes whose cohesion [Pa] lies in the band that begins at `low`."""

    low: float
    cohesion: float
    episodes: int
    figures: dict[str, Figure]


@dataclass(eq=False)
class Entry:
    path: Path
    created: str
    suite: str
    contract: dict[str, Any]
    case_name: str
    case_hash: str
    terrain_hash: str
    out_of_distribution: bool
    smoke: bool
    policy: dict[str, Any]
    policy_key: str
    episodes: int
    headline: Metric
    scores: dict[str, Figure]
    """By each metric that can be a headline."""
    seldom_finishes: bool
    """Its headline is a mean over steps in the soil, which says little when most episodes fail or time out."""
    cells: dict[Column, str]
    bands: list[Band]
    clips: list[Clip]
    repeat: bool = False
    """A newer result exists of the same policy, case and contract."""
    rank: int | None = None


def read_entries(paths: list[Path]) -> tuple[list[Entry], dict[Path, str]]:
    """The readable results, oldest first, and why each of the others was skipped."""
    entries, damaged = [], {}
    for path in paths:
        try:
            entries.append(_entry(path))
        except FormatError as error:
            damaged[path] = str(error)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            damaged[path] = str(RESULT.damaged(path, f"a field is missing or of the wrong type: {error}"))
    return sorted(entries, key=lambda entry: entry.created), damaged


def _entry(path: Path) -> Entry:
    header = read_header(path)
    policy, case, summary = header["policy"], header["case"], header["summary"]
    headline = _HEADLINES[case["headline"]]
    finished = sum(summary["counts"].get(outcome, 0) for outcome in FINISHES)
    return Entry(
        path=path,
        created=str(header.get("created", "")),
        suite=str(header.get("suite", "")),
        contract=header["contract"],
        case_name=case["name"],
        case_hash=case["hash"],
        terrain_hash=fingerprint(case["terrain"], case.get("partial_share")),
        out_of_distribution=header["out_of_distribution"],
        smoke=bool(header.get("smoke")),
        policy=policy,
        policy_key=fingerprint(*policy_identity(policy)),
        episodes=summary["episodes"],
        headline=headline,
        scores={key: figure(summary, key) for key in _HEADLINES},
        seldom_finishes=headline.key.startswith("in_soil_") and finished < _LEAST_FINISHED * summary["episodes"],
        cells=cells(summary),
        bands=[_band(band) for band in summary.get("cohesion_bands", ())],
        clips=find_clips(path),
    )


def _band(band: dict[str, Any]) -> Band:
    figures = {key: figure(band, key) for key in BRIEF_KEYS}
    return Band(int(band["low"]), int(band["cohesion"]), int(band["episodes"]), figures)
