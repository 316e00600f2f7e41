"""Making a checkpoint the team's best for a condition, and taking that back."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hardpan.config import Config, differences
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.options import PromoteOptions
from hardpan.evaluation.promotion.kept_results import keep_result
from hardpan.evaluation.promotion.requirements import Evidence, Headers, Ineligible, Requirement
from hardpan.evaluation.promotion.rule import Ruling, rule_on, score_of
from hardpan.evaluation.results import Result, require_results
from hardpan.output import say
from hardpan.runs.folder import Run, runs_folder, slug
from hardpan.runs.info import now
from hardpan.runs.ledger.conditions import (
    IMPLIED_FILE,
    Condition,
    ImpliedCondition,
    episodes_to_judge,
    require_condition,
)
from hardpan.runs.ledger.records import Promotion, Retraction, promotions_in_force
from hardpan.runs.references import PROMOTED, locate_checkpoint
from hardpan.runs.scalars import ITERATION, episodes_at_top_level, read_rows
from hardpan.storage.atomic import copy_file, write_text
from hardpan.storage.documents import file_sha256
from hardpan.storage.redaction import on_every_text, shareable


@dataclass(frozen=True)
class Candidate:
    path: Path
    run_id: str
    iteration: int
    sha256: str
    identities: frozenset[str]  # the checksums that its results may carry
    run: Run | None  # None for a checkpoint that already holds another condition
    reference: str  # by which a command finds it

    @cached_property
    def config(self) -> Config:
        return _config_in(self.path)

    @property
    def name(self) -> str:
        return f"{self.run_id}@{self.iteration}"


@dataclass(frozen=True)
class Decision:
    condition: str
    checkpoint: str
    ruling: Ruling
    champion: str | None  # before the decision
    folder: Path | None = None  # where it was copied, if it was promoted


def eligible_candidate(reference: str, evidence: Evidence) -> Candidate:
    cfg = evidence.cfg
    if reference.startswith(("scripted:", "bundled:")) or reference.endswith(".onnx"):
        raise Ineligible(f"policy={reference}: only a checkpoint of one of your runs can be promoted.")
    found = locate_checkpoint(reference, cfg.output_root, cfg.ledger_dir)
    if reference.startswith(PROMOTED) and (held := evidence.ledger.champion(reference.removeprefix(PROMOTED))):
        return Candidate(found.path, held.run_id, held.iteration, held.sha256, held.identities, None, reference)
    if found.run_id is None or found.iteration is None:
        raise Ineligible(f"{found.path} is not a model_<N>.pt in a run's folder, so its training cannot be judged.")
    run = Run(found.path.parent)
    if run.info().smoke:
        raise Ineligible(f"{found.run_id} is a smoke run, and those are never promoted. Train without smoke=true.")
    played = episodes_at_top_level([row for row in read_rows(run.metrics_path) if row[ITERATION] <= found.iteration])
    if played < (needed := episodes_to_judge()):
        raise Ineligible(
            f"{found.run_id}@{found.iteration} is too early to judge: it has played {played:,} episodes at level 100, "
            f"of the {needed:,} that takes. Train on with resume={found.run_id} and a larger max_iterations."
        )
    sha256 = file_sha256(found.path)
    pinned = f"{found.run_id if run.path.parent == runs_folder(cfg.output_root) else run.path}@{found.iteration}"
    return Candidate(found.path, found.run_id, found.iteration, sha256, frozenset([sha256]), run, pinned)


def judge(candidate: Candidate, requirement: Requirement, results: dict[str, Result], evidence: Evidence) -> Decision:
    champion, name = evidence.ledger.champion(requirement.name), requirement.name
    if champion is None:
        return Decision(name, candidate.name, Ruling(True, ("the condition had no champion",)), None)
    if champion.sha256 == candidate.sha256:
        if requirement.hashes == (champion.contract_hash, {score.hash for score in champion.scores}):
            raise Ineligible(f"{candidate.name} already holds '{name}'.")
        ruling = Ruling(True, ("it is the champion, benchmarked again since the benchmark changed",))
    elif theirs := evidence.results_of(champion, requirement):
        ruling = rule_on(theirs, results)
    else:
        ruling = Ruling(False, (_why_unpaired(champion, requirement, evidence),))
    return Decision(name, candidate.name, ruling, champion.checkpoint)


def _why_unpaired(champion: Promotion, requirement: Requirement, evidence: Evidence) -> str:
    reference, cfg = PROMOTED + requirement.name, evidence.cfg
    trained = _config_in(locate_checkpoint(reference, cfg.output_root, cfg.ledger_dir).path)
    theirs = evidence.requirement(requirement.name, trained)
    if theirs.hashes == requirement.hashes:
        return (
            f"the champion played another benchmark (physics version {champion.physics_version}), so the two cannot be "
            f"paired. Benchmark it again: {theirs.command_for(reference)}"
        )
    changed = differences(*(one.contract | {"cases": one.cases} for one in (theirs, requirement)))
    keys = [key for key in changed if not key.endswith("hash")]
    return (
        f"the champion was made for another version of this task or machine ({', '.join(keys[:4])} differ), so the two "
        "cannot be paired. Give each version its own name, or pin these keys in a condition in conditions.yaml"
    )


def _config_in(checkpoint: Path) -> Config:
    from hardpan.policies.checkpoints import read_checkpoint

    return read_checkpoint(checkpoint).config


def promote(candidate: Candidate, condition: str | None, evidence: Evidence, *, overrule: str | None) -> Decision:
    """Promote if the rule allows it, or if `overrule` gives a reason. Without a condition, take the first that fits."""
    requirement, results = _benchmarked(candidate, condition, evidence)
    decision = judge(candidate, requirement, results, evidence)
    if evidence.cfg.dry_run or not (decision.ruling.passed or overrule):
        return decision
    ledger = evidence.ledger
    if candidate.run:
        ledger.publish([candidate.run.info()])
    with ledger.writing():
        # Someone else may have promoted meanwhile.
        decision = judge(candidate, requirement, results, evidence)
        if not (decision.ruling.passed or overrule):
            return decision
        promotion = Promotion(
            run_id=candidate.run_id,
            iteration=candidate.iteration,
            sha256=candidate.sha256,
            condition=requirement.name,
            folder=f"{candidate.name}-{now():%y%m%d%H%M%S%f}"[:-3],
            checksums={},
            contract_hash=requirement.contract["hash"],
            physics_version=requirement.contract["physics_version"],
            scores=tuple(map(score_of, results.values())),
            replaces=decision.champion,
            reasons=decision.ruling.reasons,
            overruled=None if decision.ruling.passed else overrule,
        )
        folder = ledger.promoted_folder(promotion)
        try:
            # The record comes last, so a promotion that is cut short has not happened.
            ledger.append(promotion.model_copy(update={"checksums": _copy(candidate, requirement, results, folder)}))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return replace(decision, folder=folder)


def _benchmarked(
    candidate: Candidate, condition: str | None, evidence: Evidence
) -> tuple[Requirement, dict[str, Result]]:
    own = {
        path: found for path, found in evidence.archive.items() if found["policy"].get("sha256") in candidate.identities
    }
    for requirement in [] if condition else evidence.likely(own, candidate.config):
        if results := requirement.load(own, candidate.identities):
            return requirement, results
    requirement = evidence.requirement(condition or _usual_condition(candidate, own, evidence), candidate.config)
    if results := requirement.load(own, candidate.identities):
        return requirement, results
    missing = requirement.cases.keys() - requirement.find(own, candidate.identities).keys()
    raise Ineligible(
        f"'{requirement.name}' needs a benchmark of this very checkpoint, {candidate.name}, under the unchanged "
        f"contract, and there is none for: {', '.join(sorted(missing))}.\n"
        f"Run: {requirement.command_for(candidate.reference)}"
    )


def _usual_condition(candidate: Candidate, headers: Headers, evidence: Evidence) -> str:
    """The policy's own, or one that it has begun, or its task's first. A task's variant has its name and a suffix."""
    begun = [requirement.name for requirement in evidence.likely(headers, candidate.config)]
    named = [(name, one.task) for name, one in evidence.conditions.items() if isinstance(one, Condition)]
    of_task = [name for name, task in named if candidate.config.task.name.startswith(task)]
    return [*evidence.implied(candidate.config), *begun, *of_task, named[0][0]][0]


