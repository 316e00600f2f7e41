"""Dotted keys such as `soil.cohesion`: into plain nested data, and into the types of a schema."""

import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from hardpan.errors import HardpanError

ABSENT: Any = object()


def get_key(data: Any, key: str) -> Any:
    """The value under a dotted key, or ABSENT."""
    for part in key.split("."):
        if isinstance(data, Mapping) and part in data:
            data = data[part]
        elif isinstance(data, list | tuple) and part.isdecimal() and int(part) < len(data):
            data = data[int(part)]
        else:
            return ABSENT
    return data


def set_key(data: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key in place, making the mappings on the way. ABSENT deletes it."""
    node: Any = data
    parts = key.split(".")
    for depth, part in enumerate(parts, start=1):
        if isinstance(node, list) and get_key(node, part) is ABSENT:
            raise HardpanError(f"{key}: '{'.'.join(parts[: depth - 1])}' is a list of {len(node)}, counted from 0.")
        slot = int(part) if isinstance(node, list) else part
        if depth < len(parts):
            if not isinstance(get_key(node, part), dict | list):
                node[slot] = {}
            node = node[slot]
        elif value is ABSENT:
            del node[slot]
        else:
            node[slot] = value


def merged(base: Any, update: Any) -> Any:
    """`update` laid over `base`. Mappings merge key by key; anything else replaces."""
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return {**base, **{name: merged(base.get(name), value) for name, value in update.items()}}


def leaves(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its value. Lists and empty mappings count as values."""
    for name, value in data.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def all_values(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Like `leaves`, but also inside lists, whose entries are keyed by their index."""
    if isinstance(data, Mapping | list | tuple):
        for name, value in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from all_values(value, f"{key}.{name}" if key else str(name))
    else:
        yield key, data


class Schema:
    """Answers what a dotted key may hold, given the models whose fields are the top-level keys."""

    def __init__(self, *models: type[BaseModel]) -> None:
        self._models = models

    def types(self, key: str) -> list[Any]:
        """The types that the key may have, with unions spread out. Empty for an unknown key."""
        found: list[Any] = list(self._models)
        for part in filter(None, key.split(".")):
            found = _inside(found, part)
        return found

    def names_under(self, key: str) -> list[str]:
        return [name for kind in self.types(key) for name in _fields(kind)]

    def is_text(self, key: str) -> bool:
        kinds = [kind for kind in self.types(key) if kind is not types.NoneType]
        return bool(kinds) and all(kind in (str, Path) for kind in kinds)

    def is_text_list(self, key: str) -> bool:
        return any(get_origin(kind) in (list, tuple) for kind in self.types(key)) and self.is_text(f"{key}.0")

    def sections(self, data: dict[str, Any]) -> Iterator[tuple[type[BaseModel], dict[str, Any]]]:
        """Each mapping in `data`, at any depth, with the model that describes it. The caller may change it."""
        return _sections(list(self._models), data)


def _sections(kinds: list[Any], data: Any) -> Iterator[tuple[type[BaseModel], dict[str, Any]]]:
    if isinstance(data, dict):
        kinds = [kind for kind in kinds if _answers_to(kind, data.get("name"))]
        yield from ((kind, data) for kind in kinds if _fields(kind))
    for name, value in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(value, dict | list) and (inner := _inside(kinds, str(name))):
            yield from _sections(inner, value)


def _answers_to(kind: Any, name: Any) -> bool:
    """The members of a union, such as the curricula, are told apart by their names."""
    names = _fields(kind).get("name")
    return get_origin(names) is not Literal or name in get_args(names)


def _inside(kinds: list[Any], part: str) -> list[Any]:
    return [kind for parent in kinds for child in _children(parent, part) for kind in _alternatives(child)]


def _fields(kind: Any) -> dict[str, Any]:
    if get_origin(kind) or not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return {}
    if not kind.__pydantic_fields_complete__:
        kind.model_rebuild()
    return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}


def _children(kind: Any, part: str) -> list[Any]:
    if kind is Any:
        return [Any]
    if get_origin(kind) in (dict, Mapping):
        return [get_args(kind)[1]]
    if get_origin(kind) in (list, tuple):
        return [item for item in get_args(kind) if item is not ...] if part.isdecimal() else []
    fields = _fields(kind)
    return [fields[part]] if part in fields else []


def _alternatives(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [alternative for member in get_args(kind) for alternative in _alternatives(member)]
    return [kind]
