"""A policy is tested on what it was made for: its own task, machine, sensors and soil model.

A contract may name other sensors and another soil model, and what the config pins wins over both. A shipped preset
that was only tweaked for training, such as with easier gates, is tested as shipped.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config, differences
from hardpan.config.composing import shipped_composer
from hardpan.config.files import shipped_options
from hardpan.config.keys import ABSENT, get_key
from hardpan.config.names import GRADING_TERMS, PLAIN_WORLD, POLICY_KEYS
from hardpan.config.overrides import Override
from hardpan.config.own_modules import require_allowed
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.sensors import SensorsConfig
from hardpan.config.schema.task import TaskConfig
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import contract_world, with_task_contract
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
            *("stretch_lead_in", "stretch_end", "stretch_setback"),
        ),
    }.items()
    for key in keys
]
# What shapes a benchmark's episodes, of all that training may have tweaked.
_TESTED = ("machine.", "task.rules", "task.map", "task.starts", "task.terminations", "task.episode_seconds")
_NOT_TESTED = ("machine.name", "machine.compensation", "machine.sizes_task", "task.starts.count", "task.starts.cache")
_NO_REWARD = {"task.rewards": {"elapsed": {"kind": "dense", "weight": 0.0}}, "task.staged_reward": None}
_GROUPS = ("machine", "task", "sensors")
_MOST_LISTED, _LONGEST_VALUE = 8, 40


def for_policy(cfg: Config, policy: "Policy", *, with_rewards: bool = False) -> Config:
    """`settled` for this policy. It says what it chose."""
    cfg = settled(cfg, policy.config, with_rewards=with_rewards)
    policy_settings(cfg, policy)  # a misfit is refused before anything is said of it
    announce(cfg, policy)
    for key in overruled_keys(cfg, policy, filter(cfg.pins, POLICY_KEYS)):
        warn(f"{key} is not used: {policy.name} brings its own.")
    return cfg


def settled(cfg: Config, trained: Config | None, *, with_rewards: bool = False) -> Config:
    """`cfg` with the task, machine and suite that `trained` was made for, wherever `cfg` pins nothing else.

    A user's reward terms are dropped unless asked for, so their modules are not needed. That holds for a named task
    too: rewards share a kernel with the physics, and another kernel can change an episode's last bits.
    """
    cfg = cfg.with_defaults({f"{group}.name": name_of(cfg, group) for group in _GROUPS})
    cfg = _under_contract(cfg if trained is None else _made_for(cfg, trained), trained)
    return cfg if with_rewards or cfg.task.is_shipped else cfg.with_defaults(own_rewards_off(cfg.task))


def _made_for(cfg: Config, trained: Config) -> Config:
    own_machine, own_task = _own_machine(trained), _own_task(trained)
    machine = own_machine or _preset(cfg, "machine", trained.machine.name)
    cfg = cfg.for_machine(cfg.with_pins_of(cfg, ["machine"], under={"machine": machine}).machine)
    brought: dict[str, Any] = {"sensors": _sensors_of(trained), "soil_model": trained.soil_model}
    brought["task"] = own_task or _preset(cfg, "task", trained.task.family)
    if trained.task.has_stretch and not cfg.pins("task"):
        brought |= _ground_to_finish(cfg, trained)
    elif own_task and trained.pins("suite") and not cfg.pins("suite"):
        brought["suite"] = trained.suite
    brought["task.starts.cache"] = cfg.task.starts.cache
    brought |= {"task.starts.count": min(cfg.task.starts.count, brought["task"].starts.count)} if cfg.smoke else {}
    cfg = cfg.with_pins_of(
        cfg, ("task", "sensors", "soil_model", *brought.keys() & {"terrain", "suite"}), under=brought
    )
    return _with_geometry(cfg, trained) if own_machine and cfg.task.is_shipped and _is_on(own_machine, cfg) else cfg


def _ground_to_finish(cfg: Config, trained: Config) -> dict[str, Any]:
    """The terrain and the suite of a task with a stretch, unless others were chosen. A scoop's have no design."""
    own = trained if _own_task(trained) else cfg.compose([f"task={trained.task.name}"]).for_machine(cfg.machine)
    brought = {group: getattr(own, group) for group in ("terrain", "suite") if group not in cfg.pinned}
    if "single" in cfg.suite.cases and cfg.suite.name == "single" and not cfg.pins("terrain"):
        brought["suite.cases.single.terrain"] = own.terrain
    return brought


