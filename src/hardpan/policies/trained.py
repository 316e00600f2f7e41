"""A checkpoint as a policy, and its networks in rsl_rl's terms."""

import copy
from pathlib import Path
from typing import Any

import torch
from rsl_rl.utils import resolve_class
from tensordict import TensorDict
from torch import Tensor, nn

from hardpan.config import Config
from hardpan.config.schema.training import AgentConfig
from hardpan.errors import HardpanError
from hardpan.policies.base import Actor, Policy
from hardpan.policies.checkpoints import CHECKPOINT, read_checkpoint
from hardpan.storage.documents import file_sha256
from hardpan.task.env import ExcavationEnv

OBSERVATION_SETS = {"actor": ["policy"], "critic": ["policy", "privileged"]}
# Under imperfect sensors the env adds `truth`, the policy's terms without errors. The critic keeps its shape.
OBSERVATION_SETS_WITH_TRUTH = OBSERVATION_SETS | {"critic": ["truth", "privileged"]}


def model_config(agent: AgentConfig, role: str) -> dict[str, Any]:
    """`role` is "actor" or "critic"."""
    config: dict[str, Any] = {
        "class_name": "MLPModel",
        "hidden_dims": agent.actor_layers if role == "actor" else agent.critic_layers,
        "activation": agent.activation,
        "obs_normalization": agent.normalize_observations,
    }
    if role == "actor":
        gaussian = {"class_name": "GaussianDistribution", "init_std": agent.initial_std, "std_type": "log"}
        config["distribution_cfg"] = gaussian
        if agent.memory:
            config |= {"class_name": "RNNModel", "rnn_type": "gru", "rnn_hidden_dim": agent.memory}
    return config


def build_model(agent: AgentConfig, role: str, widths: dict[str, int], outputs: int, weights: dict[str, Tensor]) -> Any:
    """An rsl_rl model with stored weights. `widths` are those of the observation groups."""
    model_class, arguments = resolve_class(model_config(agent, role))
    example = TensorDict({group: torch.zeros(1, width) for group, width in widths.items()}, batch_size=[1])
    with torch.random.fork_rng(devices=[]):  # initialising layers would move the caller's random state
        model = model_class(example, OBSERVATION_SETS, role, outputs, **arguments)
    model.load_state_dict(weights)
    return model.eval().requires_grad_(False)


class ActorNetwork(nn.Module):
    """The mean action, clipped, with the normaliser inside. The memory has no columns unless there is a GRU."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.normalizer, self.layers = model.obs_normalizer, model.mlp
        self.gru = model.rnn.rnn if model.is_recurrent else None
        self.memory_size: int = self.gru.hidden_size if self.gru is not None else 0

    def forward(self, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        features = self.normalizer(observations)
        if self.gru is not None:
            features = memory = self.gru(features[None], memory[None])[1][0]
        return self.layers(features).clamp(-1, 1), memory


def _interface(cfg: Config) -> dict[str, Any]:
    return {
        "joints": cfg.joints,
        "observations (task.observations.policy)": list(cfg.task.observations.policy.items()),
        "lookout distances (task.lookout)": cfg.task.lookout,
        "control period (sim.decimation)": cfg.sim.policy_dt,
    }


def differs_by_size_alone(trained: Config, given: Config) -> bool:
    """Whether `given` observes what `trained` did, but scaled for its own machine."""
    # The history follows a machine's delays too, and the networks' inputs cannot.
    ours, theirs = ([term.history for term in cfg.task.observations.policy.values()] for cfg in (trained, given))
    if trained.joints != given.joints or ours != theirs or _interface(trained) == _interface(given):
        return False
    return _interface(trained.for_machine(given.machine)) == _interface(given)


def require_same_interface(name: str, trained: Config, given: Config) -> None:
    """Refuse to run a network on observations, joints or a control period that it was not made for."""
    for (what, expected), found in zip(_interface(trained).items(), _interface(given).values(), strict=True):
        if expected != found:
            raise HardpanError(
                f"{name} does not fit this task: it was trained with other {what}, on task={trained.task.name} "
                f"with machine={trained.machine.name} and sim.decimation={trained.sim.decimation}. "
                "In Python, build the env from policy.config."
            )


def _as_the_critic_sees(model: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """It reads the truth, whichever sensors the env has. Checkpoints load on the CPU, and the env may be on a GPU."""
    if not inputs:
        return inputs
    observations, *rest = inputs
    if (device := observations["policy"].device) != next(model.parameters()).device:
        model.to(device)
    if "truth" in observations:
        observations = observations.copy()
        observations["policy"] = observations["truth"]
    return observations, *rest


class TrainedPolicy(Policy):
    config: Config

    def __init__(self, path: Path, reference: str | None = None, name: str | None = None) -> None:
        self.path, self.checkpoint = path, read_checkpoint(path)
        self.config = self.checkpoint.config
        self.name = name or f"{self.checkpoint.run_id}@{self.checkpoint.iteration}"
        self._reference, self._sha256 = reference or str(path), file_sha256(path)
        self.network = ActorNetwork(self._model("actor", len(self.config.joints), self.checkpoint.actor))

    def critic(self) -> Any:
        """rsl_rl's value model: call it on observations from an env made with this policy's `config`."""
        critic = self._model("critic", 1, self.checkpoint.critic)
        critic.register_forward_pre_hook(_as_the_critic_sees)
        return critic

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
