"""Making a checkpoint the team's best for a condition, and taking that back."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.promotion.options import PromoteOptions
from hardpan.evaluation.promotion.rule import Requirement, Ruling, Standings, score_of
from hardpan.evaluation.results import RESULT_PREFIX, Result, require_results, write_result
from hardpan.output import say
from hardpan.runs.curves import episodes_at_top_level
from hardpan.runs.folder import Run, slug
from hardpan.runs.info import now
from hardpan.runs.ledger.conditions import episodes_to_judge, require_condition
from hardpan.runs.ledger.records import Promotion, Retraction, standing
from hardpan.runs.references import PROMOTED, locate_checkpoint
from hardpan.runs.scalars import ITERATION, read_rows
from hardpan.storage.documents import file_sha256
from hardpan.storage.redaction import on_every_text, shareable


class Ineligible(HardpanError):
    """A checkpoint cannot be judged. Nobody can overrule this."""


@dataclass(frozen=True)
class Candidate:
    path: Path
    run_id: str
    iteration: int
    sha256: str
    identities: frozenset[str]  # the checksums that its results may carry
    run: Run | None  # None for a checkpoint that already holds another condition

    @property
    def name(self) -> str:
        return f"{self.run_id}@{self.iteration}"


@dataclass(frozen=True)
class Decision:
    condition: str
    checkpoint: str
    ruling: Ruling
    holder: str | None  # before the decision
    folder: Path | None = None  # where it was copied, if it was promoted


def eligible_candidate(reference: str, cfg: Config, standings: Standings) -> Candidate:
    if reference.startswith(("scripted:", "bundled:")) or reference.endswith(".onnx"):
        raise Ineligible(f"policy={reference}: only a checkpoint of one of your runs can be promoted.")
    found = locate_checkpoint(reference, cfg.output_root, cfg.ledger_dir)
    if reference.startswith(PROMOTED) and (held := standings.ledger.holder(reference.removeprefix(PROMOTED))):
        return Candidate(found.path, held.run_id, held.iteration, held.sha256, held.identities, None)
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
    return Candidate(found.path, found.run_id, found.iteration, sha256, frozenset([sha256]), run)


def judge(candidate: Candidate, requirement: Requirement, results: dict[str, Result], standings: Standings) -> Decision:
    holder, name = standings.ledger.holder(requirement.name), requirement.name
    if holder is None:
        return Decision(name, candidate.name, Ruling(True, ("the condition had no holder",)), None)
    if holder.sha256 == candidate.sha256:
        exam = (requirement.contract_hash, set(requirement.case_hashes.values()))
        if exam == (holder.contract_hash, {score.hash for score in holder.scores}):
            raise Ineligible(f"{candidate.name} already holds '{name}'.")
        ruling: Ruling | None = Ruling(True, ("it is the holder, benchmarked again since the exam changed",))
    else:
        ruling = standings.challenge(requirement, holder, results)
    if ruling is None:
        reason = (
            f"the holder sat another exam (physics version {holder.physics_version}), so the two cannot be paired. "
            f"Benchmark it again: {shlex.join(requirement.command_for(PROMOTED + name))}"
        )
        ruling = Ruling(False, (reason,))
    return Decision(name, candidate.name, ruling, holder.checkpoint)


def promote(
    candidate: Candidate, condition: str | None, standings: Standings, *, overrule: str | None, dry_run: bool
) -> Decision:
    """Promote if the rule allows it, or if `overrule` gives a reason. Without a condition, take the first that fits."""
    requirement, results = _benchmarked(candidate, condition, standings)
    decision = judge(candidate, requirement, results, standings)
    if dry_run or not (decision.ruling.passed or overrule):
        return decision
    ledger = standings.ledger
    if candidate.run:
        ledger.publish([candidate.run.info()])
    with ledger.writing():
        # Someone else may have promoted meanwhile.
        decision = judge(candidate, requirement, results, standings)
        if not (decision.ruling.passed or overrule):
            return decision
        promotion = Promotion(
            run_id=candidate.run_id,
            iteration=candidate.iteration,
            sha256=candidate.sha256,
            condition=requirement.name,
            folder=f"{candidate.name}-{now():%y%m%d%H%M%S%f}"[:-3],
            checksums={},
            contract_hash=requirement.contract_hash,
            physics_version=next(iter(results.values()))["contract"]["physics_version"],
            scores=tuple(map(score_of, results.values())),
            replaces=decision.holder,
            reasons=decision.ruling.reasons,
            overruled=None if decision.ruling.passed else overrule,
        )
        folder = ledger.promoted_folder(promotion)
        try:
            # The record comes last, so a promotion that is cut short has not happened.
            ledger.append(promotion.model_copy(update={"checksums": _copy(candidate, results, folder)}))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return Decision(decision.condition, decision.checkpoint, decision.ruling, decision.holder, folder)


def retract(condition: str, checkpoint: str | None, reason: str, standings: Standings, *, dry_run: bool) -> list[str]:
    """Withdraw the holder, or the promotion of `checkpoint`. Returns that checkpoint, and the new holder if any."""
    ledger = standings.ledger
    with ledger.writing():
        promotions = standing(ledger.decisions(), condition)
        if not promotions:
            require_condition(condition, standings.conditions)
            raise HardpanError(f"'{condition}' has no holder to retract.")
        chosen = [found for found in promotions if checkpoint in (None, found.checkpoint, found.run_id)]
        if not chosen:
            raise HardpanError(f"{checkpoint} is not promoted for '{condition}'. {promotions[-1].checkpoint} holds it.")
        withdrawn = chosen[-1]
        if not dry_run:
            about = withdrawn.model_dump(include={"run_id", "iteration", "sha256", "condition"})
            ledger.append(Retraction(**about, reason=reason))
    left = [found.checkpoint for found in promotions if found.checkpoint != withdrawn.checkpoint]
    return [withdrawn.checkpoint, *left[-1:]]


def _benchmarked(
    candidate: Candidate, condition: str | None, standings: Standings
) -> tuple[Requirement, dict[str, Result]]:
    own = {
        path: found
        for path, found in standings.archive.items()
        if found["policy"].get("sha256") in candidate.identities
    }
    names = [condition] if condition else standings.conditions_sat(own) or [_usual_condition(candidate, standings)]
    for name in names:
        requirement = standings.requirement(name)
        if results := requirement.load(standings.archive, candidate.identities):
            return requirement, results
    requirement = standings.requirement(names[0])
    missing = requirement.case_hashes.keys() - requirement.find(standings.archive, candidate.identities).keys()
    policy = candidate.name if candidate.run else str(candidate.path)
    raise Ineligible(
        f"'{requirement.name}' needs a benchmark of this very checkpoint, {candidate.name}, under the unchanged "
        f"contract, and there is none for: {', '.join(sorted(missing))}.\n"
        f"Run: {shlex.join(requirement.command_for(policy))}"
    )


def _usual_condition(candidate: Candidate, standings: Standings) -> str:
    """The first condition of the candidate's task. A variant of a task goes by that task's name and a suffix."""
    task = candidate.run.info().task if candidate.run else ""
    return min(standings.conditions, key=lambda name: not task.startswith(standings.conditions[name].task))


def _copy(candidate: Candidate, results: dict[str, Result], folder: Path) -> dict[str, str]:
    """Copy the weights, their config and the results, and return each file's checksum."""
    from hardpan.policies.checkpoints import read_checkpoint, write_policy_only

    weights = Run(folder).checkpoint_path(candidate.iteration)
    write_policy_only(candidate.path, weights)
    Run(folder).save_config(read_checkpoint(weights).config)
    for number, (case, result) in enumerate(results.items()):
        # The episodes go along, since a challenger in another clone must be paired with them.
        header = on_every_text({key: value for key, value in result.items() if key != "episodes"}, shareable)
        header["policy"] |= {"path": weights.name, "reference": candidate.name}  # not where its author kept it
        name = case if case.isidentifier() else f"{slug(case)}_{number}"
        write_result(folder / f"{RESULT_PREFIX}{name}.json", header | {"episodes": result["episodes"]})
    return {path.name: file_sha256(path) for path in sorted(folder.iterdir())}


