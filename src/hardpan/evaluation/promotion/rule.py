"""What a condition asks for, and whether a challenger's results beat those of the best so far."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import benchmark_hashes
from hardpan.evaluation.metrics.summary import CATEGORIES
from hardpan.evaluation.pairing import Difference, paired_difference
from hardpan.evaluation.results import ARCHIVE_FOLDER, Result, find_results, read_header, read_result
from hardpan.runs.ledger.conditions import Condition, read_conditions, require_condition
from hardpan.runs.ledger.records import CaseScore, Promotion
from hardpan.runs.ledger.store import Ledger
from hardpan.storage.documents import FormatError, file_sha256

DWELL = "in_soil_dwell_5cm"
OVER_LIMIT = "in_soil_tau_applied_over_limit_step_share"
GUARDED = ("success_rate", DWELL, "negative_rate", OVER_LIMIT)


@dataclass(frozen=True)
class Ruling:
    passed: bool
    reasons: tuple[str, ...]


def rule_on(holder: Mapping[str, Result], challenger: Mapping[str, Result]) -> Ruling:
    """Results are by case. The challenger must win a case's headline, and lose no guarded metric in distribution.

    Winning and losing both mean that the paired 95% interval excludes zero.
    """
    wins: list[str] = []
    others: list[str] = []
    losses: list[str] = []
    for case, result in challenger.items():
        headline = paired_difference(holder[case], result, result["case"]["headline"])
        if headline is None:
            others.append(f"{case}: the headline metric was not measured for both")
        else:
            (wins if headline.better else others).append(_describe(case, headline))
        if not result["out_of_distribution"]:
            losses += _losses(case, holder[case], result)
    if wins:
        return Ruling(not losses, tuple(dict.fromkeys([*losses, *wins])))
    verdict = "no headline metric beats the holder's beyond its paired interval"
    return Ruling(False, tuple(dict.fromkeys([verdict, *others, *losses])))


def _losses(case: str, holder: Result, challenger: Result) -> list[str]:
    losses = []
    for key in GUARDED:
        for category in (None, *CATEGORIES):
            difference = paired_difference(holder, challenger, key, category)
            if difference and difference.worse:
                losses.append(_describe(f"{case}, {category} episodes" if category else case, difference))
                if category is None:  # its categories would only repeat this
                    break
    return losses


def _describe(where: str, difference: Difference) -> str:
    metric = difference.metric
    interval = metric.show_interval(difference.low, difference.high, signed=True)
    return f"{where}: {metric.label} {metric.show(difference.value, signed=True)} {interval}, {difference.reading}"


Headers = dict[Path, Result]


@dataclass(frozen=True)
class Requirement:
    """The results that a condition asks for. They are recognised by hashes, whatever suite they were played in."""

    name: str
    condition: Condition
    contract_hash: str
    case_hashes: dict[str, str]
    headlines: Mapping[str, str]

    def find(self, headers: Headers, checksums: Collection[str]) -> dict[str, Path]:
        """By case, the newest result of the checkpoint with one of these checksums. Cases may be missing."""
        newest = {
            header["case"]["hash"]: path
            for path, header in sorted(headers.items(), key=lambda entry: str(entry[1].get("created")))
            if header["policy"].get("sha256") in checksums
            and header["contract"]["hash"] == self.contract_hash
            and not header.get("smoke")
        }
        return {case: newest[digest] for case, digest in self.case_hashes.items() if digest in newest}

    def load(self, headers: Headers, checksums: Collection[str]) -> dict[str, Result] | None:
        """The whole results under the condition's own case names and headlines, or None if one is missing."""
        paths = self.find(headers, checksums)
        if paths.keys() != self.case_hashes.keys():
            return None
        results = {case: read_result(path) for case, path in paths.items()}
        for case, result in results.items():
            result["case"] |= {"name": case, "headline": self.headlines[case]}
        return results

    def command_for(self, policy: str) -> list[str]:
        return ["python", "-m", "app", "mode=benchmark", f"policy={policy}", *self.condition.arguments]


class Standings:
    def __init__(self, cfg: Config, more_results: Iterable[Path] = ()) -> None:
        self.ledger = Ledger(cfg.ledger_dir)
        self.conditions = read_conditions(cfg.ledger_dir)
        self._compose = cfg.compose
        self._places = [cfg.output_root / ARCHIVE_FOLDER, *more_results]

    @cached_property
    def archive(self) -> Headers:
        return read_headers(path for place in self._places for path in find_results(place))

    def conditions_sat(self, headers: Headers) -> list[str]:
        """The conditions that these results go by the names of. Composing each to get its hashes takes far longer."""
        sat = {(header.get("suite"), header["contract"]["name"]) for header in headers.values()}
        return [name for name, condition in self.conditions.items() if (condition.suite, condition.contract) in sat]

    def requirement(self, name: str) -> Requirement:
        condition = require_condition(name, self.conditions)
        try:
            cfg = self._compose(["mode=benchmark", *condition.arguments])
        except HardpanError as error:
            raise HardpanError(f"The condition '{name}' is not valid: {error}") from error
        headlines = {case: spec.headline_metric for case, spec in cfg.suite.cases.items()}
        return Requirement(name, condition, *benchmark_hashes(cfg), headlines)

    def challenge(self, requirement: Requirement, holder: Promotion, results: dict[str, Result]) -> Ruling | None:
        """The ruling on `results`, or None if the holder has not sat the condition's exam as it now is."""
        folder = self.ledger.promoted_folder(holder)
        kept = [folder / name for name in holder.checksums if name.endswith(".json")]
        for path in kept:
            if not path.is_file() or file_sha256(path) != holder.checksums[path.name]:
                raise HardpanError(f"{path} is missing, or was changed after its promotion. Restore it from git.")
        theirs = requirement.load(read_headers(kept), holder.identities) or requirement.load(
            self.archive, holder.identities
        )
        return None if theirs is None else rule_on(theirs, results)


def read_headers(paths: Iterable[Path]) -> Headers:
    """A damaged file is no benchmark, and is passed over."""
    headers = {}
    for path in paths:
        with suppress(FormatError):
            headers[path] = read_header(path)
    return headers


def by_checkpoint(headers: Headers) -> list[Headers]:
    """The results of trained checkpoints, grouped by checkpoint and contract."""
    groups: dict[tuple[str, str], Headers] = defaultdict(dict)
    for path, header in headers.items():
        policy = header["policy"]
        if policy.get("run_id") and policy.get("sha256") and not header.get("smoke"):
            groups[policy["sha256"], header["contract"]["hash"]][path] = header
    return list(groups.values())


def score_of(result: Result) -> CaseScore:
    summary = result["summary"]
    return CaseScore(
        name=result["case"]["name"],
        hash=result["case"]["hash"],
        out_of_distribution=result["out_of_distribution"],
        episodes=summary["episodes"],
        success_rate=summary["success_rate"],
        success_interval=summary["success_interval"],
        negative_rate=summary["negative_rate"],
        dwell=summary.get(DWELL),
        over_limit=summary.get(OVER_LIMIT),
    )
