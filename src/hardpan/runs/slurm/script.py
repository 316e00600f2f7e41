"""The batch script of an array. submitit writes it; the jobs read plain JSON, and no pickles."""

import math
import shlex
import sys
from pathlib import Path, PurePath
from typing import Any

from submitit import SlurmExecutor

from hardpan.config import Config
from hardpan.config.own_modules import ALLOW_VARIABLE, allowed_modules
from hardpan.runs.slurm.site import Site

# Relative to the submission's folder, so that none of the user's paths stands in an #SBATCH line.
LOG_PATTERN = "logs/%A_%a.log"


class _ScriptWriter(SlurmExecutor):
    @classmethod
    def affinity(cls) -> int:
        """Slurm may be on another host, so its absence here is no error."""
        return 1

    def array_script(self, command: str, points: int) -> str:
        self.parameters["map_count"] = points
        return self._make_submission_file_text(command, uid="")


def batch_script(cfg: Config, site: Site, name: str, folder: PurePath, points: int) -> str:
    """`folder` is the submission's folder as the cluster sees it."""
    cluster, minutes = cfg.cluster, cfg.cluster.minutes(cfg.smoke)
    gpus: Any = f"{cluster.gpu_type}:{cluster.gpus}" if cluster.gpu_type else cluster.gpus
    memory = cluster.memory_per_cpu_gb
    writer = _ScriptWriter(Path(folder))
    writer.update_parameters(
        job_name=name,
        account=site.account,
        partition=cluster.partition,
        qos=cluster.qos,
        constraint=cluster.constraint,
        time=minutes,
        ntasks_per_node=1,
        cpus_per_task=cluster.cpu_count,
        gpus_per_node=gpus if cluster.gpus else None,
        mem_per_cpu=f"{math.ceil(memory * 1024)}M" if memory else None,
        signal_delay_s=min(cluster.warning_seconds, minutes * 30),
        array_parallelism=cluster.max_parallel,
        wckey=None,
        stderr_to_stdout=True,
        additional_parameters={"output": LOG_PATTERN, "requeue": True},
        setup=_environment(site, folder),
        use_srun=False,
    )
    # Slurm's warning reaches job steps only, hence srun. Since Slurm 22.05 it must be told the CPUs again.
    script = writer.array_script(f"exec srun --cpus-per-task={cluster.cpu_count} {_job_command(site, folder)}", points)
    # A command sent over ssh lacks the login environment, in which `module` is defined.
    return script.replace("#!/bin/bash", "#!/bin/bash -l", 1) if site.host else script


def probe_script(site: Site, folder: PurePath) -> str:
    """Starts Python as a job would, on the login node, and prints whether W&B can be used there."""
    return "\n".join([*_environment(site, folder), f"{_job_command(site, folder)} --probe", ""])


def _environment(site: Site, folder: PurePath) -> list[str]:
    # Relative paths in a config mean what they meant at submission. A remote job has copies instead.
    start = folder if site.host else Path.cwd()
    # A job may import what its submitter may, also on a host with another home folder.
    allowed = ",".join(sorted(allowed_modules()))
    return [
        "set -e",
        *site.setup,
        f"cd {shlex.quote(str(start))}",
        f'export PYTHONPATH={shlex.quote(str(folder / "code" / "src"))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        *([f"export {ALLOW_VARIABLE}={shlex.quote(allowed)}"] if allowed else []),
    ]


def _job_command(site: Site, folder: PurePath) -> str:
    python = site.python or ("python3" if site.host else sys.executable)
    word = '"$HOME"' + shlex.quote(python[1:]) if python.startswith("~/") else shlex.quote(python)
    # -P keeps the working directory, where the code may have been edited since, off the import path.
    return f"{word} -P -u -m hardpan.cli.job_entry {shlex.quote(str(folder))}"
