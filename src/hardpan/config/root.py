"""The whole config, as it is composed today and as earlier releases stored it."""

import copy
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic_core import to_jsonable_python

from hardpan.config.files import conf_dir, read_yaml
from hardpan.config.keys import ABSENT, Schema, all_values, get_key, leaves, place_of, refusal, set_key
from hardpan.config.modes import ALWAYS_USED, ModeOptions, options_class
from hardpan.config.overrides import Override
from hardpan.config.schema.base import Positive, Section, UserPath
from hardpan.config.schema.benchmark import CaseConfig, ContractConfig, SuiteConfig
from hardpan.config.schema.cluster import ClusterConfig
from hardpan.config.schema.machine import Base, BoundedDrive, Drive, Hydraulics, MachineConfig
from hardpan.config.schema.sensors import IDEAL_SENSORS, SensorsConfig
from hardpan.config.schema.sim import SimConfig, SoilConfig, SoilModelConfig, SoilRanges, TerrainConfig
from hardpan.config.schema.task import ObservationTerm, Rules, TaskConfig
from hardpan.config.schema.training import AgentConfig, CurriculumConfig, LoggerConfig
from hardpan.config.schema.units import MINUTE
from hardpan.config.sizing import resize
from hardpan.errors import HardpanError

MAX_ENVS = 262_144
MAX_MAP_CELLS = 2_000_000_000  # in the maps of all envs together
MAX_THREADS = 1024
MAX_PROCESSES = 256
MAX_ITERATIONS = 10_000_000

# These fields say how a config came about. Nobody sets them, and no comparison counts them.
PROVENANCE = ("choices", "typed_keys", "config_dirs", "config_name")

Iterations = Annotated[int, Field(ge=1, le=MAX_ITERATIONS)]

_SMOKE_IN_PARTICLES = {
    "num_envs": 2,
    "agent.minibatches": 2,
    "max_iterations": 1,
    "agent.steps_per_env": 12,
    "contract.num_envs": 1,
    "episodes": 2,
}


