"""A run of several processes as one Slurm job."""

import subprocess

import pytest

from hardpan.errors import HardpanError
from hardpan.policies.checkpoints import read_checkpoint
from hardpan.runs.slurm.array import SlurmArray
from tests.builders.cluster import (
    ENDLESS,
    TINY,
    ended,
    folder_of,
    iterations_of,
    local_slurm_conf,
    slurm,
    wait_for_training,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "asked", "of_a_step"),
    [
        ("cluster=slurm processes=4", "nodes=1 ntasks-per-node=1 gpus-per-node=4 cpus-per-task=16", "task=16 \\"),
        ("cluster=slurm processes=4 cluster.gpus=4", "gpus-per-node=4 cpus-per-task=16", "task=16 \\"),
        ("cluster=daint processes=2", "ntasks-per-node=2 gpus-per-node=4 cpus-per-task=144", "--gpus-per-node=2"),
        (
            "cluster=daint processes=8 cluster.nodes=2",
            "nodes=2 ntasks-per-node=4 gpus-per-node=4 cpus-per-task=72 array=0-1%2",
            "--cpus-per-task=72 --ntasks=8 ",
        ),
    ],
)
def test_each_process_gets_a_gpu_and_its_cpus(cli, arguments, asked, of_a_step):
    script = cli.json("-m", "seed=0,1", *arguments.split(), "dry_run=true")["script"]
    assert {f"#SBATCH --{option}" for option in asked.split()} <= set(script.splitlines())
    assert of_a_step in next(line for line in script.splitlines() if line.startswith("  srun "))
    assert ("export MASTER_ADDR=" in script) == ("cluster.nodes" in arguments)


def test_a_run_over_several_nodes_passes_its_smoke_test_in_one_process(cli, monkeypatch):
    def submit(array):
        raise HardpanError("It got as far as sbatch.")

    monkeypatch.setattr(SlurmArray, "check", lambda array: None)
    monkeypatch.setattr(SlurmArray, "submit", submit)
    outcome = cli(*TINY, "cluster=slurm", "processes=4", "cluster.nodes=2")
    assert "Smoke test of" in outcome.out and "It got as far as sbatch." in outcome.err


@pytest.mark.slurm
def test_two_processes_are_one_job_that_saves_and_requeues_them_together(cli, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", local_slurm_conf())
    resources = ("cluster=slurm", "cluster.cpus=1", "cluster.gpus=0", "cluster.smoke_gate=false")
    (row,) = cli.json(*resources, *TINY, *ENDLESS, "processes=2")["runs"]
    run, job_id = folder_of(row), row["job_id"]
    try:
        wait_for_training(run, attempt=1)
        assert slurm("squeue", "-h", "-j", job_id, "-o", "%C") == "2"
        slurm("scancel", "--signal=USR2", job_id)  # the warning of the time limit
        wait_for_training(run, attempt=2)
    finally:
        subprocess.run(["scancel", "--quiet", job_id])
    assert ended(job_id) == ["REQUEUED", "CANCELLED"]
    first, last = (read_checkpoint(path) for path in run.checkpoints().values())
    assert iterations_of(run) == list(range(1, last.iteration + 1)) and first.iteration < last.iteration
    assert (last.samples, len(last.training["other_ranks"])) == (last.iteration * 16 * 24, 1)
    assert (run.info().state, run.info().cause) == ("CANCELLED", "scancel")
    log = (cli.output_root / run.info().job.log).read_text()
    assert log.count("in 2 processes on cpu, 1 thread each") == 2 and "Traceback" not in log
