"""A rented machine: an sshd on loopback, with a home folder and processes of its own, and no way to a package index."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import pytest

from hardpan.config.files import dump_yaml
from tests.builders.availability import require
from tests.builders.cluster import LoopbackSshd, wait_until

# When the first process of a PID namespace dies, all others are killed, and the next one counts its pids from 1 again.
_APART = ("unshare", "--pid", "--mount-proc", "--kill-child")
ON_THE_HOST = ("cluster=host", "cluster.host=rented", "cluster.smoke_gate=false")

# In place of the job's Python: it logs an iteration, and ends with the result or the code that a test gives it.
_STAND_IN = """\
#!/bin/bash
folder=${@: -2:1} point=${@: -1}
[[ $point == --probe ]] && { echo wandb; exit; }
run=$(grep -o '"run_id": *"[^"]*"' "$folder/submission.json" | sed -n "$((point + 1))p" | cut -d'"' -f4)
[[ -e ~/crash ]] && { cat ~/crash; exit 1; }
trap 'exit 75' TERM
echo "$CUDA_VISIBLE_DEVICES" >~/"$HARDPAN_JOB_ID.gpus"
[[ $run ]] && echo '{"format": 1, "kind": "metrics", "iteration": 1}' >>"$folder/../../../runs/$run/metrics.jsonl"
touch "$folder/logs/$point.begun"
if [[ -e ~/result.json ]]; then
  batch=$(cd "$folder/../../.." && pwd)/batches/$HARDPAN_JOB_ID
  mkdir -p "$batch" "$folder/documents" && cp ~/result.json "$batch"
  printf '{"format": 1, "kind": "job_document", "document": {"results": ["%s"]}}' "$batch/result.json" \\
    >"$folder/documents/$point.json"
  exit
fi
until [[ -s ~/$HARDPAN_JOB_ID.exit ]]; do sleep 0.1; done
exit "$(<~/"$HARDPAN_JOB_ID.exit")"
"""
# While ~/drop exists, the connection breaks after a request that holds its text has been carried out.
_PYTHON3 = """\
#!/bin/bash
if [[ -e ~/drop && $2 == - ]]; then
  request=$(cat)
  answer=$({python} "$@" <<<"$request")
  [[ ${{request##*$'\\n'}} == *"$(<~/drop)"* ]] && kill -9 $PPID
  echo "$answer"
else
  exec {python} "$@"
fi
"""


class Host:
    def __init__(self, folder: Path):
        self.folder, self.home = folder, folder / "the host's home = é"
        self.root = self.home / "hardpan-runs"
        self._programs = folder / "bin"
        self._programs.mkdir()
        self.home.mkdir()
        python = os.path.realpath(sys.executable)
        self.install("python3", _PYTHON3.format(python=shlex.quote(python)))
        self.install("stand-in", _STAND_IN)
        self.install("nvidia-smi", "#!/bin/sh\n")
        uv = shutil.which("uv", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        require(uv and _can_be_apart(), "needs uv, and the right to make a PID namespace")
        (self._programs / "uv").symlink_to(uv)
        path = f"{self._programs}:{Path(python).parent}:/usr/bin:/bin"
        (self.home / ".profile").write_text(f"echo Welcome\nPATH={shlex.quote(path)}\n")
        settings = f"offline = true\nno-index = true\npython-downloads = 'never'\nfind-links = ['{folder}']\n"
        (folder / "uv.toml").write_text(f"{settings}cache-dir = '{folder}/uv-cache'\n")
        environment = {"HOME": self.home, "PATH": path, "UV_CONFIG_FILE": folder / "uv.toml", "OMP_NUM_THREADS": 1}
        environment |= {"WANDB_MODE": "offline", "HARDPAN_SITE": os.devnull}
        # The compiled kernels are worth sharing.
        environment |= {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")}
        self._sshd = LoopbackSshd(folder, environment, _APART)

    def install(self, name, script):
        (self._programs / name).write_text(script)
        (self._programs / name).chmod(0o755)

    def has_gpus(self, count):
        self.install("nvidia-smi", f"#!/bin/sh\nseq 0 {count - 1}\n")

    def use_stand_in(self, **site):
        section = {"python": str(self._programs / "stand-in")} | site
        (self.folder / "site.yaml").write_text(dump_yaml({"clusters": {"host": section}}))

    def offer_this_environment(self, version):
        """A package that lends the tests' own packages, but not Hardpan, to the environment that installs it."""
        with zipfile.ZipFile(self.folder / f"lent-{version}-py3-none-any.whl", "w") as wheel:
            about = f"lent-{version}.dist-info"
            wheel.writestr("lent.pth", sysconfig.get_path("purelib"))
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: lent\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
        return [f"lent=={version}"]

    def run(self, command):
        return subprocess.run(["ssh", "rented", command], capture_output=True, text=True, check=True).stdout

    def finish(self, row, code=0):
        (self.home / f"{row['job_id']}.exit").write_text(str(code))

    def gpus_of(self, row):
        """Waits for the stand-in to start."""
        file = self.home / f"{row['job_id']}.gpus"
        return wait_until(lambda: file.exists() and file.read_text(), f"job {row['job_id']} starts", 30).strip()

    def switch_on(self):
        self._sshd.start()

    def switch_off(self):
        self._sshd.stop()
        reach = ["ssh", "rented", "true"]
        wait_until(lambda: subprocess.run(reach, capture_output=True).returncode, "the host is off", 30)

    def reboot(self):
        self.switch_off()
        self.switch_on()


def _can_be_apart():
    return shutil.which("unshare") and subprocess.run([*_APART, "true"], capture_output=True).returncode == 0


@contextlib.contextmanager
def rented_host(folder: Path):
    """Inside the block, `ssh rented` leads to the host, as an entry in ~/.ssh/config would."""
    host, laptop = Host(folder), folder / "laptop-bin"
    laptop.mkdir()
    user, address = host._sshd.host.split("@")
    ssh = shlex.join([shutil.which("ssh"), *host._sshd.options, f"-oHostName={address}", f"-oUser={user}"])
    # One connection serves many commands, and ends with the server. Its socket needs a short path.
    sockets = tempfile.TemporaryDirectory()
    shared = f"-oControlMaster=auto -oControlPersist=60 -oControlPath={sockets.name}/ssh"
    (laptop / "ssh").write_text(f'#!/bin/sh\nexec {ssh} {shared} -oKexAlgorithms=curve25519-sha256 "$@"\n')
    (laptop / "ssh").chmod(0o755)
    (folder / "site.yaml").touch()
    with sockets, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{laptop}:{os.environ['PATH']}")
        patch.setenv("HARDPAN_SITE", str(folder / "site.yaml"))
        try:
            host.switch_on()
            yield host
        finally:
            host._sshd.stop()


def states(cli, *selection):
    return [row["state"] for row in cli.json("mode=status", *selection)["runs"]]


def row_of(cli, submitted):
    (row,) = cli.json("mode=status", f"runs=[{submitted['run_id']}]")["runs"]
    return row


def ended(cli, submitted):
    def final_row():
        row = row_of(cli, submitted)
        return row["state"] not in ("PENDING", "CONFIGURING", "RUNNING") and row

    return wait_until(final_row, f"{submitted['run_id']} ends", 120)