class Config(Section):
    """A composed and validated config. It is immutable: `updated` makes a changed copy."""

    mode: str
    options: SerializeAsAny[ModeOptions]

    seed: int = Field(ge=0, lt=2**31, description="seeds the network and the episodes")
    device: str = Field(description="auto, cpu, cuda or cuda:N")
    threads: Annotated[int, Field(ge=1, le=MAX_THREADS)] | Literal["auto"] = Field(description="CPU threads, or auto")
    processes: int = Field(default=1, ge=1, le=MAX_PROCESSES, description="share num_envs, with a GPU each")
    num_envs: int = Field(ge=1, le=MAX_ENVS, description="excavators simulated at once")
    max_iterations: Iterations = Field(description="the training budget in PPO iterations")
    max_minutes: Annotated[Positive, MINUTE(0, 20_000)] | None = Field(description="the training budget in minutes")
    save_interval: Iterations = Field(description="iterations between checkpoints")
    label: Annotated[str, Field(max_length=200)] | None = Field(description="names a run, or a benchmark's policy")
    output_root: UserPath = Field(description="where runs, benchmarks and caches go")
    ledger_dir: UserPath = Field(description="where the team's ledger is kept")
    json_output: bool = Field(alias="json", description="print one JSON document on stdout, and all else on stderr")
    smoke: bool = Field(description="a few seconds of this config, without W&B or a ledger entry")
    dry_run: bool = Field(description="show what would run, and do nothing")

    sim: SimConfig
    machine: MachineConfig
    task: TaskConfig
    sensors: SensorsConfig = Field(default_factory=lambda: SensorsConfig.model_validate(IDEAL_SENSORS))
    soil_model: SoilModelConfig = Field(default_factory=lambda: SoilModelConfig(name="basic"))
    soil: SoilConfig
    terrain: TerrainConfig
    curriculum: CurriculumConfig = Field(description="How the rules harden as the policy learns.")
    agent: AgentConfig
    logger: LoggerConfig
    contract: ContractConfig
    suite: SuiteConfig
    cluster: ClusterConfig

    pinned: tuple[str, ...] = ()
    """The keys and groups that were chosen, by an override, an experiment or `updated`. The rest are defaults, and
    give way to what a policy, a resumed run or a stored result brings."""

    choices: dict[str, str] = Field(default_factory=dict)
    typed_keys: tuple[str, ...] = ()  # for the command line's refusals; nothing below it reads them
    config_dirs: tuple[str, ...] = ()
    config_name: str = "config"

    @property
    def joints(self) -> tuple[str, ...]:
        """The joints that actions drive."""
        return self.task.joints_of(self.machine)

    def pins(self, key: str) -> bool:
        """Whether this key or group is pinned, or a key below it."""
        return any(f"{pinned}.".startswith(f"{key}.") for pinned in self.pinned)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for YAML or JSON. `config_from_dict` reverses it."""
        return self.model_dump(mode="json")

    def updated(self, changes: Mapping[str, Any]) -> "Config":
        """A validated copy in which each dotted key has a new value, which may be a section of another config."""
        return self.with_defaults({"pinned": _united(self.pinned, changes), **changes})

    def with_defaults(self, changes: Mapping[str, Any]) -> "Config":
        """Like `updated`, but it pins nothing."""
        return config_from_dict(_changed(self.to_dict(), changes))

    def with_pins_of(self, other: "Config", within: Sequence[str], under: Mapping[str, Any] | None = None) -> "Config":
        """A copy that takes what `other` pins within these top-level keys, laid over the changes `under`."""
        keys, theirs = [key for key in other.pinned if key.partition(".")[0] in within], other.to_dict()
        choices = {f"choices.{key}": other.choices[key] for key in keys if key in other.choices}
        values = {key: get_key(theirs, key) for key in keys}
        data = _changed(_changed(self.to_dict(), under or {}), values | choices)
        return config_from_dict(data | {"pinned": _united(self.pinned, keys)})

    def laid_over(self, stored: "Config") -> "Config":
        """A run's or a workspace's config with what this one pins. The mode, its options and places are this one's."""
        data = self.to_dict()
        own = (*ALWAYS_USED, *option_names(self.mode), "dry_run", "cluster", "typed_keys")
        theirs = {name: value for name, value in stored.to_dict().items() if name not in option_names(stored.mode)}
        origin = {key: data[key] for key in ("config_dirs", "config_name") if self.config_dirs}
        choices = {f"choices.{group}": self.choices[group] for group in ("mode", "cluster")}
        cfg = config_from_dict(_changed(theirs, {name: data[name] for name in own} | origin | choices))
        cfg = cfg.with_pins_of(self, [name for name in (*data, "experiment") if name not in own])
        # A smoke run that is resumed keeps the budget that it is given.
        return cfg.shrunk_for_smoke() if cfg.smoke and not stored.smoke else cfg

    def for_machine(self, machine: MachineConfig) -> "Config":
        """A copy with another machine, which the keys that follow a machine's size then follow."""
        data = _changed(self.to_dict(), {"machine": machine})
        resize(data, self.machine, machine, self.pinned)
        return config_from_dict(data)

    def preset(self, group: str, option: str) -> Any:
        """The section that `group=option` gives for this config's machine."""
        composed = self.compose([f"{group}={option}"])
        return getattr(composed if group == "machine" else composed.for_machine(self.machine), group)

    def require_modelled_ground(self) -> None:
        """Refuse what the soil model lacks or would ignore. Modes call this before they write anything."""
        self.soil.require_modelled_by(model := self.soil_model)
        if model.name == "basic" and self.pins("soil.swell"):
            raise HardpanError("soil.swell has no effect in soil_model=basic. Add soil_model=field, or leave it out.")
        if model.name != "basic" and not self.sim.update_heights:
            raise HardpanError(
                f"sim.update_heights=false: soil_model={model.name} conserves soil, so its map must change."
            )

    def shrunk_for_smoke(self) -> "Config":
        """With each size capped as `conf/smoke.yaml` says."""
        data, caps = self.to_dict(), dict(leaves(read_yaml(conf_dir() / "smoke.yaml")))
        caps |= _SMOKE_IN_PARTICLES if self.soil_model.is_slow else {}
        caps["num_envs"] *= self.processes
        present = {key: cap for key, cap in caps.items() if get_key(data, key) is not ABSENT}
        sizes = {key: min(cap, get_key(data, key) or cap) for key, cap in present.items()}
        return self.with_defaults({"smoke": True} | sizes)

    def compose(self, overrides: Sequence[str]) -> "Config":
        """Another config from the same folders."""
        from hardpan.config.composing import composer_for

        return composer_for(self).load([Override.parse(argument) for argument in overrides])

    def command_line(self, *arguments: str) -> str:
        """A shell command that composes these arguments from the same folders."""
        folders = [word for folder in self.config_dirs for word in ("--config-dir", folder)]
        primary = [] if self.config_name == "config" else ["--config-name", self.config_name]
        return shlex.join(["python", "-m", "app", *folders, *primary, *arguments])

    def next_command(self, *arguments: str) -> str:
        """A command to suggest, which also finds the same runs and ledger."""
        places = [f"{key}={getattr(self, key)}" for key in ("output_root", "ledger_dir") if self.pins(key)]
        return self.command_line(*arguments, *places)

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError("must be auto, cpu, cuda or cuda:N")
        return device

    @model_validator(mode="after")
    def _cluster_can_grant_it(self) -> Self:
        self.cluster.check_grantable(self.smoke)
        return self

    @model_validator(mode="after")
    def _maps_can_be_held(self) -> Self:
        if self.num_envs * self.task.map.lanes * self.task.map.cells > MAX_MAP_CELLS:
            raise ValueError(f"num_envs × task.map.lanes × task.map.cells may not exceed {MAX_MAP_CELLS:,}")
        return self

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, data: Any) -> Any:
        """A mode's options are written among the top-level keys."""
        if not isinstance(data, dict) or isinstance(data.get("options"), ModeOptions):
            return data
        options = options_class(str(data.get("mode")))
        names = Schema(options).names_under("")
        own = options.model_validate({name: data[name] for name in names if name in data})
        return {"options": own} | {name: value for name, value in data.items() if name not in names}

    @model_serializer(mode="wrap")
    def _spread_options(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data = {"json" if name == "json_output" else name: value for name, value in dump(self).items()}
        options: dict[str, Any] = data.pop("options", {})
        return {name: data.pop(name) for name in ["mode"] if name in data} | options | data


def _changed(data: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in changes.items():
        if value is not ABSENT or get_key(data, key) is not ABSENT:
            set_key(data, key, value.model_dump(mode="json", by_alias=True) if isinstance(value, BaseModel) else value)
    return data


def _united(pinned: Iterable[str], keys: Iterable[str]) -> list[str]:
    return [key for key in dict.fromkeys([*pinned, *keys]) if key.partition(".")[0] not in (*PROVENANCE, "pinned")]


def option_names(mode: str) -> list[str]:
    return Schema(options_class(mode)).names_under("")


def schema_of(mode: str) -> Schema:
    return Schema(Config, options_class(mode))


def config_from_dict(data: Mapping[str, Any], files: Mapping[str, Path] | None = None) -> Config:
    """Validate plain data that this release made. `files` names the file that set each dotted key."""
    plain = copy.deepcopy(dict(data))
    try:
        cfg = Config.model_validate(plain)
    except ValidationError as error:
        raise refusal(error, plain, schema_of(plain["mode"]), files or {}) from None
    validated = cfg.model_dump()
    for key, value in all_values(plain):
        # Pydantic would take `true` for the number 1.
        if isinstance(value, bool) and type(get_key(validated, key)) in (int, float):
            raise HardpanError(f"{key}={str(value).lower()}: must be a number.{place_of(key, files or {})}")
    return cfg


# Each key that was added after configs were first stored: the section that declares it, its name, and the value that
# behaves as Hardpan did without it. For example: (SoilRanges, "moisture", [0, 0]). A line never changes or leaves.
# A key of the machine, sensors, soil, terrain or a task's rules, map and starts changes hashes at any other value. One
# elsewhere that shapes a benchmark must be pinned in `describe_contract`, and only where it departs from this value.
# To rename or remove a key, migrate each format that holds a config.
ADDED_KEYS: list[tuple[type[Section], str, Any]] = [
    (Config, "sensors", IDEAL_SENSORS),
    (Config, "soil_model", {"name": "basic"}),
    *((Drive, key, None) for key in ("positive", "negative", "urdf")),
    (BoundedDrive, "effort_curve", None),
    (Base, "tracks", None),
    (Hydraulics, "dead_band", [0, 0]),
    (Hydraulics, "gain", [1, 1]),
    (Hydraulics, "independent", False),
    (Hydraulics, "pump", None),
    (MachineConfig, "sizes_task", False),
    (ObservationTerm, "history", 0),
    *((Rules, f"stretch_{key}", 0) for key in ("lead_in", "end", "setback")),
    (TerrainConfig, "design", None),
    (CaseConfig, "delay", None),
    *((section, "robustness", False) for section in (ContractConfig, SuiteConfig)),
    (SoilRanges, "swell", [0.25, 0.25]),
    (SoilRanges, "loose_cover", [0, 0]),
    (SoilRanges, "layers", {}),
    (SoilRanges, "hard_spots", None),
    *((ContractConfig, group, None) for group in ("sensors", "soil_model")),
    (AgentConfig, "algorithm", "hardpan"),
    (ClusterConfig, "runs_per_node", 1),
    (ClusterConfig, "whole_node_gpus", None),
    (Config, "processes", 1),
    (ClusterConfig, "nodes", 1),
    (ClusterConfig, "host", None),
]


def stored_config(data: Any, source: Path | str) -> Config:
    """The config that `source` holds, whichever release wrote it. Every reader of a stored config comes here."""
    if not isinstance(data, Mapping):
        raise HardpanError(f"{source} holds no config.")
    try:
        # Release 1 stored what was typed, and that alone was pinned.
        return config_from_dict({"pinned": data.get("typed_keys", ()), **with_added_keys(data)})
    except HardpanError as error:
        advice = " If a newer Hardpan wrote it, update to open it." if str(error).startswith("Unknown key") else ""
        raise HardpanError(f"The config in {source} is not valid.{advice}\n{error}") from None


def with_added_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config, or some of its top-level keys, as this release would have written it."""
    complete = copy.deepcopy(dict(data))
    for model, section in schema_of(str(data.get("mode", "train"))).sections(complete):
        for owner, name, earlier in ADDED_KEYS:
            if issubclass(model, owner):
                section.setdefault(name, to_jsonable_python(earlier))
    return complete


def without_added_keys(part: Section) -> dict[str, Any]:
    """Plain data for a hash that outlives releases: an added key counts only once it departs from its earlier value."""
    data = part.model_dump(mode="json")
    schema = schema_of(part.mode) if isinstance(part, Config) else Schema(type(part))
    for model, section in schema.sections(data):
        for owner, name, earlier in ADDED_KEYS:
            if issubclass(model, owner) and name in section and section[name] == to_jsonable_python(earlier):
                del section[name]
    return data
