import os
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from hardpan.runs.info import now
from hardpan.runs.jobs.submissions import read_submission, write_submission
from tests.builders.runs import contents, finished_run, new_run, pages, poking_run, queued_run, shares, tracked

pytestmark = pytest.mark.slow

TRACEBACKS = """\
warning: nearly out of memory
Traceback (most recent call last):
  File "a.py", line 1, in <module>
KeyError: 'first'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 3, in <module>
    train()
ValueError: the real cause
srun: error: node1: task 0: Exited with exit code 1
"""


@pytest.fixture
def sacct(tmp_path, monkeypatch):
    """Puts an `sacct` on the path that prints the given (job id, state) rows, or that fails if given none."""
    program = tmp_path / "bin" / "sacct"
    program.parent.mkdir()
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    def answer(*rows, ago=timedelta()):
        time = f"{now() - ago:%Y-%m-%dT%H:%M:%S}"
        lines = [f"echo '{job}|job|{state}|0:0|{time}|{time}|{time}|00:00:01|01:00:00|node1'" for job, state in rows]
        program.write_text("\n".join(["#!/bin/sh", *(lines or ["echo 'sacct: error: no slurmdbd' >&2; exit 1"])]))
        program.chmod(0o755)

    return answer


def states(cli, *arguments):
    return {run["run_id"]: run["state"] for run in cli.json("mode=status", *arguments)["runs"]}


def test_status_shows_state_progress_and_the_latest_training_shares(cli, tmp_path):
    run = finished_run(tmp_path, "max_iterations=9", rows=[shares(full=0.1), shares(full=0.625, total_negative=0.02)])
    (entry,) = cli.json("mode=status")["runs"]
    assert [entry[key] for key in ("run_id", "job_id", "state", "iteration")] == [run.id, None, "COMPLETED", 2]
    assert entry["training_shares"] == {"full": 0.625, "close": None, "partial": None, "total_negative": 0.02}
    shown = cli("mode=status").out
    assert all(text in shown for text in ("2/9", "62.5%", "training figures"))


def test_status_in_an_empty_folder_leaves_it_empty(cli, tmp_path):
    assert "There are no runs" in cli("mode=status").out
    assert list(tmp_path.iterdir()) == []


def test_a_task_of_ones_own_is_shown_with_its_own_outcomes(cli, tmp_path):
    poking_run(tmp_path)
    (entry,) = cli.json("mode=status")["runs"]
    own = {"success": 0.75, "poked": 0.75, "grazed": 0.05, "total_negative": 0.1}
    assert entry["training_shares"] == own | {"full": None, "close": None, "partial": None}
    header, row, *_ = map(str.split, cli("mode=status").out.splitlines())
    assert (header[5:], row[5:]) == (["Success", "Poked", "Grazed", "Negative"], ["75.0%", "75.0%", "5.0%", "10.0%"])
    assert "`poked` (success), `grazed` (partial)" in pages(cli.ledger_dir)["done.md"]


def test_slurm_overrules_what_a_run_last_said_of_itself(cli, tmp_path, sacct):
    stale, revived = queued_run(tmp_path, "5_0"), queued_run(tmp_path, "5_1")
    stale.set_state("RUNNING")
    revived.set_state("FAILED", "an old story")
    sacct(("5_0", "TIMEOUT"), ("5_1", "RUNNING"))
    assert states(cli) == {stale.id: "TIMEOUT", revived.id: "RUNNING"}
    assert (stale.info().state, revived.info().cause) == ("TIMEOUT", None)
    assert stale.id in pages(cli.ledger_dir)["done.md"]
    assert revived.id in pages(cli.ledger_dir)["running.md"]
    before = contents(cli.ledger_dir)
    states(cli)
    assert contents(cli.ledger_dir) == before


@pytest.mark.parametrize(
    ("state", "log", "cause"),
    [
        ("FAILED", TRACEBACKS, "ValueError: the real cause"),
        ("FAILED", "error: There is no bank here.\n", "There is no bank here."),
        ("FAILED", TRACEBACKS.replace("the real cause", "CUDA out of memory"), "out of memory (on "),
        ("FAILED", "slurmstepd: error: Detected 1 oom-kill event(s)\n", "cuda:0, CUDA_VISIBLE_DEVICES=1)"),
        ("OUT_OF_MEMORY", "", "cuda:0, CUDA_VISIBLE_DEVICES=1)"),
    ],
)
def test_a_failure_is_shown_with_its_cause_from_the_log(cli, tmp_path, sacct, monkeypatch, state, log, cause):
    run = queued_run(tmp_path, "5")
    monkeypatch.setenv("SLURM_JOB_ID", "5")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with tracked(run, device="cuda:0") as tracker:
        tracker.end_as("RUNNING")  # as after a kill
    (cli.output_root / "slurm").mkdir()
    (cli.output_root / "slurm" / "5.log").write_text(log)
    sacct(("5", state))
    assert cause in cli("mode=status").out
    assert cause in pages(cli.ledger_dir)["done.md"]


def test_when_slurm_cannot_be_reached_status_says_so_and_changes_nothing(cli, tmp_path, sacct):
    run = queued_run(tmp_path, "5")
    run.set_state("RUNNING")
    sacct()
    before = contents(tmp_path)
    document = cli.json("mode=status")
    assert (document["runs"][0]["state"], document["runs"][0]["confirmed"]) == ("RUNNING", False)
    assert "no slurmdbd" in document["unreachable"][0]
    assert "Slurm cannot be reached" in cli("mode=status").out
    assert contents(tmp_path) == before


