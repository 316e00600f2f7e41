"""Keeps a benchmark from touching its caller, and a controller from touching its benchmark."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from hardpan.errors import HardpanError
from hardpan.task.env import ExcavationEnv

_EXAMINERS_OWN = frozenset({"reset", "restore", "step", "set_level", "set_starts"})


class _SealedEnv:
    def __init__(self, env: ExcavationEnv) -> None:
        object.__setattr__(self, "_env", env)

    def __getattr__(self, name: str) -> Any:
        if name not in _EXAMINERS_OWN:
            return getattr(self._env, name)

        def refuse(*_: Any, **__: Any) -> None:
            raise HardpanError(f"A controller may read the env during a benchmark, but may not call {name}().")

        return refuse

    def __setattr__(self, name: str, value: Any) -> None:
        raise HardpanError(f"A controller may read the env during a benchmark, but may not set {name}.")


def sealed(env: ExcavationEnv) -> ExcavationEnv:
    """The env as a controller gets it: readable, but with no second tries. It stops mistakes, not malice."""
    return cast(ExcavationEnv, _SealedEnv(env))


def seed_global_generators(*entropy: int) -> None:
    """For policies that draw random numbers. Call it inside `side_effects_undone`."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if _gpus_in_use():
        torch.cuda.manual_seed_all(seed)


@contextlib.contextmanager
def side_effects_undone() -> Iterator[None]:
    """Every network that is called runs in eval mode. Modes, random state and torch's threads are put back."""
    python_state, numpy_state, threads = random.getstate(), np.random.get_state(), torch.get_num_threads()
    were_training: list[torch.nn.Module] = []

    # A hook also finds a network that a policy only holds in a closure, whose normaliser would go on learning.
    def stop_training(called: torch.nn.Module, _: Any) -> None:
        for module in called.modules() if called.training else ():
            if module.training:
                were_training.append(module)
                module.training = False

    try:
        with torch.random.fork_rng(devices=_gpus_in_use()), register_module_forward_pre_hook(stop_training):
            # How a matrix product is split among threads can change its last bits.
            torch.set_num_threads(1)
            yield
    finally:
        for module in were_training:
            module.training = True
        torch.set_num_threads(threads)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _gpus_in_use() -> range:
    """Asking for a GPU's random state would start CUDA in a process that runs on the CPU."""
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
