"""Choosing and simulating the episode that `mode=play` shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from hardpan.config import Config, differences
from hardpan.config.composing import composer_for
from hardpan.config.keys import get_key
from hardpan.errors import HardpanError, nearest_choice
from hardpan.evaluation.options import MOST_SIDE_BY_SIDE, PlayOptions
from hardpan.evaluation.replay.recorded import recorded_config, replay, worst_entry
from hardpan.evaluation.replay.videos import is_named
from hardpan.evaluation.results import Result, chosen_results
from hardpan.evaluation.rollout import play_episodes, run_case
from hardpan.evaluation.scenario import ENV_SECTIONS, Scenario, build_scenario
from hardpan.evaluation.setting import announce, lead_policy, settled, world_of
from hardpan.policies.loading import Policy, load_policy
from hardpan.runs.folder import Run
from hardpan.runs.scalars import ITERATION, LEVEL, read_rows
from hardpan.viewing.trajectory import Trajectory


@dataclass
class Chosen:
    entry: int
    trajectories: list[Trajectory] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)
    """What makes these episodes other than a benchmark's."""
    divergences: list[str] = field(default_factory=list)
    level_source: str = ""


def simulate_chosen(cfg: Config, options: PlayOptions) -> Chosen:
    if options.results:
        return _replayed(cfg, options, options.results)
    policies = [load_policy(reference, cfg.output_root, cfg.ledger_dir) for reference in options.references]
    return _fresh(cfg, options, policies)


