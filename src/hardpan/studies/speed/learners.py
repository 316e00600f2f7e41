"""Training samples a second: Hardpan's trainer, and stock rsl_rl on an env that costs nothing."""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config
from hardpan.learning.runner import SingleDeviceRunner, runner_config
from hardpan.learning.training import Trainer
from hardpan.studies.speed.timing import Stopwatch, torch_threads
from hardpan.task.env import ExcavationEnv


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
    """Both have the config's networks, batch sizes and threads."""

    def __init__(self, cfg: Config) -> None:
        self._samples = cfg.num_envs * cfg.agent.steps_per_env
        with torch_threads(torch.get_num_threads()):
            self._trainer = Trainer(cfg)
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

        stock = runner_config(cfg.agent, env.time_scale)
        stock["algorithm"]["class_name"] = "rsl_rl.algorithms:PPO"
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

    def stock(self, seconds: float) -> float:
        samples, total = self._run(lambda: self.stock_runner.learn(1), self._trainer.env.sim.threads, seconds)
        return samples / total
