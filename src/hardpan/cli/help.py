"""The flags that show something and run nothing: `--cfg`, Hydra's own, and `--help`, which is read off the schema."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hardpan.cli.command import Arguments
from hardpan.cli.console import as_json
from hardpan.config import Config
from hardpan.config.composing import Composer
from hardpan.config.files import dump_yaml
from hardpan.config.hydra import shipped_groups
from hardpan.config.keys import ABSENT, Schema, get_key
from hardpan.config.modes import ALWAYS_USED, mode_names, options_class
from hardpan.config.overrides import Override
from hardpan.config.plausibility import quantities
from hardpan.config.root import PROVENANCE, schema_of
from hardpan.config.schema.units import written
from hardpan.errors import HardpanError

_EXAMPLES = {
    "+experiment=hard_soil": "train, then benchmark",
    "+experiment=hard_soil smoke=true": "a few seconds of the same",
    "-m +experiment=hard_soil cluster=slurm seed=0,1,2": "a sweep on Slurm",
    "soil=soft soil.cohesion=[0,2e4] --cfg job": "show a config",
    "mode=benchmark --help": "the keys of one mode",
    "machine=generic_14t --help": "the units and plausible ranges of one group",
}
_FLAGS = {
    "-m": "sweep over values separated by commas, or range(a,b)",
    "--cfg job [-p KEY]": "print the config, or a part of it, and stop",
    "--config-dir DIR": "add a folder of your own experiments and presets",
    "--hydra-help": "Hydra's other flags",
}
_NESTED_KEYS = {
    "sim": "time steps and the soil backend; --cfg job -p sim shows them",
    "agent.gamma": "the discount under which returns are compared",
    "logger.timeout": "seconds to wait for W&B",
}


def answer_flags(arguments: Arguments, composer: Composer) -> bool:
    """Print what the flags ask for. False if they ask for a run."""
    flags = arguments.flags
    if flags.help:
        _print_help(composer, arguments.overrides)
    elif flags.hydra_help or flags.info or flags.shell_completion or flags.cfg == "hydra":
        _ask_hydra(arguments, composer)
    elif flags.cfg:
        if flags.multirun:
            raise HardpanError("--cfg shows one config. To see the points of a sweep, use -m with dry_run=true.")
        if flags.cfg == "all":
            _ask_hydra(arguments, composer)
        _print_config(arguments, composer)
    elif flags.resolve or flags.package:
        raise HardpanError("--resolve and --package go with --cfg job.")
    else:
        return False
    return True


def _print_config(arguments: Arguments, composer: Composer) -> None:
    """What would really run: validated, resolved, and shrunk under `smoke=true`."""
    cfg = composer.checked(arguments.overrides)
    data = {name: value for name, value in cfg.to_dict().items() if name not in PROVENANCE}
    package = arguments.flags.package
    shown = data if package in (None, "_global_") else get_key(data, package)
    if shown is ABSENT:
        raise HardpanError(f"--package {package}: the config has no such key.")
    print(as_json(shown) if cfg.json_output else dump_yaml(shown).removesuffix("...\n").rstrip())


def _ask_hydra(arguments: Arguments, composer: Composer) -> None:
    chosen = composer.files.hydra_arguments(composer.choices(arguments.overrides))
    composer.files.show(arguments.flags, [*chosen, *map(str, arguments.hydra_overrides)])


def _print_help(composer: Composer, overrides: Sequence[Override]) -> None:
    """Of the mode that is named, or else of the groups that are named, or else of everything."""
    groups = [override for override in overrides if composer.chooses_group(override) and not override.sweeps(Schema())]
    chosen = composer.choices(groups)
    if "mode" in chosen:
        _print_mode(composer, str(chosen["mode"]))
    elif not chosen or not _print_units(composer.load(groups), list(chosen)):
        _print_overview(composer)


def _print_overview(composer: Composer) -> None:
    defaults = composer.load([])
    print("Hardpan trains, benchmarks and tracks policies that dig with an excavator.\n")
    print("Usage: python -m app [mode=NAME] [GROUP=OPTION ...] [KEY=VALUE ...]    (or: hardpan ...)")
    _section("Examples", _EXAMPLES.items())
    modes = sorted(mode_names(), key=lambda mode: mode != defaults.mode)
    _section("Modes", [(f"mode={mode}", summary(mode)) for mode in modes])
    _section("Groups (* is the default)", _groups(composer, defaults, shipped_groups()))
    _section("Keys", _keys(Config, defaults.to_dict()))
    _section("Flags", _FLAGS.items())


def _print_mode(composer: Composer, mode: str) -> None:
    options, defaults = options_class(mode), composer.load([Override("", "mode", mode)])
    print(f"{summary(mode)}\n\nExample: python -m app mode={mode} {options.example}".rstrip())
    values = defaults.to_dict() | dict.fromkeys(options.required, "REQUIRED")
    used = [*options.uses, *ALWAYS_USED]
    shared = [row for row in _keys(Config, values) if row[0].partition("=")[0] in used]
    nested = [(key, _NESTED_KEYS[key]) for key in options.uses if "." in key or key == "sim"]
    _section("Keys", [*_keys(options, values), *shared, *nested])
    _section("Groups (* is the default)", _groups(composer, defaults, filter(options.accepts, shipped_groups())))
    _print_units(defaults, list(options.model_fields))


def _print_units(cfg: Config, groups: Sequence[str]) -> bool:
    schema = schema_of(cfg.mode)
    rows = [
        (f"{key}={written(values)}", f"{quantity.unit.name}, {quantity}: {schema.meaning(key)}")
        for key, (quantity, values) in quantities(cfg).items()
        if key.partition(".")[0] in groups
    ]
    _section("Units and plausible ranges", rows)
    return bool(rows)


def summary(mode: str) -> str:
    return (options_class(mode).__doc__ or "").strip().partition("\n")[0]


def _groups(composer: Composer, defaults: Config, groups: Iterable[str]) -> list[tuple[str, str]]:
    return [
        (
            "+experiment" if group == "experiment" else group,
            ", ".join(name + "*" * (name == defaults.choices.get(group)) for name in composer.files.options(group)),
        )
        for group in groups
        if group != "mode"
    ]


def _keys(model: type[BaseModel], values: Mapping[str, Any]) -> list[tuple[str, str]]:
    fields = {field.alias or name: field.description for name, field in model.model_fields.items()}
    return [
        (f"{key}={printed(values[key])}", text or "") for key, text in fields.items() if text or model is not Config
    ]


def printed(value: Any) -> str:
    if isinstance(value, dict):
        return "{...}"
    if isinstance(value, list):
        return f"[{','.join(map(printed, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _section(title: str, rows: Iterable[tuple[str, str]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True)
    table.add_column(overflow="fold")
    for name, meaning in rows:
        table.add_row(Text(name), Text(meaning))
    if table.rows:
        Console(highlight=False).print(Text(f"\n{title}", style="bold"), Padding.indent(table, 2))
