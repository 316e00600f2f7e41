"""A policy is tested on what it was made for: its own task, machine and soil model, unless the config pins others.

A shipped task or machine that was only tweaked for training, such as with easier gates, is tested as shipped.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hardpan.config import Config, differences
from hardpan.config.files import shipped_options
from hardpan.config.keys import get_key
from hardpan.config.names import PLANAR_TASK, POLICY_KEYS, TURN_TASK
from hardpan.config.own_modules import require_allowed
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.task import TaskConfig
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import with_task_contract
from hardpan.output import say, warn

if TYPE_CHECKING:
    from hardpan.policies.base import Policy

# A machine that differs in one of these is another machine, whatever it is called.
_DIMENSIONS = (
    *(f"{link}.length" for link in ("boom", "stick", "telescope", "bucket")),
    *("boom_pivot", "bucket.width", "bucket.capacity"),
)
# The parts of a task that must suit the machine.
_GEOMETRY = [
    f"task.{section}.{key}"
    for section, keys in {
        "map": ("near", "cell", "cells", "lanes", "lanes_per_bucket"),
        "starts": ("reach", "clearance", "rake", "bearing_offset", "partial_depth", "partial_travel"),
        "rules": (
            *("high", "curl", "close", "min_reach", "max_reach", "max_height"),
            *("strip_half_width", "max_pressure_centre", "max_side_force"),
        ),
    }.items()
    for key in keys
]
# What shapes a benchmark's episodes, of all that training may have tweaked.
_TESTED = ("machine.", "task.rules", "task.map", "task.starts", "task.terminations", "task.episode_seconds")
_NOT_TESTED = ("machine.name", "machine.compensation", "task.starts.count", "task.starts.cache")
_NO_REWARD = {"rewards": {"elapsed": {"kind": "dense", "weight": 0.0}}, "staged_reward": None}


def for_policy(cfg: Config, policy: "Policy", *, with_rewards: bool = False) -> Config:
    """`cfg` with what the policy was made for, wherever `cfg` pins nothing else. It says what it chose.

    Rewards do not shape an episode, so a task's own are dropped unless asked for, and their modules are not needed.
    """
    if (trained := policy.config) is None:
        return with_task_contract(cfg)
    own_machine, own_task = _own_machine(cfg, trained), _own_task(trained)
    brought: dict[str, Any] = {"machine": own_machine or _preset(cfg, "machine", trained.machine.name)}
    brought["task"] = own_task or _preset(cfg, "task", _family(trained.task))
    brought["soil_model"] = trained.soil_model
    if own_task and not with_rewards:
        brought |= {f"task.{key}": value for key, value in own_rewards_off(own_task).items()}
    if own_task and trained.pins("suite") and not cfg.pins("suite"):
        brought["suite"] = trained.suite
    brought["task.starts.cache"] = cfg.task.starts.cache
    brought |= {"task.starts.count": cfg.task.starts.count} if cfg.smoke else {}
    settled = with_task_contract(cfg.with_pins_of(cfg, ("machine", "task", "soil_model"), under=brought))
    if own_machine and not _resized(settled.machine, own_machine) and settled.task.is_shipped and not own_task:
        settled = _with_geometry(settled, trained)
    _announce(settled, policy.name, trained)
    for key in overruled_keys(settled, policy, filter(cfg.pins, POLICY_KEYS)):
        warn(f"{key} is not used: {policy.name} brings its own.")
    return settled


def lead_policy(policies: Iterable["Policy"]) -> "Policy":
    """The one whose task and machine the others share: the first that was trained. A script suits any."""
    return min(policies, key=lambda policy: policy.config is None)


def set_aside(cfg: Config, trained: Config) -> dict[str, Any]:
    """The values in which training differed from the task and machine of `cfg`."""
    changed = differences(*({"machine": side.machine, "task": side.task} for side in (trained, cfg)))
    return {key: old for key, (old, _) in changed.items() if key.startswith(_TESTED) and key not in _NOT_TESTED}


def own_rewards_off(task: TaskConfig) -> dict[str, Any]:
    """The task's keys to replace so that it imports no module for a reward."""
    stages = task.staged_reward.stages if task.staged_reward else ()
    terms = [term for group in (task.rewards, *(stage.rewards for stage in stages)) for term in group.values()]
    return _NO_REWARD if any(":" in (term.func or "") for term in terms) else {}


