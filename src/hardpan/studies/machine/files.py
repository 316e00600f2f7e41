"""Writes a machine file that needs no other, with the source of each figure beside it."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from hardpan.config.files import dump_yaml, shipped_options
from hardpan.config.keys import Schema, refusal
from hardpan.config.schema.machine import MachineConfig
from hardpan.errors import HardpanError
from hardpan.storage.atomic import replacing

ESTIMATE, FROM_SHEET, FROM_URDF, FITTED = "estimate", "from the sheet", "from the URDF", "fitted"


def check_output(path: Path) -> None:
    """Call it before long work, too."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise HardpanError(f"output={path}: a machine file's name ends in .yaml.")
    if os.path.lexists(path):
        raise HardpanError(f"output={path} exists already, and is left as it is. Choose another name, or delete it.")
    if path.stem in shipped_options("machine"):
        raise HardpanError(f"output={path}: the machine would pass for the shipped {path.stem}. Choose another name.")


def validated(machine: Mapping[str, Any], name: str) -> MachineConfig:
    """A refusal names the key as it is typed, such as `machine.boom.length`."""
    holder, data = create_model("Holder", machine=MachineConfig), {"machine": {**machine, "name": name}}
    try:
        valid: MachineConfig = dict(holder.model_validate(data))["machine"]
    except ValidationError as error:
        raise refusal(error, data, Schema(holder), {}) from None
    return valid


def write_machine(path: Path, machine: Mapping[str, Any], notes: Mapping[str, str], header: str = "") -> MachineConfig:
    """Write a new file, whole or not at all, and return the machine in it, which is named after the file.

    `notes` are by dotted key, such as `boom.length`. One for a section holds for each of its values that has none.
    """
    check_output(path)
    valid = validated(machine, path.stem)
    data = valid.model_dump(mode="json", exclude_defaults=True)
    del data["name"]  # so that a copy goes by its own
    comments = [f"# {line}" for line in header.splitlines()]
    with replacing(path) as temporary:
        temporary.write_text("\n".join([*comments, *_lines(data, notes), ""]), "utf-8", "backslashreplace")
        check_output(path)
    return valid


def _lines(data: Mapping[str, Any], notes: Mapping[str, str], prefix: str = "", inherited: str = "") -> Iterator[str]:
    indent = "  " * prefix.count(".")
    for name, value in data.items():
        note = " ".join(notes.get(prefix + name, inherited).split())
        if isinstance(value, Mapping) and value:
            yield f"{indent}{name}:"
            yield from _lines(value, notes, f"{prefix}{name}.", note)
        else:
            yield f"{indent}{name}: {_written(value)}" + (f" # {note}" if note else "")


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str) and not value.isidentifier():
        return json.dumps(value, ensure_ascii=False)
    return dump_yaml(value).splitlines()[0]
