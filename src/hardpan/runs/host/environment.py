"""What a job needs on a host: the packages that are installed here, and the script that sets them up and starts it."""

import re
import shlex
import sys
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import PurePath

from hardpan.config import fingerprint
from hardpan.config.files import checkout_root
from hardpan.errors import HardpanError
from hardpan.runs.host.agent import GPUS_VARIABLE, JOB_VARIABLE
from hardpan.runs.jobs.shell import job_command, job_environment
from hardpan.runs.jobs.site import Site

_EXTRAS_OF_JOBS = ("wandb", "particles", "export")
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def requirements() -> list[str]:
    """Hardpan's dependencies and the extras that serve a job, as far as they are installed here, at their versions."""
    pins = set()
    for requirement in _declared():
        name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
        with suppress(metadata.PackageNotFoundError):
            # Without a suffix such as +cpu: the host needs its own build.
            pins.add(f"{name}=={metadata.version(name).partition('+')[0]}")
    return sorted(pins)


def _declared() -> list[str]:
    if (root := checkout_root()) and (root / "pyproject.toml").is_file():
        project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = [one for extra in _EXTRAS_OF_JOBS for one in project["optional-dependencies"][extra]]
        return [*project["dependencies"], *extras]
    try:
        declared = metadata.requires("hardpan") or []
    except metadata.PackageNotFoundError:
        raise HardpanError("cluster=host needs Hardpan installed, or its checkout, to know its dependencies.") from None
    return [one for one in declared if set(re.findall(r"extra == ['\"](\w+)", one)) <= set(_EXTRAS_OF_JOBS)]


def environment_folder(site: Site, packages: list[str]) -> str:
    return f"{site.root}/environments/{fingerprint(_PYTHON, packages)}"


def with_python(site: Site, packages: list[str]) -> Site:
    """The site, with the interpreter that its jobs use."""
    return site.model_copy(update={"python": site.python or f"{environment_folder(site, packages)}/bin/python"})


def job_script(site: Site, folder: PurePath, packages: list[str]) -> str:
    """`folder` is the submission's folder on the host."""
    install = ["python3", "-I", "code/src/hardpan/runs/host/install.py", environment_folder(site, packages), _PYTHON]
    lines = [
        *job_environment(site, folder),
        *([] if site.python else [shlex.join(install)]),
        # The queue numbers GPUs as nvidia-smi does.
        f"export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=${GPUS_VARIABLE}",
        f"point=${{{JOB_VARIABLE}#*_}}",
        'touch "logs/$point.ready"',
        f'exec {job_command(with_python(site, packages))} "$PWD" "$point"',
    ]
    return "\n".join(lines) + "\n"
