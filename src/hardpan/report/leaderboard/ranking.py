"""Ranks. Results are compared only under one contract hash and one case hash, and only in distribution."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, TypeVar

from hardpan.analysis.catalogue import Metric
from hardpan.report.leaderboard.entries import Entry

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
