"""`mode=bank`: collect partly dug ground, verify it, or study what a policy loses on it and what to do about that."""

import functools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from hardpan.config import Config, differences
from hardpan.config.composing import composer_for
from hardpan.config.keys import ABSENT, get_key
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.benchmark import batch_for, benchmark
from hardpan.evaluation.metrics.statistics import Estimate, wilson_interval
from hardpan.evaluation.results import Result
from hardpan.evaluation.scenario import Scenario, build_scenario
from hardpan.evaluation.setting import for_policy, policy_settings, with_folders_of
from hardpan.output import say
from hardpan.sim.terrain.bank import read_bank
from hardpan.studies.bank.options import BankOptions

if TYPE_CHECKING:
    from hardpan.policies.base import Policy

# What a fine-tuning run keeps of its parent's config.
_INHERITED = ("task", "machine", "sensors", "soil_model", "soil", "agent", "sim")
_OPEN_MAPPINGS = ("task.rewards.", "task.observations.", "task.easiest_rules.", "soil.mixture.", "soil.layers.")

NextStep = Literal["nothing", "bank_mix", "terrain_bank"]


@dataclass(frozen=True)
class Advice:
    loss: Estimate  # success on fresh ground less success on the bank
    next_step: NextStep
    reason: str


def advise(fresh: Result, dug: Result, scoring_entries: int, trained: Config | None, tolerated_loss: float) -> Advice:
    loss = _success_loss(fresh, dug, scoring_entries)
    points = f"{100 * loss.value:.1f} points"
    if round(loss.value, 9) < tolerated_loss:
        return Advice(loss, "nothing", f"It loses less than {100 * tolerated_loss:g} points on dug ground.")
    if not loss.excludes_zero:
        return Advice(loss, "nothing", f"Its loss of {points} on dug ground is within noise.")
    if trained is None or trained.terrain.bank_share is None:
        return Advice(loss, "bank_mix", f"It loses {points} on dug ground, and was not trained on a bank.")
    return Advice(loss, "terrain_bank", f"It loses {points} on dug ground, though tuned on {trained.terrain.name}.")


def _success_loss(fresh: Result, dug: Result, scoring_entries: int) -> Estimate:
    """The two cases play different ground, so the rates are unpaired: Newcombe's interval, from two of Wilson's.

    Episodes on one entry are alike, so the bank counts for no more trials than it has scoring entries.
    """
    before, after = (result["summary"]["success_rate"] for result in (fresh, dug))
    fresh_trials, dug_trials = fresh["summary"]["episodes"], min(dug["summary"]["episodes"], scoring_entries)
    before_low, before_high = wilson_interval(round(before * fresh_trials), fresh_trials)
    after_low, after_high = wilson_interval(round(after * dug_trials), dug_trials)
    loss = before - after
    below, above = (
        math.hypot(before - before_low, after_high - after),
        math.hypot(before_high - before, after - after_low),
    )
    return Estimate(loss, loss - below, loss + above)


def run_bank(cfg: Config, options: BankOptions) -> dict[str, Any]:
    if options.action == "verify":
        assert options.bank is not None
        return _verify(cfg, options.bank.absolute())
    assert options.policy is not None
    if options.action == "study":
        return _study(cfg, options, options.policy)
    if options.bank and options.bank.exists():
        raise HardpanError(f"bank={options.bank} exists already. Name a new file, or leave bank= out.")

    from hardpan.policies.loading import load_policy

    policy = load_policy(options.policy, cfg.output_root, cfg.ledger_dir)
    document = _collect(for_policy(cfg, policy), policy)
    say("Next: " + cfg.next_command("mode=bank", "action=verify", f"bank={document['bank']}"))
    return document


def _collect(cfg: Config, policy: "Policy") -> dict[str, Any]:
    from hardpan.studies.bank.collection import collect_bank

    cfg = cfg.updated(policy_settings(cfg, policy))
    options = cast(BankOptions, cfg.options)  # its defaults have followed the policy's machine
    unique_name = Batch.new(cfg.output_root, policy.name).folder.name
    path = (options.bank or cfg.output_root / "terrain_banks" / f"{unique_name}.npz").absolute()
    tell = functools.partial(say, style="dim")
    bank = collect_bank(cfg, policy, path, options.scoring_share, options.min_moved_m3, tell)
    entries, scoring = len(bank.entries), int(bank.entries.scoring.sum())
    episodes = sum(bank.provenance["outcomes"].values())
    say(f"Kept {entries:,} of {episodes:,} episodes, {scoring:,} of them for scoring: {path}")
    return {"bank": path, "entries": entries, "scoring_entries": scoring, "episodes": episodes}


