"""`-m`: a Hydra sweeper chooses the points, and Hardpan's launcher validates and starts them."""

import itertools
import math
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, open_dict

from hardpan.cli.command import Arguments, Command, checked_command
from hardpan.cli.sweep import Sweep
from hardpan.config import Config
from hardpan.config.composing import Composer
from hardpan.config.files import dump_yaml, read_yaml, with_home
from hardpan.config.hydra import SweepLoader, quoted
from hardpan.config.keys import Schema
from hardpan.config.overrides import Override
from hardpan.config.root import schema_of
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.results import read_header
from hardpan.output import say, warn
from hardpan.runs.jobs.submissions import SWEEPS
from hardpan.storage.atomic import write_bytes

# Slurm's default MaxArraySize admits this many.
MAX_POINTS = 1000
_NEVER_SWEPT = ("mode", "json", "dry_run")
_BEST_FILE = "optimization_results.yaml"  # as Hydra's optimising sweepers name it


class _DrySearch(Exception):
    """Ends a search whose further points would depend on results."""


class Points:
    """Composes each point that a sweeper chooses as a single run is composed, and starts it."""

    def __init__(self, composer: Composer, overrides: Sequence[Override]) -> None:
        self._composer = composer
        self._shared = composer.settled_layers(overrides)
        self._schema = schema_of(self._shared.choices["mode"])
        last = {override.key: override for override in overrides}
        self._overrides = [
            override for override in overrides if override is last[override.key] or not self._sweeps(override)
        ]
        self.started: list[Config] = []
        self.sweep = Sweep()

    def swept(self) -> dict[str, str]:
        """The arguments that the sweeper expands, by key. All others bypass its grammar, and so stay as typed."""
        last = {override.key: override for override in self._overrides}
        swept = {key: override for key, override in last.items() if self._sweeps(override)}
        if fixed := [key for key in swept if key in _NEVER_SWEPT]:
            raise HardpanError(f"{swept[fixed[0]]}: '{fixed[0]}' cannot be swept. Give one value.")
        return {key: self._for_sweeper(override) for key, override in swept.items()}

    def launch(self, points: Sequence[Sequence[str]]) -> list[float | None]:
        """Each point's held-out success rate, if it has one by now. None starts unless all are valid."""
        return self._start([self._command(point) for point in points])

    def try_out(self, points: Sequence[Sequence[str]]) -> list[float | None]:
        """Like `launch`, for a search, which needs these results to choose its next points."""
        if self.started:
            return [self._later_trial(point) for point in points]
        commands = [self._command(point) for point in points]
        if any(command.is_submitted for command in commands):
            raise HardpanError(
                "Optuna chooses each trial from the results so far, and a submitted job returns none. "
                "Use cluster=local, also inside a Slurm allocation, or leave out hydra/sweeper to submit a grid."
            )
        rates = self._start(commands)
        if commands[0].cfg.dry_run:
            raise _DrySearch
        if any(rate is None and "error" not in run for rate, run in zip(rates, self.sweep.runs, strict=True)):
            raise HardpanError(f"Optuna needs a success rate, and this mode={commands[0].cfg.mode} gave none.")
        return rates

    def _later_trial(self, point: Sequence[str]) -> float | None:
        """An invalid corner of the search space must not cost the trials that are done."""
        try:
            return self.launch([point])[0]
        except ModeFailed:
            raise
        except HardpanError as error:
            warn(f"A trial is skipped: {error}")
            return None

    def _start(self, commands: Sequence[Command]) -> list[float | None]:
        self.started += [command.cfg for command in commands]
        return [success_rate(document) for document in self.sweep.start(commands)]

    def _command(self, point: Sequence[str]) -> Command:
        chosen = {override.key: override for override in map(self._from_sweeper, point)}
        typed = {override.key for override in self._overrides}
        overrides = [chosen[key] for key in chosen if key not in typed]
        overrides += [chosen.get(override.key, override) for override in self._overrides]
        try:
            command = checked_command(self._composer, overrides)
        except HardpanError as error:
            raise HardpanError(f"{error}\nThat is the point {' '.join(point)}." if point else error) from None
        for key in self._composer.settled_layers(overrides).hydra.keys() - self._shared.hydra.keys():
            self._composer.warn_once(key, f"{key} has no effect in a file that is itself swept over.")
        command.swept = {key: override.text for key, override in chosen.items()}
        return command

    def _sweeps(self, override: Override) -> bool:
        return override.sweeps(Schema() if self._composer.chooses_group(override) else self._schema)

    def _for_sweeper(self, override: Override) -> str:
        is_text = override.is_literal(self._schema)
        return f"{override.key}={','.join(map(quoted, override.items()))}" if is_text else str(override)

    def _from_sweeper(self, argument: str) -> Override:
        override = Override.parse(argument)
        if override.is_literal(self._schema) and override.text.startswith(("'", '"')):
            return Override(override.prefix, override.key, str(override.plain_value()))
        return override


