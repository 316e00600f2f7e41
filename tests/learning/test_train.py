import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import hardpan
from hardpan.cli.main import main
from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import read_checkpoint
from hardpan.policies.trained import differs_by_size_alone
from tests.builders.cli import Cli
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow

TINY = ("num_envs=32", "task.starts.count=64", "threads=1", "logger=none", "curriculum=linear", "suite=default")
BRIEF_BENCHMARK = ("contract.num_envs=2",)


def train(cli, *overrides):
    return cli.json(*TINY, *BRIEF_BENCHMARK, *overrides)


def rows_of(run_dir):
    return [json.loads(line) for line in (Path(run_dir) / "metrics.jsonl").read_text().splitlines()]


def state_of(run_dir):
    return json.loads((Path(run_dir) / "run.json").read_text())["state"]


def same_weights(first, second):
    ours, theirs = read_checkpoint(Path(first)), read_checkpoint(Path(second))
    pairs = [(ours.actor, theirs.actor), (ours.critic, theirs.critic)]
    return all(torch.equal(one[name], other[name]) for one, other in pairs for name in one)


def after_iteration(monkeypatch, number, action):
    iterate = Trainer.iterate

    def watched(trainer):
        scalars = iterate(trainer)
        if trainer.progress.iteration == number:
            action(trainer)
        return scalars

    monkeypatch.setattr(Trainer, "iterate", watched)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("smoke"))
    outcome = cli("+experiment=hard_soil", "smoke=true", "json=true")
    assert outcome.code == 0, outcome.err
    return cli, outcome


def test_training_ends_with_held_out_results_and_the_next_commands(smoke):
    cli, outcome = smoke
    document = outcome.json
    assert Path(document["checkpoint"]) == Path(document["run_dir"]) / "model_3.pt"
    assert document["samples"] == 3 * 64 * 24 and document["episodes"] > 0 and document["train_seconds"] > 0
    cases = {json.loads(Path(path).read_text())["case"]["name"] for path in document["results"]}
    assert {"default", "fixed_soil_random_hard_cap"} <= cases
    assert f"mode=play policy={document['run_id']}" in outcome.err
    assert state_of(document["run_dir"]) == "COMPLETED" and not cli.ledger_dir.exists()


def test_scalars_have_the_documented_names_and_add_up(smoke):
    row = rows_of(smoke[1].json["run_dir"])[-1]
    shares = [
        row[f"Episode Termination/last_{name}"] for name in ("full", "close", "partial", "total_negative", "time_out")
    ]
    negatives = [value for name, value in row.items() if name.startswith("Episode Termination/last_negative_")]
    assert sum(shares) == pytest.approx(1) and len(negatives) == 7 and sum(negatives) == pytest.approx(shares[3])
    assert row["Episode Count/tot_negative"] == pytest.approx(shares[3] * row["Episode Count/total"], abs=1e-3)
    assert (row["Task/policy_dt"], row["Task/reward_time_scale"]) == (0.15, 1)
    assert {"Curriculum/level", "Reward/fill", "Episode Count/full", "Episode Count/close"} <= row.keys()


@pytest.mark.parametrize("agent", ["default", "recurrent"])
def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(cli, monkeypatch, agent):
    recipe = (f"agent={agent}", "max_iterations=5", "curriculum.iterations=4")
    unbroken = train(cli, *recipe)
    with monkeypatch.context() as patch:
        after_iteration(patch, 2, lambda _: os.kill(os.getpid(), signal.SIGINT))
        stopped = cli(*TINY, *BRIEF_BENCHMARK, *recipe, "json=true")
    run_id, run_dir = stopped.json["run_id"], stopped.json["run_dir"]
    assert stopped.code != 0 and f"resume={run_id}" in stopped.err
    assert state_of(run_dir) == "CANCELLED" and stopped.json["checkpoint"].endswith("model_2.pt")

    resumed = cli.json(f"resume={run_id}")
    assert same_weights(resumed["checkpoint"], unbroken["checkpoint"])
    assert not same_weights(resumed["checkpoint"], stopped.json["checkpoint"])
    assert (resumed["samples"], resumed["episodes"]) == (unbroken["samples"], unbroken["episodes"])
    assert [row["Curriculum/level"] for row in rows_of(run_dir)] == [0, 25, 50, 75, 100]