def test_slurm_is_not_asked_again_about_a_job_that_ended_long_ago(cli, tmp_path, sacct):
    run = queued_run(tmp_path, "5")
    sacct(("5", "COMPLETED"), ago=timedelta(hours=1))
    assert states(cli) == {run.id: "COMPLETED"}
    sacct()
    assert cli.json("mode=status")["unreachable"] == []


def test_a_killed_local_run_is_noticed_but_only_on_its_own_host(cli, tmp_path, monkeypatch):
    run = new_run(tmp_path)
    script = """
import pathlib, sys
from hardpan.runs.folder import Run
from hardpan.runs.tracking import track
run = Run(pathlib.Path(sys.argv[1]))
with track(run, run.config(), command="", device="cpu") as tracker:
    tracker.log(7, {})
    print(flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, run.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        assert states(cli) == {run.id: "RUNNING"}
        child.send_signal(signal.SIGKILL)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "another-host")
        assert states(cli) == {run.id: "RUNNING"}
    assert states(cli) == {run.id: "FAILED"}
    assert "FAILED at iteration 7: its process is gone" in pages(cli.ledger_dir)["done.md"]


def test_a_clone_without_outputs_rebuilds_the_pages_and_follows_a_teammates_job(cli, tmp_path, sacct):
    ended, queued = finished_run(tmp_path), queued_run(tmp_path, "5", sweep="depths")
    written = pages(cli.ledger_dir)
    shutil.rmtree(cli.output_root)
    for page in cli.ledger_dir.glob("*.md"):
        page.unlink()
    sacct(("5", "PENDING"))
    assert states(cli) == {ended.id: "COMPLETED", queued.id: "PENDING"}
    assert pages(cli.ledger_dir) == written
    sacct(("5", "CANCELLED by 0"))
    assert states(cli, "sweep=depths") == {queued.id: "CANCELLED"}


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "derived, as for release 1"])
def test_status_and_curves_show_the_values_that_were_swept(cli, tmp_path, stored):
    runs = []
    for entropy in ("0.02", "0.005"):
        swept = {"agent.entropy_coef": entropy} if stored else None
        command = f"python -m app num_envs=64 agent.entropy_coef={entropy} 'purpose=Try {entropy}'"
        runs.append(finished_run(tmp_path, rows=[shares(full=0.5)], sweep="pair", swept=swept, command=command))
    for mode in ("mode=status", "mode=curves"):
        (entry,) = cli.json(mode, f"runs=[{runs[1].id}]")["runs"]
        assert entry["swept"] == {"agent.entropy_coef": "0.005"}
        assert "agent.entropy_coef=0.02" in cli(mode, "sweep=pair").out
    shutil.rmtree(cli.output_root)
    assert "agent.entropy_coef=0.02" in cli("mode=status").out


def test_smoke_runs_are_listed_only_when_they_are_named(cli, tmp_path):
    real, smoke = finished_run(tmp_path), finished_run(tmp_path, "smoke=true", sweep="quick")
    assert list(states(cli)) == [real.id] and "Smoke runs are left out (1)" in cli("mode=status").out
    assert list(states(cli, f"runs=[{smoke.id}]")) == list(states(cli, "sweep=quick")) == [smoke.id]


def test_a_submitted_sweep_of_benchmarks_is_listed_with_its_jobs_states(cli, tmp_path, sacct):
    sample = read_submission(Path(__file__).parents[1] / "samples" / "submission")
    points = [sample.points[0].model_copy(update={"point_id": name, "command": f"policy={name}"}) for name in "ab"]
    folder = cli.output_root / "sweeps" / "pair" / "job"
    write_submission(folder, sample.model_copy(update={"name": "job", "created": now(), "points": tuple(points)}))
    (folder / "logs").mkdir()
    (folder / "logs" / "41_1.log").write_text("error: There is no run 'b'.\n")
    run = finished_run(tmp_path)
    sacct(("41_0", "RUNNING"), ("41_1", "FAILED"))
    for selection, runs in (([], [run.id]), (["sweep=pair"], [])):
        document = cli.json("mode=status", *selection)
        assert [entry["run_id"] for entry in document["runs"]] == runs
        assert [(job["job_id"], job["state"]) for job in document["jobs"]] == [("41_0", "RUNNING"), ("41_1", "FAILED")]
    assert "41_1  FAILED (There is no run 'b'.)  policy=b" in cli("mode=status").out
    sacct()
    assert "41_0  UNKNOWN?  policy=a" in cli("mode=status").out


def test_a_damaged_run_is_named_and_hides_no_other(cli, tmp_path):
    whole, damaged = finished_run(tmp_path), finished_run(tmp_path)
    (damaged.path / "run.json").write_text('{"format": 1, "ki')
    document = cli.json("mode=status")
    assert [run["run_id"] for run in document["runs"]] == [whole.id]
    assert damaged.id in document["problems"][0]


def test_a_ledger_that_cannot_be_written_is_named_and_hides_no_run(cli, tmp_path):
    run = finished_run(tmp_path)
    (cli.ledger_dir / "conditions.yaml").write_text("mine: 3")
    document = cli.json("mode=status")
    assert document["runs"][0]["run_id"] == run.id
    assert "conditions.yaml: mine" in document["problems"][0]


def test_status_imports_nothing_heavy(cli, tmp_path):
    finished_run(tmp_path)
    script = "import sys; from hardpan.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    arguments = ["mode=status", f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"]
    printed = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert "hardpan.runs.status" in printed.stdout.split()
    assert not {"torch", "warp", "wandb", "matplotlib", "tensorboard"} & set(printed.stdout.split())
