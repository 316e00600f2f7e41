"""The files that a choice of groups stands for, found by Hydra's defaults list and merged in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.default_element import ResultDefault
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hardpan.config.keys import leaves, merged
from hardpan.config.locations import conf_dir
from hardpan.config.sources import GLOBAL_GROUPS, search_path, shipped_groups
from hardpan.errors import HardpanError, nearest_choice


@dataclass
class Layers:
    data: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    hydra: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    """The user's file or the experiment that set each dotted key."""


class ConfigFiles:
    """The shipped configs and the user's. It never touches Hydra's global state, so it works inside other apps."""

    def __init__(self, config_dirs: Sequence[Path], config_name: str) -> None:
        if not isinstance(version.getbase(), version.Version):  # type: ignore[attr-defined]
            version.setbase("1.3")
        self.config_name = config_name
        self.search_path = search_path(config_dirs)
        self._repository = CachingConfigRepository(ConfigRepository(self.search_path))

    def is_group(self, key: str) -> bool:
        return key in GLOBAL_GROUPS or ("." not in key and self._repository.group_exists(key.partition("@")[0]))

    def options(self, group: str) -> list[str]:
        return self._repository.get_group_options(group)

    def merge(self, chosen: Mapping[str, str | list[str] | None]) -> Layers:
        """A group in `chosen` goes in last and alone, so it replaces whatever an experiment put in its subtree."""
        defaults, known_choices = self._defaults_list(chosen)
        replacing = [group for group in chosen if group in shipped_groups() and group not in GLOBAL_GROUPS]
        late = [entry for entry in defaults if _owner(entry) in replacing]
        layers = Layers(choices=known_choices)
        for entry in defaults:
            if not any(entry is other for other in late):
                self._add(entry, layers)
        for group in replacing:
            layers.data.pop(group, None)
            layers.files = {key: file for key, file in layers.files.items() if not key.startswith(f"{group}.")}
        for entry in late:
            self._add(entry, layers)
        return layers

    def hydra_arguments(self, chosen: Mapping[str, str | list[str] | None]) -> list[str]:
        def quoted(option: str) -> str:
            return QuotedString(option, Quote.single).with_quotes()

        arguments = []
        for group, option in chosen.items():
            # Only the shipped groups stand in the defaults list. A group of the user's own is appended to it.
            key = group if group in shipped_groups() else f"+{group}"
            if isinstance(option, list):
                arguments.append(f"{key}=[{','.join(map(quoted, option))}]")
            else:
                arguments.append(f"~{group}" if option is None else f"{key}={quoted(option)}")
        return arguments

    def _defaults_list(
        self, chosen: Mapping[str, str | list[str] | None]
    ) -> tuple[list[ResultDefault], dict[str, str]]:
        try:
            overrides = OverridesParser.create().parse_overrides(self.hydra_arguments(chosen))
            found = create_defaults_list(self._repository, self.config_name, overrides, True, skip_missing=False)
        except MissingConfigException as error:
            raise self._missing(error) from None
        except RecursionError:
            raise HardpanError("A config file includes itself through its defaults list. Give it a new name.") from None
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            raise HardpanError(" ".join(str(error).split())) from None
        if "mode" not in found.overrides.known_choices:
            raise HardpanError(f"The defaults list of {self.config_name}.yaml lacks Hardpan's groups, such as mode.")
        choices = {**found.overrides.known_choices, **chosen}
        return [entry for entry in found.defaults if not (entry.config_path or "").startswith("hydra/")], {
            group: "+".join(option) if isinstance(option, list) else option
            for group, option in choices.items()
            if option and group in shipped_groups()
        }

    def _missing(self, error: MissingConfigException) -> HardpanError:
        group, _, option = (error.missing_cfg_file or "").partition("/")
        place = f" ({str(error).partition(':')[0].replace('In', 'in', 1)})" if str(error).startswith("In '") else ""
        place = "" if f"'{self.config_name}'" in place else place
        if not option or not self.options(group):
            return HardpanError(f"There is no config file '{error.missing_cfg_file}'{place}.")
        advice = nearest_choice(option, self.options(group))
        own = f"For a file of your own, DIR/{group}/{option}.yaml, add --config-dir DIR."
        return HardpanError(f"{group}={option}: no such option{place}. {advice} {own}")

    def _add(self, entry: ResultDefault, layers: Layers) -> None:
        loaded = self._repository.load_config(entry.config_path or "")
        assert loaded is not None
        content: Any = OmegaConf.to_container(loaded.config, resolve=False)
        for part in reversed(entry.package.split(".") if entry.package else []):
            content = {part: content}
        file, hydra = Path(loaded.path), content.pop("hydra", None) or {}
        if not isinstance(hydra, dict):
            raise HardpanError(f"hydra={hydra}: must hold further keys, not one value. (in {file})")
        layers.hydra = merged(layers.hydra, hydra)
        layers.data = merged(layers.data, content)
        for key, _ in leaves(content):
            layers.files.pop(key, None)
            if _owner(entry) == "experiment" or not file.is_relative_to(conf_dir()):
                layers.files[key] = file


def _owner(entry: ResultDefault) -> str:
    """The group that brought an entry in. A soil preset inside a suite's case belongs to the suite."""
    return (entry.package or "").partition(".")[0] or (entry.config_path or "").partition("/")[0]
