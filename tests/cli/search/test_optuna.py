"""Searches on this machine, with Hydra's real Optuna sweeper."""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
import yaml

from hardpan.cli.command import Command
from hardpan.cli.search import scores
from hardpan.errors import HardpanError, ModeFailed
from hardpan.evaluation.results import read_header
from hardpan.learning.trainer import Trainer
from hardpan.runs.folder import list_runs
from hardpan.storage.atomic import locked
from tests.builders.cli import Cli
from tests.builders.cluster import TINY
from tests.builders.configs import write_config
from tests.builders.searches import OPTUNA, states_of, study_of

pytestmark = pytest.mark.slow

GRID = ["-m", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid"]
FIVE = [*OPTUNA, "hydra.sweeper.n_trials=5", "seed=range(20,99)"]


class Killed(BaseException):
    """Like SIGKILL, it is caught nowhere."""


@pytest.fixture
def points(monkeypatch):
    """A point succeeds as many times in a hundred as its seed says. Seed 13 fails, and seed 90 fails in part."""
    points = SimpleNamespace(calls=0, ran=[], stops={})

    def run(command):
        points.calls += 1
        if stop := points.stops.get(points.calls):
            raise stop
        points.ran.append(seed := command.cfg.seed)
        if seed == 13:
            raise HardpanError("unlucky")
        if seed == 90:
            raise ModeFailed("one case failed", {"rate": 0.9})
        return {"rate": seed / 100}

    monkeypatch.setattr(Command, "run", run)
    monkeypatch.setattr(scores, "success_rate", lambda document: document.get("rate"))
    return points


def test_the_example_goes_on_with_the_run_that_ctrl_c_stopped_and_names_its_best_run(tmp_path, monkeypatch):
    cli, iterate, iterations = Cli(tmp_path / "50% {é} ${a}?"), Trainer.iterate, []

    def interrupt_the_third(trainer):
        iterations.append(trainer.progress.iteration)
        if len(iterations) == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return iterate(trainer)

    monkeypatch.setattr(Trainer, "iterate", interrupt_the_third)
    search = ["-m", "+experiment=search", "hydra.sweeper.n_trials=2", "smoke=true", "max_iterations=2", *TINY]
    search += ["init_from=bundled:fee_excavation"]  # so that the scores are not zero
    stopped = cli(*search)
    assert (stopped.code, "the same command goes on" in stopped.err) == (130, True), stopped.err
    outcome = cli(*search, "json=true")
    found, rates = outcome.json, {}
    assert (outcome.code, iterations, states_of(cli)) == (0, [0, 1, 0, 1], ["COMPLETE"] * 2)
    for row in found["runs"]:
        each = [read_header(Path(path))["summary"]["success_rate"] for path in row["results"]]
        rates[row["run_id"]] = sum(each) / len(each)
    runs = {run.id: run for run in list_runs(cli.output_root)}
    assert rates.keys() == runs.keys()
    assert found["best_value"] == pytest.approx(rates[found["best_run"]]) == max(rates.values()) > 0
    assert runs[found["best_run"]].config().agent.desired_kl == found["best_params"]["agent.desired_kl"]
    assert Path(found["best_file"]) == cli.output_root / "sweeps" / found["sweep"] / "optimization_results.yaml"
    assert yaml.safe_load(Path(found["best_file"]).read_text())["best_run"] == found["best_run"]
    assert f"best_run: {found['best_run']}" in outcome.err


@pytest.mark.parametrize(("direction", "seed"), [([], 30), (["hydra.sweeper.direction=minimize"], 10)])
def test_a_search_seeks_the_highest_success_rate_unless_told_otherwise(cli, points, direction, seed):
    found = cli.json(*GRID, "seed=10,30,20", *direction)
    assert (found["best_params"], found["best_value"]) == ({"seed": seed}, seed / 100)
    assert f" seed={seed}" in found["best_command"]


def test_restarts_lose_no_point_repeat_none_and_end_at_the_number_asked(cli, points):
    points.stops = {2: Killed, 5: KeyboardInterrupt}
    with pytest.raises(Killed):
        cli(*FIVE)
    assert cli(*FIVE, "threads=1").code == 130
    found = cli.json(*FIVE)
    assert len(set(points.ran)) == 5
    assert [trial.value for trial in study_of(cli).trials] == [row["score"] for row in found["runs"]]
    assert sorted(row["score"] for row in found["runs"]) == sorted(seed / 100 for seed in points.ran)
    assert cli.json(*FIVE) == found
    assert (len(cli.json(*FIVE, "hydra.sweeper.n_trials=6")["runs"]), len(points.ran)) == (6, 6)


def test_a_grid_that_is_restarted_covers_each_point_once(cli, points):
    points.stops = {3: KeyboardInterrupt}
    assert [cli(*GRID, "seed=1,2,3,4,5").code for _ in range(2)] == [130, 0]
    assert (sorted(points.ran), states_of(cli)) == ([1, 2, 3, 4, 5], ["COMPLETE"] * 5)


def test_a_trial_that_was_half_drawn_is_completed(cli, points, monkeypatch):
    suggest = optuna.Trial._suggest

    def die_on_the_third(trial, name, distribution):
        if (trial.number, name) == (2, "agent.clip"):
            raise Killed
        return suggest(trial, name, distribution)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(optuna.Trial, "_suggest", die_on_the_third)
        cli(*FIVE, "agent.clip=interval(0.1,0.3)")
    cli.json(*FIVE, "agent.clip=interval(0.1,0.3)")
    assert (len(points.ran), states_of(cli)) == (5, ["COMPLETE"] * 5)


def test_a_point_that_kills_the_submitter_each_time_is_given_up(cli, points):
    points.stops = dict.fromkeys((2, 3, 4), Killed)
    for _ in points.stops:
        with pytest.raises(Killed):
            cli(*GRID, "seed=1,2,3")
    assert "killed 3 times" in cli.refusal(*GRID, "seed=1,2,3")
    assert sorted(states_of(cli)) == ["COMPLETE", "COMPLETE", "FAIL"]


def test_a_search_goes_on_only_with_the_same_settings_and_in_one_process(cli, points):
    search = [*GRID, "seed=1,2", "sweep=a"]
    cli.json(*search)
    assert "began with agent.clip=0.2, and this command has agent.clip=0.3" in cli.refusal(*search, "agent.clip=0.3")
    assert "began with seed=1,2" in cli.refusal(*search, "seed=1,3")
    with locked(cli.output_root / "sweeps/a/.search.lock", wait=0, refusal=""):
        assert "running in another process" in cli.refusal(*search)
    (cli.output_root / "sweeps/a/study.db").write_text("not a database")
    assert "The study's database" in cli.refusal(*search)
    (cli.output_root / "sweeps/a/study.db").unlink()
    assert (cli.json(*search)["best_value"], sorted(points.ran)) == (0.02, [1, 2])


def test_an_experiment_can_hold_a_search_with_its_storage_and_folder(cli, points, tmp_path):
    pasted = "{seed: 'range(1,\xa09)'}"
    sweeper = f"{{n_trials: 3, study_name: a, storage: 'sqlite:///{tmp_path}/a.db', params: {pasted}}}"
    text = f"defaults: [override /hydra/sweeper: optuna]\nhydra: {{sweeper: {sweeper}, sweep: {{dir: {tmp_path}/b}}}}"
    search = ["-m", "--config-dir", write_config(tmp_path, "experiment/mine.yaml", text), "+experiment=mine"]
    assert "the first of 3 trials" in cli(*search, "dry_run=true", "cluster=slurm").out
    assert [path.name for path in tmp_path.iterdir()] == ["experiment"]
    found = cli.json(*search)
    assert (found["sweep"], found["best_value"]) == ("a", max(points.ran) / 100)
    assert len(optuna.load_study("a", f"sqlite:///{tmp_path}/a.db").trials) == 3
    assert (tmp_path / "b/optimization_results.yaml").read_text() == Path(found["best_file"]).read_text()


def test_a_failed_trial_fails_the_command_and_the_best_is_kept(cli, points):
    outcome = cli(*OPTUNA, "hydra.sweeper.n_trials=10", "seed=13,5,90", "json=true")
    assert (outcome.code, outcome.json["best_value"], sorted(points.ran)) == (1, 0.05, [5, 13, 90])
    assert "The first: unlucky" in cli.refusal(*GRID, "seed=13", "num_envs=64,128")


def test_an_invalid_later_trial_is_skipped(cli, points):
    search = ["hydra.sweeper.n_jobs=1", "hydra.sweeper.n_trials=8", "seed=range(-5,5)"]
    outcome = cli(*OPTUNA, *search, "json=true")
    assert "A trial is skipped: seed=-" in outcome.err
    assert outcome.json["best_value"] == max(points.ran) / 100


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("seed=1,2 hydra.sweeper.direction=[maximize,minimize]", "must be maximize or minimize"),
        ("seed=1,2 hydra.sweeper.n_jobs=0", "must be at least 1"),
        ("seed=1,2 resume=RUN", "needs a success rate"),
        ("mode=speed repeats=1,2", "needs a success rate"),
        ("agent.clip=interval(0.3,0.1)", "The sweeper gave up"),
        ("agent.clop=interval(0.1,0.3)", "Did you mean 'agent.clip'"),
        ("seed=1", "needs a range"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_anything_starts(cli, arguments, expected):
    assert expected in cli.refusal(*OPTUNA, *arguments.split())
    assert not cli.output_root.exists()
