"""All that Hardpan knows of Hydra's internals. tests/config/test_hydra.py lists them, and fails when one changes."""

import argparse
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, unquote

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.default_element import ResultDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hardpan.config.files import conf_dir, is_yaml, parse_yaml, read_text, read_yaml, with_home
from hardpan.config.keys import leaves, merged
from hardpan.config.root import schema_of
from hardpan.errors import HardpanError, import_extra, nearest_choice

GLOBAL = "_global_"
# Files of these groups set top-level keys, with or without `# @package _global_`.
GLOBAL_GROUPS = ("experiment", "mode")
# An option of these may also be the path of a file.
FILE_GROUPS = ("machine", "bucket")
# A preset of these that builds on another must not pass for it in a mixture or a result.
_OWN_NAME = ("soil", "machine", "task", "suite")
_USE_CLUSTER = "choose where jobs run with cluster=slurm, and their resources with cluster.time and the like."

Choices = dict[str, str | list[str] | None]
# From points to what a sweeper sees of each. That is asked for only when the sweeper looks, since it may mean waiting.
Launch = Callable[[Sequence[Sequence[str]]], Sequence[Callable[[], float | None]]]


def flags_parser() -> argparse.ArgumentParser:
    return get_args_parser()


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def refuse_launcher(keys: Mapping[str, Any], place: str = "") -> None:
    """Another launcher would be ignored, and the jobs would run here."""
    for key, value in keys.items():
        if key.startswith("hydra.launcher") or (key == "hydra/launcher" and value not in ("basic", "hardpan")):
            raise HardpanError(f"{key}={value}{place}: {_USE_CLUSTER}")


def search_path(config_dirs: Sequence[Path]) -> ConfigSearchPath:
    """The user's folders come first, so that their file wins over a shipped one of the same name."""
    Plugins.instance().register(FolderSource)
    path = create_config_search_path(f"{FolderSource.scheme()}://{conf_dir()}")
    for folder in reversed(config_dirs):
        if not folder.is_dir():
            raise HardpanError(f"The config folder {folder} does not exist.")
        path.prepend("command-line", f"{FolderSource.scheme()}://{folder.resolve()}")
    return path


def shipped_groups() -> list[str]:
    return sorted({*GLOBAL_GROUPS, *(folder.name for folder in conf_dir().iterdir() if folder.is_dir())})


