"""What a mode is given, and how it is run."""

import importlib
import re
import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from app.output import LastingConsole
from app.stopping import StopRequest
from hardpan.config import Config
from hardpan.config.composing import Composer
from hardpan.config.keys import get_key
from hardpan.config.overrides import Override
from hardpan.config.own_modules import allow_modules_of
from hardpan.errors import HardpanError

MAX_ROLLOUT = 50_000_000  # samples that one iteration holds in memory
_FOLDER_KEYS = ("output_root", "ledger_dir")


class ModeFailed(HardpanError):
    """A mode ran and its verdict is failure. The document is still printed under `json=true`."""

    def __init__(self, message: str, document: dict[str, Any]) -> None:
        super().__init__(message)
        self.document = document


class Stopped(ModeFailed):
    """A mode saved its work and ended early, because `Command.stop` asked it to."""


@dataclass
class Command:
    """One point of a command line: a valid config, and what the user typed to get it."""

    cfg: Config
    overrides: Sequence[Override]
    composer: Composer
    line: str
    """A shell command that repeats this point alone."""
    sweep: str | None = None
    run_dir: Path | None = None
    """The run's folder, when it was made at submission. Training continues from its last checkpoint, if any."""
    stop: StopRequest = field(default_factory=StopRequest)
    console: Console = field(default_factory=lambda: LastingConsole(highlight=False))
    point_id: str = field(default_factory=lambda: secrets.token_hex(6))
    """Tells the points of a sweep apart when they make no runs."""

    @property
    def is_submitted(self) -> bool:
        options = self.cfg.options
        return self.cfg.cluster.scheduler == "slurm" and "cluster" in options.uses and not options.always_local

    def compose(self, overrides: Sequence[str]) -> Config:
        """Another config from the same folders."""
        return self.composer.load([Override.parse(argument) for argument in overrides])

    def applied_to(self, stored: Config) -> Config:
        """What the user typed, laid over another config, such as a run's."""
        return self.composer.laid_over(stored, self.overrides)

    def with_values(self, values: Mapping[str, str]) -> "Command":
        """The same command with other text under some dotted keys, both in its config and in what was typed."""
        cfg = self.cfg.updated(values)
        data = cfg.to_dict()
        overrides = [
            Override.of_text(override.key, get_key(data, override.key))
            if any(re.fullmatch(rf"{re.escape(override.key)}(\.\d+)?", key) for key in values)
            else override
            for override in self.overrides
        ]
        folders = [Override.of_text(key, values[key]) for key in _FOLDER_KEYS if key in values]
        return replace(self, cfg=cfg, overrides=[*overrides, *folders])

    def run(self) -> dict[str, Any]:
        mode = importlib.import_module(f"app.modes.{self.cfg.mode}")
        document: dict[str, Any] = mode.run(self, self.cfg.options)
        return document


def checked_command(composer: Composer, overrides: Sequence[Override]) -> Command:
    """Compose one point, refusing keys that its mode would ignore and options that it cannot do without."""
    cfg = composer.load(overrides)
    options = cfg.options
    for key in cfg.typed_keys:
        if not options.accepts(key) and not (composer.files.is_group(key) and key not in cfg.choices):
            if options.accepts("contract") and key in type(cfg.contract).model_fields:
                raise HardpanError(f"mode={cfg.mode} does not use '{key}'. Did you mean 'contract.{key}'?")
            usable = ", ".join([*type(options).model_fields, *options.uses])
            raise HardpanError(f"mode={cfg.mode} does not use '{key}'. Its keys are: {usable or 'none'}.")
    for name in options.required:
        if getattr(options, name) in (None, "", (), []):
            raise HardpanError(f"mode={cfg.mode} needs {name}=..., as in: mode={cfg.mode} {options.example}")
    if cfg.mode == "train":
        _check_rollout(cfg)
    resources = [key for key in cfg.typed_keys if key.startswith("cluster.")]
    if resources and cfg.cluster.scheduler == "none" and not options.always_local and "cluster" not in cfg.typed_keys:
        raise HardpanError(f"{resources[0]} has no effect on this machine. Choose a cluster too, as in cluster=slurm.")
    allow_modules_of(cfg)
    sweep = getattr(options, "sweep", None) if cfg.mode == "train" else None
    return Command(cfg, overrides, composer, command_line(composer, map(str, overrides)), sweep)


def command_line(composer: Composer, arguments: Iterable[str]) -> str:
    """A shell command that composes these arguments from the same folders."""
    folders = [word for folder in composer.config_dirs for word in ("--config-dir", str(folder))]
    primary = [] if composer.files.config_name == "config" else ["--config-name", composer.files.config_name]
    return shlex.join(["python", "-m", "app", *folders, *primary, *arguments])


def typed_folders(cfg: Config) -> list[str]:
    """The overrides that a suggested command must repeat to find the same runs and ledger."""
    return [f"{key}={getattr(cfg, key)}" for key in _FOLDER_KEYS if cfg.typed(key)]


def _check_rollout(cfg: Config) -> None:
    if cfg.num_envs < cfg.agent.minibatches:
        raise HardpanError(f"num_envs={cfg.num_envs} is fewer than agent.minibatches={cfg.agent.minibatches}.")
    if (samples := cfg.num_envs * cfg.agent.steps_per_env) > MAX_ROLLOUT:
        raise HardpanError(f"num_envs × agent.steps_per_env is {samples:,} samples; the limit is {MAX_ROLLOUT:,}.")
