import shutil
from datetime import timedelta
from pathlib import Path
from subprocess import CompletedProcess

from hardpan.runs.jobs import remote
from hardpan.runs.jobs.submissions import SubmittedPoint, read_submission, submitted_points, write_submission

SAMPLE = Path(__file__).parents[2] / "samples" / "submission"


def test_a_stored_submission_of_format_1_opens():
    point = SubmittedPoint(SAMPLE, read_submission(SAMPLE), 0)
    assert (point.job.job_id, point.job.name, point.job.log) == (
        "41_0",
        "pair.9a14",
        "sweeps/pair/pair.9a14/logs/41_0.log",
    )
    assert point.document()["batch_dir"].endswith("fee_benchmarks/a")


def test_a_resubmitted_point_is_known_by_its_latest_accepted_job(tmp_path):
    first = read_submission(SAMPLE)
    for hours, (name, array_id) in enumerate([("pair.c", "41"), ("pair.b", "57"), ("pair.a", None)]):
        changes = {"name": name, "array_id": array_id, "created": first.created + timedelta(hours=hours)}
        write_submission(tmp_path / "sweeps" / "pair" / name, first.model_copy(update=changes))
    assert [point.job.job_id for point in submitted_points(tmp_path, "pair")] == ["57_0"]


def test_a_submission_of_format_1_is_resubmitted(cli, monkeypatch):
    shutil.copytree(SAMPLE, cli.output_root / "sweeps/pair/pair.9a14")
    row = "41_0|pair.9a14|FAILED|1:0|2026-12-25T06:46:30|None|2026-12-25T06:47:00|0|0|node"
    monkeypatch.setattr(remote, "shell_on", lambda host: lambda words: CompletedProcess(words, 0, row, ""))
    again = cli.json("mode=resubmit", "sweep=pair", "dry_run=true")
    assert [run["command"] for run in again["runs"]] == [read_submission(SAMPLE).points[0].command]
    assert "#SBATCH --array=0-0%1" in again["script"]
