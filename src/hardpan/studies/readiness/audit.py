"""A whole audit: play the episodes, branch from every step, and tabulate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hardpan.analysis.readiness import from_here_on
from hardpan.config import Config
from hardpan.config.modes.readiness import Options
from hardpan.evaluation.isolation import side_effects_undone
from hardpan.formats.columns import Columns
from hardpan.formats.readiness import AuditTables
from hardpan.formats.trajectory import Trajectory
from hardpan.learning.policy import Policy
from hardpan.studies.audit_env import audit_env, waves
from hardpan.studies.readiness.branches import BranchPool
from hardpan.studies.readiness.oracles import ATTEMPTS, ORACLES, Questioner
from hardpan.studies.readiness.recording import Recording, record
from hardpan.studies.readiness.signals import task_signals

# A larger pool spreads each step's Python work over more branches, and idles longer at the end.
_POOL_PER_EPISODE, _LARGEST_POOL = 128, 2048


@dataclass(frozen=True)
class Audit:
    config: Config  # of the audited env
    tables: AuditTables
    attempts: Columns  # a row for each branch behind a label
    shown: dict[int, Trajectory]


def audit_readiness(
    cfg: Config, options: Options, policy: Policy, on_progress: Callable[[int], None] = lambda episodes: None
) -> Audit:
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
            on_progress(len(episodes))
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
