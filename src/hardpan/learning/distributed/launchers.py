"""Where a process stands among the ranks, and whether torchrun or srun has started them. It needs no torch."""

import os
from dataclasses import dataclass
from typing import Literal

from hardpan.config import Config
from hardpan.errors import HardpanError


@dataclass(frozen=True)
class Place:
    rank: int
    count: int
    local_rank: int  # among the ranks of its node
    local_count: int
    launcher: Literal["torchrun", "srun"] | None = None  # None where rank 0 starts the others


def launched_place(cfg: Config) -> Place | None:
    """A WORLD_SIZE that another tool left behind does not count, nor do srun's tasks while each is a run of its own."""
    # In the shell of `srun --pty`, a command starts once, however many tasks were asked for.
    tasks = 1 if "SLURM_PTY_PORT" in os.environ else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if "TORCHELASTIC_RUN_ID" in os.environ:
        rank, count, local_rank, local_count = _numbers("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        place = Place(rank, count, local_rank, local_count, "torchrun")
    elif tasks > 1 and cfg.processes > 1:
        rank, local_rank, nodes = _numbers("SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_NODES")
        if nodes > 1 and "MASTER_ADDR" not in os.environ:
            raise HardpanError("srun over several nodes needs MASTER_ADDR, the first one's name.")
        place = Place(rank, tasks, local_rank, tasks // nodes, "srun")
    else:
        return None
    if cfg.processes != place.count and (cfg.processes > 1 or cfg.pins("processes")):
        raise HardpanError(f"processes={cfg.processes}, but {place.launcher} has started {place.count} of them.")
    return place if place.count > 1 else None


def refuse_torchrun(mode: str) -> None:
    """For a mode that does not train, and so cannot share its work among ranks."""
    if "TORCHELASTIC_RUN_ID" in os.environ and (count := int(os.environ["WORLD_SIZE"])) > 1:
        raise HardpanError(f"torchrun would run mode={mode} {count} times. It is for training only, so leave it out.")


def _numbers(*variables: str) -> list[int]:
    return [int(os.environ[name]) for name in variables]
