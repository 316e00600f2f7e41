"""The reference of config keys, read off the schema: `python -m hardpan.cli.reference > docs/reference/keys.md`."""

import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hardpan.cli.help import printed, summary
from hardpan.config.composing import Composer
from hardpan.config.hydra import shipped_groups
from hardpan.config.keys import ABSENT
from hardpan.config.modes import mode_names, options_class
from hardpan.config.overrides import Override
from hardpan.config.root import PROVENANCE, Config
from hardpan.config.schema.units import Quantity

COMMAND = "python -m hardpan.cli.reference > docs/reference/keys.md"

_OPENING = f"""# Config keys

This page is generated from the schema, so do not edit it: run `{COMMAND}`.

Set a key as `KEY=VALUE`, and choose a group's option as `GROUP=OPTION`: see [Configuration](../configuration.md).
The defaults are those of each group's default option, and `--cfg job` shows the values under any other.
Beside a unit stands the plausible range, beyond which a value gets a warning. NAME is a name that you choose, and N a
place in a list."""
_WORDS = {bool: "true or false", int: "whole number", float: "number", str: "text", Path: "path"}


class Row(NamedTuple):
    key: str
    kind: str
    default: Any
    meaning: str

    def __str__(self) -> str:
        default = "" if self.default is ABSENT else f"`{_written(self.default)}`"
        cells = (f"`{self.key}`", self.kind, default, self.meaning)
        return f"| {' | '.join(cells)} |"


def reference(found: Iterable[tuple[str, str, list[Row]]]) -> str:
    parts = [_OPENING]
    for title, opening, rows in found:
        table = ["| Key | Type or unit | Default | Meaning |", "|---|---|---|---|", *map(str, rows)] if rows else []
        parts += filter(None, [f"## {title}", opening, "\n".join(table)])
    return "\n\n".join(parts) + "\n"


def sections() -> Iterator[tuple[str, str, list[Row]]]:
    """The title, opening and rows of the top level, of each group and of each mode."""
    composer, listed = Composer(), dict[type[BaseModel], str]()
    cfg = composer.load([])
    data, fields = cfg.to_dict(), _fields(Config)
    for name in ("mode", "options", "pinned", *PROVENANCE):
        del fields[name]
    groups = {name: field for name, field in fields.items() if _models(field.annotation)}

    def options_of(group: str) -> str:
        names = composer.files.options(group) if group in shipped_groups() else []
        marked = (f"`{name}`{' (default)' * (name == cfg.choices.get(group))}" for name in names)
        return f"Options of `{'+' * (group == 'experiment')}{group}=`: {', '.join(marked)}." if names else ""

    plain = [row for name in fields if name not in groups for row in _rows(name, fields[name], data[name], listed)]
    yield "Top level", options_of("experiment"), plain
    for name, field in groups.items():
        opening = [_meaning(field), options_of(name), options_of("bucket") * (name == "machine")]
        yield (
            name,
            "\n".join(filter(None, opening)),
            [*_inner_rows(name, _models(field.annotation), data[name], listed)],
        )
    for mode in mode_names():
        options, values = options_class(mode), composer.load([Override("", "mode", mode)]).to_dict()
        shared = f"\nIt also takes {', '.join(f'`{key}`' for key in options.uses)}." if options.uses else ""
        values |= dict.fromkeys(options.required, "REQUIRED")
        rows = [row for name, field in _fields(options).items() for row in _rows(name, field, values[name], listed)]
        yield f"mode={mode}", summary(mode) + shared, rows


def _rows(key: str, field: FieldInfo, value: Any, listed: dict[type[BaseModel], str]) -> Iterator[Row]:
    """A key's row, and those of the keys within it. `listed` says where each kind of section was spelled out."""
    kind, marks = _unwrapped(field.rebuild_annotation())
    if value is ABSENT and not field.is_required() and not field.default_factory:
        value = field.default
    if not (models := _models(kind)):
        units = [f"{mark.unit.name.removeprefix('a ')}, {mark}" for mark in marks if isinstance(mark, Quantity)]
        yield Row(key, units[-1] if units else _in_words(kind), value, _meaning(field))
        return
    entry = {dict: ".NAME", tuple: ".N"}.get(get_origin(kind), "")
    if models[0] in listed:
        yield Row(key + entry, f"like `{listed[models[0]]}`", ABSENT if entry else value, _meaning(field))
        return
    yield Row(key + entry, "the keys below", None if value is None else ABSENT, _meaning(field))
    yield from _inner_rows(key + entry, models, ABSENT if entry else value, listed)


def _inner_rows(key: str, models: list[Any], value: Any, listed: dict[type[BaseModel], str]) -> Iterator[Row]:
    listed[models[0]] = key
    fields: dict[str, FieldInfo] = {}
    for model in models:  # the members of a union, such as the curricula, share a table
        fields = fields | _fields(model) | fields
    for name, field in fields.items():
        inner = value.get(name, ABSENT) if isinstance(value, Mapping) else ABSENT
        if name == "name" and len(models) > 1:
            yield Row(f"{key}.name", "text", inner, _meaning(field))
        else:
            yield from _rows(f"{key}.{name}", field, inner, listed)


def _fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    model.model_rebuild()
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _models(kind: Any) -> list[type[BaseModel]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return [kind]
    return [model for part in get_args(kind) for model in _models(part)]


def _meaning(field: FieldInfo) -> str:
    return field.description or next((model.__doc__ or "" for model in _models(field.annotation)), "")


def _unwrapped(kind: Any) -> tuple[Any, list[Any]]:
    """A type without `Annotated` and `| None`, and its annotations."""
    parts = [part for part in get_args(kind) if part is not types.NoneType]
    if get_origin(kind) is Annotated or (get_origin(kind) in (Union, types.UnionType) and len(parts) == 1):
        inner, marks = _unwrapped(parts[0])
        return inner, [*marks, *parts[1:]]
    return kind, []


def _in_words(kind: Any) -> str:
    kind = _unwrapped(kind)[0]
    origin, parts = get_origin(kind), [part for part in get_args(kind) if part is not types.NoneType]
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin in (Union, types.UnionType):
        return " or ".join(map(_in_words, parts))
    if origin is dict:
        return f"{_in_words(parts[1])}, by name"
    if origin is list or (origin is tuple and parts[-1] is ...):
        return f"list of {_in_words(parts[0])}"
    return f"[{', '.join(map(_in_words, parts))}]" if origin is tuple else _WORDS[kind]


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_written(inner)}' for key, inner in value.items() if inner is not None)}}}"
    return printed(list(value) if isinstance(value, tuple) else value)


if __name__ == "__main__":
    print(reference(sections()), end="")
