"""Jobs on a real Slurm. One fixture submits them all, so that their waits overlap."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from hardpan.config.files import checkout_root
from hardpan.policies.checkpoints import read_checkpoint
from hardpan.runs.folder import list_runs
from tests.builders.cli import Cli
from tests.builders.cluster import (
    ENDLESS,
    ONE_CPU,
    TINY,
    copy_of_checkout,
    ended,
    folder_of,
    iterations_of,
    local_slurm_conf,
    slurm,
    wait_for_training,
)

pytestmark = [pytest.mark.slow, pytest.mark.slurm]

CRASH_IN_JOBS = "import os\nif 'SLURM_JOB_ID' in os.environ:\n    raise RuntimeError('the bucket fell off')\n"


def command_in(checkout, cli, *arguments):
    """In a copy of the checkout this is a user in a worktree: the interpreter's installation points elsewhere."""
    folders = [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}", "json=true"]
    done = subprocess.run([sys.executable, "-m", "app", *folders, *arguments], cwd=checkout, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout) | {"stderr": done.stderr.decode()}


def append(file, text):
    file.write_text(file.read_text() + text)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm") / "a folder = é"
    cli = Cli(folder)
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as background:
        patch.setenv("SLURM_CONF", local_slurm_conf())
        patch.setenv("HARDPAN_SITE", str(folder / "site.yaml"))
        checkout = copy_of_checkout(folder / "checkout")
        (folder / "site.yaml").write_text("setup: echo the site is set up\n")
        limited = cli.json(*ONE_CPU, *TINY, *ENDLESS, "cluster.time=1m", "cluster.max_requeues=0")["runs"][0]
        stopped = cli.json(*ONE_CPU, *TINY, *ENDLESS)["runs"][0]
        cancelling = background.submit(warn_pre_empt_and_cancel, cli, stopped)
        train_mode = checkout / "src/hardpan/learning/train.py"
        try:
            slurm("scontrol", "update", "PartitionName=debug", "State=DOWN")
            append(train_mode, "\nprint('code as it was submitted')\n")
            sweep = command_in(
                checkout,
                cli,
                *("-m", "+experiment=hard_soil", "seed=0,1", "max_iterations=2", *TINY, "sweep=pair"),
                *("cluster=slurm", "cluster.cpus=1", "cluster.partition=debug", "cluster.time=20m"),
            )
            append(train_mode, CRASH_IN_JOBS)
            crash = command_in(checkout, cli, *ONE_CPU, *TINY, "max_iterations=1", "sweep=broken")["runs"][0]
            (checkout / "conf/soil/default_hard_soil_mix.yaml").write_text("name: edited\n")
            while_pending = cli.json("mode=status", "sweep=pair")["runs"]
        finally:
            slurm("scontrol", "update", "PartitionName=debug", "State=UP")
        yield SimpleNamespace(**locals())
        for run in list_runs(cli.output_root):
            if job := run.info().job:
                subprocess.run(["scancel", "--quiet", job.job_id])


def log_of(jobs, row):
    return (jobs.cli.output_root / folder_of(row).info().job.log).read_text()


def state_of(jobs, row):
    return jobs.cli.json("mode=status", f"runs=[{row['run_id']}]")["runs"][0]["state"]


def warn_pre_empt_and_cancel(cli, row):
    run, job_id = folder_of(row), row["job_id"]
    wait_for_training(run, attempt=1)
    slurm("scancel", "--signal=USR2", job_id)
    wait_for_training(run, attempt=2)
    slurm("scontrol", "requeue", job_id)  # as Slurm pre-empts under PreemptMode=REQUEUE
    wait_for_training(run, attempt=3)
    return command_in(checkout_root(), cli, "mode=cancel", f"runs=[{run.id}]")["runs"]


@pytest.fixture(scope="module")
def second_round(jobs):
    """The crashed run is resubmitted and a finished one extended, after a look at how they ended."""
    endings = {row["run_id"]: ended(row["job_id"]) for row in (jobs.crash, *jobs.sweep["runs"])}
    status = {row["run_id"]: row for row in jobs.cli.json("mode=status")["runs"]}
    cause, done = folder_of(jobs.crash).info().cause, (jobs.cli.ledger_dir / "done.md").read_text()
    first_log = log_of(jobs, jobs.sweep["runs"][0])
    (resubmitted,) = jobs.cli.json("mode=resubmit", "sweep=broken", "cluster.time=5h")["runs"]
    (extended,) = jobs.cli.json(f"resume={jobs.sweep['runs'][0]['run_id']}", "max_iterations=3", *ONE_CPU)["runs"]
    return SimpleNamespace(**locals())


