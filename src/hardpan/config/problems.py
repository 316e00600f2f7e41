"""Pydantic's findings as lines that name the key, the cause and the nearest valid choice."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hardpan.config.keys import ABSENT, Schema, get_key
from hardpan.errors import HardpanError, nearest_choice

MAX_PROBLEMS = 3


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
    if kind in ("model_type", "dict_type"):
        cause = "must hold further keys, not one value."
    elif kind == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        cause = f"not a valid choice. {nearest_choice(str(problem['input']), choices)}" if choices else cause
    if isinstance(value, dict) or value is ABSENT or len(str(value)) > 80:
        return f"{key}: {cause}" if key else cause
    return f"{key}={'null' if value is None else value}: {cause}"
