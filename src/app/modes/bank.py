"""`mode=bank`: collect partly dug ground, verify it, or study a policy on it."""

import functools
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.benchmarking import Sitting, plan, play, publish, show_results
from app.command import Command, ModeFailed, typed_folders
from hardpan.config import departures
from hardpan.config.modes import ALWAYS_USED
from hardpan.config.modes.bank import Options
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.exam import policy_settings, settle_task
from hardpan.evaluation.rubrics import SCOOP
from hardpan.formats.bank import read_bank
from hardpan.report.tables import say
from hardpan.studies.bank.advice import advise

if TYPE_CHECKING:
    from hardpan.learning.policy import Policy

_VERIFY_KEYS = (*ALWAYS_USED, "action", "bank", "device", "threads")
_STUDY_KEYS = ("batch", "tolerated_loss", "label")
# What a fine-tuning run keeps of its parent's config.
_INHERITED = ("task", "machine", "soil", "agent", "sim")
_OPEN_MAPPINGS = ("task.rewards.", "task.observations.", "soil.mixture.")


def run(command: Command, options: Options) -> dict[str, Any]:
    for key in command.cfg.typed_keys:
        unused_by = {"verify": key not in _VERIFY_KEYS, "collect": key in _STUDY_KEYS}
        if unused_by.get(str(options.action)):
            raise HardpanError(f"mode=bank action={options.action} does not use '{key}'.")
    if options.action == "verify":
        if options.bank is None:
            raise HardpanError("mode=bank action=verify needs bank=PATH.")
        return _verify(command, options.bank.absolute())
    if not options.policy:
        raise HardpanError(f"mode=bank action={options.action} needs policy=..., as in: policy=scripted:dig")
    if options.action == "study":
        return _study(command, options, options.policy)
    if options.bank and options.bank.exists():
        raise HardpanError(f"bank={options.bank} exists already. Name a new file, or leave bank= out.")

    from hardpan.learning.policies import load_policy

    document = _collect(command, options, load_policy(options.policy, command.cfg.output_root, command.cfg.ledger_dir))
    say(command.console, "Next: python -m app mode=bank action=verify " + shlex.quote(f"bank={document['bank']}"))
    return document


def _collect(command: Command, options: Options, policy: "Policy") -> dict[str, Any]:
    from hardpan.studies.bank.collection import collect_bank

    cfg = settle_task(command.cfg, [policy])
    cfg = cfg.updated(policy_settings(cfg, policy))
    unique_name = Batch.new(cfg.output_root, policy.name).folder.name
    path = (options.bank or cfg.output_root / "terrain_banks" / f"{unique_name}.npz").absolute()
    tell = functools.partial(say, command.console, style="dim")
    bank = collect_bank(cfg, policy, path, options.scoring_share, options.min_moved_m3, tell)
    entries, scoring = len(bank.entries), int(bank.entries.scoring.sum())
    episodes = sum(bank.provenance["outcomes"].values())
    say(command.console, f"Kept {entries:,} of {episodes:,} episodes, {scoring:,} of them for scoring: {path}")
    return {"bank": path, "entries": entries, "scoring_entries": scoring, "episodes": episodes}


def _verify(command: Command, path: Path) -> dict[str, Any]:
    from hardpan.report.bank_report import checks_table
    from hardpan.studies.bank.verification import verify_bank

    found = verify_bank(path, command.compose([f"device={command.cfg.device}", f"threads={command.cfg.threads}"]))
    checks_table(found.checks).print(command.console)
    document = {"bank": path, "verified": not found.problems, **found.checks, "content": found.bank.content}
    document |= {"problems": found.problems, "report": found.report}
    if found.problems:
        raise ModeFailed(f"{path} failed verification. {' '.join(found.problems)}\nSee {found.report}", document)
    say(command.console, f"Verified and stamped {found.bank.content[:16]}. Report: {found.report}\n")
    return document


def _study(command: Command, options: Options, reference: str) -> dict[str, Any]:
    cfg = command.cfg
    if cfg.terrain.bank_share is not None:
        raise HardpanError("terrain: a study compares with fresh ground. To study a bank that you have, add bank=PATH.")
    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so there is nothing to study.")
    for key in filter(cfg.typed, ("num_envs", "seed")):
        cfg = cfg.updated({f"contract.{key}": getattr(cfg, key)})

    def sittings_on(case: str, terrain: dict[str, Any]) -> list[Sitting]:
        suite = {"name": "bank_study", "cases": {case: {"soil": cfg.to_dict()["soil"], "terrain": terrain}}}
        return plan(command, cfg.updated({"suite": suite}), [reference], [case])

    (fresh,) = sittings_on("fresh_ground", cfg.to_dict()["terrain"])
    path = options.bank.absolute() if options.bank and options.bank.exists() else None
    for key in filter(cfg.typed, ("scoring_share", "min_moved_m3") if path else ()):
        raise HardpanError(f"{key} has no effect: bank={options.bank} exists, so nothing is collected.")
    path = path or _collect(command, options, fresh.policy)["bank"]
    document = _verify(command, path)
    on_bank = command.compose(["terrain=terrain_bank"]).to_dict()["terrain"] | {"bank": str(path)}
    batch = Batch(options.batch.absolute()) if options.batch else Batch.new(cfg.output_root, f"study {fresh.name}")
    played = play(command, [fresh, *sittings_on("dug_ground", on_bank)], batch, SCOOP)
    show_results(command, played)
    publish(command, played, leaderboard=True)
    played.raise_if_any_failed()

    before, after = played.results.values()
    scoring = int(read_bank(path).entries.scoring.sum())
    advice = advise(before, after, scoring, fresh.policy.config, options.tolerated_loss)
    rates = {
        "fresh_success_rate": before["summary"]["success_rate"],
        "bank_success_rate": after["summary"]["success_rate"],
    }
    loss, low, high = (100 * (value or 0) for value in advice.loss)
    say(command.console, "\nSuccess: {:.1%} on fresh ground, {:.1%} on dug ground.".format(*rates.values()))
    say(command.console, f"Loss: {loss:.1f} points (95%: {low:.1f} to {high:.1f}). {advice.reason}")
    say(command.console, f"Next step: {advice.next_step}", "bold")
    next_command = (
        None if advice.next_step == "nothing" else _fine_tuning(command, fresh.policy, advice.next_step, path)
    )
    if next_command:
        say(command.console, f"  {next_command}")
    verdict = {"loss": advice.loss.value, "loss_interval": [advice.loss.low, advice.loss.high]}
    verdict |= {"next_step": advice.next_step, "reason": advice.reason, "next_command": next_command}
    return document | played.document() | rates | verdict


def _fine_tuning(command: Command, policy: "Policy", terrain: str, bank: Path) -> str:
    """A policy without weights cannot be tuned, so for one the command trains anew."""
    settings: dict[str, Any] = {"task": command.cfg.task.name} if command.cfg.task.turn else {}
    if policy.config is not None:
        settings = {"init_from": policy.describe()["reference"]}
        for key, value in departures(policy.config).items():
            if key.partition(".")[0] in _INHERITED and value is not None:
                settings[f"++{key}" if key.startswith(_OPEN_MAPPINGS) else key] = value
    settings |= {"terrain": terrain, "terrain.bank": str(bank)}
    words = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()]
    return shlex.join(["python", "-m", "app", *words, *typed_folders(command.cfg)])
