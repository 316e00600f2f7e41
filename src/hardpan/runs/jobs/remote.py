"""Reaching a cluster or host with ssh and rsync. Under the site's root, `outputs/` mirrors the local `output_root`."""

import os
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from hardpan.errors import HardpanError
from hardpan.runs.folder import CHECKPOINT_NAME, Run
from hardpan.runs.info import Job
from hardpan.runs.jobs.site import Site, site_for_cluster, site_for_host

OUTPUTS, LEDGER = "outputs", "ledger"
_ROOT_OF_RENTED = "~/hardpan-runs"

Shell = Callable[[Sequence[str]], subprocess.CompletedProcess[str]]

_COMMAND_TIMEOUT = 120  # [s]
_SSH_FAILED = 255
_FILES_VANISHED = 24  # rsync's status when a running job replaces a file meanwhile


class Unreachable(HardpanError):
    """A host or its Slurm gave no answer."""


def site_of(job: Job) -> Site:
    if not job.host:
        return Site()
    return site_of_rented(job.host) if job.scheduler == "host" else site_for_host(job.host)


def site_of_rented(host: str) -> Site:
    """The site that names this host, else the section `clusters.host`. Without either, Slurm's keys do not apply."""
    section, shared = site_for_cluster("host"), site_for_cluster("")
    try:
        return site_for_host(host)
    except HardpanError:
        return (Site() if section == shared else section).model_copy(update={"host": host, "root": _ROOT_OF_RENTED})


def shell_on(host: str | None) -> Shell:
    """Runs an argument list on `host`, or here. Each argument arrives as it is, whatever characters it holds."""
    return lambda arguments: run_on(site_for_host(host) if host else Site(), arguments)


