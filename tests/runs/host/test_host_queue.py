"""A host's queue, over a real sshd, with a shell script in place of the job's Python."""

import shutil
from pathlib import Path

import pytest

from hardpan.evaluation.results import read_header
from hardpan.runs.jobs.recovery import find_unnoted_jobs
from hardpan.runs.jobs.submissions import submitted_points, write_submission
from tests.builders.cluster import folder_of
from tests.builders.host import ON_THE_HOST, ended, rented_host, row_of, states

pytestmark = pytest.mark.slow

SECRET = "correct-horse-battery-staple"


@pytest.fixture
def host(tmp_path):
    with rented_host(tmp_path) as host:
        host.use_stand_in()
        yield host


def submit(cli, *arguments):
    return cli.json(*ON_THE_HOST, "logger=none", *arguments)["runs"]


def pid_of(host, pattern):
    (pid,) = host.run(f"pgrep --oldest --full '{pattern}'").split()
    return int(pid)


def test_two_submissions_share_the_gpus_in_order_and_a_cancelled_point_never_starts(host, cli):
    host.has_gpus(2)
    first, second, third, fourth = submit(cli, "-m", "seed=0,1,2,3", "sweep=four")
    (later,) = submit(cli, "sweep=later")
    (on_cpus,) = submit(cli, "cluster.gpus=0")
    assert [host.gpus_of(row) for row in (first, second, on_cpus)] == ["0", "1", ""]
    assert states(cli, "sweep=four", f"runs=[{later['run_id']}]").count("PENDING") == 3

    cli.json("mode=cancel", f"runs=[{third['run_id']}]")
    host.finish(second)
    assert host.gpus_of(fourth) == "1"
    host.finish(first, code=3)
    assert host.gpus_of(later) == "0"
    rows = cli.json("mode=status", "sweep=four")["runs"]
    endings = [("FAILED", "exit code 3"), ("COMPLETED", None), ("CANCELLED", "mode=cancel"), ("RUNNING", None)]
    assert [(row["state"], row["cause"]) for row in rows] == endings
    assert len(list(host.home.glob("*.gpus"))) == 5


def test_a_run_of_several_processes_takes_a_gpu_for_each_and_is_not_passed_by_later_ones(host, cli):
    host.has_gpus(2)
    assert "processes=3 takes 3 GPUs, and rented has 2" in cli.refusal(*ON_THE_HOST, "processes=3")
    (small,), (large,), (later,) = submit(cli), submit(cli, "processes=2"), submit(cli)
    assert states(cli) == ["RUNNING", "PENDING", "PENDING"]
    host.finish(small)
    assert host.gpus_of(large) == "0,1"
    assert row_of(cli, later)["state"] == "PENDING"


def test_a_killed_job_fails_and_frees_its_place_and_so_does_one_whose_supervisor_is_killed(host, cli):
    first, second, third = submit(cli, "-m", "seed=0,1,2")
    host.run(f"kill -9 {pid_of(host, 'bin/[s]tand-in')}")
    host.gpus_of(second)
    assert [row_of(cli, first)[key] for key in ("state", "cause")] == ["FAILED", "killed by signal 9"]
    host.run(f"kill -9 {pid_of(host, '[a]gent.py 1')}")
    assert "supervisor" in ended(cli, second)["cause"]
    host.gpus_of(third)


def test_after_a_reboot_the_process_that_has_the_jobs_pid_is_left_alone(host, cli):
    (row,) = submit(cli)
    pid = pid_of(host, "bin/[s]tand-in")
    host.reboot()
    start = f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; setsid sleep 600 </dev/null &>/dev/null & echo $!"
    assert int(host.run(start)) == pid
    assert cli.json("mode=cancel", f"runs=[{row['run_id']}]")["runs"][0]["state"] == "NODE_FAIL"
    assert pid_of(host, "^sleep 600") == pid


@pytest.mark.parametrize("request_", ["enqueue(", "status("])
def test_a_connection_that_drops_during_a_submission_loses_no_job(host, cli, request_):
    (host.home / "drop").write_text(request_)
    outcome = cli(*ON_THE_HOST, "logger=none", "json=true")
    assert outcome.code == 0 and "Cannot reach rented" in outcome.err
    (host.home / "drop").unlink()
    (row,) = outcome.json["runs"]
    host.gpus_of(row)
    assert states(cli) == ["RUNNING"]


def test_a_job_that_fails_at_its_start_fails_the_command_with_its_cause(host, cli):
    (host.home / "crash").write_text("Traceback (most recent call last):\n  File 'a'\nImportError: no libcuda\n")
    for mode in (["mode=train"], ["mode=benchmark", "policy=scripted:idle"]):
        assert "failed on rented: ImportError: no libcuda" in cli.refusal(*mode, *ON_THE_HOST)


