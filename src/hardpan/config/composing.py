"""From overrides to a valid Config: choose the groups, set the values, resolve, shrink for a smoke run, validate."""

import contextlib
import copy
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import TypeAdapter, ValidationError

from hardpan.config.files import conf_dir, is_yaml, shipped_options, with_home
from hardpan.config.hydra import Choices, ConfigFiles, Layers
from hardpan.config.keys import ABSENT, Schema, get_key, leaves, merged, set_key, unknown_key
from hardpan.config.modes import mode_names, options_class
from hardpan.config.overrides import Override
from hardpan.config.own_modules import allow_modules_of
from hardpan.config.plausibility import implausible_values
from hardpan.config.root import PROVENANCE, Config, config_from_dict, option_names, schema_of
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.sizing import resize
from hardpan.errors import HardpanError
from hardpan.output import warn


def load_config(overrides: Iterable[str] = (), config_dirs: Iterable[str | Path] = ()) -> Config:
    """Compose and validate a config from overrides as they are written on the command line.

    `config_dirs` are folders laid out like `conf/`, with experiments and presets of your own.
    """
    if isinstance(overrides, str):
        raise HardpanError(f"Give the overrides as a list, such as {overrides.split()}.")
    cfg = Composer(config_dirs).checked([Override.parse(argument) for argument in overrides])
    allow_modules_of(cfg)
    return cfg


