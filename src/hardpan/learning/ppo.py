"""rsl_rl's PPO and its runner, with what this project needs changed."""

import contextlib
import io
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor

from hardpan.config.schema.agent import AgentConfig
from hardpan.learning.networks import OBSERVATION_SETS, model_config
from hardpan.task.env import ExcavationEnv


class DiggingPPO(PPO):  # type: ignore[misc]
    """Bootstraps a time-out from the episode's terminal observation. Stock PPO takes the one before the step."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        parameters = self.optimizer.param_groups[0]["params"]
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(parameters, lr=self.learning_rate, fused=True)

    def process_env_step(self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]) -> Any:
        timed_out = extras["time_outs"]
        # Asking whether any timed out would make a GPU wait; a CPU saves the critic's pass by asking.
        if timed_out.is_cuda or timed_out.any():
            rewards = rewards + self.gamma * timed_out * self.critic(extras["final_obs"])[:, 0]
        return super().process_env_step(obs, rewards, dones, {})


class SingleDeviceRunner(OnPolicyRunner):  # type: ignore[misc]
    def _configure_multi_gpu(self) -> None:
        """A WORLD_SIZE left in the environment by another tool must not start distributed training."""
        self.is_distributed, self.gpu_world_size = False, 1
        self.gpu_local_rank = self.gpu_global_rank = 0
        self.cfg["multi_gpu"] = None


def runner_config(agent: AgentConfig, time_scale: float) -> dict[str, Any]:
    """The discounts are stated for a reference step, and keep their horizon in seconds at any control period."""
    return {
        "num_steps_per_env": agent.steps_per_env,
        "obs_groups": {role: list(groups) for role, groups in OBSERVATION_SETS.items()},
        "check_for_nan": False,  # the env contains them itself
        "actor": model_config(agent, "actor"),
        "critic": model_config(agent, "critic"),
        "algorithm": {
            "class_name": f"{__name__}:DiggingPPO",
            "num_learning_epochs": agent.epochs,
            "num_mini_batches": agent.minibatches,
            "learning_rate": agent.learning_rate,
            "schedule": agent.schedule,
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


def build_runner(env: ExcavationEnv) -> SingleDeviceRunner:
    """Without a log folder the runner neither prints nor saves, which leaves both to the caller."""
    with contextlib.redirect_stdout(io.StringIO()):
        return SingleDeviceRunner(env, runner_config(env.cfg.agent, env.time_scale), log_dir=None, device=env.device)
