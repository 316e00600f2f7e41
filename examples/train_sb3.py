"""Train Stable-Baselines3's PPO on the planar task, then put the policy on the leaderboard.

python examples/train_sb3.py --samples 3000000 soil=soft
"""

import argparse
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import hardpan
from hardpan.report.leaderboard import write_global_page


class NativeVecEnv(VecEnv):
    """SB3 has a vector interface of its own. This gives it all envs in one simulator, and a curriculum."""

    def __init__(self, envs: Any) -> None:
        self.envs, self.level, self.successes = envs, 0, []
        envs.set_level(self.level)
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        return self.envs.reset(seed=self._seeds[0])[0]

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env in np.flatnonzero(terminated | truncated):
            infos[env] = {"terminal_observation": info["final_obs"][env], "TimeLimit.truncated": truncated[env]}
            self.successes.append(info["final_info"]["is_success"][env])
        if len(self.successes) >= 200:
            self.level = min(self.level + 3 * (np.mean(self.successes) > 0.6), 100)
            self.envs.set_level(self.level)
            self.successes.clear()
        return observations, rewards, terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        return [getattr(self.envs, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self.envs.close()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3_000_000)
    parser.add_argument("--envs", type=int, default=512)
    parser.add_argument("overrides", nargs="*", help="of Hardpan's config, as in soil=soft")
    given = parser.parse_args(arguments)

    envs = gymnasium.make_vec("hardpan.gym:FeeExcavation-v0", given.envs, overrides=given.overrides)
    settings = {"n_steps": 24, "batch_size": 3 * given.envs, "n_epochs": 3, "learning_rate": 1e-3, "ent_coef": 0.005}
    model = PPO("MlpPolicy", NativeVecEnv(envs), policy_kwargs={"log_std_init": -0.9}, seed=0, device="cpu", **settings)
    model.learn(given.samples)

    def act(observations: Any) -> Any:
        return model.predict(observations.cpu().numpy(), deterministic=True)[0]

    policy = hardpan.as_policy(act, name="sb3_ppo", config=envs.config)
    exam = hardpan.load_config([word for word in given.overrides if not word.startswith(("soil", "terrain"))])
    archive = exam.output_root / "fee_benchmarks"
    for case, result in hardpan.evaluate(policy, exam, output_dir=archive / "sb3_ppo").items():
        print(f"{case}: success {result['summary']['success_rate']:.0%}")
    print(f"Leaderboard: {write_global_page(archive).path}")


if __name__ == "__main__":
    main()
