"""A trained actor as ONNX and TorchScript. Both must reproduce a real episode before either is written."""

import hashlib
import io
import json
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hardpan.config import Config
from hardpan.deploy.description import describe_policy
from hardpan.deploy.manifest import (
    MANIFEST,
    MANIFEST_FILE,
    METADATA_KEY,
    ONNX_FILE,
    ONNX_POLICY,
    TORCHSCRIPT_FILE,
    Manifest,
)
from hardpan.deploy.onnx_policy import Floats, Network, OnnxNetwork, golden_error
from hardpan.deploy.options import ExportOptions
from hardpan.errors import HardpanError, import_extra
from hardpan.output import say
from hardpan.policies.checkpoints import shareable_config
from hardpan.policies.loading import load_policy
from hardpan.policies.trained import ActorNetwork, TrainedPolicy
from hardpan.runs.folder import slug
from hardpan.storage.atomic import write_bytes
from hardpan.storage.documents import FormatError, read_model, write_json

_OPSET = 17  # old enough for the runtimes on machines in the field


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: Manifest
    errors: dict[str, float]  # by file: the largest difference from the checkpoint's outputs


class _WithoutMemory(nn.Module):
    """A feed-forward policy should not ask its caller for a memory without columns."""

    def __init__(self, network: ActorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, observations: Tensor) -> Tensor:
        actions: Tensor = self.network(observations, observations[:, :0])[0]
        return actions


def export_policy(policy: TrainedPolicy, cfg: Config, folder: Path) -> Export:
    _refuse_to_overwrite(folder, policy)
    if not all(torch.isfinite(weights).all() for weights in policy.network.state_dict().values()):
        raise HardpanError(f"{policy.name} has weights that are not finite. Export an earlier checkpoint.")
    manifest = describe_policy(policy, cfg)
    module = policy.network if policy.network.memory_size else _WithoutMemory(policy.network)
    example = tuple(torch.zeros(1, width) for width in manifest.inputs.values())
    with warnings.catch_warnings():
        # torch's notes on deprecation, tracing and GRU batches. The check below settles what they warn of.
        warnings.simplefilter("ignore")
        onnx_file = _as_onnx(module.eval(), example, manifest, policy.config)
        script_file = _as_torchscript(module, example)
        networks: dict[str, Network] = {ONNX_FILE: OnnxNetwork(onnx_file)}
        networks[TORCHSCRIPT_FILE] = _torchscript_network(script_file)

    errors = {name: golden_error(network, manifest.golden) for name, network in networks.items()}
    for name, error in errors.items():
        if error > manifest.golden.tolerance:
            raise HardpanError(
                f"{name} differs from {policy.name} by {error:.2g} on a real episode, and "
                f"{manifest.golden.tolerance:g} is allowed. Nothing was written."
            )

    files = {ONNX_FILE: onnx_file, TORCHSCRIPT_FILE: script_file}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = manifest.model_copy(update={"sha256": checksums})
    # The manifest goes first: it says whose folder this is, so that an export which was cut short can be repeated.
    write_json(folder / MANIFEST_FILE, MANIFEST, manifest.model_dump(mode="json"))
    for name, content in files.items():
        write_bytes(folder / name, content)
    return Export(folder, manifest, errors)


def _refuse_to_overwrite(folder: Path, policy: TrainedPolicy) -> None:
    if not any((folder / name).exists() for name in (ONNX_FILE, TORCHSCRIPT_FILE, MANIFEST_FILE)):
        return
    try:
        source = read_model(folder / MANIFEST_FILE, MANIFEST, Manifest).source
    except FormatError:
        source = {}
    if source.get("sha256") != policy.describe()["sha256"]:
        held = source.get("name", "another policy")
        raise HardpanError(f"output_dir: {folder} already holds the files of {held}. Choose another, or delete them.")


def _as_onnx(module: nn.Module, example: tuple[Tensor, ...], manifest: Manifest, trained: Config) -> bytes:
    onnx, buffer = import_extra("onnx", "export"), io.BytesIO()
    # The tracing exporter keeps a GRU as ONNX's own operator, and the weights in the one file.
    torch.onnx.export(
        module,
        example,
        buffer,  # type: ignore[arg-type]
        input_names=list(manifest.inputs),
        output_names=list(manifest.outputs),
        dynamic_axes={name: {0: "batch"} for name in manifest.inputs | manifest.outputs},
        opset_version=_OPSET,
        dynamo=False,
    )
    model = onnx.load_from_string(buffer.getvalue())
    document = {"manifest": manifest.model_dump(mode="json"), "config": shareable_config(trained).to_dict()}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(ONNX_POLICY.stamp(document))})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _as_torchscript(module: nn.Module, example: tuple[Tensor, ...]) -> bytes:
    """Without the tracer's debug records, which hold the paths of the machine that exported it."""
    traced, stripped = io.BytesIO(), io.BytesIO()
    torch.jit.save(torch.jit.trace(module, example), traced)  # type: ignore[no-untyped-call]
    with zipfile.ZipFile(traced) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in (name for name in source.namelist() if not name.endswith(".debug_pkl")):
            target.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


def _torchscript_network(content: bytes) -> Network:
    module = torch.jit.load(io.BytesIO(content))  # type: ignore[no-untyped-call]

    def network(observations: Floats, memory: Floats) -> tuple[Floats, Floats]:
        with torch.no_grad():
            if not memory.shape[1]:
                return module(torch.from_numpy(observations)).numpy(), memory
            actions, next_memory = module(torch.from_numpy(observations), torch.from_numpy(memory))
        return actions.numpy(), next_memory.numpy()

    return network


def run_export(cfg: Config, options: ExportOptions) -> dict[str, Any]:
    assert options.policy is not None
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "export")

    policy = load_policy(options.policy, cfg.output_root, cfg.ledger_dir)
    if not isinstance(policy, TrainedPolicy):
        raise HardpanError(f"policy: {options.policy} is not a checkpoint. Give a run, a model_N.pt or bundled:NAME.")
    name = f"{slug(policy.checkpoint.run_id)}-{policy.checkpoint.iteration}-{policy.describe()['sha256'][:8]}"
    export = export_policy(policy, cfg, (options.output_dir or cfg.output_root / "exports" / name).absolute())

    golden, folder = export.manifest.golden, export.folder
    say(f"Exported {policy.name}, of the task {export.manifest.task} on {export.manifest.machine}, to {folder}")
    say(f"Checked on a golden episode of {len(golden.actions)} steps, which ended in {golden.outcome}:")
    for file, error in export.errors.items():
        say(f"  {file} is within {error:.1e} of the checkpoint ({golden.tolerance:g} is allowed)")
    say(f"To benchmark it: {cfg.next_command('mode=benchmark', f'policy={folder / ONNX_FILE}')}")
    return {
        "onnx": folder / ONNX_FILE,
        "torchscript": folder / TORCHSCRIPT_FILE,
        "manifest": folder / MANIFEST_FILE,
        "errors": export.errors,
    }
