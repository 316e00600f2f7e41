"""`processes=N` as users start it, stop it and see it fail."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import hardpan
from hardpan.learning.distributed.launchers import Place, launched_place
from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import read_checkpoint
from hardpan.runs.folder import Run, list_runs
from tests.builders.availability import require
from tests.builders.cluster import ENDLESS, TINY, iterations_of, wait_until
from tests.builders.ranks import is_alive, listening_addresses, ranks_started_by
from tests.builders.ros import APART

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")]

TWO = (*TINY, "processes=2", "threads=1")
RELEASED = Path(__file__).parents[2] / "release_1/samples/runs/smoke-s0-261225-1609-356e"
FAULT = """
from hardpan.learning.trainer import Trainer

iterate = Trainer.iterate

def faulty(trainer):
    if trainer.progress.iteration == 1:
        raise ValueError("the bucket fell off")
    return iterate(trainer)

Trainer.iterate = faulty
"""


def folders(cli):
    return [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]


def after_the_first_iteration(monkeypatch, act):
    """In rank 0, which is this process, with the ids of the others."""
    iterate, others = Trainer.iterate, []

    def watched(trainer):
        scalars = iterate(trainer)
        if not others:
            others.extend(ranks_started_by(os.getpid()))
            act(*others)
        return scalars

    monkeypatch.setattr(Trainer, "iterate", watched)
    return others


def test_a_released_run_resumes_in_two_processes_and_then_in_one(cli, capfd):
    run = Run(shutil.copytree(RELEASED, cli.output_root / "runs" / RELEASED.name))
    environment = dict(os.environ)
    summary = hardpan.train(hardpan.load_config([*folders(cli), f"resume={run.id}", "processes=2", "max_iterations=3"]))
    assert capfd.readouterr() == ("", "") and dict(os.environ) == environment
    assert summary["samples"] == 3 * 8 * 24 and summary["results"]
    assert len(read_checkpoint(run.checkpoint_path(3)).training["other_ranks"]) == run.config().processes - 1 == 1
    assert not ranks_started_by(os.getpid())

    assert cli.json(f"resume={run.id}", "processes=1", "max_iterations=4")["samples"] == 4 * 8 * 24
    assert iterations_of(run) == [1, 2, 3, 4] and list_runs(cli.output_root) == [run]


def test_a_signal_to_any_rank_saves_and_stops_all_and_they_listen_on_loopback_alone(cli, monkeypatch):
    addresses = []

    def look_and_stop(other):
        addresses.append(listening_addresses(other))
        os.kill(other, signal.SIGTERM)

    others = after_the_first_iteration(monkeypatch, look_and_stop)
    outcome = cli(*TWO, *ENDLESS)
    (run,) = list_runs(cli.output_root)
    assert (outcome.code, run.info().state, run.info().cause) == (130, "CANCELLED", "SIGTERM")
    assert list(run.checkpoints()) == iterations_of(run)[-1:]
    assert addresses == [{"0100007F"}] and not any(map(is_alive, others))


def test_a_killed_rank_fails_the_run_and_the_others_end(cli, monkeypatch):
    def kill(*others):
        os.kill(max(others, key=lambda pid: Path(f"/proc/{pid}/cmdline").read_bytes()), signal.SIGKILL)

    others = after_the_first_iteration(monkeypatch, kill)
    said = cli.refusal(*TINY, *ENDLESS, "processes=3", "threads=1")
    (run,) = list_runs(cli.output_root)
    assert run.info().state == "FAILED"
    assert "Rank 2 was killed by SIGKILL" in said and "Rank 2 was killed by SIGKILL" in run.info().cause
    assert len(others) == 2 and not any(map(is_alive, others))


def test_a_ranks_exception_is_the_runs_cause(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    monkeypatch.syspath_prepend(tmp_path)  # the other rank starts with this path, on which users' terms lie too
    said = cli.refusal(*TWO, *ENDLESS)
    (run,) = list_runs(cli.output_root)
    assert (run.info().state, iterations_of(run)) == ("FAILED", [1])
    for text in (said, run.info().cause):
        assert "Rank 1 on" in text and "ValueError: the bucket fell off" in text
    assert not ranks_started_by(os.getpid())


def test_no_rank_outlives_a_killed_first_one(cli):
    with subprocess.Popen([sys.executable, "-m", "app", *folders(cli), *TWO, *ENDLESS]) as first:
        try:
            wait_until(lambda: first.poll() or any(map(iterations_of, list_runs(cli.output_root))), "it trains")
            (other,) = ranks_started_by(first.pid)
            assert listening_addresses(first.pid) == {"0100007F"}
        finally:
            first.kill()
    wait_until(lambda: not is_alive(other), "the other rank ends", seconds=60)


def test_under_torchrun_there_is_one_run_and_one_result(cli):
    # torchrun's own store listens on every interface, so it gets a network that has only loopback.
    require(shutil.which("unshare") and subprocess.run([*APART, "true"]).returncode == 0, "needs a network namespace")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words = [*folders(cli), *TINY, "threads=1", "max_iterations=2", "json=true"]
    done = subprocess.run(
        [*APART, *torchrun, "--master-port=29500", "-m", "app", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (run,) = list_runs(cli.output_root)
    assert (json.loads(done.stdout)["run_id"], json.loads(done.stdout)["samples"]) == (run.id, 2 * 16 * 24)
    assert (run.config().processes, run.info().state, iterations_of(run)) == (2, "COMPLETED", [1, 2])
    assert done.stderr.count("Benchmarking on") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("processes=0", "processes=0: must be greater"),
        ("processes=2 mode=benchmark policy=scripted:dig", "mode=benchmark does not use 'processes'"),
        ("processes=2 device=cuda:1", "choose the GPUs with CUDA_VISIBLE_DEVICES"),
        ("processes=9 num_envs=8", "each needs at least 1 of them"),
        ("processes=2 num_envs=8 agent=recurrent", "each needs at least 8 of them"),
        ("processes=2 cluster.nodes=2", "cluster.nodes=2 needs Slurm"),
        ("processes=3 cluster=slurm cluster.nodes=2", "cannot be spread evenly over cluster.nodes=2"),
        ("mode=benchmark policy=scripted:dig cluster=slurm cluster.nodes=2", "cannot be spread evenly"),
        ("processes=4 cluster=slurm cluster.gpus=2", "too few for 4 processes"),
        ("processes=8 cluster=daint", "at most 4 GPUs a node"),
    ],
)
def test_a_bad_combination_is_refused_before_anything_is_written(cli, arguments, message):
    assert message in cli.refusal(*arguments.split())
    assert not cli.output_root.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("processes=2", "processes=2, but torchrun has started 4"),
        ("processes=1", "processes=1, but torchrun has started 4"),
        ("cluster=slurm", "Each process of torchrun would submit this run"),
        ("-m seed=0,1", "torchrun starts one run"),
        ("mode=benchmark policy=scripted:dig", "torchrun would run mode=benchmark 4 times"),
        ("mode=resubmit sweep=a", "torchrun would run mode=resubmit 4 times"),
    ],
)
def test_what_disagrees_with_torchrun_is_refused(cli, monkeypatch, arguments, message):
    variables = {"TORCHELASTIC_RUN_ID": "x", "RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 4}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert message in cli.refusal(*arguments.split())
    assert not list_runs(cli.output_root)


def test_sruns_tasks_are_ranks_unless_each_is_a_run_or_the_step_is_a_shell(monkeypatch):
    for name, value in {"STEP_NUM_TASKS": "4", "STEP_NUM_NODES": "1", "PROCID": "3", "LOCALID": "3"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    one, four = (hardpan.load_config([f"processes={count}"]) for count in (1, 4))
    assert (launched_place(one), launched_place(four)) == (None, Place(3, 4, 3, 4, "srun"))
    monkeypatch.setenv("SLURM_PTY_PORT", "1")
    assert launched_place(four) is None


def test_more_processes_than_gpus_are_refused(cli, monkeypatch):
    monkeypatch.setattr("hardpan.sim.runtime._why_unusable", lambda index: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    said = cli.refusal("processes=4")
    assert "needs 4 GPUs" in said and "torch sees 2" in said and not cli.output_root.exists()