def _fresh(given: Config, options: PlayOptions, policies: list[Policy]) -> Chosen:
    """One policy's task, machine and level hold for all, so that each meets the same episode."""
    first, lead = policies[0], lead_policy(policies)
    cfg, case = _benchmark(given, options.case, lead, ("task", "contract", "machine", "bucket"))
    # On another machine than its own, a policy's episode is never that of its benchmark.
    swapped = lead.config is not None and bool({"machine", "bucket"} & {*given.pinned})
    benchmark = _benchmark(given, case, lead, ("task", "contract"))[0] if swapped else cfg
    reference, level = build_scenario(benchmark, case, first), None
    if (trained := first.config) is not None and not swapped and "task" not in given.pinned:
        # Unlike a benchmark, it shows the task and the machine with the tweaks that training had.
        tweaked = {"task": trained.task, "machine": trained.machine, "sim.substep": trained.sim.substep}
        kept = ("machine.name", "task.name", "task.starts", "task.rewards", "task.staged_reward")
        cfg = cfg.with_defaults(tweaked | {key: get_key(cfg.to_dict(), key) for key in kept})
    if lead.config is not None and "contract" not in given.pinned:
        cfg = cfg.with_defaults(world_of(lead.config))
    if not cfg.task.turn and options.level is None and not given.pins("contract.level"):
        level = _logged_level(first)
    case_groups = {group: getattr(cfg.suite.cases[case], group) for group in ("soil", "terrain")}
    cfg = cfg.updated(case_groups | ({} if level is None else {"contract.level": level}))
    # The named task and machine are in place already, with the geometry that suits them.
    single = given.with_defaults({"pinned": [key for key in given.pinned if key not in ("task", "machine")]})
    cfg = cfg.updated(_pinned_changes(single, options, lambda: cfg))
    cfg = cfg.updated({f"suite.cases.{case}.{group}": getattr(cfg, group) for group in case_groups})
    if given.pins("machine.hydraulics.delay"):
        cfg = cfg.updated({f"suite.cases.{case}.delay": None})

    scenarios = [build_scenario(cfg, case, policy) for policy in policies]
    for policy in policies:
        announce(cfg, policy)
    envs, total = cfg.contract.num_envs, cfg.contract.num_envs * cfg.contract.episodes
    entry = worst_entry(run_case(scenarios[0])) if options.episode == "worst" else options.episode
    if entry >= total:
        raise HardpanError(f"episode={entry}: the contract {cfg.contract.name} has the entries 0 to {total - 1}.")
    chosen = Chosen(entry, departures=_departures(reference, scenarios[0]))
    chosen.level_source = "" if level is None else "the last that training logged"
    for scenario in scenarios:
        [(_, trajectory)] = play_episodes(scenario, [(entry % envs, entry // envs)])
        chosen.trajectories.append(trajectory)
    return chosen


def _benchmark(given: Config, case: str | None, policy: Policy, groups: tuple[str, ...]) -> tuple[Config, str]:
    """The config and case that `mode=benchmark` would use with these groups. A case is looked for in all suites."""
    named = [f"{group}={given.choices[group]}" for group in groups if group in given.pinned]
    benchmark = settled(given.compose(["mode=benchmark", *named]).with_pins_of(given, ["suite"]), policy.config)
    suites = [benchmark.suite]
    if case is not None and case not in benchmark.suite.cases and not given.pins("suite"):
        suites += [benchmark.preset("suite", name) for name in sorted(composer_for(given).files.options("suite"))]
    suite = next((suite for suite in suites if case is None or case in suite.cases), None)
    if suite is None:
        known = {name for suite in suites for name in suite.cases}
        raise HardpanError(f"case={case}: there is no such case. {nearest_choice(str(case), known)}")
    kept = {"suite": suite, "output_root": str(given.output_root)}
    return benchmark.updated(kept), case or next(iter(suite.cases))


def _logged_level(policy: Policy) -> int | None:
    """The level that training last logged up to this checkpoint, or else the one that the checkpoint holds."""
    described = policy.describe()
    levels = [described["level"]]
    if described["path"] and described["iteration"] is not None:
        logged = read_rows(Run(Path(described["path"]).parent).metrics_path)
        levels += [row.get(LEVEL) for row in logged if row[ITERATION] <= described["iteration"]]
    return next((round(level) for level in reversed(levels) if level is not None), None)


def _pinned_changes(cfg: Config, options: PlayOptions, base: Callable[[], Config]) -> dict[str, Any]:
    """What the command pins in a scenario's config. A single value is laid over the scenario's own group."""
    changes = {}
    if groups := [group for group in ENV_SECTIONS if cfg.pins(group)]:
        before = base()
        after = before.with_pins_of(cfg, groups)
        changes = {group: getattr(after, group) for group in groups}
        if "contract" in groups and not cfg.pins("contract.level"):
            changes["contract.level"] = before.contract.level
    changes |= {"contract.seed": cfg.seed} if cfg.pins("seed") else {}
    changes |= {"contract.level": options.level} if options.level is not None else {}
    return changes | {"device": cfg.device, "threads": cfg.threads}


def _departures(reference: Scenario, scenario: Scenario) -> list[str]:
    changed = differences(reference.contract | reference.case, scenario.contract | scenario.case)
    names = dict.fromkeys(key.partition(".")[0] for key in changed)
    # The gates follow from the level.
    return [name for name in names if name not in ("hash", "name", "headline", "gates" if "level" in names else "")]


def _replayed(cfg: Config, options: PlayOptions, path: Path) -> Chosen:
    results = _one_case(options, path)
    # A policy that the batch holds replays its own record. Any other meets the first record's start.
    pairs: list[tuple[Result, Policy | None]] = []
    for reference in options.references:
        own = next((result for result in results if is_named(result, reference)), None)
        pairs.append((own, None) if own else (results[0], load_policy(reference, cfg.output_root, cfg.ledger_dir)))
    pairs = pairs or [(result, None) for result in results]
    if len(pairs) > MOST_SIDE_BY_SIDE:
        names = ", ".join(result["policy"]["name"] for result in results)
        raise HardpanError(f"results: {path} holds {len(pairs)} policies. Choose with policies=[P,Q] from: {names}.")

    chosen = Chosen(worst_entry(pairs[0][0]) if options.episode == "worst" else options.episode)
    folders = {"output_root": cfg.output_root, "ledger_dir": cfg.ledger_dir}
    for result, policy in pairs:
        changes = _pinned_changes(cfg, options, partial(recorded_config, result, cfg.output_root))
        [played] = replay(result, [chosen.entry], **folders, policy=policy, changes=changes)
        chosen.trajectories.append(played.trajectory)
        chosen.divergences += filter(None, [played.divergence])
        if not played.faithful:
            changed = [key.removeprefix("contract.") for key in changes if key not in ("device", "threads")]
            chosen.departures = list(dict.fromkeys([*chosen.departures, *changed, *["policy"] * bool(policy)]))
    return chosen


def _one_case(options: PlayOptions, path: Path) -> list[Result]:
    results = chosen_results(path, [options.case] if options.case else None)
    if len(cases := sorted({result["case"]["name"] for result in results})) > 1:
        raise HardpanError(f"results: {path} holds several cases. Add case=NAME, from: {', '.join(cases)}.")
    if len({(result["contract"]["hash"], result["case"]["hash"]) for result in results}) > 1:
        raise HardpanError(f"results: {path} holds this case under different hashes. Give one result file.")
    return results
