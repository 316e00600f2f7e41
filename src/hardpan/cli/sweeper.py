"""`-m`: a Hydra sweeper chooses the points, and Hardpan's launcher validates and starts them."""

import functools
import itertools
import math
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import open_dict

from hardpan.cli.command import Arguments, Command, checked_command
from hardpan.cli.search.scores import scored
from hardpan.cli.search.waiting import as_they_end
from hardpan.cli.sweep import Sweep
from hardpan.config.composing import Composer
from hardpan.config.files import dump_yaml, read_yaml, with_home
from hardpan.config.hydra import SweepLoader, quoted
from hardpan.config.keys import Schema
from hardpan.config.overrides import Override
from hardpan.config.root import schema_of
from hardpan.errors import HardpanError, ModeFailed
from hardpan.output import say
from hardpan.storage.atomic import write_text

# Slurm's default MaxArraySize admits this many.
MAX_POINTS = 1000
_NEVER_SWEPT = ("mode", "json", "dry_run")
_BEST_FILE = "optimization_results.yaml"  # as Hydra's optimising sweepers name it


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
        self.sweep = Sweep()

    def swept(self) -> dict[str, str]:
        """The arguments that the sweeper expands, by key. All others bypass its grammar, and so stay as typed."""
        last = {override.key: override for override in self._overrides}
        swept = {key: override for key, override in last.items() if self._sweeps(override)}
        if fixed := [key for key in swept if key in _NEVER_SWEPT]:
            raise HardpanError(f"{swept[fixed[0]]}: '{fixed[0]}' cannot be swept. Give one value.")
        return {key: self._for_sweeper(override) for key, override in swept.items()}

    def launch(self, points: Sequence[Sequence[str]]) -> list[Callable[[], float | None]]:
        """None starts unless all are valid. For each, a function that waits for its end and gives its score."""
        commands = [self.command(point) for point in points]
        documents = self.sweep.start(commands)
        return [
            functools.cache(functools.partial(self._score, *pair)) for pair in zip(commands, documents, strict=True)
        ]

    def launch_grid(self, points: Sequence[Sequence[str]]) -> list[Callable[[], None]]:
        """Hydra's own sweeper reads each value and uses none, so nothing is waited for."""
        return [lambda: None for _ in self.launch(points)]

    def _score(self, command: Command, document: dict[str, Any]) -> float | None:
        if document["job_id"]:
            point_id = document["run_id"] or command.point_id
            document |= dict(as_they_end(command.cfg, str(self.sweep.name), [point_id]))[point_id]
        score: float | None = scored(document)["score"]
        return score

    def command(self, point: Sequence[str]) -> Command:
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
        for key in [key for key in params if "\xa0" in str(params[key])]:  # as in a range copied from a web page
            params[key] = str(params[key]).replace("\xa0", " ")
    is_search = "optuna" in sweeper.get("_target_", "")
    if not is_search:
        _refuse_too_many(loader, [*swept.values(), *(f"{key}={values}" for key, values in params.items())])
    if sweeper.get("_target_", "").endswith(".BasicSweeper"):
        loader.launch = points.launch_grid
    chosen_folder = with_home(loader.config.hydra.sweep.dir) if "hydra.sweep.dir" in asked else None
    best: dict[str, Any] = {}
    # Hydra's own sweeper saves its config, which says nothing that the runs do not.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if is_search:
                from hardpan.cli.search.search import Search  # Optuna is an extra

                best = Search(loader, swept, points.command, points.sweep).run(
                    scratch, "hydra.sweeper.direction" in asked
                )
            else:
                loader.sweep(list(swept.values()), scratch)
        except (ValueError, RuntimeError) as error:
            points.sweep.finish()  # It says why, if the trials have failed.
            raise HardpanError(f"The sweeper gave up: {error}") from error
        best = _saved_best(Path(scratch, _BEST_FILE), best, points.sweep)
        if chosen_folder and not composer.switch("dry_run", arguments.overrides):
            shutil.copytree(scratch, chosen_folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    try:
        return points.sweep.finish() | best
    except ModeFailed as failure:
        failure.document |= best
        raise


def _saved_best(found: Path, more: dict[str, Any], sweep: Sweep) -> dict[str, Any]:
    """Show and keep what an optimising sweeper found."""
    if not found.exists() or sweep.folder is None:
        return {}
    saved = read_yaml(found) | more
    best = {key: value for key, value in saved.items() if key != "name"}
    write_text(sweep.folder / _BEST_FILE, dump_yaml(saved))
    # YAML would fold a long command, which could then not be pasted.
    shown = dump_yaml({key: value for key, value in best.items() if key != "best_command" and value is not None})
    again = f"best_command: {best['best_command']}\n" if best.get("best_command") else ""
    say(f"{shown}{again}Saved to {sweep.folder / _BEST_FILE}")
    write_text(found, dump_yaml(saved))
    return best | {"best_file": sweep.folder / _BEST_FILE}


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
