"""`-m`: a Hydra sweeper chooses the points, and Hardpan's launcher validates and starts them."""

import itertools
import math
import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from hardpan.cli.arguments import Arguments
from hardpan.cli.command import Command, checked_command
from hardpan.config.composing import Composer
from hardpan.config.keys import Schema
from hardpan.config.overrides import Override
from hardpan.config.root import schema_of
from hardpan.errors import HardpanError

if TYPE_CHECKING:
    from hardpan.cli.sweep import Sweep

# Slurm's default MaxArraySize admits this many.
MAX_POINTS = 1000
_NEVER_SWEPT = ("mode", "json", "dry_run")


class PointLoader(ConfigLoaderImpl):
    """The config loader that a sweeper and the launcher are given. It composes each point as a single run is."""

    def __init__(self, composer: Composer, overrides: Sequence[Override]) -> None:
        super().__init__(composer.files.search_path)
        self._composer = composer
        self._schema = schema_of(composer.settled_layers(overrides).choices["mode"])
        last = {override.key: override for override in overrides}
        self._overrides = [
            override for override in overrides if override is last[override.key] or not self._sweeps(override)
        ]
        self._commands: dict[tuple[str, ...], Command] = {}

    @cached_property
    def sweep(self) -> "Sweep":
        """Imported only once the points are valid, which keeps a refusal quick."""
        from hardpan.cli.sweep import Sweep

        return Sweep()

    def swept(self) -> dict[str, str]:
        """The arguments that the sweeper expands, by key. All others bypass its grammar, and so stay as typed."""
        last = {override.key: override for override in self._overrides}
        swept = {key: override for key, override in last.items() if self._sweeps(override)}
        if fixed := [key for key in swept if key in _NEVER_SWEPT]:
            raise HardpanError(f"{swept[fixed[0]]}: '{fixed[0]}' cannot be swept. Give one value.")
        return {key: self._for_sweeper(override) for key, override in swept.items()}

    def command(self, point: Sequence[str]) -> Command:
        if tuple(point) not in self._commands:
            chosen = {override.key: override for override in map(self._from_sweeper, point)}
            typed = {override.key for override in self._overrides}
            overrides = [chosen[key] for key in chosen if key not in typed]
            overrides += [chosen.get(override.key, override) for override in self._overrides]
            try:
                self._commands[tuple(point)] = checked_command(self._composer, overrides)
            except HardpanError as error:
                raise HardpanError(f"{error}\nThat is the point {' '.join(point)}." if point else error) from None
            self._commands[tuple(point)].swept = {key: override.text for key, override in chosen.items()}
        return self._commands[tuple(point)]

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        """Sweepers call this to check a point, and discard the result."""
        self.command(sweep_overrides)
        return master_config

    def _sweeps(self, override: Override) -> bool:
        return override.sweeps(Schema() if self._composer.chooses_group(override) else self._schema)

    def _for_sweeper(self, override: Override) -> str:
        if not override.is_literal(self._schema):
            return str(override)
        return f"{override.key}=" + ",".join(
            QuotedString(item, Quote.single).with_quotes() for item in override.items()
        )

    def _from_sweeper(self, argument: str) -> Override:
        override = Override.parse(argument)
        if override.is_literal(self._schema) and override.text.startswith(("'", '"')):
            return Override(override.prefix, override.key, str(override.plain_value()))
        return override


def run_sweep(composer: Composer, arguments: Arguments, expand: bool) -> dict[str, Any]:
    """Without `expand`, the command line is the sweep's only point."""
    loader = PointLoader(composer, arguments.overrides)
    if not expand:
        command = loader.command([])
        loader.sweep.start([command])
        return loader.sweep.finish()
    swept = loader.swept()
    setup_globals()
    settled = composer.choices([override for override in arguments.overrides if override.key not in swept])
    master = loader.load_configuration(
        composer.files.config_name,
        [*composer.files.hydra_arguments(settled), *map(str, arguments.hydra_overrides), "hydra/launcher=hardpan"],
        RunMode.MULTIRUN,
    )
    params = master.hydra.sweeper.get("params") or {}
    with open_dict(master):
        for override in arguments.overrides:
            params.pop(override.key, None)
    _refuse_too_many(loader, [*swept.values(), *(f"{key}={values}" for key, values in params.items())])
    # Hydra's sweeper saves its own config, which says nothing that the runs do not.
    with tempfile.TemporaryDirectory() as scratch:
        if not any(override.key == "hydra.sweep.dir" for override in arguments.hydra_overrides):
            OmegaConf.update(master, "hydra.sweep.dir", scratch)
        context = HydraContext(config_loader=loader, callbacks=Callbacks(master))
        sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=print, config=master)
        sweeper.sweep(arguments=list(swept.values()))
    return loader.sweep.finish()


def _refuse_too_many(loader: PointLoader, arguments: list[str]) -> None:
    """Counted without expanding, because `range(1e9)` would fill the memory first."""
    overrides = OverridesParser.create(config_loader=loader).parse_overrides(arguments)
    sizes = {
        override.key_or_group: sum(1 for _ in itertools.islice(override.sweep_iterator(), MAX_POINTS + 1))
        for override in overrides
        if override.is_discrete_sweep()
    }
    if empty := [key for key, size in sizes.items() if not size]:
        raise HardpanError(f"The sweep over '{empty[0]}' has no values.")
    if math.prod(sizes.values()) > MAX_POINTS:
        raise HardpanError(f"The sweep over {', '.join(sizes)} has more than the limit of {MAX_POINTS:,} points.")
