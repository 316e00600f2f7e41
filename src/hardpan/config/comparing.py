"""Stable hashes of parts of a config, and what differs between two configs."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from hardpan.config.composing import shipped_composer
from hardpan.config.keys import leaves
from hardpan.config.modes import ALWAYS_USED
from hardpan.config.overrides import Override
from hardpan.config.root import PROVENANCE, Config


def fingerprint(*parts: Any) -> str:
    """16 hex digits for models, mappings, sequences, text and numbers. Key order and 1 against 1.0 do not count."""
    data = json.loads(json.dumps(to_jsonable_python(parts)), parse_float=_whole_if_possible)
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def differences(old: BaseModel | Mapping[str, Any], new: BaseModel | Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """`{dotted key: (old value, new value)}` for two configs or two parts of configs. An absent key reads None."""
    before, after = (dict(leaves(_settings(side))) for side in (old, new))
    # An empty mapping that has gained entries is listed by those alone.
    keys = [key for key in before | after if key in after or before[key] != {}]
    return {key: (before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)}


def departures(cfg: Config) -> dict[str, Any]:
    """What differs from the defaults: first the groups, by their option's name, then single values.

    Keys that only say where output goes are left out.
    """
    composer = shipped_composer()
    mode = Override("", "mode", cfg.mode)
    defaults = composer.load([mode]).choices
    groups = {group: name for group, name in cfg.choices.items() if defaults.get(group) != name}
    # Values are measured against the shipped presets alone, so those of an experiment or a user's file are listed.
    presets = [
        Override("", group, name)
        for group, name in groups.items()
        if group != "experiment" and name in composer.files.options(group)
    ]
    usual = composer.load([mode, *presets])
    # What merely follows the machine's size is no departure.
    changed = differences(usual.for_machine(cfg.machine).with_defaults({"machine": usual.machine}), cfg)
    return groups | {key: new for key, (_, new) in changed.items() if key not in ALWAYS_USED}


def _settings(config: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in to_jsonable_python(config).items() if name not in (*PROVENANCE, "pinned")}


def _whole_if_possible(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)
