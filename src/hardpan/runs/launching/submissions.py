"""The folder of a submission: `output_root/sweeps/<sweep>/<name>/`, with its points, code, script and logs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardpan.config import Config, stored_config
from hardpan.formats.documents import read_json, read_model, write_json
from hardpan.formats.run import Job
from hardpan.formats.submission import JOB_DOCUMENT, SUBMISSION, Point, Submission

SWEEPS = "sweeps"


@dataclass(frozen=True)
class SubmittedPoint:
    folder: Path
    submission: Submission
    index: int

    @property
    def point(self) -> Point:
        return self.submission.points[self.index]

    def config(self) -> Config:
        return stored_config(self.point.config, self.folder / "submission.json")

    @property
    def job(self) -> Job:
        submission, job_id = self.submission, f"{self.submission.array_id}_{self.index}"
        return Job(
            job_id=job_id,
            name=submission.name,
            cluster=submission.cluster,
            submitted=submission.created,
            host=submission.host,
            log=f"{relative_folder(submission.sweep, submission.name)}/logs/{job_id}.log",
        )

    @property
    def document_path(self) -> Path:
        return self.folder / "documents" / f"{self.index}.json"

    def save_document(self, document: dict[str, Any]) -> None:
        """Keep what the job's mode would have printed under `json=true`."""
        write_json(self.document_path, JOB_DOCUMENT, {"document": document})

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


def point_of(job: Job, output_root: Path) -> SubmittedPoint | None:
    """The point that a job was submitted for. None once its submission's folder has been deleted."""
    folder = (output_root.absolute() / job.log).parents[1] if job.log else None
    if folder is None or not (folder / "submission.json").is_file():
        return None
    return SubmittedPoint(folder, read_submission(folder), int(job.job_id.partition("_")[2]))