class FolderSource(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return "hardpan"

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return bool(self.files(config_path))

    def load_config(self, config_path: str) -> ConfigResult:
        file, *twins = self.files(config_path)
        if twins:
            raise HardpanError(f"{file} and {twins[0].name} have the same name. Keep one of them.")
        text = read_text(file)
        group = config_path.partition("/")[0] if "/" in config_path else ""
        package = GLOBAL if group in GLOBAL_GROUPS else _declared_package(text)
        prefix = "" if package == GLOBAL else package or group
        schema = schema_of("train")
        data = parse_yaml(text, file, lambda key: schema.is_text(f"{prefix}.{key}"))
        if not data and group != "mode":
            raise HardpanError(f"{file} holds no settings.")
        if group == "experiment":
            _choose_groups(data)
        elif file.stem == "config" and not group and "defaults" not in data:
            data = merged(read_yaml(conf_dir() / "config.yaml"), data)  # a user's own defaults
        elif prefix == group and schema.is_text(f"{group}.name") and (group in _OWN_NAME or "defaults" not in data):
            data.setdefault("name", file.stem)
        try:
            content = OmegaConf.create(data)
        except OmegaConfBaseException as error:
            raise HardpanError(f"{file}: cannot read '{error.full_key}': {str(error).splitlines()[0]}") from error
        return ConfigResult(provider=self.provider, path=str(file), config=content, header={"package": package})

    def files(self, config_path: str) -> list[Path]:
        if (file := Path(unquote(config_path.partition("/")[2]))).is_absolute():
            return [file] if is_yaml(file) else []
        stem = re.sub(r"\.ya?ml$", "", config_path)
        wanted = Path(self.path, stem)
        beside = sorted(wanted.parent.iterdir()) if wanted.parent.is_dir() else []
        return [file for file in beside if file.stem == wanted.name and is_yaml(file)]

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = [entry for entry in Path(self.path, config_path).iterdir() if not entry.name.startswith(".")]
        groups = {entry.name for entry in entries if entry.is_dir() and results_filter != ObjectType.CONFIG}
        files = {entry.stem for entry in entries if is_yaml(entry) and results_filter != ObjectType.GROUP}
        return sorted(groups | files)


def _declared_package(text: str) -> str | None:
    """Hydra sees `# @package` only on the first line. Here it counts on any line of its own."""
    match = re.search(r"^[^\S\n]*#\s*@package\s+(\S+)", text, flags=re.MULTILINE)
    return match[1] if match else None


def _choose_groups(experiment: dict[str, Any]) -> None:
    """Read `soil: soft`, in an experiment's body or in its defaults list, as `override /soil: soft`."""
    groups = [group for group in shipped_groups() if group != "experiment"]
    defaults = experiment.get("defaults") or []
    if not isinstance(defaults, list):
        return
    others, chosen = [], {}
    for entry in defaults:
        name = next(iter(entry)) if isinstance(entry, dict) and len(entry) == 1 else ""
        group = name.removeprefix("override ").strip().lstrip("/")
        if group in groups:
            chosen[group] = entry[name]
        else:
            others.append(entry)
    chosen |= {group: experiment.pop(group) for group in groups if isinstance(experiment.get(group), str)}
    experiment["defaults"] = others + [{f"override /{group}": option} for group, option in chosen.items()]


class _Repository(ConfigRepository):
    """Parses a file once for each text that it has had, since building OmegaConf's nodes is most of a composition."""

    _parsed: ClassVar[dict[tuple[str, str], tuple[list[str], ConfigResult | None]]] = {}

    def load_config(self, config_path: str) -> ConfigResult | None:
        source = next((source for source in self.get_sources() if source.is_config(config_path)), None)
        if isinstance(source, FolderSource) and "/" in config_path:
            texts = [read_text(file) for file in source.files(config_path)]
        elif source and config_path.startswith("hydra/"):
            texts = []
        else:  # A user's config.yaml may take from the shipped one, and a ConfigStore has no text to compare.
            return super().load_config(config_path)
        key = source.full_path(), config_path
        if key not in self._parsed or self._parsed[key][0] != texts:
            self._parsed[key] = texts, super().load_config(config_path)
        return self._parsed[key][1]


@dataclass
class Layers:
    data: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    hydra: dict[str, Any] = field(default_factory=dict)
    """What the files ask of Hydra itself, under the keys of the command line: `hydra.mode`, `hydra/sweeper`."""
    files: dict[str, Path] = field(default_factory=dict)
    """The user's file or the experiment that set each dotted key."""

    def files_without(self, keys: Sequence[str]) -> dict[str, Path]:
        """`files`, less the values and lists in which these keys lie."""
        return {
            name: file for name, file in self.files.items() if not any(f"{k}.".startswith(f"{name}.") for k in keys)
        }


class ConfigFiles:
    """The shipped configs and the user's. It never touches Hydra's global state, so it works inside other apps."""

    def __init__(self, config_dirs: Sequence[Path], config_name: str) -> None:
        if not isinstance(version.getbase(), version.Version):  # type: ignore[attr-defined]
            version.setbase("1.3")
        self.config_name = config_name
        self.search_path = search_path(config_dirs)
        self._repository = CachingConfigRepository(_Repository(self.search_path))

    def is_group(self, key: str) -> bool:
        return key in GLOBAL_GROUPS or ("." not in key and self._repository.group_exists(key.partition("@")[0]))

    def options(self, group: str) -> list[str]:
        return self._repository.get_group_options(group)

    def option(self, group: str, typed: str) -> str:
        """An option's name, or the absolute path of a file that stands for one."""
        name = re.sub(r"\.ya?ml$", "", typed)
        if group in FILE_GROUPS and is_yaml(path := with_home(typed)):
            return str(path.absolute())
        looks_like_a_file = "/" in name or name != typed
        if group in FILE_GROUPS and looks_like_a_file and not self._repository.config_exists(f"{group}/{name}"):
            raise HardpanError(f"{group}={typed}: there is no such YAML file.")
        return name

    def merge(self, chosen: Choices) -> Layers:
        """A group in `chosen` goes in last and alone, so it replaces whatever an experiment put in its subtree."""
        defaults, layers = self._defaults_list(chosen)
        replacing = [group for group in chosen if group in shipped_groups() and group not in GLOBAL_GROUPS]
        buckets = [entry for entry in defaults if _owner(entry) == "bucket"]
        replacing += ["bucket"] if "machine" in replacing else []  # An experiment's bucket goes on the new machine.
        late = [entry for entry in defaults if _owner(entry) in replacing]
        for entry in defaults:
            if not any(entry is other for other in late):
                self._add(entry, layers, buckets)
        for group in replacing:
            layers.data.pop(group, None)
            layers.files = {key: file for key, file in layers.files.items() if not key.startswith(f"{group}.")}
        for entry in late:
            self._add(entry, layers, buckets)
        return layers

    def hydra_arguments(self, chosen: Choices) -> list[str]:
        arguments = []
        for group, option in chosen.items():
            # Only the shipped groups stand in the defaults list. A group of the user's own is appended to it.
            key = group if group in shipped_groups() else f"+{group}"
            if isinstance(option, list):
                arguments.append(f"{key}=[{','.join(map(quoted, option))}]")
            elif option and Path(option).is_absolute():  # Hydra would take its folders for groups.
                arguments.append(f"{key}={quoted(quote(option, safe=''))}")
            else:
                arguments.append(f"~{group}" if option is None else f"{key}={quoted(option)}")
        return arguments

    def show(self, flags: argparse.Namespace, overrides: list[str]) -> None:
        """Let Hydra answer one of its own flags, and undo what that does to logging."""
        hydra, root = Hydra("hardpan", ConfigLoaderImpl(self.search_path)), logging.getLogger()
        handlers, level = root.handlers[:], root.level
        try:
            if flags.hydra_help:
                hydra.hydra_help(self.config_name, get_args_parser(), argparse.Namespace(overrides=[]))
            elif flags.shell_completion:
                hydra.shell_completion(self.config_name, flags.overrides)
            elif flags.info:
                hydra.show_info(flags.info, self.config_name, overrides)
            else:
                hydra.show_cfg(self.config_name, overrides, "hydra", flags.package if flags.cfg == "hydra" else None)
        finally:
            root.handlers[:] = handlers
            root.setLevel(level)

    def _defaults_list(self, chosen: Choices) -> tuple[list[ResultDefault], Layers]:
        """The files to merge, and layers that hold only the choices."""
        try:
            overrides = OverridesParser.create().parse_overrides(self.hydra_arguments(chosen))
            found = create_defaults_list(self._repository, self.config_name, overrides, True, skip_missing=False)
        except MissingConfigException as error:
            raise self.missing(error) from None
        except RecursionError:
            raise HardpanError("A config file includes itself through its defaults list. Give it a new name.") from None
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            advice = f" Leave it out, and {_USE_CLUSTER}" if "hydra/launcher" in str(error) else ""
            raise HardpanError(" ".join(str(error).split()) + advice) from None
        if "mode" not in found.overrides.known_choices:
            raise HardpanError(f"The defaults list of {self.config_name}.yaml lacks Hardpan's groups, such as mode.")
        of_hydra = {key: name for key, name in found.overrides.override_choices.items() if key.startswith("hydra/")}
        refuse_launcher(of_hydra, " (in a defaults list)")
        choices = {
            group: "+".join(option) if isinstance(option, list) else option
            for group, option in {**found.overrides.known_choices, **chosen}.items()
            if option and group in shipped_groups()
        }
        files = [entry for entry in found.defaults if not (entry.config_path or "").startswith("hydra/")]
        return files, Layers(choices=choices, hydra=of_hydra)

    def missing(self, error: MissingConfigException) -> HardpanError:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        refuse_launcher({group: option}, " (in a defaults list)")
        if error.missing_cfg_file == "hydra/sweeper/optuna":
            import_extra("hydra_plugins.hydra_optuna_sweeper", "optuna")
        place = f" ({str(error).partition(':')[0].replace('In', 'in', 1)})" if str(error).startswith("In '") else ""
        place = "" if f"'{self.config_name}'" in place else unquote(place)
        if not group or not self.options(group):
            return HardpanError(f"There is no config file '{error.missing_cfg_file}'{place}.")
        advice = nearest_choice(option, self.options(group))
        own = f"For a file of your own, DIR/{group}/{option}.yaml, add --config-dir DIR."
        own += " Or give the file's path." if group in FILE_GROUPS and not place else ""
        return HardpanError(f"{group}={option}: no such option{place}. {advice} {own}")

    def _add(self, entry: ResultDefault, layers: Layers, buckets: Sequence[ResultDefault]) -> None:
        loaded = self._repository.load_config(entry.config_path or "")
        assert loaded is not None
        content: Any = OmegaConf.to_container(loaded.config, resolve=False)
        for part in reversed(entry.package.split(".") if entry.package else []):
            content = {part: content}
        file, hydra = Path(loaded.path), content.pop("hydra", None) or {}
        if not isinstance(hydra, dict):
            raise HardpanError(f"hydra={hydra}: must hold further keys, not one value. (in {file})")
        layers.hydra |= dict(leaves(hydra, "hydra."))
        refuse_launcher(layers.hydra, f" (in {file})")
        if _owner(entry) == "bucket":
            content = {"machine": content | {"sizes_task": True}}
            if entry is buckets[0]:  # Nothing is left of the machine's own.
                layers.data = merged(layers.data, {"machine": {"bucket": None}})
                layers.files = layers.files_without([key for key in layers.files if key.startswith("machine.bucket.")])
        layers.data = merged(layers.data, content)
        for key, _ in leaves(content):
            layers.files.pop(key, None)
            if _owner(entry) == "experiment" or not file.is_relative_to(conf_dir()):
                layers.files[key] = file


def _owner(entry: ResultDefault) -> str:
    """The group that brought an entry in. A soil preset inside a suite's case belongs to the suite."""
    return (entry.package or "").partition(".")[0] or (entry.config_path or "").partition("/")[0]


class SweepLoader(ConfigLoaderImpl):
    """What a sweeper and its launcher share. The launcher in `hydra_plugins` hands each batch of points to `launch`."""

    def __init__(self, files: ConfigFiles, overrides: Sequence[str], launch: Launch) -> None:
        super().__init__(files.search_path)
        setup_globals()
        self.launch = launch
        try:
            overrides = [*overrides, "hydra/launcher=hardpan"]
            self.config = self.load_configuration(files.config_name, overrides, RunMode.MULTIRUN)
        except MissingConfigException as error:
            raise files.missing(error) from None

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        """Sweepers call this to check a point, and discard the result. `launch` checks it instead."""
        return master_config

    def sweep(self, arguments: list[str], folder: str) -> None:
        """Run the sweeper that the config names. Whatever it saves goes to `folder`."""
        self.config.hydra.sweep.dir = folder
        context = HydraContext(config_loader=self, callbacks=Callbacks(self.config))
        sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=print, config=self.config)
        sweeper.sweep(arguments=arguments)
