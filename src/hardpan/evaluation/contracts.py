"""What a contract and a case pin, and their hashes. Two results can be paired or ranked only if both are equal."""

from collections.abc import Sequence
from typing import Any

from hardpan.config import Config, fingerprint
from hardpan.config.composing import shipped_composer
from hardpan.config.names import PHYSICS_VERSION, PLAIN_WORLD
from hardpan.config.overrides import Override
from hardpan.config.root import without_added_keys
from hardpan.config.schema.base import Section
from hardpan.config.schema.task import Termination
from hardpan.errors import HardpanError, nearest_choice
from hardpan.evaluation.results import UNHASHED
from hardpan.output import warn
from hardpan.sim.terrain.bank import describe_terrain

_PARTICLE_CONTRACT = "particles"
_TURN_CONTRACT, _FIELD_CONTRACT = "fresh", "field"


def describe_contract(cfg: Config) -> dict[str, Any]:
    """It leaves out what belongs to the policy: control period, observations, torque compensation and rewards."""
    task, contract = cfg.task, cfg.contract
    pinned = {
        "task": task.family,
        "seed": contract.seed,
        "num_envs": contract.num_envs,
        "episodes": contract.episodes,
        "level": contract.level,
        "physics_version": PHYSICS_VERSION,
        "gates": _pinned(task.rules_at(contract.level)),
        "terminations": [_pinned_termination(entry, contract.level) for entry in task.terminations],
        "episode_seconds": task.episode_seconds,
        "machine": _pinned(cfg.machine, but=["compensation"]),
        "map": _pinned(task.map),
        "starts": _pinned(task.starts, but=["cache", "min_valid_share", "partial_share"]),
        "substep": cfg.sim.substep,
        "update_heights": cfg.sim.update_heights,
        "action_rate_weights": contract.action_rate_weights,
        **pinned_sensors(cfg),
        **pinned_soil_model(cfg),
    }
    # As with every name, that of a user's task is no part of the hash.
    return _hashed(_contract_name(cfg), pinned) | ({} if task.is_shipped else {"task": task.name})


def pinned_sensors(cfg: Config) -> dict[str, Any]:
    """Nothing for ideal ones, with which every hash without this entry was made."""
    return {} if cfg.sensors.is_ideal else {"sensors": _pinned(cfg.sensors)}


def pinned_soil_model(cfg: Config) -> dict[str, Any]:
    """Nothing for `basic`, on which every hash without this entry was made. Unlike other names, its name counts."""
    keys = without_added_keys(cfg).get("soil_model")
    return {"soil_model": {"model": keys.pop("name"), **keys}} if keys else {}


def describe_case(cfg: Config, name: str) -> dict[str, Any]:
    case = cfg.suite.cases[name]
    soil = _pinned(case.soil)
    soil["mixture"] = {preset: part for preset, part in soil["mixture"].items() if part["probability"] > 0}
    pinned = {
        "soil": soil,
        "terrain": describe_terrain(case.terrain),
        "partial_share": cfg.task.starts.partial_share if case.partial_share is None else case.partial_share,
        **({} if case.delay is None else {"delay": list(case.delay)}),
    }
    usual = "finished_rmse_m" if cfg.task.has_stretch else "success_rate"
    headline = case.headline_metric if cfg.task.is_scoop else case.headline or usual
    return _hashed(name, pinned) | {"headline": headline}


def describe_suite(cfg: Config) -> dict[str, dict[str, Any]]:
    """Each case by its name, with whether it is out of distribution."""
    cases = cfg.suite.cases.items()
    return {name: describe_case(cfg, name) | {"out_of_distribution": one.is_out_of_distribution} for name, one in cases}


def with_task_contract(cfg: Config, in_the_field: bool = False) -> Config:
    """`particles`, `field`, or else `fresh` for a task that turns, unless one was chosen. Single values are kept."""
    name = _FIELD_CONTRACT if in_the_field else _TURN_CONTRACT if cfg.task.turn else cfg.contract.name
    name = _PARTICLE_CONTRACT if cfg.soil_model.is_slow else name
    if "contract" in cfg.pinned or cfg.contract.name == name:
        return cfg
    default, usual = (shipped_composer().load(chosen).contract for chosen in ([], [Override("", "contract", name)]))
    if cfg.contract.name != default.name:
        return cfg
    kept = {key: value for key, value in cfg.contract if value != getattr(default, key) or cfg.pins(f"contract.{key}")}
    return cfg.with_defaults({"contract": usual.model_copy(update=kept)})


def contract_world(cfg: Config) -> dict[str, Any]:
    """The sensors and the soil model that the contract names, by their groups."""
    return {group: cfg.preset(group, name) for group in PLAIN_WORLD if (name := getattr(cfg.contract, group))}


def _contract_name(cfg: Config) -> str:
    """In another world than its own, a contract does not go by its plain name."""
    others = [
        f"changed {group}" if played.name == own.name else f"{group}={played.name}"
        for group, own in contract_world(cfg).items()
        if (played := getattr(cfg, group)) != own
    ]
    return f"{cfg.contract.name} with {' and '.join(others)}" if others else cfg.contract.name


def chosen_cases(cfg: Config, wanted: Sequence[str] | None) -> list[str]:
    """The suite's cases, or those of them that `cases=[...]` picks."""
    suite = cfg.suite
    for name in wanted or ():
        if name not in suite.cases:
            raise HardpanError(
                f"cases: the suite '{suite.name}' has no case '{name}'. {nearest_choice(name, suite.cases)}"
            )
    names = [name for name in suite.cases if wanted is None or name in wanted]
    # Training reads soil= and terrain= itself. A benchmark would silently ignore them.
    for group in ("soil", "terrain") if cfg.mode != "train" else ():
        if cfg.pins(group) and any(getattr(suite.cases[name], group) != getattr(cfg, group) for name in names):
            problem = (
                f"{group}: the cases of the suite '{suite.name}' bring their own {group}. "
                "Add suite=single to benchmark on yours."
            )
            if "experiment" not in cfg.choices:
                raise HardpanError(problem)
            warn(problem)
    return names


def _pinned_termination(entry: str | Termination, level: float) -> Any:
    if isinstance(entry, str):
        return entry
    return entry.model_dump(exclude={"easiest_threshold"}) | {"threshold": entry.threshold_at(level)}


def _pinned(part: Section, but: Sequence[str] = ()) -> dict[str, Any]:
    return {key: value for key, value in without_added_keys(part).items() if key not in but}


def _hashed(name: str, pinned: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "hash": fingerprint(_without_names(pinned)), **pinned}


def _without_names(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {key: _without_names(value) for key, value in part.items() if key not in UNHASHED}
