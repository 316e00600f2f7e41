"""Choosing and simulating the episode that `mode=play` shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from app.command import Command
from app.filming import is_named
from app.stored_results import chosen_results
from hardpan.config import Config, differences
from hardpan.config.modes.play import MOST_SIDE_BY_SIDE, Options
from hardpan.errors import HardpanError, nearest_choice
from hardpan.evaluation.contracts import PLANAR_TASK
from hardpan.evaluation.exam import ENV_SECTIONS, Exam, build_exam, settle_task
from hardpan.evaluation.replay import recorded_config, replay, worst_entry
from hardpan.evaluation.sitting import play_episodes, sit
from hardpan.formats.result import Result
from hardpan.formats.scalars import ITERATION, LEVEL, read_rows
from hardpan.formats.trajectory import Trajectory
from hardpan.learning.policies import Policy, load_policy
from hardpan.runs.folder import Run


@dataclass
class Staged:
    entry: int
    trajectories: list[Trajectory] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)
    """What makes these episodes other than a benchmark's."""
    divergences: list[str] = field(default_factory=list)
    level_source: str = ""


def stage(command: Command, options: Options) -> Staged:
    cfg = command.cfg
    if options.results:
        return _replayed(command, options, options.results)
    policies = [load_policy(reference, cfg.output_root, cfg.ledger_dir) for reference in options.references]
    return _fresh(command, options, policies)


