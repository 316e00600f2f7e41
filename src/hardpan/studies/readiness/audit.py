"""A whole audit: play the episodes, branch from every step, and tabulate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config
from hardpan.evaluation.rollout import roll_out, side_effects_undone
from hardpan.output import say
from hardpan.policies.base import Actor, Policy
from hardpan.policies.trained import TrainedPolicy
from hardpan.studies.audits import audit_env, waves
from hardpan.studies.readiness.files import AuditTables, Columns
from hardpan.studies.readiness.options import ReadinessOptions
from hardpan.studies.readiness.oracles import ATTEMPTS, ORACLES, BranchPool, Questioner
from hardpan.studies.readiness.summary import from_here_on
from hardpan.task.env import ExcavationEnv, Snapshot, joined, rows_of
from hardpan.viewing.trajectory import Array, Trajectory

_FAR = 1.0  # [m] times the machine's size, from the soil or the close gate, where progress begins
_UNCURLED = 1.0  # [rad] short of the curl gate, likewise
# A larger pool spreads each step's Python work over more branches, and idles longer at the end.
_POOL_PER_EPISODE, _LARGEST_POOL = 128, 2048


def task_signals(trajectory: Trajectory) -> Columns:
    """`approach` is 0 far from the strip's soil and 1 in it.

    `phase` gives a quarter each for entering, loading, curling that load and lifting it.
    """
    rules, fill, reach = trajectory.setting.rules, trajectory["fill_ratio"], trajectory["edge"][:, 0]
    distance = np.hypot(np.minimum(trajectory["depth"], 0), reach * trajectory["bearing_error"])
    far = _FAR * trajectory.setting.machine.size
    approach = _share(far - distance, far)

    # A bucket is loaded once it is full, or holds enough and has come close.
    nearness = _share(rules.close + far - reach, far)
    load = np.maximum(_share(fill, rules.full_fill), np.minimum(_share(fill, rules.close_fill), nearness))
    curl = _share(_UNCURLED - rules.curl - trajectory["rake"], _UNCURLED)
    lift = _share(trajectory["height"], rules.high)
    entered = np.maximum(approach, trajectory["ever_in_soil"])
    phase = (entered + load * (1 + curl + lift)) / 4
    return {"approach": approach, "fill": fill, "phase": phase, "time": trajectory["time"]}


def _share(value: Array, whole: float) -> Array:
    share: Array = np.clip(value / max(whole, 1e-6), 0, 1)
    return share


@dataclass(frozen=True)
class Recording:
    """But for the trajectories, each field has a row for each step of each episode, episode after episode."""

    trajectories: list[Trajectory]
    states: Snapshot
    values: Array  # the critic's; NaN for a policy that has none
    rewards: Array


class _Witness(Actor):
    """Lets another actor act, and only reads the env."""

    def __init__(self, env: ExcavationEnv, policy: Policy, count: int) -> None:
        self._env, self._actor = env, policy.for_env(env)
        self._critic = policy.critic().to(env.device) if isinstance(policy, TrainedPolicy) else None
        self._running = torch.arange(count, device=env.device)
        self.envs: list[Tensor] = []
        self.states: list[Snapshot] = []
        self.values: list[Tensor] = []
        self.rewards: list[Tensor] = []

    def __call__(self, observations: TensorDict) -> Tensor:
        running = self._running
        self.envs.append(running)
        self.states.append(rows_of(self._env.snapshot(), running))
        unknown = torch.full((len(running),), torch.nan, device=running.device)
        self.values.append(unknown if self._critic is None else self._critic(observations)[running, 0])
        return self._actor(observations)

    def reset(self, done: Tensor | None = None) -> None:
        assert done is not None
        self._actor.reset(done)
        self.rewards.append(self._env.term_rewards[self._running].sum(dim=1))
        self._running = self._running[~done[self._running]]


class _Witnessed(Policy):
    witness: _Witness

    def __init__(self, policy: Policy, count: int) -> None:
        self.name, self._policy, self._count = policy.name, policy, count

    def for_env(self, env: ExcavationEnv) -> Actor:
        self.witness = _Witness(env, self._policy, self._count)
        return self.witness


def record(env: ExcavationEnv, policy: Policy, index: int, count: int, *, heights: bool) -> Recording:
    """Episode number `index` of the first `count` envs, played by the benchmark's own loop."""
    witnessed = _Witnessed(policy, count)
    played = roll_out(env, witnessed, index, envs=range(count), heights=heights, label={"policy": policy.name})
    seen = witnessed.witness
    by_episode = torch.cat(seen.envs).argsort(stable=True)
    values, rewards = (np.asarray(torch.cat(tape)[by_episode].cpu(), float) for tape in (seen.values, seen.rewards))
    return Recording(list(played.values()), rows_of(joined(seen.states), by_episode), values, rewards)


