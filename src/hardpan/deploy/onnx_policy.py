"""An exported .onnx file as a policy, run by onnxruntime."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config, stored_config
from hardpan.deploy.manifest import METADATA_KEY, ONNX_POLICY, Golden, Manifest
from hardpan.errors import HardpanError, import_extra
from hardpan.policies.base import Actor, Policy
from hardpan.policies.trained import require_same_interface
from hardpan.storage.documents import FormatError, file_sha256
from hardpan.task.env import ExcavationEnv

Floats = NDArray[np.float32]
Network = Callable[[Floats, Floats], tuple[Floats, Floats]]


class OnnxNetwork:
    """From observations and memory to actions and the next memory. Without a GRU the memory has no columns."""

    def __init__(self, model: bytes) -> None:
        runtime = import_extra("onnxruntime", "export")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the same bits on every machine's thread count
        options.log_severity_level = 4  # its errors also arrive as exceptions
        self._session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, observations: Floats, memory: Floats) -> tuple[Floats, Floats]:
        if not memory.shape[1]:
            return self._session.run(["actions"], {"observations": observations})[0], memory
        inputs = {"observations": observations, "memory": memory}
        actions, memory = self._session.run(["actions", "next_memory"], inputs)
        return actions, memory


def golden_error(network: Network, golden: Golden) -> float:
    """The largest difference from the golden outputs: step by step on its own memory, and all steps as one batch."""
    observations, actions = np.array(golden.observations, np.float32), np.array(golden.actions, np.float32)
    memories = np.array(golden.next_memory or [[]] * len(actions), np.float32)
    before = np.vstack([np.zeros_like(memories[:1]), memories[:-1]])

    stepped, memory = [], before[:1]
    for observation in observations:
        action, memory = network(observation[None], memory)
        stepped.append(np.hstack([action, memory]))
    given = np.stack([np.vstack(stepped), np.hstack(network(observations, before))])
    return float(np.nan_to_num(np.abs(given - np.hstack([actions, memories])), nan=np.inf).max())


class OnnxPolicy(Policy):
    """It must reproduce its own golden episode to load, which notices damaged weights."""

    config: Config

    def __init__(self, path: Path) -> None:
        ONNX_POLICY.check_file(path)
        self.path, self._sha256 = path, file_sha256(path)
        try:
            self.network = OnnxNetwork(path.read_bytes())
            document = ONNX_POLICY.accept(self._own_metadata(), path)
            self.manifest = Manifest.model_validate(document["manifest"])
            self.config = stored_config(document["config"], path)
            error = golden_error(self.network, self.manifest.golden)
        except HardpanError:
            raise
        except Exception as problem:  # onnxruntime's errors share no other base
            raise ONNX_POLICY.damaged(path, str(problem).splitlines()[0][:200]) from problem
        if error > self.manifest.golden.tolerance:
            raise ONNX_POLICY.damaged(path, f"its outputs are {error:.2g} off its own golden episode")
        self.name = f"{self.manifest.source.get('name', path.stem)}.onnx"

    def _own_metadata(self) -> object:
        if METADATA_KEY not in self.network.metadata:
            raise FormatError(
                f"{self.path} was not written by mode=export, so its observations are unknown. "
                "In Python, hardpan.as_policy wraps any network."
            )
        return json.loads(self.network.metadata[METADATA_KEY])

    def for_env(self, env: ExcavationEnv) -> Actor:
        require_same_interface(self.name, self.config, env.cfg)

        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            actions, next_memory = self.network(observations["policy"].cpu().numpy(), memory.cpu().numpy())
            return torch.from_numpy(actions).to(env.device), torch.from_numpy(next_memory).to(env.device)

        return Actor(env, step, self.manifest.inputs.get("memory", 0))

    def describe(self) -> dict[str, Any]:
        """It names no run of its own: the ledger and promotion deal in checkpoints."""
        source = self.manifest.source
        own = {"reference": str(self.path), "path": str(self.path), "sha256": self._sha256}
        inherited = {key: source.get(key) for key in ("samples", "level", "soil_mixture")}
        return super().describe() | own | inherited | {"exported_from": source.get("sha256")}
