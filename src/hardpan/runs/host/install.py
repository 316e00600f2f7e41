"""Makes a job's environment on a host, unless it is there: `python3 install.py ENVIRONMENT PYTHON_VERSION`.

It runs in the submission's folder, beside `requirements.txt`, and keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

_FAILURE = Path("logs/environment.failed")  # so that a sweep's other points do not each try again


def install(environment: Path, python_version: str) -> None:
    python, ready = environment / "bin/python", environment / "ready"
    environment.parent.mkdir(parents=True, exist_ok=True)
    with (environment.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # On a disk that outlives its machine, the interpreter that it links to may be gone.
        if ready.exists() and python.exists():
            return
        if _FAILURE.exists():
            sys.exit(_FAILURE.read_text(encoding="utf-8"))
        print(f"Setting up {environment}", flush=True)
        shutil.rmtree(environment, ignore_errors=True)
        uv = shutil.which("uv") or _own_uv(environment.parent / "uv")
        _step("uv venv", uv, "venv", "--no-project", "--python", python_version, environment)
        _step("uv pip install", uv, "pip", "install", "--python", python, "--requirements", "requirements.txt")
        subprocess.run(["sync", "--file-system", environment], check=False)  # A reboot must not leave it half written.
        ready.touch()


def _own_uv(folder: Path) -> Path:
    """uv also fetches the Python that Hardpan needs, which is newer than that of many rented machines."""
    if not os.access(folder / "bin/uv", os.X_OK):
        _step("pip install uv", sys.executable, "-m", "pip", "install", "--upgrade", "--target", folder, "uv")
    return folder / "bin/uv"


def _step(name: str, *command: str | Path) -> None:
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line.strip())
    if process.returncode:
        errors = [number for number, line in enumerate(lines) if line.lower().startswith(("error", "×"))]
        cause = " ".join(lines[errors[0] if errors else -1 :]) or f"exit code {process.returncode}"
        message = f"error: The environment could not be set up. `{name}` says: {cause}"
        _FAILURE.write_text(message, encoding="utf-8")
        sys.exit(message)


if __name__ == "__main__":
    install(Path(sys.argv[1]), sys.argv[2])
