"""Env steps a second while a trained policy digs, so that contact, rewards and resets all have their usual share."""

import torch

from hardpan.config import Config
from hardpan.learning.policies import load_policy
from hardpan.studies.speed.timing import Stopwatch, torch_threads
from hardpan.task.env import ExcavationEnv
from hardpan.task.starts import StartStates

_WARM_UP_STEPS = 50  # about an episode
_WARM_UP_SEATS = 5  # groups that begin at different times


class Digging:
    """`cfg.num_envs` envs at all stages of their episodes. Every measurement begins from this one state."""

    def __init__(self, cfg: Config, starts: StartStates) -> None:
        self._cfg, self._starts = cfg, starts
        self._policy = load_policy("bundled:shared_turn" if cfg.task.turn else "bundled:fee_excavation")
        env = ExcavationEnv(cfg, level=100, starts=starts)
        act, obs = self._policy.for_env(env), env.get_observations()
        waits = torch.arange(env.num_envs, device=env.device) % _WARM_UP_SEATS * (_WARM_UP_STEPS // _WARM_UP_SEATS)
        for step in range(_WARM_UP_STEPS):
            obs, _, done, _ = env.step(act(obs) * (waits <= step)[:, None])
            act.reset(done)
        self._saved = env.snapshot(), act.snapshot()

    def steps_per_second(self, backend: str, threads: int, seconds: float) -> float:
        """Only `env.step` is timed. The env is made anew, since all sizes together would not fit a laptop."""
        env = ExcavationEnv(self._cfg.updated({"sim.soil_backend": backend, "threads": threads}), starts=self._starts)
        act, watch = self._policy.for_env(env), Stopwatch(env.device)
        env.restore(self._saved[0])
        act.restore(self._saved[1])
        with torch_threads(max(threads // 2, 1)):  # as in training
            obs, steps = env.step(act(env.get_observations()))[0], 0
            timed_step = watch.timing(env.step)
            while watch.seconds < seconds:
                obs, _, done, _ = timed_step(act(obs))
                act.reset(done)
                steps += 1
        return steps * env.num_envs / watch.seconds
