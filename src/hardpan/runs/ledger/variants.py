"""A sweep's table: one row for each variant, which is the runs that were launched alike but for the seed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hardpan.runs.ledger.records import DWELL, Benchmark, CaseScore, History, Launch
from hardpan.runs.ledger.wording import LABELS, case_name, contract_name, counted, figure, label, setting
from hardpan.viewing.markdown import code, plain, table

_MOST_VARIANTS, _MOST_CASES, _MOST_KEYS, _LONGEST_SETTING = 24, 8, 4, 90
# These say where a run trains, what it is called or what it is benchmarked on.
_NOT_THE_RECIPE = {
    *("seed", "label", "purpose", "sweep", "output_root", "ledger_dir", "json", "cluster", "device", "threads"),
    *("logger", "save_interval", "contract", "suite"),
}
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")

Settings = dict[str, str]  # `key=value`, by key


def words(command: str) -> list[str]:
    """Each with the quotes that it was recorded with."""
    return _WORD.findall(command)


@dataclass
class _Variant:
    settings: Settings
    runs: list[History]

    @cached_property
    def benchmarks(self) -> list[Benchmark]:
        """Oldest first, of the last iteration at which most runs have one. A repeat of a seed is no new evidence."""
        played = [record for run in self.runs for record in run.records if type(record) is Benchmark and record.scores]
        reach = Counter(iteration for iteration, _ in {(one.iteration, self.draws[one.run_id]) for one in played})
        iteration = max(reach, key=lambda iteration: (reach[iteration], iteration), default=None)
        return sorted((one for one in played if one.iteration == iteration), key=lambda one: one.at)

    @cached_property
    def draws(self) -> dict[str, str]:
        """By run id, what makes a run an independent sample."""
        launches = (run.launch for run in self.runs)
        return {one.run_id: f"{one.departures.get('seed', one.swept.get('seed', 0))} {one.parent}" for one in launches}


@dataclass(frozen=True)
class _Row:
    name: str
    seeds: int  # that were launched
    played: Benchmark | None  # stands for its iteration and its contract
    scores: dict[str, list[CaseScore]]  # by case, one for each seed

    @property
    def pooled(self) -> int:
        return max(map(len, self.scores.values()), default=0)

    def values(self, case: str, key: str) -> list[float]:
        return [score.figures[key] for score in self.scores.get(case, ()) if key in score.figures]

    def cell(self, case: str, keys: Sequence[str]) -> str:
        shown = [
            figure(key, values) + (f" (n={len(values)})" if len(values) < self.pooled else "")
            for key in keys
            if (values := self.values(case, key))
        ]
        return "<br>".join(shown) or "-"


def variant_table(runs: Sequence[History], launches: Mapping[str, Launch]) -> list[str]:
    """With the sentence that explains it. `launches` are those of the whole ledger, which hold the runs' parents."""
    variants = _variants(runs, launches)
    if not any(variant.benchmarks for variant in variants):
        return []
    rows = _rows(variants)
    cases: dict[str, CaseScore] = {}
    for score in (scores[-1] for row in rows for scores in row.scores.values()):
        cases[score.name] = score if score.name not in cases or score.headline else cases[score.name]
    players = Counter(case for row in rows for case in row.scores)
    first, *others = sorted(cases, key=lambda case: (-players[case], case != "default"))
    others = [case for case in others if players[case] > 1 or players[first] == 1][:_MOST_CASES]
    unshown = len(cases) - 1 - len(others)
    left_out = [f"The audits hold {counted(unshown, 'more case')}."] * bool(unshown)
    if len(rows) > _MOST_VARIANTS:
        left_out.append(f"These are the {_MOST_VARIANTS} most successful of {len(rows):,} variants.")
        rows = sorted(rows, key=lambda row: -_mean(row.values(first, "success_rate")))[:_MOST_VARIANTS]

    keys = dict.fromkeys([*LABELS, cases[first].headline or DWELL])
    columns = [(label(key), first, [key]) for key in keys if any(row.values(first, key) for row in rows)]
    for case in others:
        wanted = dict.fromkeys(["success_rate", cases[case].headline or DWELL])
        shown = [key for key in wanted if any(row.values(case, key) for row in rows)]
        columns.append(("<br>".join([f"{case_name(cases[case])}:", *map(label, shown)]), case, shown))

    contracts = {row.played.contract_hash: contract_name(row.played, quote=_in_cell) for row in rows if row.played}
    cells = (
        [
            row.name,
            str(row.pooled) + (f" of {row.seeds}" if row.pooled < row.seeds else ""),
            str(row.played.iteration) if row.played else "-",
            *[contracts[row.played.contract_hash] if row.played else "-"] * (len(contracts) > 1),
            *(row.cell(case, shown) for _, case, shown in columns),
        ]
        for row in rows
    )
    header = ["Variant", "Seeds", "Iteration", *["Contract"] * (len(contracts) > 1), *(title for title, *_ in columns)]
    spread = "Mean ± standard deviation over seeds" if any(row.pooled > 1 for row in rows) else "One seed each"
    played = (
        f"Contract {next(iter(contracts.values()))}, {counted(cases[first].episodes, 'episode')} a seed."
        if len(contracts) == 1
        else "**Rows of different contracts played different episodes.**"
    )
    where = f"on the case {case_name(cases[first])}" + " unless a column names another" * bool(others)
    return [*table(header, cells), "", " ".join([f"{spread}, {where}.", played, *left_out])]


