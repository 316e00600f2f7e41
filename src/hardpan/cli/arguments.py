"""The command line as flags and overrides, and the flags that show something and run nothing."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser

from hardpan.cli.console import as_json
from hardpan.cli.help import print_help
from hardpan.config.composing import Composer
from hardpan.config.files import dump_yaml
from hardpan.config.keys import ABSENT, get_key
from hardpan.config.modes import mode_names
from hardpan.config.overrides import Override
from hardpan.config.root import PROVENANCE
from hardpan.errors import HardpanError, nearest_choice


@dataclass(frozen=True)
class Arguments:
    flags: argparse.Namespace
    config_dirs: list[str]
    overrides: list[Override]
    hydra_overrides: list[Override]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HardpanError(f"{message}. See --help.")


def parse_arguments(words: Sequence[str]) -> Arguments:
    parser = _Parser(parents=[get_args_parser()], add_help=False, conflict_handler="resolve")
    # Hydra would keep only the last of several folders.
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", action="append", default=[])
    flags, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        raise HardpanError(_unknown_flag(unknown[0], list(parser._option_string_actions)))
    if flags.experimental_rerun:
        raise HardpanError("--experimental-rerun loads a pickle, which Hardpan never does. Use resume=RUN.")
    for word in flags.overrides:
        if word in mode_names() and not flags.shell_completion:
            raise HardpanError(f"'{word}' is not of the form key=value. Did you mean 'mode={word}'?")
    overrides = [Override.parse(word) for word in flags.overrides if not flags.shell_completion]
    return Arguments(
        flags=flags,
        config_dirs=flags.config_dir,
        overrides=[override for override in overrides if not override.is_hydras],
        hydra_overrides=[override for override in overrides if override.is_hydras],
    )


def _unknown_flag(word: str, flags: list[str]) -> str:
    advice = nearest_choice(word, [flag for flag in flags if flag.startswith("--")])
    if "=" in word or not advice.startswith("Did you mean"):
        advice = "Settings take no dashes: write key=value, as in seed=1. See --help."
    return f"Unknown flag '{word}'. {advice}"


def answer_flags(arguments: Arguments, composer: Composer) -> bool:
    """Print what the flags ask for. False if they ask for a run."""
    flags = arguments.flags
    if flags.help:
        print_help(composer, arguments.overrides)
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
    flags, name = arguments.flags, composer.files.config_name
    hydra = Hydra("hardpan", ConfigLoaderImpl(composer.files.search_path))
    chosen = composer.files.hydra_arguments(composer.choices(arguments.overrides))
    overrides = [*chosen, *map(str, arguments.hydra_overrides)]
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        if flags.hydra_help:
            hydra.hydra_help(name, get_args_parser(), argparse.Namespace(overrides=[]))
        elif flags.shell_completion:
            hydra.shell_completion(name, flags.overrides)
        elif flags.info:
            hydra.show_info(flags.info, name, overrides)
        else:
            hydra.show_cfg(name, overrides, "hydra", flags.package if flags.cfg == "hydra" else None)
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)
