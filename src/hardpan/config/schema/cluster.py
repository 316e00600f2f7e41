"""Where a command runs, and what it asks of Slurm."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hardpan.config.schema.base import Positive, Section
from hardpan.config.schema.units import GIGABYTE
from hardpan.errors import HardpanError

_WITH_UNITS = re.compile(
    r"(?:(?P<d>\d+(?:\.\d+)?)d)?(?:(?P<h>\d+(?:\.\d+)?)h)?(?:(?P<m>\d+(?:\.\d+)?)m(?:in)?)?(?:(?P<s>\d+)s)?"
)
_AS_CLOCK = re.compile(r"(?:(?P<d>\d+)-)?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST = 366 * 1440  # [min]


def minutes_of(duration: str) -> int:
    """Rounded up, as Slurm does. `24` and `10:00` are refused, since Slurm would read both as minutes."""
    match = _WITH_UNITS.fullmatch(duration.replace(" ", "").lower()) or _AS_CLOCK.fullmatch(duration)
    if not match:
        raise ValueError("needs a unit, as in 24h, 90m or 2d, or the form H:MM:SS")
    seconds = sum(float(amount) * _SECONDS[unit] for unit, amount in match.groupdict().items() if amount)
    if not 0 < seconds <= _LONGEST * 60:
        raise ValueError("must lie between one minute and one year")
    return math.ceil(round(seconds) / 60) or 1


def _readable(duration: str) -> str:
    minutes_of(duration)
    return duration


Duration = Annotated[str, AfterValidator(_readable)]
SlurmName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
HostName = Annotated[str, Field(pattern=r"^\w[\w.@-]*$")]  # as ssh takes it, and never as an option


class Partition(Section):
    max_time: Duration = Field(description="its longest time limit")
    max_gpus: Annotated[int, Field(ge=0)] = Field(description="on one of its nodes")


class ClusterConfig(Section):
    """Where a command runs, and what it asks for there."""

    scheduler: Literal["none", "slurm", "host"] = Field(description="what starts the jobs; none runs them here")
    host: HostName | None = Field(default=None, description="the machine of cluster=host, as ssh names it")
    partition: SlurmName | None = Field(description="as in sbatch; null is the site's default")
    time: Duration = Field(description="the time limit, as 24h, 90m, 1d12h or H:MM:SS")
    nodes: Annotated[int, Field(ge=1, le=256)] = Field(default=1, description="over which a run's processes are spread")
    gpus: Annotated[int, Field(ge=0, le=16)] = Field(description="for each run; 0 trains on CPUs")
    gpu_type: SlurmName | None = Field(description="as Slurm names it")
    cpus: Annotated[int, Field(ge=1, le=1024)] | None = Field(
        description="for each run; null takes those that come with its GPUs"
    )
    memory_per_cpu_gb: Annotated[Positive, Field(le=1024), GIGABYTE(0.05, 200)] | None = Field(
        description="null leaves it to the site"
    )
    constraint: Annotated[str, Field(pattern=r"^[\w.&|,+*\[\]-]+$")] | None = Field(description="as in sbatch")
    qos: SlurmName | None = Field(description="as in sbatch")
    runs_per_node: Annotated[int, Field(ge=1, le=64)] = Field(
        default=1, description="points of a sweep that share a job"
    )
    max_parallel: Annotated[int, Field(ge=1)] = Field(description="jobs of one sweep that run at once")
    max_requeues: Annotated[int, Field(ge=0, le=100)] = Field(description="after time limits and pre-emptions together")
    warning_seconds: Annotated[int, Field(ge=1, le=3600)] = Field(
        description="before the time limit, when a run is told to save"
    )
    short_time: Duration = Field(description="real training with this limit or less gets a warning")
    smoke_time: Duration = Field(description="the longest limit under smoke=true")
    smoke_gate: bool = Field(description="run a local smoke test before each real submission")

    cpus_per_gpu: Annotated[int, Field(ge=1)] | None = Field(description="how many the site grants with each GPU")
    whole_node_gpus: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="a node's, at a site that bills whole nodes"
    )
    gpu_types: tuple[SlurmName, ...] = Field(description="the site's; any other gets a warning")
    partitions: dict[SlurmName, Partition] = Field(description="the site's, with their limits")

    @property
    def cpu_count(self) -> int:
        return self.cpus or (self.cpus_per_gpu or 1) * self.gpus or 1

    def minutes(self, smoke: bool) -> int:
        return min(minutes_of(self.time), minutes_of(self.smoke_time)) if smoke else minutes_of(self.time)

    def per_job(self, points: int) -> int:
        """How many points of an array share a job, and so a node."""
        room = self.whole_node_gpus // self.gpus if self.whole_node_gpus and self.gpus else points
        return 1 if self.scheduler == "host" else max(1, min(self.runs_per_node, points, room))

    def for_processes(self, processes: int, smoke: bool) -> "ClusterConfig":
        """With the GPUs and CPUs that a run takes on each of its nodes. One GPU means one for each process."""
        local, left_over = divmod(processes, self.nodes)
        if self.nodes > 1 and self.scheduler != "slurm":
            raise HardpanError(f"cluster.nodes={self.nodes} needs Slurm. Elsewhere, start each node with torchrun.")
        if left_over:
            raise HardpanError(f"processes={processes} cannot be spread evenly over cluster.nodes={self.nodes}.")
        if processes == 1:
            return self
        if 1 < self.gpus < local:
            raise HardpanError(f"cluster.gpus={self.gpus} is too few for {local} processes on a node. Leave it out.")
        cpus = local * (self.cpus or (self.gpus and self.cpus_per_gpu) or 1)
        changes = {"gpus": self.gpus and max(self.gpus, local), "cpus": cpus}
        node = self.model_copy(update=changes | ({"runs_per_node": 1} if self.nodes > 1 else {}))
        try:
            node.check_grantable(smoke)
            if self.whole_node_gpus and node.gpus > self.whole_node_gpus:
                raise ValueError(f"a node has {self.whole_node_gpus} GPUs")
        except ValueError as error:
            raise HardpanError(f"processes={processes} on cluster.nodes={self.nodes} do not fit: {error}.") from None
        return node

    def check_grantable(self, smoke: bool) -> None:
        """Raise ValueError for a request that the preset says its site cannot grant. Names are for Slurm to judge."""
        if self.host and self.scheduler == "slurm":
            raise ValueError("cluster.host is for cluster=host. The site file names the login node of a Slurm cluster")
        if self.cpus_per_gpu and self.gpus and self.cpu_count > self.cpus_per_gpu * self.gpus:
            raise ValueError(f"cluster.cpus={self.cpus} is more than the {self.cpus_per_gpu} that come with each GPU")
        if self.partition is None or self.partition not in self.partitions:
            return
        limits = self.partitions[self.partition]
        fitting = [
            name
            for name, other in self.partitions.items()
            if self.gpus <= other.max_gpus and self.minutes(smoke) <= minutes_of(other.max_time)
        ]
        advice = f"This fits cluster.partition={' or '.join(fitting)}" if fitting else "No partition here grants it"
        if self.gpus > limits.max_gpus:
            has = f"at most {limits.max_gpus} GPUs a node" if limits.max_gpus else "no GPUs"
            raise ValueError(f"cluster.gpus={self.gpus}, but partition '{self.partition}' has {has}. {advice}")
        if self.partition not in fitting:
            allowed = f"partition '{self.partition}' allows {limits.max_time}"
            raise ValueError(f"cluster.time={self.time}, but {allowed}. {advice}")
