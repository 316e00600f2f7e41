"""Searches with Hydra's real Optuna sweeper."""

from pathlib import Path

import pytest
import yaml

from hardpan.cli.command import Command
from hardpan.errors import HardpanError
from hardpan.evaluation.results import read_header
from tests.builders.cluster import TINY
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow

OPTUNA = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0"]
GRID = ["-m", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid"]


@pytest.fixture
def seed_is_success(monkeypatch):
    """A point succeeds as many times in a hundred as its seed says, and seed 13 fails."""

    def run(command):
        if command.cfg.seed == 13:
            raise HardpanError("unlucky")
        return {"rate": command.cfg.seed / 100}

    monkeypatch.setattr(Command, "run", run)
    monkeypatch.setattr("hardpan.cli.sweeper.success_rate", lambda document: document.get("rate"))


def test_a_search_trains_and_then_prints_and_saves_its_best_trial(cli):
    search = [*OPTUNA, "hydra.sweeper.n_trials=2", "agent.learning_rate=tag(log,interval(1e-4,1e-2))"]
    outcome = cli(*search, "smoke=true", "max_iterations=1", *TINY, "json=true")
    found, rates = outcome.json, {}
    for run in found["runs"]:
        each = [read_header(Path(path))["summary"]["success_rate"] for path in run["results"]]
        rates[yaml.safe_load(Path(run["run_dir"], "config.yaml").read_text())["agent"]["learning_rate"]] = each
    best = rates[found["best_params"]["agent.learning_rate"]]
    assert found["best_value"] == pytest.approx(sum(best) / len(best))
    assert (outcome.code, len(rates)) == (0, 2)
    assert Path(found["best_file"]) == cli.output_root / "sweeps" / found["sweep"] / "optimization_results.yaml"
    assert yaml.safe_load(Path(found["best_file"]).read_text())["best_params"] == found["best_params"]
    assert "best_params:\n  agent.learning_rate: " in outcome.err


@pytest.mark.parametrize(("direction", "seed"), [([], 30), (["hydra.sweeper.direction=minimize"], 10)])
def test_a_search_seeks_the_highest_success_rate_unless_told_otherwise(cli, seed_is_success, direction, seed):
    found = cli.json(*GRID, "seed=10,30,20", *direction)
    assert (found["best_params"], found["best_value"]) == ({"seed": seed}, seed / 100)


def test_an_experiment_can_hold_a_search_with_its_storage_and_folder(cli, seed_is_success, tmp_path):
    sweeper = f"{{n_trials: 3, study_name: a, storage: 'sqlite:///{tmp_path}/a.db', params: {{seed: 'range(1,9)'}}}}"
    text = f"defaults: [override /hydra/sweeper: optuna]\nhydra: {{sweeper: {sweeper}, sweep: {{dir: {tmp_path}/b}}}}"
    search = ["-m", "--config-dir", write_config(tmp_path, "experiment/mine.yaml", text), "+experiment=mine"]
    assert "the first of 3 trials" in cli(*search, "dry_run=true").out
    assert [path.name for path in tmp_path.iterdir()] == ["experiment"]
    found = cli.json(*search)
    assert found["best_value"] == max(run["rate"] for run in found["runs"])
    assert (tmp_path / "a.db").exists()
    assert (tmp_path / "b/optimization_results.yaml").read_text() == Path(found["best_file"]).read_text()


def test_a_failed_trial_fails_the_command_and_the_best_is_kept(cli, seed_is_success):
    outcome = cli(*OPTUNA, "hydra.sweeper.n_trials=8", "seed=13,5", "json=true")
    assert (outcome.code, outcome.json["best_value"]) == (1, 0.05)
    assert "The first: unlucky" in cli.refusal(*GRID, "seed=13", "num_envs=64,128")


def test_an_invalid_later_trial_is_skipped(cli, seed_is_success):
    search = ["hydra.sweeper.n_jobs=1", "hydra.sweeper.n_trials=8", "seed=range(-5,5)"]
    outcome = cli(*OPTUNA, *search, "json=true")
    assert "A trial is skipped: seed=-" in outcome.err
    assert outcome.json["best_value"] == max(run["rate"] for run in outcome.json["runs"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cluster=slurm", "Use cluster=local"),
        ("cluster=slurm dry_run=true", "Use cluster=local"),
        ("hydra.sweeper.direction=[maximize,minimize]", "must be maximize or minimize"),
        ("agent.clip=interval(0.3,0.1)", "The sweeper gave up"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_anything_starts(cli, arguments, expected):
    assert expected in cli.refusal(*OPTUNA, "seed=range(9)", *arguments.split())
    assert not cli.output_root.exists()


def test_a_mode_without_a_success_rate_cannot_be_searched(cli, monkeypatch):
    monkeypatch.setattr(Command, "run", lambda command: {})
    assert "needs a success rate" in cli.refusal(*OPTUNA, "mode=speed", "repeats=1,2")