def _variants(runs: Sequence[History], launches: Mapping[str, Launch]) -> list[_Variant]:
    swept = {key for run in runs for key in run.launch.swept}
    variants: dict[str, _Variant] = {}
    for run in runs:
        recipe = _recipe(run.launch, swept, launches)
        variants.setdefault(json.dumps(recipe, sort_keys=True), _Variant(recipe, [])).runs.append(run)
    return list(variants.values())


def _recipe(launch: Launch, swept: set[str], launches: Mapping[str, Launch], depth: int = 8) -> Settings:
    """Fine-tunes are alike when their parents are."""
    values = {key: value for key, value in _typed(launch).items() if key in swept} if swept else {}
    values |= launch.departures
    recipe = {key: setting(key, value) for key, value in values.items() if key.partition(".")[0] not in _NOT_THE_RECIPE}
    parent, _, iteration = (launch.parent or "").partition("@")
    if parent in launches and depth:
        recipe["init_from"] = json.dumps(
            [sorted(_recipe(launches[parent], set(), launches, depth - 1).values()), iteration]
        )
    return recipe


def _typed(launch: Launch) -> dict[str, str]:
    pairs = (word.strip("'").lstrip("+").partition("=") for word in words(launch.command))
    return {key: text for key, _, text in pairs if text} | launch.swept


def _names(variants: Sequence[_Variant]) -> list[str]:
    """The settings that tell the variants apart: those that were typed, if they are enough, and not what they imply."""
    if len(variants) == 1:
        return ["as launched"]
    every = dict.fromkeys(key for variant in variants for key in variant.settings)
    keys = [key for key in every if len({variant.settings.get(key) for variant in variants}) > 1]
    typed = [_typed(variant.runs[0].launch) for variant in variants]
    chosen = [key for key in keys if any(key in own for own in typed)]
    if len({tuple(variant.settings.get(key) for key in chosen) for variant in variants}) == len(variants):
        keys = chosen
    labels = [variant.runs[0].launch.label for variant in variants]
    if len(keys) > _MOST_KEYS and all(labels) and len(set(labels)) == len(labels):
        return [_in_cell(str(one)) for one in labels]
    names = []
    for variant, own in zip(variants, typed, strict=True):
        texts = variant.settings | {key: setting(key, own[key]) for key in keys if key in own}
        texts |= {"init_from": f"init_from={parent}"} if (parent := variant.runs[0].launch.parent) else {}
        unset = f"{_in_cell(keys[0])} not set"
        names.append("<br>".join(_in_cell(texts[key]) for key in keys if key in texts) or unset)
    return names


def _in_cell(text: str) -> str:
    text = text if len(text) <= _LONGEST_SETTING else text[:_LONGEST_SETTING] + "…"
    return plain(text) if "|" in text else code(text)  # a bar ends a cell even inside a code span


def _rows(variants: Sequence[_Variant]) -> list[_Row]:
    """Only scores of one contract and one case hash are pooled, and the contract that most runs played comes first."""
    played: dict[str, dict[str, dict[str, CaseScore]]] = defaultdict(lambda: defaultdict(dict))  # contract, run, hash
    for benchmark in sorted((one for variant in variants for one in variant.benchmarks), key=lambda one: one.at):
        by_run = played[benchmark.contract_hash] = played.pop(benchmark.contract_hash, defaultdict(dict))
        by_run[benchmark.run_id] |= {score.hash: score for score in benchmark.scores}
    rank, reach = {}, Counter[tuple[str, str]]()
    for age, (contract, by_run) in enumerate(played.items()):
        episodes = max((score.episodes for scores in by_run.values() for score in scores.values()), default=0)
        rank[contract] = (len(by_run), len(set.intersection(*map(set, by_run.values()))), episodes, age)
        reach.update((contract, case) for scores in by_run.values() for case in scores)

    rows = []
    for variant, name in zip(variants, _names(variants), strict=True):
        chosen = max(variant.benchmarks, key=lambda one: rank[one.contract_hash], default=None)
        by_case: dict[str, dict[str, CaseScore]] = {}  # by name and draw
        if chosen:
            contract = chosen.contract_hash
            own = [(variant.draws[run_id], played[contract].get(run_id, {})) for run_id in variant.draws]
            usual: dict[str, str] = {}  # of the cases that share a name, the hash that most runs played
            for score in (score for _, scores in own for score in scores.values()):
                rivals = (usual.get(score.name, score.hash), score.hash)
                usual[score.name] = max(rivals, key=lambda case: (reach[contract, case], case))
            by_case = {
                case: {draw: scores[wanted] for draw, scores in own if wanted in scores}
                for case, wanted in usual.items()
            }
        scores = {case: list(by_draw.values()) for case, by_draw in by_case.items()}
        rows.append(_Row(name, len(set(variant.draws.values())), chosen, scores))
    return rows


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else -1.0
