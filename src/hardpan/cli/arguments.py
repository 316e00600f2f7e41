"""The command line as flags and overrides, and the flags that show something and run nothing."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from hardpan.cli.console import as_json
from hardpan.cli.help import print_help
from hardpan.config.composing import Composer
from hardpan.config.files import dump_yaml
from hardpan.config.hydra import flags_parser, refuse_launcher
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

    def hydra_keys(self, composer: Composer) -> dict[str, Any]:
        """What is asked of Hydra itself, in the files and on the command line."""
        typed = {override.key: override.text for override in self.hydra_overrides}
        return composer.settled_layers(self.overrides).hydra | typed


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HardpanError(f"{message}. See --help.")


def parse_arguments(words: Sequence[str]) -> Arguments:
    parser = _Parser(parents=[flags_parser()], add_help=False, conflict_handler="resolve")
    # Hydra would keep only the last of several folders.
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", action="append", default=[])
    flags, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        raise HardpanError(_unknown_flag(unknown[0], re.findall(r"--[\w-]+", parser.format_usage())))
    if flags.experimental_rerun:
        raise HardpanError("--experimental-rerun loads a pickle, which Hardpan never does. Use resume=RUN.")
    for word in flags.overrides:
        if word in mode_names() and not flags.shell_completion:
            raise HardpanError(f"'{word}' is not of the form key=value. Did you mean 'mode={word}'?")
    overrides = [Override.parse(word) for word in flags.overrides if not flags.shell_completion]
    refuse_launcher({override.key: override.text for override in overrides})
    return Arguments(
        flags=flags,
        config_dirs=flags.config_dir,
        overrides=[override for override in overrides if not override.is_hydras],
        hydra_overrides=[override for override in overrides if override.is_hydras],
    )


def _unknown_flag(word: str, flags: list[str]) -> str:
    advice = nearest_choice(word, flags)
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
    chosen = composer.files.hydra_arguments(composer.choices(arguments.overrides))
    composer.files.show(arguments.flags, [*chosen, *map(str, arguments.hydra_overrides)])