def run_sweep(composer: Composer, arguments: Arguments) -> dict[str, Any]:
    points, asked = Points(composer, arguments.overrides), arguments.hydra_keys(composer)
    swept = points.swept()
    settled = composer.choices([override for override in arguments.overrides if override.key not in swept])
    overrides = [*composer.files.hydra_arguments(settled), *map(str, arguments.hydra_overrides)]
    loader = SweepLoader(composer.files, overrides, points.launch)
    sweeper = loader.config.hydra.sweeper
    params = sweeper.get("params") or {}
    with open_dict(loader.config):
        for override in arguments.overrides:
            params.pop(override.key, None)
    if "optuna" in sweeper.get("_target_", ""):
        loader.launch = points.try_out
        _aim(sweeper, is_chosen="hydra.sweeper.direction" in asked)
        if composer.switch("dry_run", arguments.overrides):
            sweeper.storage = None
    else:
        _refuse_too_many(loader, [*swept.values(), *(f"{key}={values}" for key, values in params.items())])
    chosen_folder = with_home(loader.config.hydra.sweep.dir) if "hydra.sweep.dir" in asked else None
    # Hydra's own sweeper saves its config, which says nothing that the runs do not.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            loader.sweep(list(swept.values()), scratch)
        except _DrySearch:
            say(f"Those are the first of {sweeper.n_trials} trials. The others depend on their results.")
        except (ValueError, RuntimeError) as error:
            points.sweep.finish()  # It says why, if the trials have failed.
            raise HardpanError(f"The sweeper gave up: {error}") from error
        if chosen_folder and not any(cfg.dry_run for cfg in points.started):
            shutil.copytree(scratch, chosen_folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        best = _saved_best(Path(scratch, _BEST_FILE), points)
    try:
        return points.sweep.finish() | best
    except ModeFailed as failure:
        failure.document |= best
        raise


def success_rate(document: dict[str, Any]) -> float | None:
    """The mean over the benchmark results that a point made, if it made any."""
    results = document.get("results")
    paths = [Path(path) for path in results if isinstance(path, str | Path)] if isinstance(results, list) else []
    return statistics.fmean(read_header(path)["summary"]["success_rate"] for path in paths) if paths else None


def _aim(sweeper: DictConfig, is_chosen: bool) -> None:
    """Optuna's own default is to minimise, which would seek the worst policy."""
    direction = OmegaConf.to_container(sweeper)["direction"]  # type: ignore[index, call-overload]
    if not is_chosen and not isinstance(direction, str):
        sweeper.direction = "maximize"
    elif direction not in ("maximize", "minimize", ["maximize"], ["minimize"]):
        raise HardpanError(f"hydra.sweeper.direction={direction}: must be maximize or minimize, for the success rate.")


def _saved_best(found: Path, points: Points) -> dict[str, Any]:
    """Show and keep what an optimising sweeper found."""
    if not found.exists() or not points.started:
        return {}
    best = {key: value for key, value in read_yaml(found).items() if key != "name"}
    file = points.started[0].output_root.absolute() / SWEEPS / str(points.sweep.name) / _BEST_FILE
    say(f"{dump_yaml(best)}Saved to {file}")
    write_bytes(file, found.read_bytes())
    return best | {"best_file": file}


def _refuse_too_many(loader: SweepLoader, arguments: list[str]) -> None:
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
