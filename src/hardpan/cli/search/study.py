"""Optuna's study, as Hydra's sweeper must find it to go on after a restart.

Left alone, that sweeper would add `n_trials` more, leave the unfinished trials running for ever, and, with a seed,
draw the first points again.
"""

import contextlib
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import optuna
from omegaconf import DictConfig
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from hardpan.cli.search.record import Record
from hardpan.cli.search.trials import Trials
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.storage.atomic import replacing
from hardpan.storage.redaction import without_secrets


def own_storage(file: Path) -> str:
    """The URL of an SQLite file, which appears with all of its tables or not at all."""
    if not file.exists():
        with replacing(file) as unfinished:
            optuna.storages.RDBStorage(_url(unfinished)).engine.dispose()
    return _url(file)


def _url(file: Path) -> str:
    return f"sqlite:///file:{quote(str(file))}?uri=true"


@contextlib.contextmanager
def with_plain_messages() -> Iterator[None]:
    """The search says itself what has become of a trial, and a database's refusal needs no traceback."""
    levels = {log: log.level for log in map(logging.getLogger, ("optuna", "hydra_plugins.hydra_optuna_sweeper"))}
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = without_secrets(str(error).partition("\n")[0])
        raise HardpanError(f"The study's database (hydra.sweeper.storage, or study.db) fails: {cause}") from error
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def catch_up(sweeper: DictConfig, direction: str, record: Record, trials: Trials) -> optuna.Study:
    """Finish the trials that were under way, and set the sweeper to draw the rest."""
    storage = optuna.storages.RDBStorage(sweeper.storage)
    study = optuna.create_study(storage, study_name=sweeper.study_name, direction=direction, load_if_exists=True)
    if (before := study.direction.name.lower()) != direction:
        raise HardpanError(f"The study {study.study_name} is set to {before}. Give hydra.sweeper.direction={before}")
    if not (drawn := study.trials):
        return study
    running = [trial for trial in drawn if trial.state == TrialState.RUNNING]
    points = {trial.number: point for trial in running if (point := point_of(trial, record))}
    done = sum(trial.state.is_finished() for trial in drawn)
    say(f"This search has begun before: {done} of {sweeper.n_trials} trials are done, and {len(points)} under way.")
    for trial in running:
        if trial.number not in points:
            # It was being drawn. The sweeper takes waiting trials first, and completes them.
            storage.set_trial_state(trial._trial_id, TrialState.WAITING)
    for number, score in zip(points, trials.scores(list(points.values())), strict=True):
        study.tell(number, score, TrialState.FAIL if score is None else TrialState.COMPLETE)

    wanted = sweeper.n_trials
    if grid := drawn[0].system_attrs.get("search_space"):
        wanted = min(wanted, math.prod(map(len, grid.values())))
    sweeper.n_trials = max(wanted - done - len(points), 0)
    if sweeper.sampler.get("seed") is not None:
        sweeper.sampler.seed = (sweeper.sampler.seed + len(drawn)) % 2**32
    return study


def point_of(trial: FrozenTrial, record: Record) -> list[str] | None:
    """The sweeper words a point from the values that it drew, and the fixed ones that it keeps as attributes."""
    drawn, fixed = ({f"{key}={value}" for key, value in part.items()} for part in (trial.params, trial.user_attrs))
    return next((entry.point for entry in record.entries if drawn <= set(entry.point) <= drawn | fixed), None)
