import subprocess

import pytest

from hardpan.runs.slurm.fate import fate_of


@pytest.mark.parametrize(
    ("described", "restarts", "state"),
    [
        ("JobState=RUNNING Reason=None Restarts=0 PreemptTime=None", 0, "REQUEUED"),
        ("JobState=RUNNING Reason=None Restarts=2 PreemptTime=None", 2, "TIMEOUT"),
        ("JobState=RUNNING Reason=None Restarts=1 PreemptTime=2026-01-01T00:00:00", 1, "REQUEUED"),
        ("JobState=RUNNING Reason=None Restarts=2 PreemptTime=2026-01-01T00:00:00", 2, "PREEMPTED"),
        ("JobState=COMPLETING Reason=BeginTime Restarts=1", 0, "REQUEUED"),
        ("JobState=COMPLETING Reason=TimeLimit Restarts=0", 0, "TIMEOUT"),
        ("JobState=COMPLETING Reason=None Restarts=0", 0, "CANCELLED"),
        ("", 0, "CANCELLED"),
    ],
)
def test_a_job_requeues_a_bounded_number_of_times_and_never_after_a_cancel(monkeypatch, described, restarts, state):
    monkeypatch.setenv("SLURM_RESTART_COUNT", str(restarts))
    monkeypatch.setattr(
        "hardpan.runs.slurm.fate.shell_on", lambda host: lambda words: subprocess.CompletedProcess(words, 0, described)
    )
    fate = fate_of("7_0", "SIGTERM", max_requeues=2)
    assert fate.state == state
