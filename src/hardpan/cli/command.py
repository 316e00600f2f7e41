"""A command line's arguments, and one point of it: checked against what was typed, and run from its config alone."""

import argparse
import pkgutil
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from hardpan.cli.console import training_progress
from hardpan.config import Config
from hardpan.config.composing import Composer
from hardpan.config.hydra import flags_parser, refuse_launcher
from hardpan.config.modes import MODES, mode_names
from hardpan.config.names import POLICY_KEYS
from hardpan.config.overrides import Override
from hardpan.config.own_modules import allow_modules_of
from hardpan.errors import HardpanError, nearest_choice
from hardpan.learning.distributed.launchers import refuse_torchrun

if TYPE_CHECKING:
    from hardpan.runs.tracking import StopRequest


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


@dataclass
class Command:
    cfg: Config
    overrides: Sequence[str]
    line: str
    """A shell command that repeats this point alone."""
    sweep: str | None = None
    run_dir: Path | None = None
    """The run's folder, when it was made at submission. Training continues from its last checkpoint, if any."""
    stop: "StopRequest | None" = None
    point_id: str = field(default_factory=lambda: secrets.token_hex(6))
    """Tells the points of a sweep apart when they make no runs."""
    swept: dict[str, str] = field(default_factory=dict)
    """The values that the sweeper chose for this point."""

    @property
    def is_submitted(self) -> bool:
        options = self.cfg.options
        return self.cfg.cluster.scheduler != "none" and "cluster" in options.uses and not options.always_local

    def run(self) -> dict[str, Any]:
        run = pkgutil.resolve_name(f"hardpan.{MODES[self.cfg.mode].run}")
        # Only a run keeps a record of how it was started, and lasts long enough for a progress bar.
        launch = {"command": self.line, "sweep": self.sweep, "run_dir": self.run_dir, "stop": self.stop}
        extras = launch | {"swept": self.swept, "progress": training_progress} if self.cfg.mode == "train" else {}
        document: dict[str, Any] = run(self.cfg, self.cfg.options, **extras)
        return document


def checked_command(composer: Composer, overrides: Sequence[Override]) -> Command:
    """Compose one point, refusing keys that its mode would ignore and options that it cannot do without."""
    cfg = composer.checked(overrides)
    options, typed = cfg.options, cfg.typed_keys
    for key in typed:
        if not options.accepts(key) and not (composer.files.is_group(key) and key not in cfg.choices):
            if options.accepts("contract") and key in type(cfg.contract).model_fields:
                raise HardpanError(f"mode={cfg.mode} does not use '{key}'. Did you mean 'contract.{key}'?")
            usable = ", ".join([*type(options).model_fields, *options.uses])
            raise HardpanError(f"mode={cfg.mode} does not use '{key}'. Its keys are: {usable or 'none'}.")
        if reason := options.why_unused(key):
            raise HardpanError(reason)
    if missing := options.missing():
        raise HardpanError(f"mode={cfg.mode} needs {missing}, as in: mode={cfg.mode} {options.example}")
    if cfg.mode != "train":
        refuse_torchrun(cfg.mode)
    options.check(cfg)
    resources = [key for key in typed if key.startswith("cluster.")]
    if resources and cfg.cluster.scheduler == "none" and not options.always_local and "cluster" not in typed:
        fit = "host" if "cluster.host" in resources else "slurm"
        raise HardpanError(f"{resources[0]} has no effect on this machine. Choose a cluster too, as in cluster={fit}.")
    allow_modules_of(cfg)
    _refuse_what_policies_decide(cfg)
    words = [str(override) for override in overrides]
    return Command(cfg, words, cfg.command_line(*words))


def _refuse_what_policies_decide(cfg: Config) -> None:
    keys = [key for key in POLICY_KEYS if any(f"{typed}.".startswith(f"{key}.") for typed in cfg.typed_keys)]
    if not keys or not cfg.options.references:
        return
    from hardpan.evaluation.setting import overruled_keys
    from hardpan.policies.loading import load_policies

    for policy in load_policies(cfg, cfg.options.references):
        for key in overruled_keys(cfg, policy, keys):
            raise HardpanError(f"{key}: a benchmark takes this from the checkpoint, and {policy.name} has another.")
