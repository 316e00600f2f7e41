"""A trained actor as ONNX and TorchScript. Both must reproduce a real episode before either is written."""

import hashlib
import io
import json
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.golden import record_golden
from hardpan.deploy.manifest import (
    MANIFEST,
    MANIFEST_FILE,
    METADATA_KEY,
    ONNX_FILE,
    ONNX_POLICY,
    TORCHSCRIPT_FILE,
    Geometry,
    JointAction,
    Manifest,
    ObservationColumns,
    RobotJoint,
)
from hardpan.deploy.onnx_policy import Floats, Network, OnnxNetwork, golden_error
from hardpan.deploy.options import ExportOptions
from hardpan.deploy.perceiver import rules_of
from hardpan.errors import HardpanError, import_extra
from hardpan.evaluation.setting import name_of, own_rewards_off
from hardpan.output import say
from hardpan.policies.checkpoints import shareable_config
from hardpan.policies.loading import load_policy
from hardpan.policies.trained import ActorNetwork, TrainedPolicy
from hardpan.runs.folder import slug
from hardpan.storage.atomic import write_bytes
from hardpan.storage.documents import FormatError, read_model, write_json
from hardpan.task import observations
from hardpan.task.env import make_env
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals
from hardpan.task.terms import Observation

_CANDIDATES = 16  # episodes, of which the most telling becomes the golden one
_OPSET = 17  # old enough for the runtimes on machines in the field
_SOURCE = ("name", "run_id", "iteration", "samples", "sha256", "level", "soil_mixture")


def describe_policy(policy: TrainedPolicy, cfg: Config) -> Manifest:
    """`cfg` gives the soil and terrain of the golden episode. All else is the policy's own."""
    trained, machine = policy.config, policy.config.machine
    # The ground for a scoop has no design to finish.
    terrain = (
        trained.terrain if trained.task.has_stretch and not cfg.pins("terrain") else cfg.for_machine(machine).terrain
    )
    ground = {
        "soil": cfg.soil,
        "terrain": terrain,
        "seed": cfg.seed,
        "task.starts.cache": False,
    }
    size = {"num_envs": _CANDIDATES, "task.starts.count": min(trained.task.starts.count, 256)}
    changes = ground | size | own_rewards_off(trained.task) | {"device": "cpu", "threads": cfg.threads}
    env = make_env(trained.updated(changes), TOP_LEVEL, held_out=True)

    actions = tuple(
        JointAction(
            joint=joint,
            scale=machine.joints.by_name[joint].speed,
            unit="m/s" if joint == "J_TELE" else "rad/s",
            speed_positive=machine.top_speed(joint, "positive"),
            speed_negative=machine.top_speed(joint, "negative"),
            urdf=machine.joints.by_name[joint].urdf,
        )
        for joint in env.joints
    )
    memory, described, rules = policy.network.memory_size, policy.describe(), rules_of(trained)
    return Manifest(
        source={key: described[key] for key in _SOURCE},
        task=name_of(trained, "task"),
        machine=name_of(trained, "machine"),
        machine_size=machine.size,
        physics_version=policy.checkpoint.physics_version,
        control_period=round(env.policy_dt, 9),
        compensation=machine.compensation,
        lookout=trained.task.lookout,
        joint_names=env.joints,
        inputs={"observations": sum(term.size for term in env.terms.policy)} | ({"memory": memory} if memory else {}),
        outputs={"actions": env.num_actions} | ({"next_memory": memory} if memory else {}),
        normalizer_inside=trained.agent.normalize_observations,
        observations=tuple(_columns(term, rules) for term in env.terms.policy),
        arm_columns=tuple(joint if joint in machine.joints.by_name else None for joint in JOINTS[1:]),
        actions=actions,
        joints=_robot_joints(machine),
        geometry=_geometry(machine),
        map=env.grid,
        live_surface=trained.sensors.scan_interval is not None,
        rules={name: round(float(getattr(rules, name)), 6) for name in Rules.vars},  # type: ignore[attr-defined]
        golden=record_golden(env, policy),
    )


def _columns(term: Observation, rules: Any) -> ObservationColumns:
    """What a built-in term subtracts shows in its value for signals that are all zero."""
    subtract = None
    if term.func.func.__module__ == observations.__name__:
        at_zero = term.func(*(Signals(), rules)[: len(term.func.input_types)])
        subtract = [round(0.0 - value, 6) for value in np.atleast_1d(at_zero).tolist()]
    return ObservationColumns.model_validate(vars(term) | {"subtract": subtract})


def _robot_joints(machine: MachineConfig) -> tuple[RobotJoint, ...]:
    drives = machine.joints.by_name
    return tuple(
        RobotJoint(
            joint=joint,
            **urdf.model_dump(),
            range=getattr(drives[joint], "range", None),
            effort=drives[joint].effort_polynomial(),
        )
        for joint, urdf in Conventions(machine).joints.items()
    )


def _geometry(machine: MachineConfig) -> Geometry:
    return Geometry(
        boom_pivot=machine.boom_pivot,
        boom_length=machine.boom.length,
        stick_length=machine.stick.length,
        bucket_length=machine.bucket.length,
        plate_angle=machine.bucket.plate_angle,
        bucket_width=machine.bucket.width,
        bucket_capacity=machine.bucket.capacity,
    )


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
