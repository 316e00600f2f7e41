"""What a condition asks of a checkpoint, and the results that meet it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.config.names import PLAIN_WORLD
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import describe_contract, describe_suite
from hardpan.evaluation.promotion.kept_results import SUMMARY, SUMMARY_PREFIX, read_kept_result, read_summary
from hardpan.evaluation.results import ARCHIVE_FOLDER, RESULT_PREFIX, Result, find_results, read_header, read_result
from hardpan.evaluation.setting import settled, with_folders_of
from hardpan.runs.ledger.conditions import (
    IMPLIED_FILE,
    Condition,
    ImpliedCondition,
    read_conditions,
    require_condition,
    shipped_conditions,
)
from hardpan.runs.ledger.records import Promotion
from hardpan.runs.ledger.store import Ledger
from hardpan.storage.documents import FormatError, file_sha256

Headers = dict[Path, Result]


class Ineligible(HardpanError):
    """A checkpoint cannot be judged. Nobody can overrule this."""


@dataclass(frozen=True)
class Requirement:
    """The results that a condition asks for. They are recognised by hashes, whatever suite they were played in."""

    name: str
    condition: Condition | ImpliedCondition
    contract: dict[str, Any]
    cases: dict[str, dict[str, Any]]
    arguments: tuple[str, ...]  # of the benchmark that gives these results
    cfg: Config  # holds the folders that the arguments need

    @property
    def hashes(self) -> tuple[str, set[str]]:
        return self.contract["hash"], {case["hash"] for case in self.cases.values()}

    def find(self, headers: Headers, checksums: Collection[str]) -> dict[str, Path]:
        """By case, the newest result of the checkpoint with one of these checksums. Cases may be missing."""
        newest = {
            header["case"]["hash"]: path
            for path, header in sorted(headers.items(), key=lambda entry: str(entry[1].get("created")))
            if header["policy"].get("sha256") in checksums
            and header["contract"]["hash"] == self.contract["hash"]
            and not header.get("smoke")
        }
        return {name: newest[case["hash"]] for name, case in self.cases.items() if case["hash"] in newest}

    def load(self, headers: Headers, checksums: Collection[str]) -> dict[str, Result] | None:
        """The whole results with their cases named and judged as the condition has them, or None if one is missing."""
        paths = self.find(headers, checksums)
        if paths.keys() != self.cases.keys():
            return None
        results = {}
        for name, path in paths.items():
            headline = self.cases[name]["headline"]
            is_summary = headers[path].get("kind") == SUMMARY.kind
            if not (result := read_kept_result(path, headline) if is_summary else read_result(path)):
                return None
            result["case"] |= {"name": name, "headline": headline}
            results[name] = result | {"out_of_distribution": self.cases[name]["out_of_distribution"]}
        return results

    def command_for(self, policy: str) -> str:
        return self.cfg.next_command("mode=benchmark", f"policy={policy}", *self.arguments)


class Evidence:
    """The ledger, its conditions and the benchmarks that a promotion can rest on."""

    def __init__(self, cfg: Config, more_results: Iterable[Path] = ()) -> None:
        self.cfg, self.ledger = cfg, Ledger(cfg.ledger_dir)
        self.conditions = read_conditions(cfg.ledger_dir)
        self._places = [cfg.output_root / ARCHIVE_FOLDER, *more_results]

    @cached_property
    def archive(self) -> Headers:
        return read_headers(path for place in self._places for path in find_results(place))

    @cached_property
    def _usual(self) -> Config:
        return self.cfg.compose(["mode=benchmark"])

    def implied(self, trained: Config) -> dict[str, ImpliedCondition]:
        """By its name, the condition of a policy whose task, machine or world no shipped condition has, if any."""
        own = settled(self._usual, trained)
        machine = [own.machine.name] if own.machine.name != self._usual.machine.name else []
        world = {group: name for group, plain in PLAIN_WORLD.items() if (name := getattr(own, group).name) != plain}
        if own.task.is_shipped_scoop and not machine and not world:
            return {}
        task = ["shared_turn"] * own.task.turn if own.task.is_shipped_scoop else [own.task.name]
        parts = "_on_".join([*task, *machine]), "_".join(dict.fromkeys(world.values()))
        name = re.sub(r"[^A-Za-z0-9_-]", "_", "_in_".join(filter(None, parts)))
        name = name if name[:1].isalpha() and name not in shipped_conditions() else f"own_{name}"
        return {name: ImpliedCondition(task=own.task.name, machine=own.machine.name, **world)}

    def likely(self, headers: Headers, trained: Config) -> Iterator[Requirement]:
        """The conditions that these results go by the names of. Composing all to get their hashes takes far longer.

        For a policy of a user's own task or machine, the team's come first, then its own, then the shipped ones.
        """
        played = {(header.get("suite"), header["contract"]["name"]) for header in headers.values()}
        named = {name: one for name, one in self.conditions.items() if isinstance(one, Condition)}
        names = [name for name, one in named.items() if (one.suite, one.contract) in played]
        if implied := self.implied(trained):
            names = sorted(dict.fromkeys([*names, *implied]), key=shipped_conditions().__contains__)
        for name in names:
            try:
                yield self.requirement(name, trained)
            except HardpanError:  # a condition for other people's files, or for another arm
                continue

    def requirement(self, name: str, trained: Config) -> Requirement:
        """It depends on the policy where the condition leaves something to it, such as its machine's geometry."""
        implied = self.implied(trained)
        condition, cfg = require_condition(name, implied | self.conditions), self.cfg
        if isinstance(condition, ImpliedCondition):
            if implied.get(name) != condition:
                raise Ineligible(
                    f"'{name}' is for policies of {condition.subject()}, and this is none. "
                    "For a condition that is open to all, add one to conditions.yaml."
                )
            arguments, benchmark = list[str](), settled(self._usual, trained)
        else:
            try:
                arguments, benchmark = _benchmark_of(name, condition, cfg, trained)
            except HardpanError:
                cfg = with_folders_of(cfg, trained)
                arguments, benchmark = _benchmark_of(name, condition, cfg, trained)
        if benchmark.joints != trained.joints:
            raise Ineligible(
                f"'{name}' is of the task {benchmark.task.name} on {benchmark.machine.name}, "
                "whose joints this policy does not drive."
            )
        cases = describe_suite(benchmark)
        return Requirement(name, condition, describe_contract(benchmark), cases, tuple(arguments), cfg)

    def results_of(self, champion: Promotion, requirement: Requirement) -> dict[str, Result] | None:
        """None if the champion has not played the condition's benchmark as it now is."""
        folder = self.ledger.promoted_folder(champion)
        kept = [folder / name for name in champion.checksums if name.endswith((".json", ".npz", IMPLIED_FILE))]
        for path in kept:
            if not path.is_file() or file_sha256(path) != champion.checksums[path.name]:
                raise HardpanError(f"{path} is missing, or was changed after its promotion. Restore it from git.")
        # Older promotions hold whole results.
        headers = read_headers(path for path in kept if path.name.startswith(RESULT_PREFIX))
        headers |= {path: read_summary(path) for path in kept if path.name.startswith(SUMMARY_PREFIX)}
        own = requirement.load(headers, champion.identities)
        return own or requirement.load(self.archive, champion.identities)


def _benchmark_of(name: str, condition: Condition, cfg: Config, trained: Config) -> tuple[list[str], Config]:
    """The condition's arguments and the config that they give. They name what the policy would bring instead."""
    try:
        arguments, named = condition.arguments, cfg.compose(["mode=benchmark", *condition.arguments])
    except HardpanError as error:
        raise HardpanError(f"The condition '{name}' is not valid: {error}") from error
    own, left_open = settled(named, trained), [group for group in PLAIN_WORLD if not getattr(named.contract, group)]
    brought = [group for group in ("machine", *left_open) if getattr(own, group) != getattr(named, group)]
    arguments += [f"{group}={named.choices[group]}" for group in brought if group not in named.pinned]
    return arguments, settled(cfg.compose(["mode=benchmark", *arguments]), trained) if brought else own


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
