"""The whole config: the top-level keys, one field for each group, and the chosen mode's options."""

import copy
import re
from collections.abc import Mapping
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

from hardpan.config.keys import Schema, all_values, get_key, set_key
from hardpan.config.modes import ModeOptions, options_class
from hardpan.config.problems import place_of, refusal
from hardpan.config.schema.agent import AgentConfig
from hardpan.config.schema.base import Positive, Section, UserPath
from hardpan.config.schema.cluster import ClusterConfig
from hardpan.config.schema.contract import ContractConfig
from hardpan.config.schema.curriculum import CurriculumConfig
from hardpan.config.schema.logger import LoggerConfig
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.sim import SimConfig
from hardpan.config.schema.soil import SoilConfig
from hardpan.config.schema.suite import SuiteConfig
from hardpan.config.schema.task import TaskConfig
from hardpan.config.schema.terrain import TerrainConfig
from hardpan.errors import HardpanError

MAX_ENVS = 262_144
MAX_MAP_CELLS = 2_000_000_000  # in the maps of all envs together
MAX_THREADS = 1024
MAX_ITERATIONS = 10_000_000

# These fields say how a config came about. Nobody sets them, and no comparison counts them.
PROVENANCE = ("choices", "typed_keys")

Iterations = Annotated[int, Field(ge=1, le=MAX_ITERATIONS)]


class Config(Section):
    """A composed and validated config. It is immutable: `updated` makes a changed copy."""

    mode: str
    options: SerializeAsAny[ModeOptions]

    seed: int = Field(ge=0, lt=2**31, description="seeds the network and the episodes")
    device: str = Field(description="auto, cpu, cuda or cuda:N")
    threads: Annotated[int, Field(ge=1, le=MAX_THREADS)] | Literal["auto"] = Field(description="CPU threads, or auto")
    num_envs: int = Field(ge=1, le=MAX_ENVS, description="excavators simulated at once")
    max_iterations: Iterations = Field(description="the training budget in PPO iterations")
    max_minutes: Positive | None = Field(description="the training budget in minutes")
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
    soil: SoilConfig
    terrain: TerrainConfig
    curriculum: CurriculumConfig
    agent: AgentConfig
    logger: LoggerConfig
    contract: ContractConfig
    suite: SuiteConfig
    cluster: ClusterConfig

    choices: dict[str, str] = Field(default_factory=dict)
    typed_keys: tuple[str, ...] = ()

    def typed(self, key: str) -> bool:
        """Whether the overrides named this key or group, or a key below it."""
        return any(f"{typed}.".startswith(f"{key}.") for typed in self.typed_keys)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for YAML or JSON. `config_from_dict` reverses it."""
        return self.model_dump(mode="json")

    def updated(self, changes: Mapping[str, Any]) -> "Config":
        """A validated copy in which each dotted key has a new value, which may be a section of another config."""
        data = self.to_dict()
        for key, value in changes.items():
            set_key(data, key, value.model_dump(mode="json", by_alias=True) if isinstance(value, BaseModel) else value)
        return config_from_dict(data)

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