def test_a_sweep_returns_at_once_with_one_array(jobs):
    array = jobs.sweep["runs"][0]["job_id"].partition("_")[0]
    assert [row["job_id"] for row in jobs.sweep["runs"]] == [f"{array}_0", f"{array}_1"]
    assert [row["state"] for row in jobs.while_pending] == ["PENDING", "PENDING"]


def test_a_real_submission_is_gated_by_one_smoke_run_and_warned_about(jobs):
    said = jobs.sweep["stderr"]
    assert said.count("Smoke test of") == 1
    assert "without W&B" in said
    assert "cluster.time=20m is short" in said
    assert not any(run.info().smoke for run in list_runs(jobs.cli.output_root))


def test_a_sweep_trains_and_reaches_the_ledger(jobs, second_round):
    for run_id in (row["run_id"] for row in jobs.sweep["runs"]):
        assert second_round.endings[run_id] == ["COMPLETED"]
        assert (second_round.status[run_id]["state"], second_round.status[run_id]["iteration"]) == ("COMPLETED", 2)
        assert run_id in second_round.done


def test_jobs_run_the_submitting_checkouts_code_without_later_edits(jobs, second_round):
    row = jobs.sweep["runs"][0]
    assert second_round.endings[row["run_id"]] == ["COMPLETED"]
    assert "code as it was submitted" in second_round.first_log
    assert "the site is set up" in second_round.first_log
    assert folder_of(row).config().soil.name == "default_hard_soil_mix"


def test_two_jobs_on_one_node_keep_different_gpus(jobs):
    for row in jobs.sweep["runs"]:
        ended(row["job_id"])
    attempts = [folder_of(row).info().attempts[0] for row in jobs.sweep["runs"]]
    assert sorted(attempt.slurm_job_gpus for attempt in attempts) == ["0", "1"]
    assert all(attempt.cuda_visible_devices == attempt.slurm_job_gpus for attempt in attempts)


def test_a_crash_is_failed_in_sacct_with_its_cause(jobs, second_round):
    assert second_round.endings[jobs.crash["run_id"]] == ["FAILED"]
    assert second_round.status[jobs.crash["run_id"]]["state"] == "FAILED"
    assert "the bucket fell off" in second_round.cause


def test_a_failed_point_is_resubmitted_with_mended_code_and_new_resources(jobs, second_round):
    again = second_round.resubmitted
    assert (again["run_id"], ended(again["job_id"])) == (jobs.crash["run_id"], ["COMPLETED"])
    assert slurm("sacct", "-X", "-n", "-P", "--format=Timelimit", "-j", again["job_id"]) == "05:00:00"
    assert jobs.cli.json("mode=resubmit", "sweep=broken")["runs"] == []


def test_a_run_is_extended_on_the_cluster(jobs, second_round):
    again = second_round.extended
    assert (again["run_id"], ended(again["job_id"])) == (jobs.sweep["runs"][0]["run_id"], ["COMPLETED"])
    assert iterations_of(folder_of(again)) == [1, 2, 3]


def test_a_job_continues_in_its_folder_after_a_warning_and_a_pre_emption_until_it_is_cancelled(jobs):
    run = folder_of(jobs.stopped)
    assert [row["state"] for row in jobs.cancelling.result()] == ["CANCELLED"]
    assert ended(jobs.stopped["job_id"]) == ["REQUEUED", "REQUEUED", "CANCELLED"]
    assert state_of(jobs, jobs.stopped) == "CANCELLED"
    assert len(run.checkpoints()) == 3
    assert all(read_checkpoint(path) for path in run.checkpoints().values())
    assert iterations_of(run) == list(range(1, max(run.checkpoints()) + 1))


def test_a_job_that_slurm_refuses_leaves_no_run(jobs, cli):
    assert "partition" in cli.refusal(*ONE_CPU, "cluster.partition=nowhere")
    assert not cli.output_root.exists()


def test_a_failing_smoke_run_stops_the_submission(jobs, cli):
    broken_term = "+task.observations.policy.mine={scale:1,func:'no_such_package:term'}"
    message = cli.refusal(*ONE_CPU, *TINY, "cluster.smoke_gate=true", broken_term)
    assert "nothing was submitted" in message
    assert "no_such_package" in message
    assert not list_runs(cli.output_root)


def test_at_its_last_time_limit_a_job_saves_and_ends_as_timeout(jobs):
    run = folder_of(jobs.limited)
    assert ended(jobs.limited["job_id"]) == ["TIMEOUT"]
    assert state_of(jobs, jobs.limited) == "TIMEOUT"
    ((iteration, checkpoint),) = run.checkpoints().items()
    assert read_checkpoint(checkpoint)
    assert iterations_of(run) == list(range(1, iteration + 1))
