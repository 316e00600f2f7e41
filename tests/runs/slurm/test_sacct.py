"""The sample is what Slurm 22.05.8 printed for jobs whose names say what was done to them."""

import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardpan.errors import HardpanError
from hardpan.runs.info import Job
from hardpan.runs.slurm.sacct import ask_sacct, parse_rows, verdict_on

SAMPLE = (Path(__file__).parents[2] / "samples" / "sacct" / "slurm_22_05.txt").read_text()
SUBMITTED = datetime(2026, 12, 25, 5, 4, tzinfo=UTC)
LATER = SUBMITTED + timedelta(minutes=3)
SEEDED = settings(derandomize=True, max_examples=100, database=None, deadline=None)

STATES = {
    ("1", "ok"): "COMPLETED",
    ("3", "fail"): "FAILED",
    ("7", "timeout"): "TIMEOUT",
    ("2_0", "array"): "COMPLETED",
    ("2_1", "array"): "FAILED",
    ("12", "cancel-running"): "CANCELLED",
    ("13", "requeue"): "COMPLETED",
    ("15", "toolong"): "PENDING",
    ("28", "cancel-pending"): "CANCELLED",
    ("30", "requeue-held"): "PENDING",
    ("31", "running"): "RUNNING",
    ("20_1", "throttled"): "RUNNING",
    ("20_9", "throttled"): "PENDING",
    ("21_21", "sparse"): "PENDING",
    ("22_8", "stepped"): "PENDING",
    ("23_15", "stepped-throttled"): "PENDING",
    ("24_961", "long-sparse"): "PENDING",
    ("25_4", "cancel-pending-array"): "CANCELLED",
    ("26_2", "cancel-part-of-range"): "PENDING",
    ("26_4", "cancel-part-of-range"): "CANCELLED",
    ("27_3", "cancel-throttled"): "CANCELLED",
    ("29_1", "requeue-array"): "COMPLETED",
}


def verdict(job_id, name, text=SAMPLE, submitted=SUBMITTED, moment=LATER):
    return verdict_on(Job(job_id=job_id, name=name, cluster="slurm", submitted=submitted), parse_rows(text), moment)


def row(job_id, state, name="job", submit=SUBMITTED, end="Unknown"):
    return f"{job_id}|{name}|{state}|0:0|{submit:%Y-%m-%dT%H:%M:%S}|Unknown|{end}|00:00:00|00:10:00|None assigned\n"


@pytest.mark.parametrize(("job", "state"), STATES.items())
def test_each_form_of_row_gives_its_jobs_state(job, state):
    assert verdict(*job).state == state


def test_an_exit_code_is_told_from_a_signal():
    details = [verdict(*job).detail for job in (("3", "fail"), ("4", "killed"), ("7", "timeout"))]
    assert details == ["exit code 3", "killed by signal 9", None]


def test_an_id_that_another_job_has_had_is_not_mistaken_for_ours():
    month = timedelta(days=30)
    before, since = (row("5", "FAILED", submit=SUBMITTED + shift) for shift in (-month, month))
    assert verdict("1", "another name") is None
    assert verdict("5", "job", before + since) is None
    assert verdict("5", "job", before + row("5", "COMPLETED") + since).state == "COMPLETED"


def test_a_job_is_followed_through_days_of_requeues():
    starts = [SUBMITTED + timedelta(days=3 * attempt) for attempt in range(3)]
    requeues = [row("5", "REQUEUED", submit=starts[n], end=f"{starts[n + 1]:%Y-%m-%dT%H:%M:%S}") for n in (0, 1)]
    assert verdict("5", "job", "".join(requeues) + row("5", "RUNNING", submit=starts[2])).state == "RUNNING"


def test_a_task_without_a_row_is_not_called_cancelled_while_there_is_doubt():
    assert verdict("5_3", "job", "") is None
    assert verdict("5_3", "job", row("5_0", "RUNNING"), moment=SUBMITTED + timedelta(seconds=1)) is None
    assert verdict("5_90", "job", row("5_[0-1,4,9,1...]", "PENDING")) is None


def test_an_end_is_final_only_once_the_job_can_no_longer_be_requeued():
    assert not verdict("1", "ok").final
    assert verdict("1", "ok", moment=LATER + timedelta(hours=1)).final
    assert not verdict("31", "running", moment=LATER + timedelta(hours=1)).final


@pytest.mark.parametrize("exit_code", [0, 1])
def test_an_error_is_not_taken_for_an_empty_answer(exit_code):
    def shell(arguments):
        return subprocess.CompletedProcess(arguments, exit_code, "", "sacct: error: Connection refused\n")

    with pytest.raises(HardpanError, match="Connection refused"):
        ask_sacct([Job(job_id="1", name="job", cluster="slurm")], shell)