def _copy(candidate: Candidate, requirement: Requirement, results: dict[str, Result], folder: Path) -> dict[str, str]:
    """Copy the weights, their config and the results' summaries, and return each file's checksum."""
    from hardpan.policies.checkpoints import read_checkpoint, write_policy_only

    weights = Run(folder).checkpoint_path(candidate.iteration)
    # Another condition's champion keeps its bytes, since its results are known by their checksum.
    (write_policy_only if candidate.run else copy_file)(candidate.path, weights)
    Run(folder).save_config(read_checkpoint(weights).config)
    if isinstance(requirement.condition, ImpliedCondition):
        write_text(folder / IMPLIED_FILE, json.dumps(requirement.condition.model_dump()) + "\n")
    for number, (case, result) in enumerate(results.items()):
        header = on_every_text({key: value for key, value in result.items() if key != "episodes"}, shareable)
        header["policy"] |= {"path": weights.name, "reference": candidate.name}  # not where its author kept it
        name = case if case.isidentifier() else f"{slug(case)}_{number}"
        keep_result(folder, name, header | {"episodes": result["episodes"]})
    return {path.name: file_sha256(path) for path in sorted(folder.iterdir())}


def run_promote(cfg: Config, options: PromoteOptions) -> dict[str, Any]:
    evidence = Evidence(cfg, require_results(options.results) if options.results else ())
    if options.retract:
        return _retract(options, options.retract, evidence)
    if not options.policy:
        raise HardpanError(f"mode=promote needs policy=..., as in: mode=promote {options.example}")
    try:
        candidate = eligible_candidate(options.policy, evidence)
        decision = promote(candidate, options.condition, evidence, overrule=options.overrule)
    except Ineligible as refusal:
        raise ModeFailed(str(refusal), {"promoted": False, "reasons": [str(refusal)]}) from None
    ruling, name = decision.ruling, decision.condition
    document = {
        "promoted": decision.folder is not None,
        "reasons": list(ruling.reasons),
        "condition": name,
        "checkpoint": decision.checkpoint,
        "previous_holder": decision.champion,
        "overruled": None if ruling.passed else options.overrule,
        "folder": decision.folder,
    }
    say(f"{decision.checkpoint} for '{name}'" + (f", against {decision.champion}:" if decision.champion else ":"))
    say("\n".join(f"  {reason}" for reason in ruling.reasons))
    if not (ruling.passed or options.overrule):
        raise ModeFailed(f'Not promoted: {ruling.reasons[0]}\nTo promote it anyway, add overrule="REASON".', document)
    if cfg.dry_run:
        say("It would be promoted. Nothing was changed.")
    else:
        say(f"Promoted. Commit {cfg.ledger_dir}, and anyone can use policy=promoted:{name}")
    return document


