"""PPO: rsl_rl's runner, configured from the agent group, with rsl_rl's own algorithm or a subclass of it."""

import contextlib
import ctypes
import io
import math
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist
from rsl_rl.algorithms import PPO
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor, nn

from hardpan.config.schema.training import AgentConfig
from hardpan.learning.distributed.ranks import ALONE, Ranks
from hardpan.policies.trained import OBSERVATION_SETS, OBSERVATION_SETS_WITH_TRUTH, model_config
from hardpan.task.env import ExcavationEnv

First = TypeVar("First")
Second = TypeVar("Second")

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROWS_IN_CACHE = 4096


class DistributedPPO(PPO):  # type: ignore[misc]
    """Standardises advantages over all ranks. Stock PPO shares the gradients, learning rate and normalisers only."""

    def compute_returns(self, obs: TensorDict) -> None:
        super().compute_returns(obs)
        if self.is_multi_gpu:
            advantages = (self.storage.returns - self.storage.values).double()
            sums = torch.stack([torch.ones_like(advantages).sum(), advantages.sum(), advantages.square().sum()])
            dist.all_reduce(sums)
            count, total, squares = sums
            std = ((squares - total**2 / count) / (count - 1)).clamp(min=0).sqrt()
            self.storage.advantages = ((advantages - total / count) / (std + 1e-8)).float()


