"""Configs that were stored before the schema had all of today's keys."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from hardpan.config.keys import Schema
from hardpan.config.root import Config, config_from_dict, schema_of
from hardpan.config.schema.base import Section
from hardpan.errors import HardpanError

# Each key that was added after configs were first stored: the section that declares it, its name, and the value that
# behaves as Hardpan did without it. For example: (SoilRanges, "moisture", [0, 0]). A line never changes or leaves.
ADDED_KEYS: list[tuple[type[Section], str, Any]] = []


def stored_config(data: Any, source: Path | str) -> Config:
    """The config that `source` holds, whichever release wrote it. Every reader of a stored config comes here."""
    if not isinstance(data, Mapping):
        raise HardpanError(f"{source} holds no config.")
    try:
        return config_from_dict(with_added_keys(data))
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
