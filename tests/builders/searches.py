"""What the tests of searches share."""

from pathlib import Path

import optuna

from hardpan.cli.search.study import own_storage

OPTUNA = ("-m", "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0")


def study_of(cli) -> optuna.Study:
    (file,) = Path(cli.output_root).glob("sweeps/*/study.db")
    return optuna.load_study(study_name=file.parent.name, storage=own_storage(file))


def states_of(cli) -> list[str]:
    return [trial.state.name for trial in study_of(cli).trials]
