"""What training asks of the other ranks. Every rank must make the same calls, in the same order."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch.distributed as dist

from hardpan.config import Config

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    device: str = "auto"  # this rank's own, like its threads
    threads: int = 1

    def envs(self, total: int) -> range:
        """This rank's share of the run's envs."""
        return range(total * self.rank // self.count, total * (self.rank + 1) // self.count)

    def share_of(self, cfg: Config) -> Config:
        if self.count == 1:
            return cfg
        return cfg.updated({"num_envs": len(self.envs(cfg.num_envs)), "device": self.device, "threads": self.threads})

    def from_all(self, own: Value) -> list[Value]:
        values = [own] * self.count
        if self.count > 1:
            dist.all_gather_object(values, own)
        return values

    def from_first(self, own: Value) -> Value:
        values = [own]
        if self.count > 1:
            dist.broadcast_object_list(values, src=0)
        return values[0]

    def to_first(self, own: Value) -> list[Value]:
        """Like `from_all`, for what is large: the other ranks get only their own back."""
        values: list[Any] = [own] * (1 if self.rank else self.count)
        if self.count > 1:
            dist.gather_object(own, None if self.rank else values, dst=0)
        return values


ALONE = Ranks()
