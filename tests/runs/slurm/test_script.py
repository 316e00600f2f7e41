"""The batch script, and what is said before it is submitted."""

import inspect
from pathlib import Path

import pytest
from submitit.slurm import slurm

from hardpan.config import load_config
from hardpan.runs.jobs.site import Site
from hardpan.runs.slurm.script import batch_script

pytestmark = pytest.mark.slow


def test_submitit_still_writes_the_head_that_we_rely_on():
    advice = "submitit's private _make_sbatch_string has changed: adapt runs/slurm/script.py"
    assert inspect.isfunction(getattr(slurm, "_make_sbatch_string", None)), advice
    site = Site(account="ours", sbatch_options=["--uenv=a b"], setup=["module load x"])
    script = batch_script(load_config(["cluster=euler"]), site, "name", Path("/folder"), points=3)
    commands = [line for line in script.splitlines() if line.startswith("#SBATCH") or line[:1] not in ("", "#")]
    assert script.startswith("#!/bin/bash\n"), advice
    assert [line.removeprefix("#SBATCH ") for line in commands[: commands.index("module load x")]] == [
        *("--account=ours", "--array=0-2%3", "--cpus-per-task=4", "--gpus-per-node=rtx_4090:1", "--job-name=name"),
        *("--mem-per-cpu=4096M", "--nodes=1", "--ntasks-per-node=1", "--open-mode=append", "--output=logs/%A_%a.log"),
        *("--requeue", "--signal=USR2@180", "--time=1440", "'--uenv=a b'", "set -e"),
    ], advice
    assert script.endswith("\nexit $status\n"), advice


@pytest.mark.parametrize(
    ("arguments", "asked", "billed", "idle"),
    [
        ("seed=range(4)", "--array=0-0%1 --ntasks-per-node=4 --gpus-per-node=4", 24, None),
        ("seed=range(6)", "--array=0-1%2 --ntasks-per-node=4 --gpus-per-node=4", 48, "2 of the 8"),
        ("seed=0 cluster.time=90m", "--array=0-0%1 --ntasks-per-node=1 --gpus-per-node=1", 1.5, "3 of the 4"),
        ("seed=0,1 cluster.runs_per_node=1", "--array=0-1%2 --ntasks-per-node=1", 48, "6 of the 8"),
        ("seed=0,1,2 cluster.gpus=2", "--array=0-1%2 --ntasks-per-node=2 --gpus-per-node=4", 48, "5 of the 8"),
    ],
)
def test_daint_packs_a_sweep_and_says_what_is_billed_and_what_stands_idle(cli, arguments, asked, billed, idle):
    outcome = cli("-m", "cluster=daint", "dry_run=true", "logger=none", *arguments.split())
    assert {f"#SBATCH {option}" for option in asked.split()} <= set(outcome.out.splitlines())
    assert f"at most {billed} node-hours" in outcome.out
    assert f"{idle} GPUs that are billed" in outcome.err if idle else "idle" not in outcome.err


@pytest.mark.parametrize(
    ("arguments", "asked", "warning"),
    [
        ("cluster=euler cluster.gpu_type=nvidia_geforce_rtx_4090", "--gpus-per-node=nvidia_geforce_rtx_4090:1", None),
        ("cluster=euler cluster.gpu_type=a100", "--gpus-per-node=a100:1", "does not list cluster.gpu_type=a100"),
        ("cluster=daint cluster.partition=norml", "--partition=norml", "Did you mean 'normal'?"),
    ],
)
def test_slurm_judges_a_name_that_the_preset_does_not_list(cli, arguments, asked, warning):
    outcome = cli("dry_run=true", "logger=none", *arguments.split())
    assert f"#SBATCH {asked}" in outcome.out.splitlines()
    assert warning in outcome.err if warning else "does not list" not in outcome.err


def test_each_number_of_processes_is_an_array_that_is_billed_for_its_gpus(cli):
    outcome = cli("-m", "cluster=daint", "processes=4,8", "cluster.nodes=2", "dry_run=true")
    assert outcome.code == 0, outcome.err
    assert "--gpus-per-node=2" in outcome.out and "--gpus-per-node=4" in outcome.out
    assert outcome.out.count("at most 48 node-hours") == 2
    assert outcome.err.count("stand idle") == 1 and "4 of the 8 GPUs" in outcome.err
