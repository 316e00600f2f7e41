"""Result files as rows of the page, ranked only under one contract hash and one case hash, and in distribution."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from hardpan.config import fingerprint
from hardpan.config.names import FINISHING_KINDS, PLANAR_TASK
from hardpan.evaluation.batch import Clip, find_clips
from hardpan.evaluation.leaderboard.columns import Column, Figure, cell, figure, task_columns
from hardpan.evaluation.leaderboard.naming import case_in_words, contract_changes, name_cases, shipped_config
from hardpan.evaluation.metrics.summary import BRIEF_KEYS, METRICS, Metric, applies
from hardpan.evaluation.results import RESULT, Result, case_key, outcome_kinds, policy_identity, read_header
from hardpan.storage.documents import FormatError

# What a reader meets in a file whose fields are not as they were written.
MISTYPED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_MOST = 0.5

Key = TypeVar("Key", bound=Hashable)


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
    header: Result
    """Without its summary and configs, which a thousand results would make large."""
    created: str
    policy_key: str
    terrain_hash: str
    case_words: str
    smoke: bool
    episodes: int
    headline: Metric
    score: Figure
    seldom_finishes: bool
    columns: dict[str, list[tuple[int, Column]]]
    cells: dict[Column, str]
    """Of the columns that apply to its task."""
    bands: list[Band]
    clips: list[Clip]
    case_name: str = ""
    in_suite: bool = False
    """Its case is as its suite defines it."""
    repeat: bool = False
    """A newer result exists of the same policy, case and contract."""
    rank: int | None = None

    @property
    def flattered(self) -> bool:
        """A mean over steps in the soil says little when most episodes fail or time out."""
        return self.seldom_finishes and self.headline.key.startswith("in_soil_")

    @property
    def poor(self) -> bool:
        return self.seldom_finishes or (self.headline.unit == "share" and (self.score.value or 0) < _MOST)


def read_entries(paths: list[Path]) -> tuple[list[Entry], dict[Path, str]]:
    """The readable results, oldest first, and why each of the others was skipped."""
    entries, damaged = [], {}
    for path in paths:
        try:
            entries.append(_entry(path))
        except FormatError as error:
            damaged[path] = str(error)
        except MISTYPED as error:
            damaged[path] = str(RESULT.damaged(path, f"a field is missing or of the wrong type: {error}"))
    return sorted(entries, key=lambda entry: entry.created), damaged


def _entry(path: Path) -> Entry:
    header = read_header(path)
    case, summary, kinds = header["case"], header["summary"], outcome_kinds(header)
    finished = sum(summary["counts"][name] for name, kind in kinds.items() if kind in FINISHING_KINDS)
    columns = task_columns(tuple(kinds.items()))
    unused = {key for key in METRICS if not applies(key, header)}
    return Entry(
        path=path,
        header={key: value for key, value in header.items() if key not in ("summary", "config", "training")},
        created=str(header.get("created", "")),
        policy_key=fingerprint(*policy_identity(header["policy"])),
        terrain_hash=fingerprint(case["terrain"], case["partial_share"]),
        case_words=case_in_words(case),
        smoke=bool(header.get("smoke")),
        episodes=summary["episodes"],
        headline=METRICS[case["headline"]],
        score=figure(summary, case["headline"]),
        seldom_finishes=finished < _MOST * summary["episodes"],
        columns=columns,
        cells={
            one: cell(one.metric, one.read(summary), f"v{view}")
            for tab in columns.values()
            for view, one in tab
            if one.metric.key not in unused
        },
        bands=[_band(band, unused) for band in summary.get("cohesion_bands", ())],
        clips=find_clips(path),
    )


def _band(band: dict[str, Any], unused: set[str]) -> Band:
    figures = {key: Figure() if key in unused else figure(band, key) for key in BRIEF_KEYS}
    return Band(int(band["low"]), int(band["cohesion"]), int(band["episodes"]), figures)


@dataclass(frozen=True, eq=False)
class Case:
    """The results of one case, best first."""

    name: str
    hash: str
    words: str
    headline: Metric
    out_of_distribution: bool
    entries: list[Entry]
    winners: list[Entry]


@dataclass(frozen=True)
class Row:
    policy_key: str
    rank: int | None
    mean_rank: float | None
    entries: list[Entry | None]
    """One for each case of the ranking."""


@dataclass(frozen=True)
class Ranking:
    """Of a suite, or of one case that no suite defines."""

    suite: str | None
    cases: list[Case]
    unplayed: list[str]
    rows: list[Row]
    winners: list[Entry]


@dataclass
class Board:
    """Everything under one contract hash."""

    contract: dict[str, Any]
    title: str
    entries: list[Entry]
    cases: list[Case]
    rankings: list[Ranking]
    apart: "tuple[Board, list[str]] | None" = None
    """The most similar board above it, and what differs."""


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return dict(groups)


def rank_boards(entries: list[Entry]) -> list[Board]:
    """Rank `entries`, which come oldest first. The board with the most results that count comes first."""
    boards = [_board(members) for members in grouped(entries, lambda one: one.header["contract"]["hash"]).values()]
    boards.sort(key=lambda board: -sum(not entry.smoke for entry in board.entries))
    for place, board in enumerate(boards):
        above = [(other, contract_changes(other.contract, board.contract)) for other in boards[:place]]
        board.apart = min(above, key=lambda pair: len(pair[1]), default=None)
    return boards


def _board(entries: list[Entry]) -> Board:
    for entry, named in zip(entries, name_cases([entry.header for entry in entries]), strict=True):
        entry.case_name, entry.in_suite = named
    cases = [_case(group) for group in grouped(entries, lambda entry: case_key(entry.header)).values()]
    cases.sort(key=lambda case: (case.out_of_distribution, not any(one.in_suite for one in case.entries), case.name))
    ranked = [case for case in cases if not case.out_of_distribution]
    suites = grouped((entry for entry in entries if entry.in_suite), lambda entry: str(entry.header.get("suite")))
    rankings = []
    for suite, members in suites.items():
        if own := [case for case in ranked if not set(members).isdisjoint(case.entries)]:
            rankings.append(_ranking(suite, own, members))
    rankings.sort(key=lambda ranking: (-len(ranking.cases), ranking.suite))
    aside = [case for case in ranked if not any(entry.in_suite for entry in case.entries)]
    rankings += [_ranking(None, [case], case.entries) for case in aside]
    # Names are no part of the hash, so one contract may go by several.
    contracts = [entry.header["contract"] for entry in entries]
    names = [(one["name"], one["task"], one["machine"]["name"]) for one in contracts]
    title = "{1} on {2}, contract {0}".format(*(" / ".join(dict.fromkeys(part)) for part in zip(*names, strict=True)))
    return Board(contracts[0], title, entries, cases, rankings)


def _case(entries: list[Entry]) -> Case:
    first = entries[0]
    hash_, _, beyond = case_key(first.header)
    for results in grouped(entries, lambda entry: entry.policy_key).values():
        kept = max(reversed(results), key=lambda entry: not entry.smoke)
        for entry in results:
            entry.repeat = entry is not kept
        # A repeat plays the same episodes, so their videos stay on the ranked row.
        clips = {clip.entry: clip for entry in [*results, kept] for clip in entry.clips}
        kept.clips = [clip for _, clip in sorted(clips.items())]
    sign = 1 if first.headline.better == "lower" else -1
    costs = {
        entry: (entry.flattered, sign * entry.score.value)
        for entry in entries
        if entry.score.value is not None and not (beyond or entry.repeat or entry.smoke)
    }
    ranks = _ranks(costs)
    for entry, rank in ranks.items():
        entry.rank = rank
    in_order = sorted(entries, key=lambda one: (one.rank is None, one.rank, one.repeat, one.header["policy"]["name"]))
    return Case(first.case_name, hash_, first.case_words, first.headline, beyond, in_order, _winners(ranks))


def _ranking(suite: str | None, cases: list[Case], entrants: list[Entry]) -> Ranking:
    """Policies that played every case, by their mean rank among themselves. Other entrants follow without a rank."""
    results = [{entry.policy_key: entry for entry in case.entries if not entry.repeat} for case in cases]
    complete = [key for key in results[0] if all(key in played and not played[key].smoke for played in results)]
    # A policy that never entered the soil has no depth error, and comes last on that case.
    by_case = [_ranks({played[key]: played[key].rank or float("inf") for key in complete}) for played in results]
    means = {key: fmean(ranks[played[key]] for ranks, played in zip(by_case, results, strict=True)) for key in complete}
    ranks = _ranks(means)
    keys = dict.fromkeys([*sorted(ranks, key=ranks.__getitem__), *(entry.policy_key for entry in entrants)])
    rows = [Row(key, ranks.get(key), means.get(key), [played.get(key) for played in results]) for key in keys]
    shipped = cfg.suite.cases if suite and (cfg := shipped_config(suite, PLANAR_TASK)) else {}
    expected = {name for name, case in shipped.items() if not case.is_out_of_distribution}
    unplayed = sorted(expected - {case.name for case in cases})
    winners = [entry for ranks in by_case for entry in _winners(ranks)]
    return Ranking(suite, cases, unplayed, [row for row in rows if any(row.entries)], winners)


def _winners(ranks: Mapping[Entry, int]) -> list[Entry]:
    """To win, a result must be ahead of another, and be good in itself."""
    contested = max(ranks.values(), default=1) > 1
    return [entry for entry, rank in ranks.items() if contested and rank == 1 and not entry.poor]


def _ranks(costs: Mapping[Key, Any]) -> dict[Key, int]:
    """1 for the lowest cost. Equal costs share a rank."""
    in_order = sorted(costs.values())
    return {key: 1 + bisect_left(in_order, cost) for key, cost in costs.items()}