class BootstrappingPPO(DistributedPPO):
    """Bootstraps a time-out from the episode's terminal observation. Stock PPO takes the one before the step."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        parameters = self.optimizer.param_groups[0]["params"]
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(parameters, lr=self.learning_rate, fused=True)
        for module in (*self.actor.modules(), *self.critic.modules()):
            if isinstance(module, nn.ReLU):
                module.inplace = True

    def process_env_step(self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]) -> Any:
        return super().process_env_step(obs, self._bootstrapped(rewards, extras), dones, {})

    def _bootstrapped(self, rewards: Tensor, extras: dict[str, Any]) -> Tensor:
        timed_out = extras["time_outs"]
        # Asking which timed out would make a GPU wait; on a CPU it saves most of the critic's pass.
        if timed_out.is_cuda:
            return torch.addcmul(rewards, timed_out.float(), self.critic(extras["final_obs"])[:, 0], value=self.gamma)
        rows = timed_out.nonzero()[:, 0]
        if not len(rows):
            return rewards
        return rewards.index_add(0, rows, self.critic(extras["final_obs"][rows])[:, 0], alpha=self.gamma)


class _ActorBatch(NamedTuple):
    observations: Tensor
    actions: Tensor
    old_means: Tensor
    old_log_probs: Tensor
    advantages: Tensor


class FeedForwardPPO(BootstrappingPPO):
    """The same algorithm in fewer, larger operations, for a Gaussian actor without memory.

    The critic runs once over the whole rollout, samples are gathered once for all epochs, and on a CPU the two networks
    learn in a thread each. Small networks gain little from torch's own threads, which spin against the simulator's.
    """

    _critic_thread: ThreadPoolExecutor | None = None
    learning_rate: float

    def use_threads(self, threads: int) -> None:
        take_half = partial(torch.set_num_threads, max(threads // 2, 1))
        take_half()
        self._critic_thread = ThreadPoolExecutor(1, "hardpan-critic", take_half) if threads > 1 else None

    def _side_by_side(self, first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
        if self._critic_thread is None:
            return first(), second()
        running = self._critic_thread.submit(second)
        return first(), running.result()

    def _log_std(self) -> Tensor:
        distribution = self.actor.distribution
        log_std: Tensor = distribution.log_std_param.clamp(*distribution.log_std_range)
        return log_std

    def act(self, obs: TensorDict) -> Tensor:
        storage, step = self.storage, self.storage.step
        if storage.distribution_params is None:
            storage.distribution_params = (torch.zeros_like(storage.actions),)
        for group, values in obs.items():
            storage.observations[group][step] = values
        mean = storage.distribution_params[0][step].copy_(_output(self.actor, obs["policy"]))
        return torch.addcmul(mean, torch.randn_like(mean), self._log_std().exp(), out=storage.actions[step])

    def process_env_step(self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]) -> Any:
        storage = self.storage
        storage.rewards[storage.step, :, 0] = self._bootstrapped(rewards, extras)
        storage.dones[storage.step, :, 0] = dones
        storage.step += 1
        return {}

    def compute_returns(self, obs: TensorDict) -> None:
        storage = self.storage
        groups = [storage.observations[group].flatten(0, 1) for group in self.critic.obs_groups]
        values = storage.values.view(-1, 1)
        chunk = len(values) if values.is_cuda else _ROWS_IN_CACHE

        @torch.no_grad()
        def evaluate(parity: int) -> None:
            for first in range(parity * chunk, len(values), 2 * chunk):
                rows = slice(first, first + chunk)
                values[rows] = _output(self.critic, torch.cat([group[rows] for group in groups], dim=1))

        self._side_by_side(partial(evaluate, 0), partial(evaluate, 1))
        super().compute_returns(obs)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        order = torch.randperm(self.storage.values.numel(), device=self.device)
        borders = [index * len(order) // self.num_mini_batches for index in range(1, self.num_mini_batches)]
        minibatches = order.tensor_split(borders)
        old_log_std = self._log_std().detach()
        batches = self._side_by_side(
            lambda: [self._actor_batch(rows, old_log_std) for rows in minibatches],
            lambda: [self._critic_batch(rows) for rows in minibatches],
        )
        losses = []
        for actor_batch, critic_batch in list(zip(*batches, strict=True)) * self.num_learning_epochs:
            self.optimizer.zero_grad()
            of_actor, value = self._side_by_side(
                partial(self._actor_gradients, actor_batch, old_log_std), partial(self._critic_gradients, *critic_batch)
            )
            surrogate, entropy, kl = of_actor
            if self.is_multi_gpu:
                self._average_over_ranks(kl)
            if self.schedule == "adaptive":
                self._adapt_learning_rate(float(kl))
            self.optimizer.step()
            losses.append(torch.stack([value, surrogate, -entropy]))

        if self.actor.obs_normalization:
            for model in (self.actor, self.critic):
                model.update_normalization(self.storage.observations.flatten(0, 1))
        self.storage.clear()
        means = dict(zip(("value", "surrogate", "entropy"), torch.stack(losses).mean(dim=0).tolist(), strict=True))
        std = float(self._log_std().detach().exp().mean())
        return means, {"Optimizer/learning_rate": self.learning_rate, "Model/mean_policy_std": std}

    def _actor_batch(self, rows: Tensor, old_log_std: Tensor) -> _ActorBatch:
        storage = self.storage
        stored = (storage.observations["policy"], storage.actions, storage.distribution_params[0], storage.advantages)
        observations, actions, means, advantages = (_rows_of(tensor, rows) for tensor in stored)
        return _ActorBatch(observations, actions, means, _log_prob(actions, means, old_log_std), advantages[:, 0])

    def _critic_batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        groups = [_rows_of(self.storage.observations[group], rows) for group in self.critic.obs_groups]
        return torch.cat(groups, dim=1), _rows_of(self.storage.returns, rows)

    def _actor_gradients(self, batch: _ActorBatch, old_log_std: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the surrogate loss, the entropy, and the KL divergence from the policy that acted."""
        mean, log_std = _output(self.actor, batch.observations), self._log_std()
        ratio = (_log_prob(batch.actions, mean, log_std) - batch.old_log_probs).exp()
        clipped = ratio.clamp(1 - self.clip_param, 1 + self.clip_param)
        surrogate = -torch.minimum(batch.advantages * ratio, batch.advantages * clipped).mean()
        entropy = (log_std + 0.5 + _LOG_ROOT_TWO_PI).sum()
        (surrogate - self.entropy_coef * entropy).backward()
        if not self.is_multi_gpu:
            self._clip(self.actor)
        with torch.no_grad():
            spread = (2 * old_log_std).exp() + (batch.old_means - mean).square().mean(dim=0)
            kl = (log_std - old_log_std + 0.5 * spread * (-2 * log_std).exp() - 0.5).sum()
        return surrogate.detach(), entropy.detach(), kl

    def _critic_gradients(self, observations: Tensor, returns: Tensor) -> Tensor:
        loss = nn.functional.mse_loss(_output(self.critic, observations), returns)
        (self.value_loss_coef * loss).backward()
        if not self.is_multi_gpu:
            self._clip(self.critic)
        return loss.detach()

    def _clip(self, model: nn.Module) -> None:
        nn.utils.clip_grad_norm_(model.parameters(), self.max_grad_norm, foreach=True)

    def _average_over_ranks(self, kl: Tensor) -> None:
        """The gradients and `kl`, in place and in one message. Clipping follows, as it would for the whole batch."""
        tensors = [kl, *(weight.grad for weight in self.optimizer.param_groups[0]["params"])]
        packed = torch.cat([tensor.flatten() for tensor in tensors]) / self.gpu_world_size
        dist.all_reduce(packed)
        for tensor, mean in zip(tensors, packed.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))
        self._clip(self.actor)
        self._clip(self.critic)

    def _adapt_learning_rate(self, kl: float) -> None:
        """rsl_rl's schedule."""
        if kl > 2 * self.desired_kl:
            self.learning_rate = max(self.learning_rate / 1.5, 1e-5)
        elif 0 < kl < self.desired_kl / 2:
            self.learning_rate = min(self.learning_rate * 1.5, 1e-2)
        self.optimizer.param_groups[0]["lr"] = self.learning_rate


