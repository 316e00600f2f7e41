"""The test Slurm, an sshd on loopback, and copies of the checkout to submit from."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from hardpan.config.files import checkout_root
from hardpan.runs.folder import Run
from hardpan.runs.scalars import ITERATION, read_rows
from tests.builders.availability import require

TINY = ("num_envs=16", "task.starts.count=64", "contract.num_envs=4", "suite=single", "logger=none", "device=cpu")
ONE_CPU = ("cluster=slurm", "cluster.cpus=1", "cluster.gpus=0", "cluster.smoke_gate=false")
ENDLESS = ("max_iterations=1000000", "save_interval=1000000")


def local_slurm_conf() -> str:
    """Only the Slurm of `cluster/local-slurm` is ever used, never one that this machine belongs to."""
    conf = Path(os.environ.get("HARDPAN_LOCAL_SLURM", os.devnull), "slurm.conf")
    require(conf.is_file(), "needs `cluster/local-slurm up DIR` and HARDPAN_LOCAL_SLURM=DIR")
    return str(conf)


def slurm(*command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def sacct_states(job_id: str) -> list[str]:
    """One state for each attempt, read here so that the tests do not depend on the reader under test."""
    rows = slurm("sacct", "-X", "-D", "-n", "-P", "--format=JobID,State", "-j", job_id).splitlines()
    return [row.split("|")[1].split()[0] for row in rows if row.startswith(f"{job_id}|")]


def wait_until(condition, what: str, seconds: float = 420):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)
    return value


def ended(job_id: str) -> list[str]:
    """Wait for a job to leave the queue, and return the states of its attempts."""

    def final_states():
        states = sacct_states(job_id)
        return states if states and states[-1] not in ("PENDING", "RUNNING", "REQUEUED", "COMPLETING") else None

    wait_until(lambda: job_id not in slurm("squeue", "-h", "-r", "-o", "%i").split(), f"job {job_id} is gone")
    return wait_until(final_states, f"sacct reports the end of job {job_id}")


def folder_of(row):
    return Run(Path(row["run_dir"]))


def iterations_of(run):
    return [row[ITERATION] for row in read_rows(run.metrics_path)] if run.metrics_path.exists() else []


def wait_for_training(run, attempt):
    wait_until(lambda: len(run.info().attempts) >= attempt or not run.info().live, f"attempt {attempt} starts")
    assert run.info().state == "RUNNING", run.info().cause
    saved = max(run.checkpoints(), default=0)
    wait_until(lambda: max(iterations_of(run), default=0) > saved, "it trains on")


def copy_of_checkout(folder: Path) -> Path:
    for name in ("src", "conf"):
        shutil.copytree(checkout_root() / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


class LoopbackSshd:
    """A server that accepts one new key, on 127.0.0.1 alone. `launcher` is the command that it is started under."""

    def __init__(self, folder: Path, environment: dict[str, str], launcher=()):
        sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
        require(sshd and shutil.which("rsync"), "needs sshd and rsync")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
        settings = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": folder / "host_key",
            "AuthorizedKeysFile": folder / "user_key.pub",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "StrictModes": "no",
            "PidFile": "none",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in environment.items()),
        }
        (folder / "sshd_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        self.host = f"{getpass.getuser()}@127.0.0.1"
        self.options = ["-F", "/dev/null", "-p", str(port), "-i", str(folder / "user_key"), "-o", "IdentitiesOnly=yes"]
        self.options += ["-o", f"UserKnownHostsFile={folder / 'known_hosts'}"]
        self._log = folder / "sshd.log"
        self._command = [*launcher, sshd, "-D", "-f", folder / "sshd_config", "-E", self._log]

    def start(self):
        self._log.write_text("")
        self._server = subprocess.Popen(self._command)
        wait_until(lambda: "Server listening" in self._log.read_text(), "sshd listens", seconds=30)

    def stop(self):
        self._server.kill()
        self._server.wait()


@contextlib.contextmanager
def loopback_sshd(folder: Path, environment: dict[str, str]):
    """Yield its host and the options that reach it."""
    server = LoopbackSshd(folder, environment)
    try:
        server.start()
        yield server.host, server.options
    finally:
        server.stop()