def policy_settings(cfg: Config, policy: "Policy") -> dict[str, Any]:
    """The policy's values of `POLICY_KEYS`. A policy that cannot act in this task is refused."""
    trained = policy.config
    if trained is None:
        return {}
    if trained.task.turn != cfg.task.turn:
        raise HardpanError(
            f"{policy.name} does not fit the task {cfg.task.name}: it drives {len(trained.task.joints)} joints, and "
            f"the task has {len(cfg.task.joints)}. It was trained on task={trained.task.name}."
        )
    substeps = trained.sim.policy_dt / cfg.sim.substep
    if not math.isclose(substeps, round(substeps), abs_tol=1e-6):
        raise HardpanError(
            f"{policy.name} acts every {trained.sim.policy_dt:g} s, which is no whole number of {cfg.sim.substep:g} s "
            f"substeps. Add sim.substep={trained.sim.substep:g}; that changes the contract's hash."
        )
    observations = trained.task.observations
    for term in (*observations.policy.values(), *observations.privileged.values()):
        if term.func:
            require_allowed(term.func.partition(":")[0])
    return _policy_values(cfg, trained)


def overruled_keys(cfg: Config, policy: "Policy", keys: Iterable[str]) -> list[str]:
    """Those of these `POLICY_KEYS` for which the policy has another value than `cfg`."""
    own = _policy_values(cfg, policy.config) if policy.config else {}
    return [key for key in keys if key in own and own[key] != get_key(cfg.to_dict(), key)]


def _policy_values(cfg: Config, trained: Config) -> dict[str, Any]:
    data = trained.to_dict()
    own = {key: get_key(data, key) for key in POLICY_KEYS}
    return own | {"sim.decimation": round(trained.sim.policy_dt / cfg.sim.substep)}


def _with_geometry(cfg: Config, trained: Config) -> Config:
    """The run's geometry, wherever the task still has the shipped one."""
    if cfg.task.turn != trained.task.turn:
        return cfg
    present, run, shipped = (one.to_dict() for one in (cfg, trained, cfg.compose([f"task={_family(cfg.task)}"])))
    keys = [key for key in _GEOMETRY if not cfg.pins(key) and get_key(present, key) == get_key(shipped, key)]
    return cfg.with_defaults({key: get_key(run, key) for key in keys})


def _family(task: TaskConfig) -> str:
    """Shipped variants of a task differ only in what belongs to the policy."""
    return TURN_TASK if task.turn else PLANAR_TASK


def _preset(cfg: Config, group: str, name: str) -> Any:
    present = getattr(cfg, group)
    return present if present.name == name else getattr(cfg.compose([f"{group}={name}"]), group)


def _own_machine(cfg: Config, trained: Config) -> MachineConfig | None:
    machine = trained.machine
    is_shipped = machine.name in shipped_options("machine")
    return None if is_shipped and not _resized(machine, cfg.compose([f"machine={machine.name}"]).machine) else machine


def _resized(first: MachineConfig, second: MachineConfig) -> bool:
    return any(key in _DIMENSIONS for key in differences(first, second))


def _own_task(trained: Config) -> TaskConfig | None:
    if not trained.task.is_shipped:
        return trained.task
    # In release 1, a file that gave no name kept that of the task which it built on.
    file = trained.choices.get("task", trained.task.name)
    return None if file in shipped_options("task") else trained.task.model_copy(update={"name": file})


def _announce(cfg: Config, name: str, trained: Config) -> None:
    model = f"soil_model={cfg.soil_model.name}"
    say(f"{name} plays the task {cfg.task.name} on the machine {cfg.machine.name}, with {model}.", "dim")
    if cfg.soil_model.name != trained.soil_model.name:
        warn(f"{name} was trained with soil_model={trained.soil_model.name}, and plays with {model}.")
    changed = set_aside(cfg, trained)
    for group in ("machine", "task"):
        if not (values := [f"{key}={old}" for key, old in changed.items() if key.startswith(group)]):
            continue
        listed = ", ".join(values[:8]) + (f" and {len(values) - 8} more" if len(values) > 8 else "")
        if group in cfg.pinned or any(map(cfg.pins, (key for key in changed if key.startswith(group)))):
            warn(f"{name} was trained on another {group} than this one, with {listed}.")
        else:
            say(f"The {group} is as shipped. Set aside, as only for training: {listed}.", "yellow")
