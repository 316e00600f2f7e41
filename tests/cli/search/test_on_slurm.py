"""Searches on the test Slurm: from a laptop, through an sshd on loopback, and from the login node."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hardpan.config.files import dump_yaml
from hardpan.evaluation.results import read_header
from hardpan.runs.folder import list_runs
from hardpan.runs.jobs import array
from hardpan.runs.jobs.submissions import submitted_points
from tests.builders.cluster import ONE_CPU, TINY, ended, local_slurm_conf, loopback_sshd, slurm, wait_until
from tests.builders.searches import OPTUNA, states_of, study_of

pytestmark = [pytest.mark.slow, pytest.mark.slurm]

EXAMPLE = ("-m", "+experiment=search", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=2", "sweep=a")
# A job runs the file that has its id for a name, so that the test decides when it starts and whether it crashes.
GATE = (
    'gate={folder}/${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID; [[ -z $SLURM_JOB_ID ]] || {{ touch "$gate.waits"; '
    'until [[ -e $gate ]]; do sleep 0.5; done; . "$gate"; }}'
)


@pytest.fixture
def submitter(cli, tmp_path, monkeypatch):
    """Starts the example in a process of its own, which reaches Slurm by ssh alone."""
    monkeypatch.setenv("SLURM_CONF", conf := local_slurm_conf())
    there = {"SLURM_CONF": conf, "WANDB_MODE": "offline", "HARDPAN_SITE": os.devnull, "HOME": str(tmp_path)}
    there["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    here = os.environ | {"HARDPAN_SITE": str(tmp_path / "site.yaml"), "SLURM_CONF": str(tmp_path / "empty.conf")}
    words = [*EXAMPLE, *ONE_CPU, *TINY, "smoke=true", "max_iterations=1", "threads=1", "json=true"]
    words += ["init_from=bundled:fee_excavation"]  # so that the scores are not zero
    words += [f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]
    started = []

    def start():
        with (tmp_path / "log").open("w") as log:
            command = [sys.executable, "-m", "app", *words]
            started.append(subprocess.Popen(command, env=here, stdout=subprocess.PIPE, stderr=log))
        return started[-1]

    with loopback_sshd(tmp_path, there) as (host, options):
        site = {"host": host, "ssh_options": options, "root": str(tmp_path / "cluster"), "python": sys.executable}
        (tmp_path / "site.yaml").write_text(dump_yaml(site | {"setup": [GATE.format(folder=tmp_path)]}))
        (tmp_path / "empty.conf").touch()
        yield start
        for process in started:
            process.kill()
            process.communicate()
        for one in submitted_points(cli.output_root, "a"):
            subprocess.run(["scancel", "--quiet", one.job.job_id])


def test_the_example_survives_failed_points_a_requeue_an_outage_and_restarts(cli, tmp_path, submitter):
    def wait_for(process, text):
        wait_until(lambda: text in (tmp_path / "log").read_text() or process.poll() is not None, text)
        assert process.poll() is None, (tmp_path / "log").read_text()
        return [one.job.job_id for one in submitted_points(cli.output_root, "a")]

    first = submitter()
    unwatched, cancelled = wait_for(first, "Waiting for 2")
    first.kill()
    (tmp_path / unwatched).touch()
    slurm("scancel", cancelled)
    assert ended(unwatched) == ["COMPLETED"]

    second = submitter()
    *_, requeued, crashed = wait_for(second, "Submitted sweep")
    (tmp_path / "user_key").rename(tmp_path / "lost_key")
    wait_for(second, "The search keeps trying")
    (tmp_path / "lost_key").rename(tmp_path / "user_key")
    (tmp_path / crashed).write_text("exit 3")
    wait_until((tmp_path / f"{requeued}.waits").exists, "the job runs")
    slurm("scontrol", "requeue", requeued)
    wait_for(second, "ended as FAILED")
    second.send_signal(signal.SIGINT)
    assert (second.wait(60), "mode=cancel sweep=a" in (tmp_path / "log").read_text()) == (130, True)

    third = submitter()
    wait_until(lambda: slurm("squeue", "-h", "-j", requeued, "-o", "%T") != "COMPLETING", "its first attempt is over")
    (tmp_path / requeued).touch()
    slurm("scontrol", "update", f"JobId={requeued}", "StartTime=now")
    found = json.loads(third.communicate(timeout=420)[0])
    rows = {row["job_id"]: row for row in found["runs"]}
    assert (ended(requeued), list(rows)) == (["REQUEUED", "COMPLETED"], [unwatched, cancelled, requeued, crashed])
    assert ("CANCELLED" in rows[cancelled]["error"], "FAILED" in rows[crashed]["error"]) == (True, True)
    assert (third.returncode, states_of(cli)) == (1, ["COMPLETE", "FAIL", "COMPLETE", "FAIL"])
    trials, runs = study_of(cli).trials, {run.id: run for run in list_runs(cli.output_root)}
    drawn = [trial.params["agent.desired_kl"] for trial in trials]
    assert [runs[row["run_id"]].config().agent.desired_kl for row in found["runs"]] == drawn
    assert (len(set(drawn)), len(runs)) == (4, 4)
    for trial, job_id in ((trials[0], unwatched), (trials[2], requeued)):
        (result,) = map(Path, rows[job_id]["results"])
        assert result.is_relative_to(cli.output_root)
        assert trial.value == read_header(result)["summary"]["success_rate"] > 0
    assert found["best_run"] == max(rows[unwatched], rows[requeued], key=lambda row: row["score"])["run_id"]


def test_a_job_is_found_again_when_its_submitter_died_before_noting_it(cli, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", local_slurm_conf())
    write = array.write_submission

    def die_with_the_id(folder, submission):
        if submission.array_id:
            raise SystemExit(submission.array_id)
        write(folder, submission)

    search = [*OPTUNA, "hydra.sweeper.n_trials=1", "contract.seed=range(9)", *ONE_CPU, "threads=1", "device=cpu"]
    search += ["mode=benchmark", "policy=scripted:dig", "suite=single", "contract.num_envs=4", "smoke=true"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as death:
        patch.setattr(array, "write_submission", die_with_the_id)
        cli(*search)
    found = cli.json(*search)
    (row,) = found["runs"]
    assert row["job_id"] == f"{death.value.code}_0"
    assert found["best_value"] == read_header(Path(row["results"][0]))["summary"]["success_rate"] > 0
