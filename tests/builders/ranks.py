"""What the tests of several processes run on every rank. As a program, this is rank 1 of two."""

import contextlib
import copy
import sys
from pathlib import Path
from unittest.mock import patch

import torch
import torch.distributed as dist

from hardpan.learning.distributed.launchers import Place
from hardpan.learning.distributed.meeting import process_group
from hardpan.learning.distributed.ranks import ALONE, Ranks
from hardpan.learning.trainer import Diverged, Trainer
from tests.builders.envs import small_config

AGENTS = ("default", "recurrent", "rsl_rl")
# One minibatch holds the same samples in any order. The clip is so low that it binds.
SAME_BATCH = ("agent.minibatches=1", "agent.epochs=4", "agent.max_grad_norm=0.05", "agent.normalize_observations=true")


def learner_of(trainer):
    algorithm = trainer.runner.alg
    moments = [state["exp_avg"].flatten() for state in algorithm.optimizer.state.values()]
    return {
        "weights": torch.nn.utils.parameters_to_vector(algorithm.optimizer.param_groups[0]["params"]).detach().cpu(),
        "buffers": [
            buffer.cpu().clone() for model in (algorithm.actor, algorithm.critic) for buffer in model.buffers()
        ],
        "moments": torch.cat(moments).cpu() if moments else None,
        "learning_rate": algorithm.learning_rate,
        "level": trainer.env.level,
    }


@contextlib.contextmanager
def noise_by_env(envs: range, total: int):
    """An env's actions get the same noise whichever rank holds it."""
    generator = torch.Generator().manual_seed(0)

    def noise(like):
        return torch.randn(total, like.shape[1], generator=generator)[envs.start : envs.stop].to(like.device)

    def normal(mean, std):
        return mean + std * noise(mean) if mean.shape[:-1] == (len(envs),) else mean  # an update ignores its draws

    with patch("torch.randn_like", noise), patch("torch.normal", normal):
        yield


def one_batch(agent, ranks=ALONE, device="cpu"):
    trainer = Trainer(small_config(f"agent={agent}", f"device={device}", *SAME_BATCH), ranks)
    start = learner_of(trainer)["weights"]
    with noise_by_env(ranks.envs(32), 32):
        scalars = trainer.iterate()
    return learner_of(trainer) | {"start": start, "scalars": scalars}


def resumed(ranks):
    """A recurrent run after two iterations: unbroken, and from a checkpoint of the first. The shares are uneven."""
    cfg = small_config("agent=recurrent", "num_envs=17")
    whole = Trainer(cfg, ranks)
    whole.iterate()
    checkpoint = ranks.from_first(copy.deepcopy(whole.checkpoint("run")))
    at_the_checkpoint = whole.env.get_observations()["policy"], whole.runner.alg.actor.get_hidden_state().clone()
    noise = torch.get_rng_state()
    whole.iterate()
    again = Trainer(cfg, ranks)
    again.resume(checkpoint)
    again.iterate()
    return locals() | {"whole": learner_of(whole), "again": learner_of(again)}


def diverging(ranks):
    """Only the second rank's gradients are spoilt."""
    trainer = Trainer(small_config(), ranks)
    trainer.iterate()
    good = learner_of(trainer)
    trainer.runner.alg.entropy_coef = float("nan") if ranks.rank else 0.0
    try:
        trainer.iterate()
    except Diverged:
        return good["weights"], learner_of(trainer)["weights"]
    return None


def learning(ranks):
    trainer = Trainer(small_config("+experiment=hard_soil", "num_envs=512", "task.starts.count=1000"), ranks)
    rows = [trainer.iterate() for _ in range(45)]
    return learner_of(trainer) | {"rows": rows}


def on_every_rank(store_path, rank, device):
    """Each rank's findings."""
    ranks = Ranks(rank, 2, "cpu" if device == "cpu" else f"cuda:{rank}", threads=1)
    with process_group(dist.FileStore(str(store_path)), Place(rank, 2, rank, 2), ranks.device):
        found = {agent: one_batch(agent, ranks, device) for agent in AGENTS}
        return ranks.from_all(found | {run.__name__: run(ranks) for run in (resumed, diverging, learning)})


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def ranks_started_by(pid):
    """The children that are ranks, by their id."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == pid and b".distributed" in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def listening_addresses(pid):
    """As /proc writes them, where 127.0.0.1 is 0100007F."""
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            own.add(str(descriptor.readlink()))
    rows = [line.split() for file in Path(f"/proc/{pid}/net").glob("tcp*") for line in file.read_text().splitlines()]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}


if __name__ == "__main__":
    on_every_rank(sys.argv[1], 1, sys.argv[2])
