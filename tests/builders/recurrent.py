"""A recurrent checkpoint whose memory and normaliser both change its actions a good deal."""

from dataclasses import replace

import torch

from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import write_checkpoint
from tests.builders.envs import small_config

SHORT_EPISODES = ("task.episode_seconds=3", "task.starts.count=64", "task.starts.cache=false")


def recurrent_checkpoint(folder, *overrides):
    agent = "agent=recurrent", "agent.normalize_observations=true"
    trainer = Trainer(small_config(*agent, *SHORT_EPISODES, *overrides))
    checkpoint = trainer.checkpoint("recurrent")
    actor, generator = dict(checkpoint.actor), torch.Generator().manual_seed(0)
    for name, weights in checkpoint.actor.items():
        if name.startswith(("rnn.", "mlp.")):
            actor[name] = 0.12 * torch.randn(weights.shape, generator=generator)
        elif name.endswith(("._mean", "._std")):
            actor[name] = 0.5 + torch.rand(weights.shape, generator=generator)
    write_checkpoint(folder / "model_0.pt", replace(checkpoint, actor=actor))
    return folder / "model_0.pt"
