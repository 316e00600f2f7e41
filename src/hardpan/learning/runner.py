"""rsl_rl's runner, configured from the agent group."""

import contextlib
import ctypes
import io
import platform
from typing import Any

from rsl_rl.runners import OnPolicyRunner

from hardpan.config.schema.agent import AgentConfig
from hardpan.learning.networks import OBSERVATION_SETS, model_config
from hardpan.task.env import ExcavationEnv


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
            "class_name": "hardpan.learning.ppo:" + ("BootstrappingPPO" if agent.memory else "FeedForwardPPO"),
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
        runner = SingleDeviceRunner(env, runner_config(env.cfg.agent, env.time_scale), log_dir=None, device=env.device)
    if env.device == "cpu":
        _keep_freed_memory()
        runner.alg.use_threads(env.sim.threads)
    return runner


def _keep_freed_memory() -> None:
    """glibc returns each freed activation to the system, and faulting it back in took a third of an update."""
    trim_threshold, mmap_threshold = -1, -3  # from malloc.h
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 256 * 2**20)