def run_on(site: Site, arguments: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    if not site.host:
        return _run(arguments, stdin, _COMMAND_TIMEOUT)
    done = _run([*_ssh(site), "--", site.host, shlex.join(arguments)], stdin, _COMMAND_TIMEOUT)
    if done.returncode == _SSH_FAILED:
        raise Unreachable(f"Cannot reach {site.host} over ssh: {last_line(done.stderr)}")
    return done


def as_word(path: str) -> str:
    """A path for the remote shell, which expands a leading `~/` and nothing else."""
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def push(site: Site, output_root: Path, patterns: Iterable[str], *flags: str) -> None:
    """Copy what matches rsync's `patterns`, relative to `output_root`, to the site."""
    _rsync(site, OUTPUTS, patterns, [*flags, f"{output_root.absolute()}/", f"{site.host}:./"])


def fetch(site: Site, output_root: Path, patterns: Iterable[str]) -> None:
    """The reverse of `push`. A pattern that matches nothing is no error: a pending job has written nothing yet."""
    output_root.mkdir(parents=True, exist_ok=True)
    _rsync(site, OUTPUTS, patterns, [f"{site.host}:./", f"{output_root.absolute()}/"])


def by_site(runs: Iterable[Run]) -> dict[Site, list[Run]]:
    """The runs whose job is on a remote host."""
    known: dict[tuple[str, str], Site] = {}
    sites: dict[Site, list[Run]] = defaultdict(list)
    for run in runs:
        if (job := run.info().job) and job.host:
            if (job.scheduler, job.host) not in known:
                known[job.scheduler, job.host] = site_of(job)
            sites[known[job.scheduler, job.host]].append(run)
    return sites


def refresh(runs: Sequence[Run], output_root: Path, ledger_dir: Path) -> None:
    """Bring the state, scalars, log and ledger records of remote runs up to date. Other runs are skipped."""
    for site, hosted in by_site(runs).items():
        infos = [run.info() for run in hosted]
        with tempfile.TemporaryDirectory() as folder:
            fetch(site, Path(folder), [f"runs/{run.id}/run.json" for run in hosted])
            logs = [log for info in infos if info.job for log in logs_of(info.job)]
            fetch(site, output_root, [*logs, *(f"runs/{run.id}/metrics.jsonl" for run in hosted)])
            for run in hosted:
                if (fetched := Path(folder, "runs", run.id, "run.json")).is_file():
                    run.adopt(fetched)
        if not all(info.smoke for info in infos):
            fetch_ledger_records(site, ledger_dir)


def logs_of(job: Job) -> list[str]:
    """A point that shares a job has a log of its own, beside that of the job's set-up."""
    return [job.log, str(PurePosixPath(job.log).with_name(f"{job.job_id}.log"))] if job.log else []


def fetch_ledger_records(site: Site, ledger_dir: Path) -> None:
    """Each record is a file that never changes, so the two ledgers merge by copying what is missing."""
    ledger_dir.mkdir(parents=True, exist_ok=True)
    _rsync(site, LEDGER, ["records/***"], ["--ignore-existing", f"{site.host}:./", f"{ledger_dir.absolute()}/"])


def remote_checkpoints(site: Site, runs: Sequence[Run]) -> dict[str, list[int]]:
    """The iterations that each run has saved on the site, ascending."""
    folders = " ".join(as_word(f"{site.root}/{OUTPUTS}/runs/{run.id}") for run in runs)
    listing = run_on(site, ["sh"], f"find {folders} -maxdepth 1 -name 'model_*.pt'").stdout
    saved: dict[str, list[int]] = {run.id: [] for run in runs}
    for path in map(PurePosixPath, listing.splitlines()):
        if path.parent.name in saved and (match := CHECKPOINT_NAME.fullmatch(path.name)):
            saved[path.parent.name].append(int(match[1]))
    return {run_id: sorted(iterations) for run_id, iterations in saved.items()}


def fetch_checkpoint(run: Run, output_root: Path, iteration: int | None) -> None:
    """Make sure that a remote run's checkpoint is here: that of `iteration`, or its newest."""
    info = run.info()
    if not (info.job and info.job.host):
        return
    final = None if info.live else info.iteration
    if (iteration if iteration is not None else final) in run.checkpoints():
        return
    site = site_of(info.job)
    wanted = [iteration] if iteration is not None else remote_checkpoints(site, [run])[run.id][-1:]
    fetch(site, output_root, [f"runs/{run.id}/{run.checkpoint_path(number).name}" for number in wanted])


def _ssh(site: Site) -> list[str]:
    """The first value of an option wins in ssh, so the site's come first. BatchMode keeps it from prompting."""
    # A connection that died while the laptop slept is otherwise never noticed.
    return ["ssh", *site.ssh_options, "-oBatchMode=yes", "-oConnectTimeout=15", "-oServerAliveInterval=15"]


def _rsync(site: Site, folder: str, patterns: Iterable[str], arguments: list[str]) -> None:
    rules: dict[str, None] = {}
    for pattern in patterns:
        rules |= {f"+ /{parent}/": None for parent in PurePosixPath(pattern).parents[:-1]} | {f"+ /{pattern}": None}
    # Versions of rsync disagree on how a remote path is quoted, so the remote shell changes into it instead.
    there = as_word(f"{site.root}/{folder}")
    # rsync splits this command itself: quotes group words, and a doubled quote is a quote.
    ssh = " ".join("'" + word.replace("'", "''") + "'" for word in _ssh(site))
    command = ["rsync", "-rt", "--prune-empty-dirs", "--timeout=120", "--exclude=.*", "--include-from=-", "--exclude=*"]
    command += ["-e", ssh, f"--rsync-path=mkdir -p {there} && cd {there} && rsync"]
    done = _run([*command, *arguments], "\n".join(rules) + "\n", timeout=None)
    if done.returncode not in (0, _FILES_VANISHED):
        cause = done.stderr.strip().partition("\n")[0].strip()
        raise Unreachable(f"Cannot copy files to or from {site.host}: {cause}")


def _run(arguments: Sequence[str], stdin: str, timeout: float | None) -> subprocess.CompletedProcess[str]:
    # Inside an allocation, these would pass that job's resources on to a new one.
    inherited = ("SLURM_JOB", "SLURM_STEP", "SLURM_ARRAY", "SLURM_CPU", "SLURM_MEM", "SLURM_NTASKS", "SLURM_RESTART")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    try:
        return subprocess.run(
            arguments, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout, env=environment
        )
    except FileNotFoundError:
        raise Unreachable(f"The command '{arguments[0]}' is not installed here.") from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"'{arguments[0]}' gave no answer within {timeout:g} s.") from None
