"""`submission.json`: the points of one Slurm array, each resolved at the moment of submission."""

from typing import Any

from pydantic import AwareDatetime

from hardpan.formats.documents import Format
from hardpan.formats.run import RunId, Stored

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
    name: RunId  # also the name of the Slurm job
    sweep: RunId
    created: AwareDatetime
    cluster: str
    host: str | None
    config_name: str
    config_dirs: tuple[str, ...]  # copies, relative to the submission's folder
    array_id: str | None = None
    points: tuple[Point, ...]  # by array index