@SEEDED
@given(st.permutations(SAMPLE.splitlines()), st.sampled_from(["\n", "\r\n"]), st.text())
def test_the_order_of_rows_line_ends_and_a_banner_change_nothing(lines, line_end, banner):
    rows = parse_rows(line_end.join([banner, *lines]))
    for (job_id, name), state in STATES.items():
        assert (
            verdict_on(Job(job_id=job_id, name=name, cluster="slurm", submitted=SUBMITTED), rows, LATER).state == state
        )


@SEEDED
@given(
    spans=st.lists(st.tuples(st.integers(0, 40), st.integers(0, 20), st.integers(1, 5)), min_size=1, max_size=5),
    throttle=st.sampled_from(["", "%2"]),
    name=st.text("ab |_[]", min_size=1),
    task=st.integers(0, 60),
)
def test_a_range_holds_exactly_its_tasks_under_any_name(spans, throttle, name, task):
    written = ",".join(f"{first}-{first + length}:{step}" if length else str(first) for first, length, step in spans)
    listed = any(first <= task <= first + length and (task - first) % step == 0 for first, length, step in spans)
    text = row(f"5_[{written}{throttle}]", "PENDING", name)
    assert verdict(f"5_{task}", name, text).state == ("PENDING" if listed else "CANCELLED")


@SEEDED
@given(st.sampled_from(SAMPLE.splitlines()), st.integers(0, 120), st.text("0123456789|_[]-:%,.TZ+ é", max_size=8))
def test_a_garbled_row_is_read_or_skipped_and_spoils_no_other(line, place, noise):
    garbled = line[:place] + noise + line[place + len(noise) :]
    assert parse_rows(f"{garbled}\n{SAMPLE}")[-len(SAMPLE.splitlines()) :] == parse_rows(SAMPLE)


def packed_rows(attempts, step):
    """Rows in the form that Slurm 22.05 prints. Each is a state, an exit code, and the minutes of its start and end."""

    def row(job_id, name, state, code, start, end):
        began, ended = (f"2026-12-25T05:0{minute}:00" if minute else "Unknown" for minute in (start, end))
        return f"{job_id}|{name}|{state}|{code}|{began}|{began}|{ended}|00:00:00||node"

    neighbour = row("9_0.0", "pack.0", "RUNNING", "0:0", 4, None)
    own = [row("9_0.1", "pack.1", *step)] if step else []
    return parse_rows("\n".join([*(row("9_0", "pack", *attempt) for attempt in attempts), neighbour, *own]))


RUNNING = [("RUNNING", "0:0", 4, None)]
REQUEUED = [("REQUEUED", "0:0", 4, 6), ("PENDING", "0:0", 6, None)]


@pytest.mark.parametrize(
    ("attempts", "step", "state", "detail"),
    [
        (RUNNING, None, "RUNNING", None),
        (RUNNING, ("COMPLETED", "0:0", 4, 5), "COMPLETED", None),
        (RUNNING, ("OUT_OF_MEMORY", "0:0", 4, 5), "OUT_OF_MEMORY", None),
        (RUNNING, ("CANCELLED", "0:11", 4, 5), "FAILED", "killed by signal 11"),
        (RUNNING, ("FAILED", "75:0", 4, 5), "RUNNING", None),
        (REQUEUED, ("CANCELLED", "0:0", 4, 6), "PENDING", None),
        (REQUEUED, ("CANCELLED", "0:9", 4, 5), "FAILED", "killed by signal 9"),
        ([("FAILED", "1:0", 4, 6)], ("COMPLETED", "0:0", 4, 6), "COMPLETED", None),
        ([("COMPLETED", "0:0", 4, 6)], ("FAILED", "1:0", 4, 5), "FAILED", "exit code 1"),
        ([("TIMEOUT", "0:0", 4, 6)], ("FAILED", "75:0", 4, 5), "TIMEOUT", None),
        ([("FAILED", "1:0", 4, 6)], None, "FAILED", "its job ended before it started: see 9_0.log beside its log"),
    ],
)
def test_a_point_shares_its_jobs_state_until_its_own_step_ends_by_itself(attempts, step, state, detail):
    job = Job(job_id="9_0", name="pack", cluster="slurm", submitted=SUBMITTED, point=1)
    verdict = verdict_on(job, packed_rows(attempts, step), LATER)
    assert (verdict.state, verdict.detail) == (state, detail)
