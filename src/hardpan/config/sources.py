"""A folder of config files for Hydra, which reads them as their authors meant them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hardpan.config.keys import merged
from hardpan.config.locations import conf_dir
from hardpan.config.root import schema_of
from hardpan.config.yaml_files import is_yaml, parse_yaml, read_text, read_yaml
from hardpan.errors import HardpanError

GLOBAL = "_global_"
# Files of these groups set top-level keys, with or without `# @package _global_`.
GLOBAL_GROUPS = ("experiment", "mode")
# A preset of these that builds on another must not pass for it in a mixture or a result.
_OWN_NAME = ("soil", "machine", "suite")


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
        return bool(self._files(config_path))

    def load_config(self, config_path: str) -> ConfigResult:
        file, *twins = self._files(config_path)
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

    def _files(self, config_path: str) -> list[Path]:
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
    match = re.search(r"^\s*#\s*@package\s+(\S+)", text, flags=re.MULTILINE)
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