def _output(model: Any, observations: Tensor) -> Tensor:
    output: Tensor = model.mlp(model.obs_normalizer(observations))
    return output


def _rows_of(stored: Tensor, rows: Tensor) -> Tensor:
    return stored.flatten(0, 1).index_select(0, rows)


def _log_prob(actions: Tensor, means: Tensor, log_std: Tensor) -> Tensor:
    """Up to the constant that cancels in a ratio."""
    return (actions - means).square() @ (-0.5 * (-2 * log_std).exp()) - log_std.sum()


class SingleDeviceRunner(OnPolicyRunner):  # type: ignore[misc]
    def _configure_multi_gpu(self) -> None:
        """The config alone tells the algorithm of other ranks. rsl_rl would read WORLD_SIZE, and insist on GPUs."""
        self.is_distributed, self.gpu_world_size = False, 1
        self.gpu_local_rank = self.gpu_global_rank = 0
        self.cfg.setdefault("multi_gpu", None)


def runner_config(agent: AgentConfig, time_scale: float, ideal_sensors: bool = True) -> dict[str, Any]:
    """The discounts are stated for a reference step, and keep their horizon in seconds at any control period."""
    own = f"{__name__}:" + ("BootstrappingPPO" if agent.memory else "FeedForwardPPO")
    sets = OBSERVATION_SETS if ideal_sensors else OBSERVATION_SETS_WITH_TRUTH
    return {
        "num_steps_per_env": agent.steps_per_env,
        "obs_groups": {role: list(groups) for role, groups in sets.items()},
        "check_for_nan": False,  # the env contains them itself
        "actor": model_config(agent, "actor"),
        "critic": model_config(agent, "critic"),
        "algorithm": {
            "class_name": "rsl_rl.algorithms:PPO" if agent.algorithm == "rsl_rl" else own,
            "num_learning_epochs": agent.epochs,
            "num_mini_batches": agent.minibatches,
            "learning_rate": agent.learning_rate,
            "schedule": "fixed" if agent.schedule == "linear" else agent.schedule,  # the trainer knows the budget
            "desired_kl": agent.desired_kl,
            "clip_param": agent.clip,
            "entropy_coef": agent.entropy_coef,
            "value_loss_coef": agent.value_coef,
            "max_grad_norm": agent.max_grad_norm,
            "use_clipped_value_loss": False,
            "gamma": agent.gamma**time_scale,
            "lam": agent.lam**time_scale,
        },
    }


def build_runner(env: ExcavationEnv, ranks: Ranks = ALONE) -> SingleDeviceRunner:
    """Without a log folder the runner neither prints nor saves, which leaves both to the caller."""
    config = runner_config(env.cfg.agent, env.time_scale, env.cfg.sensors.is_ideal)
    if ranks.count > 1:
        config["multi_gpu"] = {"global_rank": ranks.rank, "world_size": ranks.count}
        if env.cfg.agent.algorithm == "rsl_rl":
            config["algorithm"]["class_name"] = f"{__name__}:DistributedPPO"
    with contextlib.redirect_stdout(io.StringIO()):
        runner = SingleDeviceRunner(env, config, log_dir=None, device=env.device)
    if env.device == "cpu":
        _keep_freed_memory()
        use_threads = runner.alg.use_threads if isinstance(runner.alg, FeedForwardPPO) else torch.set_num_threads
        use_threads(env.sim.threads)
    return runner


def _keep_freed_memory() -> None:
    """glibc returns each freed activation to the system, and faulting it back in took a third of an update."""
    trim_threshold, mmap_threshold = -1, -3  # from malloc.h
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 256 * 2**20)
