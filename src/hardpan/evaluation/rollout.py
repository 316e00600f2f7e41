"""Recorded rollouts: every env plays one episode to its end, and each becomes a trajectory."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.evaluation.isolation import sealed, seed_global_generators
from hardpan.formats.trajectory import Array, EpisodeLabel, Setting, Terrain, Trajectory, split_channels
from hardpan.learning.policy import Policy
from hardpan.task.env import ExcavationEnv


class _Tape:
    """Rows of a per-env quantity, kept only while an env's episode runs."""

    def __init__(self, live: Tensor, final: Tensor, envs: Tensor) -> None:
        self._live, self._final = live, final
        self._envs, self._rows = [envs], [live[envs]]

    def record(self, envs: Tensor, done: Tensor) -> None:
        """An env that is done has been reset already, so its row comes from the final buffer."""
        rows, ended = self._live[envs], done[envs]
        rows[ended] = self._final[envs[ended]]
        self._envs.append(envs)
        self._rows.append(rows)

    def by_env(self) -> dict[int, Array]:
        envs, order = torch.cat(self._envs).sort(stable=True)
        rows = torch.cat(self._rows)[order].cpu().numpy()
        numbers, firsts = np.unique(envs.cpu().numpy(), return_index=True)
        return dict(zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=True))


def roll_out(
    env: ExcavationEnv,
    policy: Policy,
    index: int,
    *,
    envs: Sequence[int] | None = None,
    heights: bool = False,
    policy_name: str = "",
    case: str = "",
    out_of_distribution: bool = False,
) -> dict[int, Trajectory]:
    """Episode number `index` of these envs, or of all, by env. Call it inside `side_effects_undone`.

    All envs are stepped either way: a network's last bits depend on the size of its batch.
    """
    seed_global_generators(env.cfg.seed, index)
    observations = env.reset(episodes=index)
    act = policy.for_env(sealed(env))
    running = torch.tensor(sorted(set(range(env.num_envs) if envs is None else envs)), device=env.device)
    tapes = [_Tape(env.signals.words, env.final_signals.words, running)]
    if heights:
        tapes.append(_Tape(env.heights, env.final_heights, running))
    while len(running):
        observations, _, done, _ = env.step(act(observations))
        act.reset(done)
        for tape in tapes:
            tape.record(running, done)
        running = running[~done[running]]

    setting, starts = Setting.of(env.cfg.task, env.cfg.machine, env.policy_dt, env.level), env.starts
    x, y, maps = env.grid.x, env.grid.y, tapes[1].by_env() if heights else {}
    trajectories = {}
    for number, words in tapes[0].by_env().items():
        channels = split_channels(words.view(env.signals.dtype)[:, 0])
        row = int(channels["start"][0])
        label = EpisodeLabel(
            policy=policy_name,
            case=case,
            out_of_distribution=out_of_distribution,
            seed=env.cfg.seed,
            level=round(env.level),
            env=number,
            index=index,
            target_kind=TARGET_KINDS[starts.kind[row]],
            trench_part=TRENCH_PARTS[starts.part[row]],
            partial_state=bool(starts.partial[row]),
            bearing=float(starts.bearing[row]),
        )
        terrain = Terrain(x, y, starts.ground[row], starts.surface[row], starts.target[row], maps.get(number))
        trajectories[number] = Trajectory(setting, label, channels, terrain)
    return trajectories