def _under_contract(cfg: Config, trained: Config | None) -> Config:
    """A contract that nobody chose leaves a policy the user's own sensors, and outside benchmarks its whole world."""
    sensors, model = (name_of(trained, "sensors"), trained.soil_model.name) if trained else PLAIN_WORLD.values()
    cfg = with_task_contract(cfg, in_the_field=model == "field" or (sensors, model) == ("field", "basic"))
    chosen = "contract" in cfg.pinned
    world = {
        group: section
        for group, section in contract_world(cfg).items()
        if chosen
        or cfg.pins(f"contract.{group}")
        or (cfg.options.accepts("suite") and (group != "sensors" or sensors in shipped_options("sensors")))
    }
    return cfg.with_pins_of(cfg, list(world), under=world) if world else cfg


def name_of(cfg: Config, group: str) -> str:
    """That of a group's section. A user's file that gives none would pass for the one that it builds on."""
    name: str = getattr(cfg, group).name
    file, shipped = cfg.choices.get(group, name), shipped_options(group)
    file = Path(file).stem if Path(file).is_absolute() else file
    return file if name in shipped and file not in shipped else name


def with_folders_of(cfg: Config, trained: Config) -> Config:
    """For a command that names a run's own presets, although this one was given no --config-dir."""
    folders = cfg.config_dirs or [folder for folder in trained.config_dirs if Path(folder).is_dir()]
    return cfg.with_defaults({"config_dirs": list(folders)})


def lead_policy(policies: Iterable["Policy"]) -> "Policy":
    """The one whose task and machine the others share: the first that was trained. A script suits any."""
    return min(policies, key=lambda policy: policy.config is None)


def set_aside(cfg: Config, trained: Config) -> dict[str, Any]:
    """The values in which training differed from `cfg`. Other sensors or another soil model go by their name alone."""
    changed = differences(*({"machine": side.machine, "task": side.task} for side in (trained, cfg)))
    aside = {key: old for key, (old, _) in changed.items() if key.startswith(_TESTED) and key not in _NOT_TESTED}
    for group, own in world_of(trained).items():
        changed = differences({group: own}, {group: getattr(cfg, group)})
        aside |= {group: own.name} if f"{group}.name" in changed else {key: old for key, (old, _) in changed.items()}
    return aside


def world_of(trained: Config) -> dict[str, Any]:
    """Its sensors and soil model as training had them."""
    sensors = trained.sensors.model_copy(update={"name": name_of(trained, "sensors")})
    return {"sensors": sensors, "soil_model": trained.soil_model}


def own_rewards_off(task: TaskConfig) -> dict[str, Any]:
    """The keys to replace so that the task imports no module for a reward."""
    stages = task.staged_reward.stages if task.staged_reward else ()
    terms = [term for group in (task.rewards, *(stage.rewards for stage in stages)) for term in group.values()]
    modules = {(term.func or "").rpartition(":")[0] for term in terms}
    return _NO_REWARD if modules - {"", GRADING_TERMS} else {}


