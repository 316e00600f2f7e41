"""Dotted keys such as `soil.cohesion`: into nested data, into a schema's types, and in messages about them."""

import re
import types
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hardpan.config.schema.units import ByName, Quantity
from hardpan.errors import HardpanError, nearest_choice

ABSENT: Any = object()
MAX_PROBLEMS = 3
_OUT_OF_BOUNDS = ("between", "greater_than", "greater_than_equal", "less_than", "less_than_equal")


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
        return any(get_origin(kind) in (list, tuple) for kind in self.types(key)) and str in self.types(f"{key}.0")

    def meaning(self, key: str) -> str:
        """The key's description, or that of the list or mapping that it is in."""
        parent, _, name = key.rpartition(".")
        fields = (kind.model_fields.get(name) for kind in self.types(parent) if name in _fields(kind))
        described = next((field.description for field in fields if field and field.description), None)
        return described or (self.meaning(parent) if parent else "")

    def quantity(self, key: str, data: Any) -> Quantity | None:
        """The unit and plausible range that are declared for a key of `data`, or for the list that it is in."""
        parent, _, name = key.rpartition(".")
        marks = [mark for kind in self.types(parent) for child in _children(kind, name) for mark in _marks(child)]
        if not marks:
            return self.quantity(parent, data) if name.isdecimal() else None
        if not isinstance(marks[-1], ByName):
            return marks[-1]
        if name == "threshold":
            name = get_key(data, parent).get("func") or parent.rpartition(".")[2]
        return marks[-1].quantities.get(str(name))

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
    return _annotations(kind) if isinstance(kind, type) and issubclass(kind, BaseModel) else {}


@cache
def _annotations(model: type[BaseModel]) -> dict[str, Any]:
    if not model.__pydantic_fields_complete__:
        model.model_rebuild()
    return {field.alias or name: field.rebuild_annotation() for name, field in model.model_fields.items()}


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


def _marks(kind: Any) -> list[Quantity | ByName]:
    if get_origin(kind) in (Annotated, Union, types.UnionType):
        return [mark for part in get_args(kind) for mark in _marks(part)]
    return [kind] if isinstance(kind, Quantity | ByName) else []


def numbers_in(value: Any) -> list[float]:
    """A number, or those of a list. A range with equal ends is one number."""
    items = value if isinstance(value, list | tuple) else [value]
    numbers = [item for item in items if isinstance(item, int | float)]
    return numbers[:1] if len(numbers) == 2 and numbers[0] == numbers[1] else numbers


def refusal(error: ValidationError, data: Any, schema: Schema, files: Mapping[str, Path]) -> HardpanError:
    """`files` says which file set each dotted key, so that the message can point there."""
    lines: dict[str, str] = {}
    # A mistyped key also leaves the intended one missing, and the typo is the cause.
    for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
        key = _dotted_key(problem, data)
        if not any(f"{key}.".startswith(f"{seen}.") or seen.startswith(f"{key}.") for seen in lines):
            lines[key] = _describe(problem, key, data, schema) + place_of(key, files)
    shown = list(lines.values())[:MAX_PROBLEMS]
    if len(lines) > len(shown):
        shown.append(f"... and {len(lines) - len(shown)} more.")
    return HardpanError("\n".join(shown))


def place_of(key: str, files: Mapping[str, Path]) -> str:
    places = {path for known, path in files.items() if f"{known}.".startswith(f"{key}.") or key.startswith(f"{known}.")}
    return f" (in {places.pop()})" if len(places) == 1 else ""


def unknown_key(key: str, choices: list[str]) -> str:
    parent, _, name = key.rpartition(".")
    if not choices:
        return f"Unknown key '{key}': '{parent}' holds a value, not further keys."
    advice = nearest_choice(name, choices).replace("mean '", f"mean '{parent}." if parent else "mean '")
    return f"Unknown key '{key}'. {advice}"


def _dotted_key(problem: ErrorDetails, data: Any) -> str:
    """Pydantic's location without the parts that are no keys, such as the members of a union."""
    parts: list[str] = []
    for position, part in enumerate(map(str, problem["loc"]), start=1):
        is_missing_key = problem["type"] == "missing" and position == len(problem["loc"])
        if is_missing_key or get_key(data, ".".join([*parts, part])) is not ABSENT:
            parts.append(part)
    if problem["type"] == "extra_forbidden" and str(problem["loc"][-1]) not in parts[-1:]:
        parts.append(str(problem["loc"][-1]))
    return ".".join(parts)


def _describe(problem: ErrorDetails, key: str, data: Any, schema: Schema) -> str:
    kind, value = problem["type"], get_key(data, key)
    if kind == "extra_forbidden":
        if "." in str(problem["loc"][-1]):
            return f"Unknown key '{key}'. In a YAML file, nest the parts of a dotted key."
        return unknown_key(key, schema.names_under(key.rpartition(".")[0]))
    if kind == "missing":
        return f"'{key}' is missing."
    cause = re.sub(r"^(Value error|Assertion failed), ", "", problem["msg"])
    cause = re.sub(r"^(Input|String) should", "must", cause).rstrip(".") + "."
    quantity = schema.quantity(key, data)
    if quantity and kind in _OUT_OF_BOUNDS:
        cause += f" {quantity.advice(*numbers_in(value))}"
    elif quantity and kind in ("float_parsing", "float_type") and isinstance(problem["input"], str):
        cause = f"must be a bare number. {quantity.advice()}"
    elif kind in ("model_type", "dict_type"):
        cause = "must hold further keys, not one value."
    elif kind == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        cause = f"not a valid choice. {nearest_choice(str(problem['input']), choices)}" if choices else cause
    if isinstance(value, dict) or value is ABSENT or len(str(value)) > 80:
        return f"{key}: {cause}" if key else cause
    return f"{key}={'null' if value is None else value}: {cause}"
