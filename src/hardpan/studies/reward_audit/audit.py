"""What each reward term pays a policy, and whether a shortcut pays as well as digging."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config
from hardpan.evaluation.rollout import side_effects_undone
from hardpan.evaluation.setting import for_policy, lead_policy, policy_settings
from hardpan.output import say
from hardpan.policies.base import Actor, Policy
from hardpan.policies.loading import load_policy
from hardpan.policies.scripted import Operator, ScriptedPolicy, Style
from hardpan.studies.audits import audit_env, waves
from hardpan.studies.reward_audit.options import RewardAuditOptions
from hardpan.task.env import ExcavationEnv
from hardpan.viewing.tables import Table
from hardpan.viewing.trajectory import Array

DIGGER, GRADER = "scripted:dig", "scripted:grade"
# What each of digging's rivals does instead.
SHORTCUTS = {
    "scripted:idle": "idling",
    "scripted:scrape": "shallow scraping",
    "scripted:spill": "spilling",
    "early:crash": "ending early, by crashing at once",
    "early:abandon": "ending early, by crashing with a load",
    "early:token": "ending early, with a token scoop",
}
_COMPETENT = 0.5  # the success rate below which a policy is a poor yardstick


def _slam(env: ExcavationEnv) -> Tensor:
    """Boom down at full speed, which breaks a limit as soon as the bucket meets the ground."""
    actions = torch.zeros_like(env.sim.actions)
    actions[:, env.joints.index("J_BOOM")] = 1
    return actions


class Crash(Policy):
    """Ends the episode at once, on a negative."""

    name = "early:crash"

    def for_env(self, env: ExcavationEnv) -> Actor:
        return Actor(env, lambda _, memory: (_slam(env), memory))


class Abandon(Policy):
    """Digs as `scripted:dig` does, and crashes where that would lift out. It keeps all that was paid on the way."""

    name = "early:abandon"

    def for_env(self, env: ExcavationEnv) -> Actor:
        operator = Operator(env, Style())

        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            actions, lifting = operator(observations, memory)
            return torch.where(lifting.bool(), _slam(env), actions), lifting

        return Actor(env, step, memory_size=1)


class Token(Policy):
    """Lifts out with the least that counts as a scoop."""

    name = "early:token"

    def for_env(self, env: ExcavationEnv) -> Actor:
        operator = Operator(env, Style())

        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            enough = env.signals["fill_ratio"] >= env.rules.partial_fill
            return operator(observations, memory.masked_fill(enough[:, None], 1))

        return Actor(env, step, memory_size=1)


@dataclass(frozen=True)
class Earnings:
    """Each array has a row for each episode. Row n is the same episode for every policy."""

    policy: str
    terms: dict[str, Array]  # undiscounted returns
    discounted: Array
    seconds: Array
    outcomes: Array
    success_rate: float

    @property
    def total(self) -> Array:
        total: Array = np.sum(list(self.terms.values()), axis=0)
        return total

    def summary(self, digger: "Earnings") -> dict[str, Any]:
        beats = None if self is digger else float(np.mean(self.discounted >= digger.discounted))
        return {
            "terms": {name: float(returns.mean()) for name, returns in self.terms.items()},
            "total": float(self.total.mean()),
            "discounted": float(self.discounted.mean()),
            "seconds": float(self.seconds.mean()),
            "success_rate": self.success_rate,
            "outcomes": dict(Counter(self.outcomes.tolist()).most_common()),
            "beats_digging_share": beats,
        }


def shortcut_warning(rival: Earnings, digger: Earnings, margin: float) -> str | None:
    """The learner follows the discounted return, and curves show the plain one. Digging must lead in both."""
    returns = {"a discounted return": (rival.discounted, digger.discounted), "a return": (rival.total, digger.total)}
    for kind, (earned, dug) in ((kind, (own.mean(), other.mean())) for kind, (own, other) in returns.items()):
        if earned < dug - margin * abs(dug):
            continue
        leads = {name: rival.terms[name].mean() - digger.terms[name].mean() for name in rival.terms}
        term = max(leads, key=leads.__getitem__)
        cause = f" It gains most from '{term}' ({leads[term]:+.2f})." if leads[term] > 0 else ""
        how = "as well as" if earned >= dug else "almost as well as"
        aim = "digging" if digger.policy == DIGGER else digger.policy
        return (
            f"{SHORTCUTS[rival.policy].capitalize()} ({rival.policy}) pays {how} {aim}: "
            f"{kind} of {earned:.2f} against {dug:.2f}.{cause}"
        )
    return None


def scripted_policies(*, scoop: bool = True) -> list[Policy]:
    """Digging first, then its rivals. Most of them are ways around a scoop, and mean nothing in another task."""
    if not scoop:
        return [*map(ScriptedPolicy, ("dig", "idle")), Crash()]
    return [*map(ScriptedPolicy, ("dig", "idle", "scrape", "spill")), Crash(), Abandon(), Token()]


def earnings_of(policy: Policy, cfg: Config, episodes: int, level: int) -> Earnings:
    """Under the rewards of `cfg`, whatever the policy was trained on."""
    with side_effects_undone():
        env = audit_env(cfg, policy, episodes, level)
        played = [[column[:count] for column in _wave(env, policy, index)] for index, count in waves(env, episodes)]
    returns, discounted, seconds, outcomes = map(np.concatenate, zip(*played, strict=True))
    terms = dict(zip(env.terms.reward_names, returns.T, strict=True))
    names = np.array(env.outcomes)[outcomes.astype(int)]
    return Earnings(policy.name, terms, discounted, seconds, names, float(np.isin(names, cfg.task.successes).mean()))


def _wave(env: ExcavationEnv, policy: Policy, index: int) -> list[Array]:
    observations, act = env.reset(episodes=index), policy.for_env(env)
    returns = torch.zeros_like(env.term_rewards)
    discounted, seconds, outcomes = torch.zeros((3, env.num_envs), device=env.device)
    running, weight = torch.ones(env.num_envs, dtype=torch.bool, device=env.device), 1.0
    while running.any():
        observations, reward, done, _ = env.step(act(observations))
        act.reset(done)
        returns += env.term_rewards * running[:, None]
        discounted += weight * reward * running
        seconds += env.policy_dt * running
        outcomes = torch.where(running & done, env.final_signals["outcome"], outcomes)
        running &= ~done
        weight *= env.cfg.agent.gamma**env.time_scale
    return [column.cpu().numpy().astype(float) for column in (returns, discounted, seconds, outcomes)]


def run_reward_audit(cfg: Config, options: RewardAuditOptions) -> dict[str, Any]:
    references = dict.fromkeys(filter(None, (options.policy, *(options.policies or ()))))
    given = [
        load_policy(name, cfg.output_root, cfg.ledger_dir) for name in references if name not in (DIGGER, *SHORTCUTS)
    ]
    cfg = for_policy(cfg, lead_policy([*given, *scripted_policies()]), with_rewards=True)
    if cfg.task.has_stretch and not given:
        given = [load_policy(GRADER, cfg.output_root, cfg.ledger_dir)]
    for policy in given:
        policy_settings(cfg, policy)  # refuses a misfit before anything is played

    earned: dict[str, Earnings] = {}
    for policy in [*scripted_policies(scoop=cfg.task.is_scoop), *given]:
        name = policy.name if policy.name not in earned else policy.describe()["reference"]
        earned[name] = earnings_of(policy, cfg, options.episodes, options.level)
    # In a task that is no scoop, the first policy that was given stands for doing it well.
    yardstick = earned[given[0].name if given and not cfg.task.is_scoop else DIGGER]
    rivals = [earned[name] for name in SHORTCUTS if name in earned]
    summaries = {name: earnings.summary(yardstick) for name, earnings in earned.items()}
    warnings = [text for rival in rivals if (text := shortcut_warning(rival, yardstick, options.margin))]
    notes = list(_notes(cfg, earned, yardstick, given))

    say(_table(summaries, f"Mean return of {options.episodes} episodes at level {options.level}"))
    say("")
    for note in notes:
        say(f"note: {note}")
    for warning in warnings:
        say(f"warning: {warning}", "yellow")  # these are the findings, so they go where the table does
    if not warnings:
        aim = "Digging" if yardstick.policy == DIGGER else yardstick.policy
        say(f"{aim} pays more than each of the {len(rivals)} shortcuts, by over {options.margin:.0%}.")
    return {"policies": summaries, "warnings": warnings, "notes": notes}


def _notes(cfg: Config, earned: Mapping[str, Earnings], yardstick: Earnings, given: Sequence[Policy]) -> Iterator[str]:
    if (rate := yardstick.success_rate) < _COMPETENT:
        yield f"{yardstick.policy} succeeds in only {rate:.0%} of these episodes, so it is a poor yardstick here."
    if unpaid := [term for term in yardstick.terms if not any(one.terms[term].any() for one in earned.values())]:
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
        "episodes paid as well or more": ("beats_digging_share", ".0%"),
        "success": ("success_rate", ".0%"),
        "seconds": ("seconds", ".1f"),
    }
    for label, (key, style) in totals.items():
        rows.append([label, *("–" if one[key] is None else format(one[key], style) for one in columns)])
    # A space lets a long name break over two lines.
    return Table(title, ["term", *(name.replace(":", ": ", 1) for name in summaries)], rows)