def test_a_killed_run_resumes_from_its_last_checkpoint(cli):
    folders = [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]
    command = [
        sys.executable,
        "-m",
        "app",
        *TINY,
        *BRIEF_BENCHMARK,
        *folders,
        "max_iterations=100000",
        "save_interval=1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(cli.output_root.glob("runs/*/model_3.pt")):
            time.sleep(0.01)
        process.kill()
    (run_dir,) = cli.output_root.glob("runs/*")
    last = max(read_checkpoint(path).iteration for path in run_dir.glob("model_*.pt"))
    resumed = cli.json(f"resume={run_dir}", f"max_iterations={last + 2}")
    assert same_weights(resumed["checkpoint"], train(cli, f"max_iterations={last + 2}")["checkpoint"])
    assert [row["iteration"] for row in rows_of(run_dir)] == list(range(1, last + 3))


def test_a_resumed_run_keeps_its_recipe(cli):
    run_id = train(cli, "max_iterations=1")["run_id"]
    message = cli.refusal(f"resume={run_id}", "agent.learning_rate=0.1")
    assert "agent.learning_rate" in message and f"init_from={run_id}" in message


def test_a_budget_that_a_resumed_run_has_already_spent_is_refused(cli):
    run = train(cli, "max_iterations=3")
    assert "give max_iterations=5" in cli.refusal(f"resume={run['run_id']}", "max_iterations=2")
    assert state_of(run["run_dir"]) == "COMPLETED"


def test_a_dry_run_names_what_differs_from_the_defaults_and_trains_nothing(cli):
    assert "soil=soft, seed=4" in cli("soil=soft", "seed=4", "dry_run=true").out
    assert not list(cli.output_root.glob("runs/*"))


def test_a_run_outlives_the_reader_of_its_output(cli):
    reader, writer = os.pipe()
    os.close(reader)
    folders = [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]
    with os.fdopen(writer, "w", encoding="utf-8") as pipe, contextlib.redirect_stdout(pipe):
        assert main([*TINY, *BRIEF_BENCHMARK, *folders, "max_iterations=1"]) == 0
    (run_dir,) = cli.output_root.glob("runs/[!.]*")
    assert state_of(run_dir) == "COMPLETED" and (run_dir / "model_1.pt").is_file()


def test_the_clock_can_end_a_run(cli):
    assert train(cli, "max_iterations=1000", "max_minutes=1e-6")["checkpoint"].endswith("model_1.pt")


def test_the_suggested_command_trains_on_with_the_same_folders_and_files(cli, tmp_path):
    write_config(tmp_path / "my conf", "task/mine.yaml", "defaults: [fee_excavation]\nepisode_seconds: 1.5\n")
    first = cli("--config-dir", tmp_path / "my conf", "task=mine", *TINY, *BRIEF_BENCHMARK, "max_minutes=1e-6")
    words = shlex.split(first.out.splitlines()[-1], comments=True)[3:]
    assert f"ledger_dir={cli.ledger_dir}" in words and any(word.startswith("max_minutes=") for word in words)
    assert cli.json(*words, "suite=default")["results"]


def test_cases_that_an_experiment_changes_are_the_ones_benchmarked(cli, tmp_path):
    write_config(tmp_path, "experiment/mine.yaml", "suite: {cases: {default: {soil: {cohesion: 2e4}}}}\n")
    (path,) = cli.json("--config-dir", tmp_path, "+experiment=mine", "smoke=true", "max_iterations=1")["results"]
    assert json.loads(Path(path).read_text())["case"]["soil"]["cohesion"] == [2e4, 2e4]


def test_fine_tuning_starts_a_new_run_from_the_parents_weights(cli):
    parent = train(cli, "max_iterations=1")
    frozen = ("agent.schedule=fixed", "agent.learning_rate=1e-30")
    child = train(cli, f"init_from={parent['run_id']}", "seed=7", "max_iterations=1", *frozen)
    assert child["run_id"] != parent["run_id"] and same_weights(child["checkpoint"], parent["checkpoint"])
    assert f"{parent['run_id']}@1" in (cli.ledger_dir / "done.md").read_text()
    assert "other shapes" in cli.refusal(*TINY, f"init_from={parent['run_id']}", "agent=recurrent")
    assert "only a checkpoint" in cli.refusal(*TINY, "init_from=scripted:dig")
    assert len(list(cli.output_root.glob("runs/*"))) == 2


def test_a_policy_is_tuned_for_a_machine_of_another_size_and_digs_with_it_at_once(cli):
    small = ("+experiment=field", "machine=mini_2t", "init_from=bundled:field", "logger=none", "threads=1")
    small += ("num_envs=32", "task.starts.count=64", "max_iterations=1")
    frozen = ("agent.schedule=fixed", "agent.learning_rate=1e-30")
    tuned = cli.json(*small, *frozen, "suite=default", "contract.num_envs=64", "contract.robustness=false")
    assert json.loads(Path(tuned["results"][0]).read_text())["summary"]["success_rate"] > 0.9


@pytest.mark.parametrize(
    "other",
    [
        "task.observations.policy.edge_height.scale=7",
        "task.lookout=[0.1,0.2,0.3,0.4,0.5]",
        "machine.hydraulics.delay=[0.6,0.9]",
    ],
)
def test_a_policy_is_not_tuned_for_another_machine_where_more_than_its_size_differs(other):
    trained, small = hardpan.load_policy("bundled:field").config, ["+experiment=field", "machine=mini_2t"]
    assert differs_by_size_alone(trained, hardpan.load_config(small))
    assert not differs_by_size_alone(trained, hardpan.load_config([*small, other]))


def test_a_diverged_learner_stops_with_the_last_good_checkpoint(cli, monkeypatch):
    after_iteration(monkeypatch, 2, lambda trainer: setattr(trainer.runner.alg, "entropy_coef", float("nan")))
    assert "model_2.pt" in cli.refusal(*TINY, "max_iterations=9")
    (path,) = cli.output_root.glob("runs/*/model_*.pt")
    assert all(weights.isfinite().all() for weights in read_checkpoint(path).actor.values())
    assert state_of(path.parent) == "FAILED"


@pytest.mark.parametrize(
    "mistake", ["task.starts.reach=[8,9]", "+task.rewards.fil={kind:dense,weight:1}", "device=cuda:63"]
)
def test_a_config_that_cannot_be_built_leaves_no_run_folder(cli, mistake):
    assert mistake.lstrip("+").split("=")[0].removesuffix(".reach") in cli.refusal(*TINY, mistake)
    assert not list(cli.output_root.glob("runs/*"))
