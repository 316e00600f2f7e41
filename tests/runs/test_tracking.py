import json
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hardpan.errors import HardpanError
from hardpan.runs.scalars import read_latest, read_rows
from tests.builders.runs import finished_run, new_run, pages, queued_run, shares, tracked

FULL = "Episode Termination/last_full"


def test_a_run_is_running_inside_the_block_and_completed_after_it(tmp_path):
    run = new_run(tmp_path)
    with tracked(run) as tracker:
        tracker.log(1, {})
        assert (run.info().state, run.info().device) == ("RUNNING", "cpu")
        assert run.id in pages(tmp_path / "ledger")["running.md"]
    assert (run.info().state, run.info().iteration) == ("COMPLETED", 1)
    assert run.id not in pages(tmp_path / "ledger")["running.md"]
    assert run.id in pages(tmp_path / "ledger")["done.md"]


@pytest.mark.parametrize(
    ("error", "state", "cause"),
    [
        (ValueError("bad\nmore"), "FAILED", "ValueError: bad"),
        (KeyboardInterrupt(), "CANCELLED", "Ctrl-C"),
        (SystemExit(3), "FAILED", "SystemExit: 3"),
        (RuntimeError("CUDA out of memory."), "FAILED", "CUDA_VISIBLE_DEVICES=1, SLURM_JOB_GPUS=3)"),
    ],
)
def test_an_error_is_recorded_and_passed_on(tmp_path, monkeypatch, error, state, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("SLURM_JOB_GPUS", "3")
    run = new_run(tmp_path)
    with pytest.raises(type(error)), tracked(run):
        raise error
    assert run.info().state == state
    assert run.info().cause.endswith(cause)


def test_a_chosen_ending_holds_through_an_exit(tmp_path):
    run = new_run(tmp_path)
    with pytest.raises(SystemExit), tracked(run) as tracker:
        tracker.end_as("REQUEUED", "time limit")
        sys.exit(-1)
    assert (run.info().state, run.info().cause) == ("REQUEUED", "time limit")


def test_a_second_trainer_is_refused_and_changes_nothing(tmp_path):
    run = new_run(tmp_path)
    with tracked(run):
        before = run.info()
        with pytest.raises(HardpanError, match="Another process is training"), tracked(run):
            pass
        assert run.info() == before


def test_a_run_that_has_just_logged_on_another_host_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "node7")
    run = finished_run(tmp_path)
    run.set_state("RUNNING")
    monkeypatch.undo()
    with pytest.raises(HardpanError, match="was training on node7"), tracked(run):
        pass


def test_a_queued_run_belongs_to_its_job_until_that_has_ended(tmp_path, monkeypatch):
    run = queued_run(tmp_path, "12_3")
    with pytest.raises(HardpanError, match="PENDING as job 12_3"), tracked(run):
        pass
    with monkeypatch.context() as in_job:
        in_job.setenv("SLURM_ARRAY_JOB_ID", "12")
        in_job.setenv("SLURM_ARRAY_TASK_ID", "3")
        with tracked(run):
            assert run.info().job.job_id == "12_3"
    with tracked(run):
        assert run.info().job is None


def test_a_resumed_run_has_each_iteration_once_in_the_file_and_in_tensorboard(tmp_path):
    run = finished_run(tmp_path, "logger=tensorboard", rows=[{FULL: share} for share in (0.125, 0.25, 0.5, 0.75)])
    with run.metrics_path.open("a") as file:
        file.write('{"format": 1, "kind": "metrics", "iteration": 5, "Episo')
    with tracked(run) as tracker:
        tracker.log(3, {FULL: np.float32(1)})
    expected = [(1, 0.125), (2, 0.25), (3, 1.0)]
    lines = map(json.loads, run.metrics_path.read_text().splitlines())
    assert [(row["iteration"], row[FULL]) for row in lines] == expected
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars(FULL)] == expected


def test_what_was_not_measured_is_left_out_and_the_latest_shares_are_the_last_measured(tmp_path):
    run = finished_run(tmp_path, rows=[shares(full=0.5), {FULL: None, "Loss/value": float("nan"), "x": 0}])
    assert read_rows(run.metrics_path)[1] == {"iteration": 2, "x": 0}
    assert read_latest(run.metrics_path) == {"iteration": 2, "x": 0, FULL: 0.5}
    assert not (run.path / "tensorboard").exists()


def test_a_smoke_run_leaves_no_ledger_entry_and_no_wandb_run(tmp_path):
    run = finished_run(tmp_path, "smoke=true", "logger=wandb")
    assert run.info().state == "COMPLETED"
    assert not (tmp_path / "ledger").exists()
    assert not (run.path / "wandb").exists()


def test_an_unwritable_ledger_or_scalars_file_does_not_stop_training(tmp_path, caplog):
    (tmp_path / "ledger").write_text("a file where the folder should be")
    run = new_run(tmp_path)
    with tracked(run) as tracker:
        tracker.log(1, {})
        run.metrics_path.unlink()
        run.metrics_path.mkdir()
        tracker.log(2, {})
        tracker.log(3, {})
    assert (run.info().state, run.info().iteration) == ("COMPLETED", 3)
    assert "The ledger was not updated" in caplog.text
    assert caplog.text.count("scalars are being lost") == 1