def test_benchmarks_are_queued_followed_cancelled_and_resubmitted(host, cli):
    points = ("-m", "mode=benchmark", "policy=scripted:idle,scripted:dig", "json=true")
    sweep = cli(*points, *ON_THE_HOST).json
    chosen = f"sweep={sweep['sweep']}"
    host.finish(sweep["runs"][0], code=1)
    host.gpus_of(sweep["runs"][1])
    cli.json("mode=cancel", chosen)
    assert [job["state"] for job in cli.json("mode=status", chosen)["jobs"]] == ["FAILED", "CANCELLED"]
    (again,) = cli.json("mode=resubmit", chosen)["runs"]
    assert again["command"] == sweep["runs"][0]["command"]


def test_set_up_lines_choose_the_gpus_and_their_secrets_last_only_as_long_as_the_job(host, cli):
    host.use_stand_in(setup=[f"export MY_API_TOKEN={SECRET}", "export CUDA_VISIBLE_DEVICES=5,6"])
    (row,) = submit(cli)
    assert host.gpus_of(row) == "5"

    def holders():
        files = [file for side in (host.home, cli.output_root, cli.ledger_dir) for file in side.rglob("*")]
        return [file for file in files if file.is_file() and SECRET.encode() in file.read_bytes()]

    (script,) = holders()
    assert script.parents[1].stat().st_mode & 0o077 == 0
    host.finish(row)
    ended(cli, row)
    assert holders() == []


def test_a_new_machine_under_the_same_name_gets_the_checkpoint_that_was_fetched(host, cli):
    (row,) = submit(cli)
    (host.root / "outputs/runs" / row["run_id"] / "model_1.pt").write_text("weights")
    cli.json("mode=sync", f"runs=[{row['run_id']}]")
    host.reboot()
    for folder in (host.root, host.home / ".local"):
        shutil.rmtree(folder)
    assert "no record" in row_of(cli, row)["cause"]
    cli.json("mode=resubmit", f"runs=[{row['run_id']}]")
    assert (host.root / "outputs/runs" / row["run_id"] / "model_1.pt").read_text() == "weights"


def test_the_runs_of_a_deleted_machine_can_be_given_up_but_not_while_it_answers(host, cli):
    (row,) = submit(cli)
    cancel = ("mode=cancel", f"runs=[{row['run_id']}]")
    assert "rented answers" in cli.refusal(*cancel, "host_is_gone=true")
    host.switch_off()
    assert "host_is_gone=true" in cli.refusal(*cancel)
    assert cli.json(*cancel, "host_is_gone=true", "dry_run=true")["runs"][0]["state"] == "RUNNING"
    cli.json(*cancel, "host_is_gone=true")
    document = cli.json("mode=status")
    assert (document["runs"][0]["state"], document["unreachable"], folder_of(row).info().job) == ("CANCELLED", [], None)


def test_a_host_that_cannot_run_jobs_is_refused_with_the_cause_and_no_run_is_left(host, cli):
    host.install("nvidia-smi", "#!/bin/sh\necho 'Driver/library version mismatch'; exit 18\n")
    assert "Driver/library version mismatch" in cli.refusal(*ON_THE_HOST)
    host.use_stand_in(setup="module load cuda")
    assert "module: command not found" in cli.refusal(*ON_THE_HOST)
    host.switch_off()
    assert "Cannot reach rented" in cli.refusal(*ON_THE_HOST)
    assert not cli.output_root.exists()


def test_a_search_gets_its_scores_from_the_host(host, cli):
    result = shutil.copy(Path(__file__).parents[2] / "samples" / "result_v1.json", host.home / "result.json")
    search = ("-m", "hydra/sweeper=optuna", "agent.clip=interval(0.1,0.3)", "hydra.sweeper.n_trials=2")
    rows = submit(cli, *search, "hydra.sweeper.n_jobs=2")
    assert [row["score"] for row in rows] == [read_header(result)["summary"]["success_rate"]] * 2


def test_the_job_of_a_submitter_that_was_killed_before_noting_it_is_found(host, cli):
    (row,) = submit(cli, "sweep=a")
    (point,) = submitted_points(cli.output_root, "a")
    write_submission(point.folder, point.submission.model_copy(update={"array_id": None}))
    find_unnoted_jobs(cli.output_root, "a")
    assert [one.job.job_id for one in submitted_points(cli.output_root, "a")] == [row["job_id"]]