class Composer:
    """Composes any number of configs from one reading of the files, so that a sweep sees a single state of them."""

    def __init__(self, config_dirs: Iterable[str | Path] = (), config_name: str = "config") -> None:
        self.config_dirs = [with_home(folder).absolute() for folder in config_dirs]
        self.files = ConfigFiles(self.config_dirs, config_name)
        self._merged: dict[str, Layers] = {}
        self._shared = _merges_of_shipped_files(config_name, _state_of(conf_dir()))
        self._warned: set[str] = set()

    def checked(self, overrides: Sequence[Override]) -> Config:
        """Like `load`, for what a user asks for now: it also judges whether values are plausible."""
        cfg = self.load(overrides)
        for key, warning in implausible_values(cfg, self._layers(overrides).files_without(cfg.typed_keys)).items():
            self.warn_once(key, warning)
        for key in cfg.pinned:
            if (own := cfg.machine.keys_that_win_over(key.removeprefix("machine."))) and not any(map(cfg.pins, own)):
                self.warn_once(key, f"{key} does not reach the valves that have their own: {', '.join(own)}.")
        if cfg.pins(key := "agent.desired_kl") and (schedule := cfg.agent.schedule) != "adaptive":
            self.warn_once(key, f"{key} has no effect under agent.schedule={schedule}. Add agent.schedule=adaptive.")
        return cfg

    def warn_once(self, key: str, warning: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            warn(warning)

    def load(self, overrides: Sequence[Override]) -> Config:
        layers = copy.deepcopy(self._layers(overrides))
        data = layers.data | {"mode": layers.choices["mode"]}
        pinned = [*self._chosen_by_files(layers, overrides), *self._set_values(data, overrides)]
        typed = list(dict.fromkeys(override.key for override in overrides if not override.is_hydras))
        origin = {"config_dirs": [str(folder) for folder in self.config_dirs], "config_name": self.files.config_name}
        data = _resolved(data) | origin | {"choices": layers.choices, "typed_keys": typed}
        # The whole config's validation words the first, and mode=machine shows an arm that no task can be sized for.
        with contextlib.suppress(ValidationError, *[HardpanError] * (data["mode"] == "machine")):
            resize(data, None, MachineConfig.model_validate(data.get("machine")), [*pinned, *layers.files])
        cfg = config_from_dict(data | {"pinned": list(dict.fromkeys(pinned))}, layers.files_without(typed))
        for key in typed if cfg.terrain.bank_share == 1 else ():
            if key.startswith("terrain.") and key not in ("terrain.bank", "terrain.bank_share", "terrain.name"):
                raise HardpanError(
                    f"{key} shapes fresh ground, and terrain={cfg.terrain.name} has none. Use terrain=bank_mix."
                )
        # What is resumed is shrunk only once it is known not to be a smoke run already.
        return cfg.shrunk_for_smoke() if cfg.smoke and not data.get("resume") else cfg

    def _chosen_by_files(self, layers: Layers, overrides: Sequence[Override]) -> list[str]:
        """The groups that were chosen, and the keys that an experiment or a preset sets outside them."""
        plain, chosen = self._layers([Override("", "mode", layers.choices["mode"])]), self.choices(overrides)
        # The terrain and the suite that a task brings are its defaults. Each merge takes time, so few are asked.
        others = {group for group, name in layers.choices.items() if name != plain.choices.get(group)}
        brings = "task" in others and bool(others & {"terrain", "suite"} - chosen.keys())
        of_task = (
            self._layers([Override("", key, layers.choices[key]) for key in ("mode", "task")]) if brings else plain
        )
        usual = of_task.choices | {"task": plain.choices["task"]}
        groups = [group for group, name in layers.choices.items() if group in chosen or name != usual.get(group)]
        keys = [
            key
            for key, value in leaves(layers.data)
            if key.partition(".")[0] not in groups
            and all(
                value != get_key(one.data, key) or layers.files.get(key) != one.files.get(key)
                for one in (plain, of_task)
            )
        ]
        keys += ["machine.bucket", "machine.sizes_task"] if "bucket" in groups else []
        return [*(group for group in groups if group != "mode"), *keys]

    def settled_layers(self, overrides: Sequence[Override]) -> Layers:
        """The files that all points of a sweep share. They tell its mode, which an experiment may also choose."""
        groups = filter(self.chooses_group, overrides)
        return self._layers([override for override in groups if not override.sweeps(Schema())])

    def switch(self, key: str, overrides: Sequence[Override]) -> bool:
        """`json` or `dry_run`, which must be known before any point is composed."""
        values = [self.settled_layers(overrides).data.get(key), *(o.text for o in overrides if o.key == key)]
        try:
            return TypeAdapter(bool).validate_python(values[-1])
        except ValidationError:
            return False

    def chooses_group(self, override: Override) -> bool:
        return not override.is_hydras and self.files.is_group(override.key) and not override.text.startswith("{")

    def choices(self, overrides: Sequence[Override]) -> Choices:
        chosen: Choices = {}
        for override in filter(self.chooses_group, overrides):
            if override.deletes or override.text in ("", "null"):
                if override.key != "experiment":
                    raise HardpanError(f"{override}: choose one of {', '.join(self.files.options(override.key))}.")
                chosen.pop(override.key, None)
                continue
            if override.sweeps(Schema()):
                override.plain_value()
            names = [self.files.option(override.key, name) for name in override.items()]
            if len(names) != 1 and override.key != "experiment":
                raise HardpanError(f"{override}: a group takes one option. To sweep, write -m {override.key}=a,b.")
            chosen[override.key] = names[0] if len(names) == 1 else names
        return chosen

    def _layers(self, overrides: Sequence[Override]) -> Layers:
        chosen = self.choices(overrides)
        if repr(chosen) not in self._merged:
            options_class(str(chosen.get("mode", "train")))
            shipped = not self.config_dirs and all(name in shipped_options(group) for group, name in chosen.items())
            known = self._shared if shipped else self._merged
            self._merged[repr(chosen)] = known[repr(chosen)] = known.get(repr(chosen)) or self.files.merge(chosen)
        return self._merged[repr(chosen)]

    def _set_values(self, data: dict[str, Any], overrides: Sequence[Override]) -> list[str]:
        """Returns the dotted keys that were set."""
        schema, keys = schema_of(data["mode"]), []
        for override in overrides:
            if override.is_hydras or self.chooses_group(override):
                continue
            _check_key(override, data, schema)
            value = ABSENT if override.deletes else override.value(schema)
            value = _escaped(value) if override.is_literal(schema) else value
            set_key(data, override.key, merged(get_key(data, override.key), value))
            keys += [key for key, _ in leaves({override.key: value})]
        return keys


def _state_of(folder: Path) -> frozenset[tuple[Path, bytes]]:
    return frozenset((file, file.read_bytes()) for file in folder.rglob("*") if is_yaml(file))


@lru_cache(maxsize=1)
def _merges_of_shipped_files(config_name: str, state: object) -> dict[str, Layers]:
    """Hydra takes a quarter of a second to merge them, so composers share their merges until a file changes."""
    return {}


def composer_for(cfg: Config) -> Composer:
    """A stored config may name folders that are gone by now, or that lie on another machine."""
    folders = [folder for folder in cfg.config_dirs if Path(folder).is_dir()]
    return Composer(folders, cfg.config_name) if folders else shipped_composer()


@cache
def shipped_composer() -> Composer:
    return Composer()


def _check_key(override: Override, data: dict[str, Any], schema: Schema) -> None:
    """Refuse a key that the schema lacks, and a new entry of an open mapping unless `+` asks for it."""
    parts = override.key.split(".")
    hidden = (*PROVENANCE, "options", "pinned")
    for depth in range(1, len(parts) + 1):
        key, parent = ".".join(parts[:depth]), ".".join(parts[: depth - 1])
        declared = [name for name in schema.names_under(parent) if parent or name not in hidden]
        present = get_key(data, key) is not ABSENT and key not in hidden
        if present or parts[depth - 1] in declared:
            continue
        if key == "bucket":
            raise HardpanError(f"{override}: a bucket's keys lie under the machine. Write machine.{override.key}.")
        if not parent:
            modes = [f"mode={mode}" for mode in mode_names() if key in option_names(mode)]
            if modes:
                raise HardpanError(f"mode={data['mode']} does not use '{key}'. It belongs to {', '.join(modes)}.")
            raise HardpanError(unknown_key(key, [*declared, "experiment"]))
        siblings = get_key(data, parent)
        if declared or not schema.types(key):
            raise HardpanError(unknown_key(key, declared))
        if not override.prefix.startswith("+") and isinstance(siblings, dict) and siblings:
            raise HardpanError(f"{unknown_key(key, list(siblings))} To add it, write +{override}.")
    if override.deletes and get_key(data, override.key) is ABSENT:
        raise HardpanError(f"{override}: there is no such entry to remove.")


def _escaped(value: Any) -> Any:
    """Text in a form that OmegaConf resolves to the text itself."""
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _resolved(data: dict[str, Any]) -> dict[str, Any]:
    if "${" not in repr(data):
        return data
    setup_globals()
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(data), resolve=True)
    except OmegaConfBaseException as error:
        raise HardpanError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return dict(resolved)