def _retract(options: PromoteOptions, reason: str, evidence: Evidence) -> dict[str, Any]:
    """Withdraw the champion, or the promotion of the checkpoint that `policy=` names."""
    condition, checkpoint, ledger, dry_run = options.condition, options.policy, evidence.ledger, evidence.cfg.dry_run
    if not condition:
        raise HardpanError(f"retract needs condition=NAME. The conditions are: {', '.join(evidence.conditions)}.")
    with nullcontext() if dry_run else ledger.writing():
        promotions = promotions_in_force(ledger.decisions(), condition)
        if not promotions:
            require_condition(condition, evidence.conditions)
            raise HardpanError(f"'{condition}' has no champion to retract.")
        chosen = [found for found in promotions if checkpoint in (None, found.checkpoint, found.run_id)]
        if not chosen:
            raise HardpanError(f"{checkpoint} is not promoted for '{condition}'. {promotions[-1].checkpoint} holds it.")
        withdrawn = chosen[-1].checkpoint
        if not dry_run:
            about = chosen[-1].model_dump(include={"run_id", "iteration", "sha256", "condition"})
            ledger.append(Retraction(**about, reason=reason))
    champion = next((found.checkpoint for found in reversed(promotions) if found.checkpoint != withdrawn), None)
    outcome = f"goes to {champion}" if champion else "has no other champion"
    say(f"{'Would retract' if dry_run else 'Retracted'} {withdrawn}; '{condition}' {outcome}.")
    retracted = None if dry_run else withdrawn
    return {"promoted": False, "reasons": [reason], "condition": condition, "retracted": retracted, "holder": champion}
