"""The folder of a submission: `output_root/sweeps/<sweep>/<name>/`, with its points, code, script and logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime

from hardpan.config import Config, stored_config
from hardpan.errors import HardpanError
from hardpan.output import as_plain_data
from hardpan.runs.folder import Run, runs_folder
from hardpan.runs.info import Job, RunId, Stored
from hardpan.runs.jobs.schedulers import ask
from hardpan.runs.references import select_runs
from hardpan.storage.documents import Format, read_json, read_model, write_json

SWEEPS = "sweeps"
SUBMISSION = Format("submission", version=1, max_megabytes=256)
JOB_DOCUMENT = Format("job_document", version=1, max_megabytes=16)


class Point(Stored):
    point_id: str  # stays the same when the point is submitted again
    run_id: RunId | None  # None for a mode that makes no run
    command: str
    overrides: tuple[str, ...]
    config: dict[str, Any]
    paths: dict[str, str]  # dotted keys of the config, with the paths that stand for them where the job runs


class Submission(Stored):
    name: RunId  # also the name of its jobs
    sweep: RunId
    created: AwareDatetime
    cluster: str
    scheduler: Literal["slurm", "host"] = "slurm"
    host: str | None
    config_name: str
    config_dirs: tuple[str, ...]  # copies, relative to the submission's folder
    array_id: str | None = None
    per_job: int = 1  # consecutive points that share a task of the array
    points: tuple[Point, ...]


@dataclass(frozen=True)
class SubmittedPoint:
    folder: Path
    submission: Submission
    index: int

    @property
    def point(self) -> Point:
        return self.submission.points[self.index]

    def config(self) -> Config:
        """It composes from the copies that were made of its config folders."""
        copies = [str(self.folder / copy) for copy in self.submission.config_dirs]
        origin = {"config_dirs": copies, "config_name": self.submission.config_name}
        return stored_config(self.point.config | origin, self.folder / "submission.json")

    def run_in(self, output_root: Path) -> Run | None:
        """None for a mode that makes no run."""
        return Run(runs_folder(output_root) / self.point.run_id) if self.point.run_id else None

    @property
    def job(self) -> Job:
        submission, packed = self.submission, self.submission.per_job > 1
        job_id = f"{submission.array_id}_{self.index // submission.per_job}"
        log = f"{job_id}.{self.index}.log" if packed else f"{job_id}.log"
        return Job(
            job_id=job_id,
            name=submission.name,
            cluster=submission.cluster,
            submitted=submission.created,
            scheduler=submission.scheduler,
            host=submission.host,
            log=f"{relative_folder(submission.sweep, submission.name)}/logs/{log}",
            point=self.index if packed else None,
            withdrawn=packed and self.cancel_mark.exists(),
        )

    @property
    def cancel_mark(self) -> Path:
        """It tells a job that it is cancelled, and keeps the batch script from starting it."""
        return self.folder / "logs" / f"{self.index}.cancelled"

    @property
    def start_mark(self) -> Path:
        """On a host, a point that makes no run writes this once it has its packages and its device."""
        return self.folder / "logs" / f"{self.index}.begun"

    def pack(self) -> list["SubmittedPoint"]:
        """The points of its job."""
        size = self.submission.per_job
        indices = range(len(self.submission.points))[self.index - self.index % size :][:size]
        return [replace(self, index=index) for index in indices]

    @property
    def document_path(self) -> Path:
        return self.folder / "documents" / f"{self.index}.json"

    def save_document(self, document: dict[str, Any]) -> None:
        """Keep what the job's mode would have printed under `json=true`."""
        write_json(self.document_path, JOB_DOCUMENT, {"document": as_plain_data(document)})

    def document(self) -> dict[str, Any]:
        return dict(read_json(self.document_path, JOB_DOCUMENT)["document"]) if self.document_path.is_file() else {}


def relative_folder(sweep: str, name: str) -> str:
    return f"{SWEEPS}/{sweep}/{name}"


def read_submission(folder: Path) -> Submission:
    return read_model(folder / "submission.json", SUBMISSION, Submission)


def write_submission(folder: Path, submission: Submission) -> None:
    write_json(folder / "submission.json", SUBMISSION, submission.model_dump(mode="json"), indent=None)


def submitted_points(output_root: Path, sweep: str) -> list[SubmittedPoint]:
    """The latest submission of each of a sweep's points. Empty for a sweep that ran locally."""
    folders = [file.parent for file in (output_root.absolute() / SWEEPS / sweep).glob("*/submission.json")]
    submissions = sorted(((read_submission(folder), folder) for folder in folders), key=lambda pair: pair[0].created)
    latest = {
        point.point_id: SubmittedPoint(folder, submission, index)
        for submission, folder in submissions
        for index, point in enumerate(submission.points)
        if submission.array_id
    }
    return list(latest.values())


def points_without_runs(output_root: Path, sweep: str) -> list[SubmittedPoint]:
    return [one for one in submitted_points(output_root, sweep) if one.point.run_id is None]


def point_of(job: Job, output_root: Path) -> SubmittedPoint | None:
    """The point that a job was submitted for. None once its submission's folder has been deleted."""
    folder = (output_root.absolute() / job.log).parents[1] if job.log else None
    if folder is None or not (folder / "submission.json").is_file():
        return None
    index = int(job.job_id.partition("_")[2]) if job.point is None else job.point
    return SubmittedPoint(folder, read_submission(folder), index)


@dataclass(frozen=True)
class Selection:
    runs: list[Run]
    other_points: list[SubmittedPoint]
    """Such as those of a sweep of benchmarks."""

    def other_states(self) -> list[tuple[SubmittedPoint, str]]:
        """A job that its scheduler does not know yet is PENDING."""
        states = []
        for place in {(point.submission.scheduler, point.submission.host) for point in self.other_points}:
            hosted = [one for one in self.other_points if (one.submission.scheduler, one.submission.host) == place]
            verdicts = ask([point.job for point in hosted])
            states += [(point, v.state if v else "PENDING") for point, v in zip(hosted, verdicts, strict=True)]
        return states


def select_jobs(output_root: Path, runs: Sequence[str] | None, sweep: str | None) -> Selection:
    if not runs and not sweep:
        raise HardpanError("Say which runs: runs=[A,B] or sweep=NAME. mode=status lists them.")
    others = points_without_runs(output_root, sweep) if sweep else []
    if others:
        return Selection(select_runs(output_root, runs, None) if runs else [], others)
    return Selection(select_runs(output_root, runs, sweep), [])
