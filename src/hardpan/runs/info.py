"""`run.json`: how a run was started, and what has become of it."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from hardpan.storage.documents import Format

RUN = Format("run", version=1, max_megabytes=16)
RUN_CONFIG = Format("config", version=1, max_megabytes=1)

# States are Slurm's words, for local runs too. Any other word means that the run has ended.
LIVE_STATES = frozenset(
    {
        "PENDING",
        "CONFIGURING",
        "RUNNING",
        "COMPLETING",
        "REQUEUED",
        "REQUEUE_HOLD",
        "REQUEUE_FED",
        "RESIZING",
        "SIGNALING",
        "STAGE_OUT",
        "STOPPED",
        "SUSPENDED",
    }
)

RunId = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.-]*$")]


def now() -> datetime:
    return datetime.now(UTC)


class Stored(BaseModel):
    """Part of a stored file. Unknown keys are skipped, so adding one needs no new format number."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Code(Stored):
    """The code that ran. Outside a git repository there is no commit."""

    commit: str | None = None
    branch: str | None = None
    diff: str = ""
    left_out: tuple[str, ...] = ()  # changed files for which the diff had no room


class Job(Stored):
    job_id: str  # "12", or "12_3" for a task of an array
    name: str  # Slurm reuses ids, so a job is known by its id and name together
    cluster: str
    submitted: AwareDatetime = Field(default_factory=now)
    scheduler: Literal["slurm", "host"] = "slurm"
    host: str | None = None  # where its scheduler is reached over ssh
    log: str | None = None  # relative to `output_root`
    point: int | None = None  # its index in the submission, where several points share the job as its steps
    withdrawn: bool = False  # this point was cancelled, whatever becomes of the job that it shares
    settled: bool = False  # its scheduler has reported its end, and need not be asked again


class Attempt(Stored):
    """One process that trained in the folder. A resume or a requeue adds another."""

    started: AwareDatetime
    command: str
    host: str
    commit: str | None = None  # None in a job, whose code is the snapshot that `code` describes
    pid: int
    device: str
    slurm_job_id: str | None  # or that of a job on a host
    slurm_job_gpus: str | None
    cuda_visible_devices: str | None


class WandbRun(Stored):
    path: str  # entity/project/id, as W&B's API takes it
    url: str


class BenchmarkFailure(Stored):
    """The benchmark that closes training failed, wholly or in some cases."""

    at: AwareDatetime = Field(default_factory=now)
    cause: str
    command: str  # that repeats it
    cases: tuple[str, ...]  # that failed, or were never reached
    iteration: int = 0  # of the checkpoint


class RunInfo(Stored):
    run_id: RunId
    created: AwareDatetime
    created_on: str | None = None  # the host
    label: str | None
    purpose: str | None
    sweep: str | None
    swept: dict[str, str] = Field(default_factory=dict)  # the values that the sweeper chose for it
    smoke: bool
    command: str
    parent: str | None  # the checkpoint whose weights it started from
    task: str
    outcomes: dict[str, str] = Field(default_factory=dict)  # with their kinds; empty for a shipped task
    seed: int
    departures: dict[str, Any]  # what differs from the defaults
    soil_mixture: dict[str, float]
    out_of_distribution: bool
    max_iterations: int | None
    versions: dict[str, str]
    device: str | None = None
    state: str
    state_since: AwareDatetime
    cause: str | None = None
    iteration: int | None = None  # when the state last changed
    benchmark_failure: BenchmarkFailure | None = None
    job: Job | None = None
    wandb: WandbRun | None = None
    attempts: tuple[Attempt, ...] = ()
    code: Code

    @property
    def live(self) -> bool:
        return self.state in LIVE_STATES