@dataclass(frozen=True)
class Audit:
    config: Config  # of the audited env
    tables: AuditTables
    attempts: Columns  # a row for each branch behind a label
    shown: dict[int, Trajectory]


def audit_readiness(cfg: Config, options: ReadinessOptions, policy: Policy) -> Audit:
    episodes, steps, interventions, attempts = [], [], [], []
    shown: dict[int, Trajectory] = {}
    with side_effects_undone():
        env = audit_env(cfg, policy, options.episodes, options.level)
        pool = BranchPool(env, min(_POOL_PER_EPISODE * env.num_envs, _LARGEST_POOL))
        for index, count in waves(env, options.episodes):
            numbers = range(index * env.num_envs, index * env.num_envs + count)
            recording = record(env, policy, index, count, heights=any(number in numbers for number in options.show))
            played = dict(zip(numbers, recording.trajectories, strict=True))
            shown |= {number: played[number] for number in options.show if number in played}

            rows = _step_rows(played, recording)
            questioner = Questioner(env, pool, options.oracles, recording.states, rows["episode"], rows["step"])
            attempts.append(questioner.attempts())
            steps.append(rows | _labels(rows, attempts[-1]))
            interventions.append(questioner.interventions(steps[-1]["y_ready"]))
            episodes += [_episode_row(number, trajectory) for number, trajectory in played.items()]
            say(f"Labelled {len(episodes)} of {options.episodes} episodes of {policy.name}.", "dim")
    tables = AuditTables(_stacked(episodes), _stacked(steps), _stacked(interventions))
    return Audit(env.cfg, tables, _stacked(attempts), shown)


def _step_rows(played: dict[int, Trajectory], recording: Recording) -> Columns:
    episodes = []
    for number, trajectory in played.items():
        frames = task_signals(trajectory) | {name: trajectory[name] for name in ("in_soil", "height", "depth", "rake")}
        frames |= {"step": trajectory["steps"], "reach": trajectory["edge"][:, 0]}
        acted_in = {name: values[:-1] for name, values in frames.items()}
        episodes.append(acted_in | {"episode": np.full(trajectory.steps, number)})
    return _stacked(episodes) | {"value": recording.values, "reward": recording.rewards}


def _labels(rows: Columns, attempts: Columns) -> Columns:
    successes = dict(zip(ORACLES, attempts["success"].reshape(-1, len(ORACLES), ATTEMPTS).sum(axis=2).T, strict=True))
    liftable = successes["lift"] == ATTEMPTS
    by_episode = np.split(liftable, np.flatnonzero(rows["step"] == 0)[1:])
    return {f"{oracle}_successes": count for oracle, count in successes.items()} | {
        "y_pre": successes["entry"] == ATTEMPTS,
        "y_ext": liftable,
        "y_ready": np.concatenate([from_here_on(episode) for episode in by_episode]),
    }


def _episode_row(number: int, trajectory: Trajectory) -> Columns:
    row = {
        "episode": number,
        "outcome": trajectory.outcome,
        "steps": trajectory.steps,
        "seconds": trajectory["time"][-1],
        "final_fill": trajectory["fill_ratio"][-1],
        "partial_state": trajectory.label.partial_state,
    }
    return {name: np.array([value]) for name, value in row.items()}


def _stacked(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
