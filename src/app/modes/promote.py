"""`mode=promote`: change which checkpoint is the team's best."""

from typing import Any

from app.command import Command, ModeFailed
from hardpan.config.modes.promote import Options
from hardpan.errors import HardpanError
from hardpan.evaluation.promotion import Ineligible, eligible_candidate, promote, retract
from hardpan.evaluation.standings import Standings
from hardpan.formats.result import require_results


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg = command.cfg
    standings = Standings(cfg, command.compose, require_results(options.results) if options.results else ())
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
    print(f"{decision.checkpoint} for '{name}'" + (f", against {decision.holder}:" if decision.holder else ":"))
    print(*(f"  {reason}" for reason in ruling.reasons), sep="\n")
    if not (ruling.passed or options.overrule):
        raise ModeFailed(f'Not promoted: {ruling.reasons[0]}\nTo promote it anyway, add overrule="REASON".', document)
    if cfg.dry_run:
        print("It would be promoted. Nothing was changed.")
    else:
        print(f"Promoted. Commit {cfg.ledger_dir}, and anyone can use policy=promoted:{name}")
    return document


def _retract(options: Options, reason: str, standings: Standings, dry_run: bool) -> dict[str, Any]:
    if not options.condition:
        raise HardpanError(f"retract needs condition=NAME. The conditions are: {', '.join(standings.conditions)}.")
    withdrawn, *holder = retract(options.condition, options.policy, reason, standings, dry_run=dry_run)
    outcome = f"'{options.condition}' goes to {holder[0]}" if holder else f"'{options.condition}' has no other holder"
    print(f"{'Would retract' if dry_run else 'Retracted'} {withdrawn}; {outcome}.")
    return {
        "promoted": False,
        "reasons": [reason],
        "condition": options.condition,
        "retracted": None if dry_run else withdrawn,
        "holder": holder[0] if holder else None,
    }
