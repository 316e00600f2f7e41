"""The batch script of an array. All that we know of submitit is here: it writes the script's head."""

import math
import shlex
from pathlib import Path, PurePath
from typing import Any

# Its public executors would run pickles, and need Slurm on this machine.
from submitit.slurm.slurm import _make_sbatch_string

from hardpan.config import Config
from hardpan.runs.jobs.shell import job_command, job_environment
from hardpan.runs.jobs.site import Site
from hardpan.runs.slurm.sacct import INTERRUPTED

# [s] Slurm checks time limits twice a minute, and may send its warning up to a minute early.
_SLURM_SLACK = 120
_LAST_WORDS = 30  # [s] for the other ranks to record why one has ended, before srun kills them

# Each point is a job step, which Slurm gives its own CPUs and GPU, and its warning of the time limit.
# The script asks for the requeue, since that ends every step, and since a step's container may lack `scontrol`.
_STEPS = """\
set +e
trap '' TERM  # the steps are still saving
folder={folder}
job=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID first=$((SLURM_ARRAY_TASK_ID * {per_job}))

run_point() {{
  local mark=$folder/logs/$1 code
  [[ -e $mark.ended || -e $mark.cancelled ]] && return
  srun {options} \\
    {python} "$folder" "$1" {log}
  code=$?
  if [[ ! -e $mark.cancelled ]] && ((code == {interrupted} || code == 128 + 15)); then
    echo interrupted
  else
    # It stays ended through a requeue, unless Slurm killed it with the job.
    (({per_job} > 1)) && {{ ((code == 0)) || is_running; }} && touch "$mark.ended"
    echo $code
  fi
}}
is_running() {{ [[ $(scontrol show job "$job") == *JobState=RUNNING* ]]; }}

status=0 patience=
{{
  # Once a point has saved, a slow neighbour must not use up the time that is left to ask for the requeue.
  while read -r ${{patience:+-t $patience}} ending; do
    case $ending in interrupted) status={interrupted} patience={patience} ;; [1-9]*) status=$ending ;; esac
  done
  # A requeue would revive a job that was cancelled meanwhile.
  [[ $patience ]] && ((${{SLURM_RESTART_COUNT:-0}} < {max_requeues})) && is_running && scontrol requeue "$job"
  cat >/dev/null
}} < <(for ((point = first; point < first + {per_job} && point < {points}; point++)); do run_point $point & done; wait)

trap - TERM
[[ $patience ]] && is_running && sleep {until_the_limit}  # so that sacct says TIMEOUT, and not FAILED
exit $status"""


def batch_script(cfg: Config, site: Site, name: str, folder: PurePath, points: int) -> str:
    """`folder` is the submission's folder as the cluster sees it."""
    cluster = cfg.cluster.for_processes(cfg.processes, cfg.smoke)
    minutes, per_job = cluster.minutes(cfg.smoke), cluster.per_job(points)
    # On one node a run is one task, which starts its other processes itself. Over several, srun starts them all.
    tasks = cfg.processes // cluster.nodes if cluster.nodes > 1 else 1
    memory, warning = cluster.memory_per_cpu_gb, min(cluster.warning_seconds, minutes * 30)
    gpu_type, packed = f"{cluster.gpu_type}:" if cluster.gpu_type else "", per_job > 1
    gpus: Any = f"{gpu_type}{cluster.gpus * per_job}"
    # Since Slurm 22.05, srun must be told the CPUs again.
    options = [f"--cpus-per-task={cluster.cpu_count // tasks}"]
    environment = job_environment(site, folder)
    if cluster.nodes > 1:
        # To end on a bad exit would turn a crash into SIGTERM, and so into a requeue.
        options += [f"--ntasks={cfg.processes}", "--kill-on-bad-exit=0", f"--wait={_LAST_WORDS}"]
        # This script runs on the first node. A site's set-up lines may name another of its addresses.
        environment.insert(0, "export MASTER_ADDR=$(uname -n)")
    if packed:
        options += [f"--job-name={name}.$1", "--exact", "--ntasks=1", "--ntasks-per-node=1"]
        options += [f"--gpus-per-node={gpu_type}{cluster.gpus}"] if cluster.gpus else []
        # Memory that was granted by the node would all go to the first step, and the others would wait for it.
        options += [f"${{SLURM_MEM_PER_NODE:+--mem=$((SLURM_MEM_PER_NODE / {per_job}))}}"]
    steps = _STEPS.format(
        folder=shlex.quote(str(folder)),
        options=" ".join([*options, *map(shlex.quote, site.srun_options)]),
        python=job_command(site),
        log='>>"$folder/logs/$job.$1.log" 2>&1' if packed else ">&2",
        per_job=per_job,
        points=points,
        interrupted=INTERRUPTED,
        patience=math.ceil(warning / per_job),
        max_requeues=cluster.max_requeues,
        until_the_limit=warning + _SLURM_SLACK,
    )
    script = _make_sbatch_string(
        command=steps,
        folder=Path(folder),
        job_name=name,
        account=site.account,
        partition=cluster.partition,
        qos=cluster.qos,
        constraint=cluster.constraint,
        time=minutes,
        nodes=cluster.nodes,
        ntasks_per_node=per_job * tasks,
        cpus_per_task=cluster.cpu_count // tasks,
        gpus_per_node=gpus if cluster.gpus else None,
        mem_per_cpu=f"{math.ceil(memory * 1024)}M" if memory else None,
        map_count=math.ceil(points / per_job),
        array_parallelism=cluster.max_parallel,
        wckey=None,  # type: ignore[arg-type]
        stderr_to_stdout=True,
        # The log is relative to the submission's folder, so that none of the user's paths stands in an #SBATCH line.
        additional_parameters={"output": "logs/%A_%a.log", "requeue": True, "signal": f"USR2@{warning}"},
        setup=[*(f"#SBATCH {shlex.quote(option)}" for option in site.sbatch_options), *environment],
        use_srun=False,
    )
    # A command sent over ssh lacks the login environment, in which `module` is defined.
    return script.replace("#!/bin/bash", "#!/bin/bash -l", 1) if site.host else script