def _fresh(command: Command, options: Options, policies: list[Policy]) -> Staged:
    """The first policy's task and level hold for all, so that each meets the same episode."""
    first = policies[0]
    benchmark, case = _benchmark(command, options.case, policies)
    reference = build_exam(benchmark, case, first)
    cfg, level = benchmark, None
    if first.config is not None and "task" not in command.cfg.typed_keys:
        own = {"task": first.config.task, "machine": first.config.machine, "sim.substep": first.config.sim.substep}
        cfg = cfg.updated(own | {"task.starts": benchmark.task.starts})
    if cfg.task.name == PLANAR_TASK and options.level is None and not command.cfg.typed("contract.level"):
        level = _logged_level(first)
    case_groups = {"soil": reference.config.soil, "terrain": reference.config.terrain}
    cfg = cfg.updated(case_groups | ({} if level is None else {"contract.level": level}))
    cfg = cfg.updated(_typed_changes(command, options, lambda: cfg))
    cfg = cfg.updated({f"suite.cases.{case}.{group}": getattr(cfg, group) for group in case_groups})

    exams = [build_exam(cfg, case, policy) for policy in policies]
    envs, total = cfg.contract.num_envs, cfg.contract.num_envs * cfg.contract.episodes
    entry = worst_entry(sit(exams[0], first, first.name)) if options.episode == "worst" else options.episode
    if entry >= total:
        raise HardpanError(f"episode={entry}: the contract {cfg.contract.name} has the entries 0 to {total - 1}.")
    staged = Staged(entry, departures=_departures(reference, exams[0]))
    staged.level_source = "" if level is None else "the last that training logged"
    for exam, policy in zip(exams, policies, strict=True):
        [(_, trajectory)] = play_episodes(exam, policy, [(entry % envs, entry // envs)])
        staged.trajectories.append(trajectory)
    return staged


def _benchmark(command: Command, case: str | None, policies: list[Policy]) -> tuple[Config, str]:
    """The config and case that `mode=benchmark` would use. A case is looked for in other suites too."""
    cfg = command.cfg
    suites = [cfg.suite]
    if case is not None and case not in cfg.suite.cases and not cfg.typed("suite"):
        others = sorted(command.composer.files.options("suite"))
        suites += [command.compose([f"suite={name}"]).suite for name in others]
    suite = next((suite for suite in suites if case is None or case in suite.cases), None)
    if suite is None:
        known = {name for suite in suites for name in suite.cases}
        raise HardpanError(f"case={case}: there is no such case. {nearest_choice(str(case), known)}")
    groups = [f"{group}={cfg.choices[group]}" for group in ("task", "contract") if group in cfg.typed_keys]
    kept = {"suite": suite, "output_root": str(cfg.output_root)}
    benchmark = settle_task(command.compose(["mode=benchmark", *groups]).updated(kept), policies)
    return benchmark, case or next(iter(suite.cases))


def _logged_level(policy: Policy) -> int | None:
    """The level that training last logged up to this checkpoint, or else the one that the checkpoint holds."""
    described = policy.describe()
    levels = [described["level"]]
    if described["path"] and described["iteration"] is not None:
        logged = read_rows(Run(Path(described["path"]).parent).metrics_path)
        levels += [row.get(LEVEL) for row in logged if row[ITERATION] <= described["iteration"]]
    return next((round(level) for level in reversed(levels) if level is not None), None)


def _typed_changes(command: Command, options: Options, base: Callable[[], Config]) -> dict[str, Any]:
    """What the command line changes in an exam's config. A single value is laid over the exam's own group."""
    cfg, changes = command.cfg, {}
    if groups := [group for group in ENV_SECTIONS if cfg.typed(group)]:
        before = base()
        after = command.applied_to(before)
        changes = {group: getattr(after, group) for group in groups}
        if "contract" in groups and not cfg.typed("contract.level"):
            changes["contract.level"] = before.contract.level
    changes |= {"contract.seed": cfg.seed} if cfg.typed("seed") else {}
    changes |= {"contract.level": options.level} if options.level is not None else {}
    return changes | {"device": cfg.device, "threads": cfg.threads}


def _departures(reference: Exam, exam: Exam) -> list[str]:
    changed = differences(reference.contract | reference.case, exam.contract | exam.case)
    names = dict.fromkeys(key.partition(".")[0] for key in changed)
    # The gates follow from the level.
    return [name for name in names if name not in ("hash", "name", "headline", "gates" if "level" in names else "")]


def _replayed(command: Command, options: Options, path: Path) -> Staged:
    cfg = command.cfg
    if cfg.typed("suite"):
        raise HardpanError("suite: a result brings its own case. Choose among those of a batch with case=NAME.")
    results = _one_case(command, options, path)
    # A policy that the batch holds replays its own record. Any other meets the first record's start.
    pairs: list[tuple[Result, Policy | None]] = []
    for reference in options.references:
        own = next((result for result in results if is_named(result, reference)), None)
        pairs.append((own, None) if own else (results[0], load_policy(reference, cfg.output_root, cfg.ledger_dir)))
    pairs = pairs or [(result, None) for result in results]
    if len(pairs) > MOST_SIDE_BY_SIDE:
        names = ", ".join(result["policy"]["name"] for result in results)
        raise HardpanError(f"results: {path} holds {len(pairs)} policies. Choose with policies=[P,Q] from: {names}.")

    staged = Staged(worst_entry(pairs[0][0]) if options.episode == "worst" else options.episode)
    for result, policy in pairs:
        changes = _typed_changes(command, options, partial(recorded_config, result, cfg.output_root))
        [played] = replay(
            result,
            [staged.entry],
            output_root=cfg.output_root,
            ledger_dir=cfg.ledger_dir,
            policy=policy,
            changes=changes,
        )
        staged.trajectories.append(played.trajectory)
        staged.divergences += filter(None, [played.divergence])
        if not played.faithful:
            changed = [key.removeprefix("contract.") for key in changes if key not in ("device", "threads")]
            staged.departures = list(dict.fromkeys([*staged.departures, *changed, *["policy"] * bool(policy)]))
    return staged


def _one_case(command: Command, options: Options, path: Path) -> list[Result]:
    results = chosen_results(command.console, path, [options.case] if options.case else None)
    if len(cases := sorted({result["case"]["name"] for result in results})) > 1:
        raise HardpanError(f"results: {path} holds several cases. Add case=NAME, from: {', '.join(cases)}.")
    if len({(result["contract"]["hash"], result["case"]["hash"]) for result in results}) > 1:
        raise HardpanError(f"results: {path} holds this case under different hashes. Give one result file.")
    return results