def run_promote(cfg: Config, options: PromoteOptions) -> dict[str, Any]:
    standings = Standings(cfg, require_results(options.results) if options.results else ())
    if options.retract:
        return _retract(options, options.retract, standings, cfg.dry_run)
    if not options.policy:
        raise HardpanError(f"mode=promote needs policy=..., as in: mode=promote {options.example}")
    try:
        candidate = eligible_candidate(options.policy, cfg, standings)
        decision = promote(candidate, options.condition, standings, overrule=options.overrule, dry_run=cfg.dry_run)
    except Ineligible as refusal:
        raise ModeFailed(str(refusal), {"promoted": False, "reasons": [str(refusal)]}) from None
    ruling, name = decision.ruling, decision.condition
    document = {
        "promoted": decision.folder is not None,
        "reasons": list(ruling.reasons),
        "condition": name,
        "checkpoint": decision.checkpoint,
        "previous_holder": decision.holder,
        "overruled": None if ruling.passed else options.overrule,
        "folder": decision.folder,
    }
    say(f"{decision.checkpoint} for '{name}'" + (f", against {decision.holder}:" if decision.holder else ":"))
    say("\n".join(f"  {reason}" for reason in ruling.reasons))
    if not (ruling.passed or options.overrule):
        raise ModeFailed(f'Not promoted: {ruling.reasons[0]}\nTo promote it anyway, add overrule="REASON".', document)
    if cfg.dry_run:
        say("It would be promoted. Nothing was changed.")
    else:
        say(f"Promoted. Commit {cfg.ledger_dir}, and anyone can use policy=promoted:{name}")
    return document


def _retract(options: PromoteOptions, reason: str, standings: Standings, dry_run: bool) -> dict[str, Any]:
    if not options.condition:
        raise HardpanError(f"retract needs condition=NAME. The conditions are: {', '.join(standings.conditions)}.")
    withdrawn, *holder = retract(options.condition, options.policy, reason, standings, dry_run=dry_run)
    outcome = f"'{options.condition}' goes to {holder[0]}" if holder else f"'{options.condition}' has no other holder"
    say(f"{'Would retract' if dry_run else 'Retracted'} {withdrawn}; {outcome}.")
    return {
        "promoted": False,
        "reasons": [reason],
        "condition": options.condition,
        "retracted": None if dry_run else withdrawn,
        "holder": holder[0] if holder else None,
    }
