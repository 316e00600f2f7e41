"""Real training on a host that has no site file: one sweep, through a kill, a reboot and a cancel."""

from types import SimpleNamespace

import pytest

from hardpan.runs.folder import Run
from hardpan.runs.host import array
from tests.builders.cli import Cli
from tests.builders.cluster import TINY, folder_of, iterations_of, wait_until
from tests.builders.host import ON_THE_HOST, ended, rented_host, row_of

pytestmark = pytest.mark.slow

LABEL = "$(touch ~/hit) 'a'; \"b\" é"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    cli = Cli(folder / "my laptop")
    with rented_host(folder) as host, pytest.MonkeyPatch.context() as patch:
        patch.setattr(array, "requirements", lambda: host.offer_this_environment(1))
        points = ("-m", "max_iterations=1000000,3", "save_interval=2", "sweep=pair", f"label={LABEL}")
        submitted = cli(*points, *ON_THE_HOST, *TINY, "threads=1", "json=true")
        assert submitted.code == 0, submitted.err
        endless, short = submitted.json["runs"]
        there = Run(host.root / "outputs/runs" / endless["run_id"])
        logged_at_return, at_first = iterations_of(there), cli.json("mode=status")["runs"]
        (ready,) = host.root.glob("environments/*/ready")
        installed_at = ready.stat().st_mtime_ns

        wait_until(there.checkpoints, "it has saved")
        host.switch_off()
        while_off = cli.json("mode=status")
        host.switch_on()
        after_reboot, saved_at_reboot = cli.json("mode=status")["runs"], max(there.checkpoints())

        cli.json("mode=resubmit", "sweep=pair")
        cli.json("mode=cancel", f"runs=[{endless['run_id']}]")
        cancelled, saved_at_cancel = row_of(cli, endless), max(there.checkpoints())
        queued = Run(host.root / "outputs/runs" / short["run_id"])
        wait_until(lambda: not queued.info().live, "the other point ends")  # cheaper than asking over ssh
        completed = ended(cli, short)
        yield SimpleNamespace(**locals())


def by_id(rows):
    return {row["run_id"]: row for row in rows}


def test_a_submission_returns_once_training_has_begun_and_the_other_point_waits(story):
    assert story.logged_at_return
    assert f"{story.endless['run_id']} has begun to train, on the CPUs" in story.submitted.err
    assert "has no GPU" in story.submitted.err and "without W&B online on rented" in story.submitted.err
    rows = by_id(story.at_first)
    assert [rows[row["run_id"]]["state"] for row in (story.endless, story.short)] == ["RUNNING", "PENDING"]


def test_a_host_that_is_off_is_reported_and_fails_no_run(story):
    rows = story.while_off["runs"]
    assert sorted((row["state"], row["confirmed"]) for row in rows) == [("PENDING", False), ("RUNNING", False)]
    assert "The host rented cannot be reached" in story.while_off["unreachable"][0]


def test_after_a_reboot_running_and_queued_work_is_named_and_goes_on_from_its_checkpoint(story):
    assert [(row["state"], "restarted" in row["cause"]) for row in story.after_reboot] == [("NODE_FAIL", True)] * 2
    assert story.saved_at_cancel > story.saved_at_reboot
    assert iterations_of(story.there) == list(range(1, story.saved_at_cancel + 1))
    (first_log, second_log) = sorted(
        (log for log in story.host.root.glob("outputs/sweeps/pair/*/logs/*.log") if story.there.id in log.read_text()),
        key=lambda log: log.stat().st_mtime,
    )
    assert "Setting up" in first_log.read_text() and "Setting up" not in second_log.read_text()
    assert story.ready.stat().st_mtime_ns == story.installed_at


def test_a_cancelled_run_has_saved_its_last_iteration(story):
    assert [story.cancelled[key] for key in ("state", "cause")] == ["CANCELLED", "mode=cancel"]
    assert story.cancelled["iteration"] == story.saved_at_cancel


def test_a_finished_run_reaches_the_ledger_and_sync_brings_its_checkpoint_and_results(story):
    run = folder_of(story.short)
    assert (story.completed["state"], story.completed["iteration"], run.checkpoints()) == ("COMPLETED", 3, {})
    assert run.id in (story.cli.ledger_dir / "done.md").read_text()
    (batch,) = story.cli.json("mode=sync", f"runs=[{run.id}]")["batches"]
    assert list(run.checkpoints()) == [3]
    assert list(story.cli.output_root.glob("**/benchmark_results_*.json")) and batch.startswith(str(story.folder))


def test_a_label_stays_text(story):
    assert story.there.info().label == LABEL
    assert not (story.host.home / "hit").exists()


def test_a_job_that_was_given_a_gpu_and_cannot_use_it_fails_instead_of_training_on_the_cpus(story):
    story.host.install("nvidia-smi", "#!/bin/sh\necho 99\n")
    assert "This job asked for a GPU" in story.cli.refusal("mode=benchmark", "policy=scripted:idle", *ON_THE_HOST)


def test_a_failed_set_up_shows_its_cause_is_tried_once_for_a_sweep_and_can_be_repeated(story, monkeypatch):
    story.host.has_gpus(2)
    monkeypatch.setattr(array, "requirements", lambda: ["lent==2"])
    said = story.cli.refusal("-m", "seed=0,1", *ON_THE_HOST, *TINY, "sweep=lacking")
    assert "2 of 2 points" in said and "The environment could not be set up" in said and "lent==2" in said
    logs = [log.read_text() for log in story.host.root.glob("outputs/sweeps/lacking/*/logs/*.log")]
    assert sorted("Setting up" in log for log in logs) == [False, True]
    rows = story.cli.json("mode=status", "sweep=lacking")["runs"]
    assert [(row["state"], "lent==2" in row["cause"]) for row in rows] == [("FAILED", True)] * 2
    assert len(list(story.host.root.glob("environments/*/ready"))) == 1
