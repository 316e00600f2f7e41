"""What is timed: env steps while a trained policy digs, and training beside rsl_rl's own PPO."""

import contextlib
import io
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config
from hardpan.learning.ppo import SingleDeviceRunner, runner_config
from hardpan.learning.trainer import Trainer
from hardpan.policies.loading import load_policy
from hardpan.task.env import ExcavationEnv, make_env
from hardpan.task.starts import StartStates

Figure = dict[str, Any]

_WARM_UP_STEPS = 50  # about an episode
_WARM_UP_GROUPS = 5  # that begin at different times


def figure(values: Iterable[float]) -> Figure:
    listed = list(values)
    return {"median": statistics.median(listed), "low": min(listed), "high": max(listed), "values": listed}


def ratio(top: Figure, bottom: Figure) -> Figure:
    """Round by round, so that a slow spell of the machine weighs on both sides."""
    return figure(above / below for above, below in zip(top["values"], bottom["values"], strict=True))


class Stopwatch:
    """Adds up the wall time of calls. On a GPU it waits for their work."""

    def __init__(self, device: str) -> None:
        self.seconds, self._device = 0.0, device

    def _now(self) -> float:
        if self._device != "cpu":
            torch.cuda.synchronize(self._device)
        return time.perf_counter()

    def timing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            began = self._now()
            result = function(*arguments)
            self.seconds += self._now() - began
            return result

        return timed


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Digging:
    """`cfg.num_envs` envs at all stages of their episodes. Every measurement begins from this one state."""

    def __init__(self, cfg: Config, starts: StartStates, policy: str | None = None) -> None:
        self._cfg, self._starts = cfg, starts
        self._policy = load_policy(policy or ("bundled:shared_turn" if cfg.task.turn else "bundled:fee_excavation"))
        env = make_env(cfg, level=100, starts=starts)
        act, obs = self._policy.for_env(env), env.get_observations()
        waits = torch.arange(env.num_envs, device=env.device) % _WARM_UP_GROUPS * (_WARM_UP_STEPS // _WARM_UP_GROUPS)
        for step in range(_WARM_UP_STEPS):
            obs, _, done, _ = env.step(act(obs) * (waits <= step)[:, None])
            act.reset(done)
        self._saved = env.snapshot(), act.snapshot()

    def steps_per_second(self, backend: str, threads: int, seconds: float) -> float:
        """Only `env.step` is timed. The env is made anew, since all sizes together would not fit a laptop."""
        env = make_env(self._cfg.updated({"sim.soil_backend": backend, "threads": threads}), starts=self._starts)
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


class FreeEnv(VecEnv):  # type: ignore[misc]
    """Shaped like `model`. Every step hands back the same tensors."""

    def __init__(self, model: ExcavationEnv) -> None:
        self.num_envs, self.num_actions, self.device = model.num_envs, model.num_actions, model.device
        self.cfg: dict[str, Any] = {}
        self.max_episode_length, self.episode_length_buf = model.max_episode_length, model.episode_length_buf.clone()
        self._observations = model.get_observations()
        self._rewards = torch.randn(self.num_envs, device=self.device)
        self._dones = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)

    def get_observations(self) -> TensorDict:
        return self._observations

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        return self._observations, self._rewards, self._dones, {}


class Learners:
    """Hardpan's trainer, and rsl_rl's own PPO on the same task and on a free env. All have the config's sizes."""

    def __init__(self, cfg: Config) -> None:
        self._samples = cfg.num_envs * cfg.agent.steps_per_env
        stock_cfg = cfg.updated({"agent.algorithm": "rsl_rl"})
        with torch_threads(torch.get_num_threads()):
            self.stock_trainer, self._trainer = Trainer(stock_cfg), Trainer(cfg)
            self._trainer_threads = torch.get_num_threads()
        env, algorithm = self._trainer.env, self._trainer.runner.alg
        self._watches = {part: Stopwatch(env.device) for part in ("simulation", "inference", "update")}
        for part, owner, methods in (
            ("simulation", env, ["step"]),
            ("inference", algorithm, ["act", "process_env_step"]),
            ("update", algorithm, ["compute_returns", "update"]),
        ):
            for method in methods:
                setattr(owner, method, self._watches[part].timing(getattr(owner, method)))

        stock = runner_config(stock_cfg.agent, env.time_scale)
        with contextlib.redirect_stdout(io.StringIO()):
            self.stock_runner = SingleDeviceRunner(FreeEnv(env), stock, log_dir=None, device=env.device)
        # A first iteration allocates what the later ones reuse.
        self.hardpan(0.0)
        self.stock(0.0)

    def _run(self, iterate: Callable[[], Any], threads: int, seconds: float) -> tuple[int, float]:
        watch, iterations = Stopwatch(self._trainer.env.device), 0
        with torch_threads(threads):
            while not iterations or watch.seconds < seconds:
                watch.timing(iterate)()
                iterations += 1
        return iterations * self._samples, watch.seconds

    def hardpan(self, seconds: float) -> tuple[float, dict[str, float]]:
        """Samples a second, and each part's share of the time."""
        for watch in self._watches.values():
            watch.seconds = 0.0
        samples, total = self._run(self._trainer.iterate, self._trainer_threads, seconds)
        shares = {part: watch.seconds / total for part, watch in self._watches.items()}
        return samples / total, shares | {"other": 1 - sum(shares.values())}

    def stock(self, seconds: float) -> list[float]:
        """Samples a second on the free env, and on the task."""
        learners = (lambda: self.stock_runner.learn(1), self.stock_trainer.iterate)
        runs = [self._run(iterate, self._trainer.env.sim.threads, seconds) for iterate in learners]
        return [samples / total for samples, total in runs]