def _verify(cfg: Config, path: Path) -> dict[str, Any]:
    from hardpan.studies.bank.verification import checks_table, verify_bank

    found = verify_bank(path, cfg.compose([f"device={cfg.device}", f"threads={cfg.threads}"]))
    say(checks_table(found.checks))
    document = {"bank": path, "verified": not found.problems, **found.checks, "content": found.bank.content}
    document |= {"problems": found.problems, "report": found.report}
    if found.problems:
        raise ModeFailed(f"{path} failed verification. {' '.join(found.problems)}\nSee {found.report}", document)
    say(f"Verified and stamped {found.bank.content[:16]}. Report: {found.report}\n")
    return document


def _study(cfg: Config, options: BankOptions, reference: str) -> dict[str, Any]:
    if cfg.terrain.bank_share is not None:
        raise HardpanError("terrain: a study compares with fresh ground. To study a bank that you have, add bank=PATH.")
    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so there is nothing to study.")
    for key in filter(cfg.pins, ("num_envs", "seed")):
        cfg = cfg.updated({f"contract.{key}": getattr(cfg, key)})

    from hardpan.policies.loading import load_policy

    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    cfg = for_policy(cfg, policy)
    cfg.require_modelled_ground()

    def scenario_on(case: str, terrain: dict[str, Any]) -> Scenario:
        suite = {"name": "bank_study", "cases": {case: {"soil": cfg.to_dict()["soil"], "terrain": terrain}}}
        return build_scenario(cfg.updated({"suite": suite}), case, policy, cfg.label)

    fresh = scenario_on("fresh_ground", cfg.to_dict()["terrain"])
    path = options.bank.absolute() if options.bank and options.bank.exists() else _collect(cfg, policy)["bank"]
    document = _verify(cfg, path)
    dug = scenario_on("dug_ground", cfg.preset("terrain", "terrain_bank").model_dump(mode="json") | {"bank": str(path)})
    played = benchmark(cfg, [fresh, dug], batch_for(cfg, f"study {fresh.name}"), leaderboard=True)

    before, after = played.results.values()
    scoring = int(read_bank(path).entries.scoring.sum())
    advice = advise(before, after, scoring, policy.config, options.tolerated_loss)
    rates = {
        "fresh_success_rate": before["summary"]["success_rate"],
        "bank_success_rate": after["summary"]["success_rate"],
    }
    loss, low, high = (100 * (value or 0) for value in advice.loss)
    say("\nSuccess: {:.1%} on fresh ground, {:.1%} on dug ground.".format(*rates.values()))
    say(f"Loss: {loss:.1f} points (95%: {low:.1f} to {high:.1f}). {advice.reason}")
    say(f"Next step: {advice.next_step}", "bold")
    next_command = None if advice.next_step == "nothing" else _fine_tuning(cfg, policy, advice.next_step, path)
    if next_command:
        say(f"  {next_command}")
    verdict = {"loss": advice.loss.value, "loss_interval": [advice.loss.low, advice.loss.high]}
    verdict |= {"next_step": advice.next_step, "reason": advice.reason, "next_command": next_command}
    return document | played.document() | rates | verdict


def _fine_tuning(cfg: Config, policy: "Policy", terrain: str, bank: Path) -> str:
    """A policy without weights cannot be tuned, so for one the command trains anew."""
    named = [group for group in ("task", "machine", "bucket") if group in cfg.pinned]
    settings: dict[str, Any] = {group: cfg.choices[group] for group in named}
    if policy.config is not None:
        cfg = with_folders_of(cfg, policy.config)
        settings = {"init_from": policy.describe()["reference"], **_recipe(cfg, policy.config)}
    settings |= {"terrain": terrain, "terrain.bank": str(bank)}
    return cfg.next_command(*(f"{key}={_as_typed(value)}" for key, value in settings.items()))


def _recipe(cfg: Config, trained: Config) -> dict[str, Any]:
    """The overrides that give a run's settings again: the presets that can still be found, then single values."""
    files, usual, data = composer_for(cfg).files, cfg.compose([]).choices, trained.to_dict()
    chosen = {
        group: name for group, name in trained.choices.items() if group in _INHERITED and name != usual.get(group)
    }
    settings: dict[str, Any] = {group: name for group, name in chosen.items() if name in files.options(group)}
    presets = cfg.compose([f"{group}={name}" for group, name in settings.items()])
    if trained.pins("suite") and not trained.task.is_shipped and trained.choices["suite"] in files.options("suite"):
        settings["suite"] = trained.choices["suite"]
    for key, (_, value) in differences(presets, trained).items():
        parent = key.rpartition(".")[0]
        if key.startswith(_OPEN_MAPPINGS[:2]) and get_key(data, parent) is ABSENT:
            settings[parent] = None  # a term that was switched off
        elif key.partition(".")[0] in _INHERITED and value is not None:
            settings[f"++{key}" if key.startswith(_OPEN_MAPPINGS) else key] = value
    return settings


def _as_typed(value: Any) -> str:
    """Hydra's grammar is JSON with bare keys."""
    return value if isinstance(value, str) else re.sub(r'"(\w+)":', r"\1:", json.dumps(value))
