"""The agent's config in rsl_rl's terms, and the actor as a plain function of tensors."""

from typing import Any

import torch
from rsl_rl.utils import resolve_class
from tensordict import TensorDict
from torch import Tensor, nn

from hardpan.config.schema.agent import AgentConfig

OBSERVATION_SETS = {"actor": ["policy"], "critic": ["policy", "privileged"]}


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
