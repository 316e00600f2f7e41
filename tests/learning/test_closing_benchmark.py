import json
import shlex
import shutil
from pathlib import Path

import pytest

from hardpan.evaluation import rollout
from hardpan.learning.train import run_train
from hardpan.runs.folder import Run
from tests.builders.runs import config, pages

pytestmark = pytest.mark.slow

TINY = ("num_envs=32", "task.starts.count=64", "threads=1", "logger=none", "contract.num_envs=2", "max_iterations=1")
RELEASE_1_RUN = Path(__file__).parents[1] / "release_1" / "samples" / "runs" / "smoke-s0-261225-1609-356e"


def fail(*arguments, **keywords):
    raise ZeroDivisionError("a fault")


def failures(cli, run):
    """What status, run.json and the ledger's page say of it."""
    (entry,) = cli.json("mode=status")["runs"]
    assert entry["state"] == "COMPLETED"
    lines = [line for line in pages(cli.ledger_dir)["done.md"].splitlines() if "benchmark failed" in line]
    return entry["benchmark_failure"], json.loads((run / "run.json").read_text())["benchmark_failure"], lines


def test_a_benchmark_that_raises_is_recorded_until_its_command_succeeds(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hardpan.learning.train.plan", fail)
        trained = cli(*TINY, "suite=default", "json=true")
    run = Path(trained.json["run_dir"])
    assert "a fault" in pages(cli.ledger_dir)["done.md"]
    shown, stored, (line,) = failures(cli, run)
    assert shown == stored and stored["cause"] == "ZeroDivisionError: a fault"
    for text in (trained.err, cli("mode=status").out, line):
        assert stored["cause"] in text and f"python -m app resume={run.name}" in text
    repeated = cli.json(*shlex.split(stored["command"])[3:])
    assert (repeated["checkpoint"], len(repeated["results"])) == (trained.json["checkpoint"], 1)
    assert failures(cli, run) == (None, None, [])


def test_a_failure_is_cleared_as_soon_as_its_failed_cases_have_been_played(cli, monkeypatch):
    run_case, brief = rollout.run_case, ["contract.num_envs=2", "threads=1"]
    with monkeypatch.context() as patch:
        patch.setattr(rollout, "run_case", lambda one: (fail if one.case["name"] == "asphalt_like" else run_case)(one))
        trained = cli.json(*TINY, "suite=hard_soil")
        run = Path(trained["run_dir"])
        stored = failures(cli, run)[1]
        assert trained["results"] and "asphalt_like: ZeroDivisionError" in stored["cause"]
        assert (stored["cases"], stored["iteration"]) == (["asphalt_like"], 1)
        cli.refusal("mode=benchmark", f"policy={run.name}", "suite=hard_soil", *brief, "contract.num_envs=3")
        assert all(failures(cli, run))
    cli.json("mode=benchmark", f"policy={run.name}", "suite=default", *brief)
    assert all(failures(cli, run))
    cli.json("mode=benchmark", f"policy={run.name}", "suite=hard_soil", "cases=[asphalt_like]", *brief)
    assert Run(run).info().benchmark_failure is None
    assert "benchmark failed" not in pages(cli.ledger_dir)["done.md"]
    assert failures(cli, run) == (None, None, [])


def test_a_result_that_the_ledger_already_has_clears_a_failure_but_an_earlier_checkpoint_does_not(cli, monkeypatch):
    run = Run(Path(cli.json(*TINY, "suite=default", "max_iterations=2", "save_interval=1")["run_dir"]))
    with monkeypatch.context() as patch:
        patch.setattr("hardpan.learning.train.plan", fail)
        cli.json(f"resume={run.id}")
    for iteration, left in ((1, ("default",)), (2, None)):
        cli.json("mode=benchmark", f"policy={run.id}@{iteration}", "suite=default", "contract.num_envs=2", "threads=1")
        failure = run.info().benchmark_failure
        assert (failure and failure.cases) == left


def test_a_jobs_benchmark_is_repeated_on_its_cluster_from_the_submitters_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("hardpan.learning.train.plan", fail)
    cfg, typed = config(tmp_path, *TINY, "cluster=slurm"), "--config-dir 'my conf' cluster.time=2h output_root=mine"
    run = Run(run_train(cfg, cfg.options, command=f"python -m app {typed} seed=0")["run_dir"])
    assert run.info().benchmark_failure.command == f"python -m app {typed} resume={run.id} cluster=slurm"


@pytest.mark.parametrize("release_1", [False, True])
def test_a_typed_suite_outlasts_resumes_even_if_it_is_the_default(cli, release_1):
    if release_1:
        run = shutil.copytree(RELEASE_1_RUN, cli.output_root / "runs" / RELEASE_1_RUN.name)
        stored = (run / "config.yaml").read_text()
        (run / "config.yaml").write_text(stored.replace("typed_keys:\n", "typed_keys:\n- suite\n"))
    else:
        run = cli.json(*TINY, "suite=default")["run_dir"]
    for budget in (3, 4):
        results = cli.json(f"resume={run}", f"max_iterations={budget}")["results"]
        assert [Path(path).name for path in results] == ["benchmark_results_default.json"]
