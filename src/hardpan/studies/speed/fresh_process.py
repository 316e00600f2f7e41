"""Start-up time and memory, which only a new process can show. Run as a module, this file is that process."""

import gc
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from hardpan.config import Config, config_from_dict
from hardpan.errors import HardpanError

_ITERATIONS = 3  # by which training has made all its buffers


def measure_start_up(cfg: Config, kernel_cache: Path | None = None) -> dict[str, float]:
    """Seconds from launch to the end of imports, of set-up and of the first iteration; and the peak memory in MB."""
    return _in_new_process("train", [cfg], {"WARP_CACHE_PATH": str(kernel_cache)} if kernel_cache else {})  # type: ignore[no-any-return]


def measure_env_memory(configs: list[Config]) -> list[float]:
    """kB of tensors for each env, apart from the table of start states that all envs share."""
    return _in_new_process("envs", configs, {})  # type: ignore[no-any-return]


def _in_new_process(job: str, configs: list[Config], environment: dict[str, str]) -> Any:
    request = json.dumps({"job": job, "configs": [cfg.to_dict() for cfg in configs], "launched": time.time()})
    command = [sys.executable, "-m", __name__]
    done = subprocess.run(command, input=request, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or "it may have run out of memory"
        raise HardpanError(f"The process that measures start-up and memory ended with code {done.returncode}: {cause}")
    return json.loads(done.stdout.splitlines()[-1])


def _peak_bytes() -> int:
    """Linux's own peak, VmHWM, is used where there is one: `getrusage` reports the parent's peak after an exec."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


def _train(cfg: Config, launched: float) -> dict[str, float]:
    import torch

    from hardpan.learning.trainer import Trainer

    found = {"imported_s": time.time() - launched}
    trainer = Trainer(cfg)
    found["set_up_s"] = time.time() - launched
    for _ in range(_ITERATIONS):
        trainer.iterate()
        found.setdefault("first_iteration_s", time.time() - launched)
    found["peak_mb"] = _peak_bytes() / 1e6
    if trainer.env.device != "cpu":
        found["peak_gpu_mb"] = torch.cuda.max_memory_allocated(trainer.env.device) / 1e6
    return found


def _envs(configs: list[Config]) -> list[float]:
    import torch

    from hardpan.task.env import ExcavationEnv, make_env
    from hardpan.task.start_table import load_starts

    def tensor_bytes() -> int:
        """torch owns all of an env's memory. The resident size would hide whatever reuses freed pages."""
        gc.collect()
        storages = (found.untyped_storage() for found in gc.get_objects() if type(found) is torch.Tensor)
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())

    def stepped(cfg: Config, starts: Any) -> tuple[ExcavationEnv, Any]:
        env = make_env(cfg, starts=starts)
        return env, env.step(torch.zeros_like(env.sim.actions))

    kept, kilobytes = [], []
    for cfg in configs:
        starts = load_starts(cfg.updated({"task.starts.count": 64, "task.starts.cache": False}), held_out=False)
        kept.append(stepped(cfg.updated({"num_envs": 1}), starts))  # holds the shared table
        before = tensor_bytes()
        kept.append(stepped(cfg, starts))
        kilobytes.append((tensor_bytes() - before) / cfg.num_envs / 1e3)
    return kilobytes


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    given = [config_from_dict(stored) for stored in asked["configs"]]
    print(json.dumps(_train(given[0], asked["launched"]) if asked["job"] == "train" else _envs(given)))
