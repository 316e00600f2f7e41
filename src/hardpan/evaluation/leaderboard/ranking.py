"""Result files as rows of the page, ranked only under one contract hash and one case hash, and in distribution."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar, get_args

from hardpan.config import fingerprint
from hardpan.config.names import FINISHING_KINDS
from hardpan.config.schema.benchmark import Headline
from hardpan.evaluation.batch import Clip, find_clips
from hardpan.evaluation.leaderboard.columns import Column, Figure, cells, figure
from hardpan.evaluation.metrics.summary import BRIEF_KEYS, METRICS, Metric
from hardpan.evaluation.results import RESULT, outcome_kinds, policy_identity, read_header
from hardpan.storage.documents import FormatError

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
    finished = sum(summary["counts"][name] for name, kind in outcome_kinds(header).items() if kind in FINISHING_KINDS)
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


Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Case:
    """The results of one case, best first."""

    name: str
    hash: str
    headline: Metric
    out_of_distribution: bool
    entries: list[Entry]


@dataclass(frozen=True)
class Standing:
    policy_key: str
    rank: int | None
    mean_rank: float | None
    entries: list[Entry | None]
    """One for each case of the suite."""


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[Case]
    left_out: list[str]
    standings: list[Standing]


@dataclass(frozen=True)
class Board:
    """Everything under one contract hash."""

    contract: dict[str, Any]
    entries: list[Entry]
    cases: list[Case]
    suites: list[Suite]


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return dict(groups)


def rank_boards(entries: list[Entry]) -> list[Board]:
    """Rank `entries`, which come oldest first. The board with the most results that count comes first."""
    boards = []
    for members in grouped(entries, lambda entry: entry.contract["hash"]).values():
        cases = {hash_: _case(group) for hash_, group in grouped(members, lambda entry: entry.case_hash).items()}
        suites = [_suite(name, group, cases) for name, group in grouped(members, lambda entry: entry.suite).items()]
        in_order = sorted(cases.values(), key=lambda case: (case.out_of_distribution, case.name))
        ranked = sorted((suite for suite in suites if suite.cases), key=lambda suite: (-len(suite.cases), suite.name))
        boards.append(Board(members[-1].contract, members, in_order, ranked))
    return sorted(boards, key=lambda board: -sum(not entry.smoke for entry in board.entries))


def policy_labels(entries: list[Entry]) -> dict[str, str]:
    """Each policy's name. Where different policies share one, their keys tell them apart."""
    names = {entry.policy_key: entry.policy["name"] for entry in entries}
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} ({key[:6]})" for key, name in names.items()}


def _case(entries: list[Entry]) -> Case:
    newest = entries[-1]
    headline, beyond = newest.headline, any(entry.out_of_distribution for entry in entries)
    for results in grouped(entries, lambda entry: entry.policy_key).values():
        kept = max(reversed(results), key=lambda entry: not entry.smoke)
        for entry in results:
            entry.repeat = entry is not kept
    sign = 1 if headline.better == "lower" else -1
    costs = {
        entry: (entry.seldom_finishes, sign * value)
        for entry in entries
        if (value := entry.scores[headline.key].value) is not None and not (beyond or entry.repeat or entry.smoke)
    }
    for entry, rank in _ranks(costs).items():
        entry.rank = rank
    in_order = sorted(entries, key=lambda entry: (entry.rank is None, entry.rank, entry.repeat, entry.policy["name"]))
    return Case(newest.case_name, newest.case_hash, headline, beyond, in_order)


def _suite(name: str, entries: list[Entry], cases: dict[str, Case]) -> Suite:
    """Policies that sat every in-distribution case of the suite, by their mean rank among themselves."""
    # Where a case was redefined, its newest definition stands.
    newest = {entry.case_name: cases[entry.case_hash] for entry in entries}
    counted = list({case.hash: case for _, case in sorted(newest.items()) if not case.out_of_distribution}.values())
    results = [{entry.policy_key: entry for entry in case.entries if not entry.repeat} for case in counted]
    rows = {entry.policy_key: [sat.get(entry.policy_key) for sat in results] for entry in entries}
    complete = [key for key, row in rows.items() if all(entry and not entry.smoke for entry in row)]
    # A policy that never entered the soil has no depth error, and comes last on that case.
    by_case = [_ranks({key: sat[key].rank or float("inf") for key in complete}) for sat in results]
    means = {key: fmean(ranks[key] for ranks in by_case) for key in complete if by_case}
    ranks = _ranks(means)
    standings = [Standing(key, ranks.get(key), means.get(key), row) for key, row in rows.items() if any(row)]
    left_out = sorted(case.name for case in newest.values() if case.out_of_distribution)
    return Suite(name, counted, left_out, sorted(standings, key=lambda row: (row.rank is None, row.rank)))


def _ranks(costs: Mapping[Key, Any]) -> dict[Key, int]:
    """1 for the lowest cost. Equal costs share a rank."""
    in_order = sorted(costs.values())
    return {key: 1 + bisect_left(in_order, cost) for key, cost in costs.items()}