def policy_settings(cfg: Config, policy: "Policy") -> dict[str, Any]:
    """The policy's values of `POLICY_KEYS`. A policy that cannot act in this task is refused."""
    trained = policy.config
    if trained is None:
        return {}
    if trained.joints != cfg.joints:
        raise HardpanError(
            f"{policy.name} does not fit the task {cfg.task.name}: it drives {', '.join(trained.joints)}, and on "
            f"{cfg.machine.name} the task has {', '.join(cfg.joints)}. It was trained on task={trained.task.name} "
            f"with machine={trained.machine.name}."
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
    present, run = cfg.to_dict(), trained.to_dict()
    shipped = {"task": cfg.preset("task", cfg.task.family).model_dump(mode="json")}
    keys = [key for key in _GEOMETRY if get_key(present, key) == get_key(shipped, key)]
    keys += [eased for key in keys if get_key(run, eased := key.replace(".rules.", ".easiest_rules.")) is not ABSENT]
    return cfg.with_defaults({key: get_key(run, key) for key in keys if not cfg.pins(key)})


def _preset(cfg: Config, group: str, name: str) -> Any:
    present = getattr(cfg, group)
    return present if present.name == name else cfg.preset(group, name)


def _own_machine(cfg: Config) -> MachineConfig | None:
    name = name_of(cfg, "machine")
    if name in shipped_options("machine"):
        if not _resized(cfg.machine, shipped_composer().load([Override("", "machine", name)]).machine):
            return None
        name += "_resized"
    return cfg.machine.model_copy(update={"name": name})


def _sensors_of(trained: Config) -> SensorsConfig:
    """As shipped, unless they came from a file of the user's own."""
    own: SensorsConfig = world_of(trained)["sensors"]
    is_shipped = own.name in shipped_options("sensors")
    return shipped_composer().load([Override("", "sensors", own.name)]).sensors if is_shipped else own


def _own_task(cfg: Config) -> TaskConfig | None:
    task = cfg.task.model_copy(update={"name": name_of(cfg, "task")})
    return None if task.is_shipped else task


def _resized(first: MachineConfig, second: MachineConfig) -> bool:
    return any(key in _DIMENSIONS for key in differences(first, second))


def _is_on(own: MachineConfig, cfg: Config) -> bool:
    """Whether `cfg` has this machine, or another of the user's with the same arm. A shipped one keeps its geometry."""
    if _resized(cfg.machine, own):  # as by another bucket. A task that follows the machine has followed it already
        return cfg.machine.name == own.name and not cfg.machine.is_sized
    return cfg.machine.name == own.name or _own_machine(cfg) is not None


def _listed(values: dict[str, Any], keys: list[str]) -> str:
    shown = [f"{key}={values[key]}" if len(str(values[key])) <= _LONGEST_VALUE else key for key in keys]
    more = f" and {len(keys) - _MOST_LISTED} more" if len(keys) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more


def announce(cfg: Config, policy: "Policy") -> None:
    """Say on what the policy plays, and in what that differs from its training."""
    if (trained := policy.config) is None:
        return
    world = {group: f"{group}={getattr(cfg, group).name}" for group in PLAIN_WORLD}
    where = f"the task {cfg.task.name} on the machine {cfg.machine.name}"
    say(f"{policy.name} plays {where}, with {' and '.join(world.values())}.", "dim")
    changed = set_aside(cfg, trained)
    for group, played in world.items():
        keys = [key for key in changed if key.startswith(f"{group}.")]
        if group in changed:
            warn(f"{policy.name} was trained with {group}={changed[group]}, and plays with {played}.")
        elif any(map(cfg.pins, keys)):
            warn(f"{policy.name} was trained with other values of {played}: {_listed(changed, keys)}.")
        elif keys:
            say(f"Set aside, as only for training: {_listed(changed, keys)}.", "yellow")
    for group, own in (("machine", _own_machine(trained)), ("task", _own_task(trained))):
        if not (keys := [key for key in changed if key.startswith(group)]):
            continue
        listed, made_for = _listed(changed, keys), (own or getattr(trained, group)).name
        # Shipped variants of a task go by its name and a suffix.
        if own or not made_for.startswith(getattr(cfg, group).name) or any(map(cfg.pins, keys)):
            warn(f"{policy.name} was trained on another {group} than this one: {made_for}, with {listed}.")
        else:
            say(f"Set aside, as only for training: {listed}.", "yellow")
