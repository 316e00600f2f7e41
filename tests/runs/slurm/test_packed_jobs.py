"""Four runs in one job on a real Slurm, logging to a W&B server on loopback. Each meets another end."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from hardpan.config.files import dump_yaml
from tests.builders.cli import Cli
from tests.builders.cluster import (
    ENDLESS,
    ONE_CPU,
    TINY,
    ended,
    folder_of,
    iterations_of,
    local_slurm_conf,
    sacct_states,
    slurm,
    wait_for_training,
    wait_until,
)
from tests.builders.wandb_server import KEY, wandb_server

pytestmark = [pytest.mark.slow, pytest.mark.slurm]

AWKWARD = "a b; $(id) 'c' #d"
HALF_AN_HOUR = ("cluster.time=30m", "cluster.warning_seconds=900")


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack") / "100% a folder"
    cli = Cli(folder)

    def states():
        rows = {row["run_id"]: row["state"] for row in cli.json("mode=status", "sweep=four")["runs"]}
        return [rows[run.id] for run in runs]

    with pytest.MonkeyPatch.context() as patch, wandb_server(patch, folder) as server:
        patch.setenv("SLURM_CONF", local_slurm_conf())
        patch.setenv("HARDPAN_SITE", str(folder / "site.yaml"))
        patch.setenv("WANDB_API_KEY", KEY)
        folder.mkdir()
        site = {
            "sbatch_options": ["--hold", "--mem=16G", f"--comment={AWKWARD}"],
            "srun_options": "--export=ALL,NOTE=a b; $(id)",
        }
        (folder / "site.yaml").write_text(dump_yaml(site))
        packed = (*ONE_CPU, *HALF_AN_HOUR, "cluster.runs_per_node=4", "cluster.memory_per_cpu_gb=null")
        logger = ("logger=wandb", "logger.timeout=120")
        rows = cli.json("-m", "seed=0,1,2,3", "sweep=four", *packed, *TINY, *ENDLESS, *logger)["runs"]
        runs = lasting, cancelled, broken, never_started = [folder_of(row) for row in rows]
        job = rows[0]["job_id"]
        try:
            described = slurm("scontrol", "show", "job", job)
            broken.checkpoint_path(1).write_text("no checkpoint")
            cli.json("mode=cancel", f"runs=[{never_started.id}]")
            while_held = states()
            slurm("scontrol", "release", job)

            for run in (lasting, cancelled):
                wait_for_training(run, attempt=1)
            environment = Path(f"/proc/{lasting.info().attempts[0].pid}/environ").read_bytes().split(b"\0")
            cli.json("mode=cancel", f"runs=[{cancelled.id}]")
            wait_until(lambda: cancelled.id in server.exit_codes, "the cancelled run has saved and uploaded")
            wait_until(lambda: states()[2] == "FAILED", "Slurm reports the broken run")
            while_running = states()
            broken.checkpoint_path(1).unlink()
            to_resubmit = cli.json("mode=resubmit", "sweep=four", "dry_run=true")["runs"]

            # The limit now lies within the warning's reach, so Slurm sends it at its next check.
            slurm("scontrol", "update", f"JobId={job}", "TimeLimit=15")
            wait_until(lambda: "REQUEUED" in sacct_states(job), "the job has requeued itself")
            slurm("scontrol", "update", f"JobId={job}", "TimeLimit=30")
            wait_for_training(lasting, attempt=2)
            wait_until(lambda: len(server.history[lasting.id]) > min(lasting.checkpoints()), "W&B has resumed")
            after_the_requeue = states()
            slurm("scancel", job)  # SIGTERM to every process, W&B's too
            endings = ended(job)
            yield SimpleNamespace(**locals())
        finally:
            subprocess.run(["scancel", "--quiet", job])


def log_of(pack, run):
    return pack.cli.output_root / run.info().job.log


def test_the_runs_share_one_job(pack):
    assert {row["job_id"] for row in pack.rows} == {pack.job}
    assert len({log_of(pack, run) for run in pack.runs}) == 4


def test_a_sites_options_reach_sbatch_and_srun_as_they_were_written(pack):
    assert f"Comment={AWKWARD}" in pack.described
    assert b"NOTE=a b; $(id)" in pack.environment


def test_a_run_that_is_cancelled_in_the_queue_never_starts(pack):
    assert pack.while_held == ["PENDING", "PENDING", "PENDING", "CANCELLED"]
    assert not log_of(pack, pack.never_started).exists()


def test_a_cancelled_run_saves_and_neither_it_nor_a_failed_one_stops_a_neighbour(pack):
    assert pack.while_running == ["RUNNING", "CANCELLED", "FAILED", "CANCELLED"]
    assert list(pack.cancelled.checkpoints()) == iterations_of(pack.cancelled)[-1:]
    assert "model_1.pt" in pack.broken.info().cause


def test_only_the_failed_run_is_resubmitted_while_its_job_goes_on(pack):
    assert [row["run_id"] for row in pack.to_resubmit] == [pack.broken.id]


def test_a_time_limit_requeues_only_the_runs_that_are_not_done(pack):
    assert pack.endings == ["REQUEUED", "CANCELLED"]
    assert pack.after_the_requeue == ["RUNNING", "CANCELLED", "FAILED", "CANCELLED"]
    assert [log_of(pack, run).read_text().count(f"Job {pack.job}, start") for run in pack.runs[:3]] == [2, 1, 1]
    assert "REQUEUED: time limit" in log_of(pack, pack.lasting).read_text()
    assert pack.states() == ["CANCELLED", "CANCELLED", "FAILED", "CANCELLED"]


def test_through_a_time_limit_a_requeue_and_a_cancel_wandb_has_one_run_with_every_iteration_once(pack):
    assert set(pack.server.history) == {pack.lasting.id, pack.cancelled.id}
    for run in (pack.lasting, pack.cancelled):
        sent = [row["iteration"] for row in pack.server.history[run.id]]
        assert sent == iterations_of(run) == list(range(1, max(run.checkpoints()) + 1))


# Stands in for a site's Python. At the first start, point 0 saves and stops, point 1 hangs and point 2 is done.
POINTS = """#!/bin/bash
echo start
[[ $SLURM_RESTART_COUNT ]] || case ${@: -1} in 0) sleep 5; exit 75 ;; 1) sleep 600 ;; esac
"""


def test_a_neighbour_that_hangs_does_not_hold_the_requeue_up(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", local_slurm_conf())
    monkeypatch.setenv("HARDPAN_SITE", str(tmp_path / "site.yaml"))
    (tmp_path / "site.yaml").write_text(dump_yaml({"python": str(tmp_path / "points")}))
    (tmp_path / "points").write_text(POINTS)
    (tmp_path / "points").chmod(0o755)
    packed = (*ONE_CPU, "cluster.runs_per_node=3", "cluster.warning_seconds=15")
    rows = cli.json("-m", "seed=0,1,2", *packed, *TINY)["runs"]
    assert ended(rows[0]["job_id"]) == ["REQUEUED", "COMPLETED"]
    logs = [cli.output_root / folder_of(row).info().job.log for row in rows]
    assert [log.read_text().splitlines().count("start") for log in logs] == [2, 2, 1]
    assert [row["state"] for row in cli.json("mode=status")["runs"]] == ["COMPLETED"] * 3
