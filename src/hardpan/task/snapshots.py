"""Snapshots as tables with a row for each env: picking, joining and replacing rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hardpan.task.env import ExcavationEnv, Snapshot


def rows_of(saved: Snapshot, rows: Tensor) -> Snapshot:
    return saved | {"tensors": {name: tensor[rows] for name, tensor in saved["tensors"].items()}}


def joined(snapshots: Sequence[Snapshot]) -> Snapshot:
    """The rows of several snapshots of one env, one after another."""
    first = snapshots[0]
    tensors = {name: torch.cat([saved["tensors"][name] for saved in snapshots]) for name in first["tensors"]}
    return first | {"tensors": tensors}


def restore_some(env: ExcavationEnv, envs: Tensor, saved: Snapshot) -> None:
    """Env `envs[i]` takes the place of the snapshot's row i. The others go on as they were."""
    present = env.snapshot()["tensors"]
    for name, tensor in present.items():
        tensor[envs] = saved["tensors"][name]
    env.restore(saved | {"tensors": present})
