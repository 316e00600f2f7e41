"""`mode=reward_audit`: what each term pays digging, its shortcuts and any trained policy."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from app.command import Command
from hardpan.analysis.returns import DIGGER, SHORTCUTS, Earnings, shortcut_warning
from hardpan.config import Config
from hardpan.config.modes.reward_audit import Options
from hardpan.report.tables import Table, say

if TYPE_CHECKING:
    from hardpan.learning.policies import Policy

_COMPETENT = 0.5  # the success rate below which scripted:dig no longer stands for digging


def run(command: Command, options: Options) -> dict[str, Any]:
    from hardpan.evaluation.exam import policy_settings, settle_task
    from hardpan.learning.policies import load_policy
    from hardpan.studies.reward_audit import earnings_of, scripted_policies

    cfg, console = command.cfg, command.console
    references = dict.fromkeys(filter(None, (options.policy, *(options.policies or ()))))
    given = [
        load_policy(name, cfg.output_root, cfg.ledger_dir) for name in references if name not in (DIGGER, *SHORTCUTS)
    ]
    cfg = settle_task(cfg, given)
    for policy in given:
        policy_settings(cfg, policy)  # refuses a misfit before anything is played

    earned: dict[str, Earnings] = {}
    for policy in [*scripted_policies(), *given]:
        name = policy.name if policy.name not in earned else policy.describe()["reference"]
        earned[name] = earnings_of(policy, cfg, options.episodes, options.level)
    summaries = {name: earnings.summary(earned[DIGGER]) for name, earnings in earned.items()}
    warnings = [text for name in SHORTCUTS if (text := shortcut_warning(earned[name], earned[DIGGER], options.margin))]
    notes = list(_notes(cfg, earned, given))

    _table(summaries, f"Mean return of {options.episodes} episodes at level {options.level}").print(console)
    say(console, "")
    for note in notes:
        say(console, f"note: {note}")
    for warning in warnings:
        say(console, f"warning: {warning}", "yellow")
    if not warnings:
        say(console, f"Digging pays more than each of the {len(SHORTCUTS)} shortcuts, by over {options.margin:.0%}.")
    return {"policies": summaries, "warnings": warnings, "notes": notes}


def _notes(cfg: Config, earned: Mapping[str, Earnings], given: Sequence["Policy"]) -> Iterator[str]:
    digger = earned[DIGGER]
    if digger.success_rate < _COMPETENT:
        yield f"{DIGGER} succeeds in only {digger.success_rate:.0%} of these episodes, so it is a poor yardstick here."
    if unpaid := [term for term in digger.terms if not any(one.terms[term].any() for one in earned.values())]:
        yield f"No policy was ever paid or charged {', '.join(unpaid)}."
    for policy in given:
        trained = policy.config.task if policy.config else cfg.task
        if (trained.rewards, trained.staged_reward) != (cfg.task.rewards, cfg.task.staged_reward):
            yield f"{policy.name} was trained on other rewards. It is shown under those of this command."


def _table(summaries: Mapping[str, Mapping[str, Any]], title: str) -> Table:
    columns = list(summaries.values())
    rows = [[term, *(f"{one['terms'][term]:.2f}" for one in columns)] for term in columns[0]["terms"]]
    totals = {
        "TOTAL": ("total", ".2f"),
        "discounted": ("discounted", ".2f"),
        "episodes paid like dig or more": ("beats_digging_share", ".0%"),
        "success": ("success_rate", ".0%"),
        "seconds": ("seconds", ".1f"),
    }
    for label, (key, style) in totals.items():
        rows.append([label, *("–" if one[key] is None else format(one[key], style) for one in columns)])
    # A space lets a long name break over two lines.
    return Table(title, ["term", *(name.replace(":", ": ", 1) for name in summaries)], rows)
