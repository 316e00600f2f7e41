"""A checkpoint as a policy."""

import copy
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.formats.documents import file_sha256
from hardpan.learning.checkpoints import CHECKPOINT, read_checkpoint
from hardpan.learning.networks import ActorNetwork, build_model
from hardpan.learning.policy import Actor, Policy
from hardpan.task.env import ExcavationEnv


def require_same_interface(name: str, trained: Config, given: Config) -> None:
    """Refuse to run a network on observations, joints or a control period that it was not made for."""

    def interface(cfg: Config) -> dict[str, Any]:
        return {
            "joints": cfg.task.joints,
            "observations (task.observations.policy)": list(cfg.task.observations.policy.items()),
            "lookout distances (task.lookout)": cfg.task.lookout,
            "control period (sim.decimation)": cfg.sim.policy_dt,
        }

    for (what, expected), found in zip(interface(trained).items(), interface(given).values(), strict=True):
        if expected != found:
            raise HardpanError(
                f"{name} does not fit this task: it was trained with other {what}, on task={trained.task.name} "
                f"with sim.decimation={trained.sim.decimation}. In Python, build the env from policy.config."
            )


class TrainedPolicy(Policy):
    config: Config

    def __init__(self, path: Path, reference: str | None = None, name: str | None = None) -> None:
        self.path, self.checkpoint = path, read_checkpoint(path)
        self.config = self.checkpoint.config
        self.name = name or f"{self.checkpoint.run_id}@{self.checkpoint.iteration}"
        self._reference, self._sha256 = reference or str(path), file_sha256(path)
        self.network = ActorNetwork(self._model("actor", len(self.config.task.joints), self.checkpoint.actor))

    def critic(self) -> Any:
        """rsl_rl's value model: call it on observations from an env made with this policy's `config`."""
        return self._model("critic", 1, self.checkpoint.critic)

    def _model(self, role: str, outputs: int, weights: Any) -> Any:
        try:
            return build_model(self.config.agent, role, self.checkpoint.observation_widths, outputs, weights)
        except (RuntimeError, KeyError, TypeError) as error:
            raise CHECKPOINT.damaged(self.path, f"the {role}'s weights do not fit its own config") from error

    def for_env(self, env: ExcavationEnv) -> Actor:
        require_same_interface(self.name, self.config, env.cfg)
        network = copy.deepcopy(self.network).to(env.device)
        return Actor(env, lambda observations, memory: network(observations["policy"], memory), network.memory_size)

    def describe(self) -> dict[str, Any]:
        checkpoint = self.checkpoint
        return super().describe() | {
            "reference": self._reference,
            "path": str(self.path),
            "run_id": checkpoint.run_id,
            "iteration": checkpoint.iteration,
            "samples": checkpoint.samples,
            "level": checkpoint.level,
            "sha256": self._sha256,
            "soil_mixture": {soil.name: soil.probability for soil in self.config.soil.components()},
        }
