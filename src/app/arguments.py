"""The command line as Hydra's flags and a list of overrides, in any order."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from hydra._internal.utils import get_args_parser

from hardpan.config.modes import mode_names
from hardpan.config.overrides import Override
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
