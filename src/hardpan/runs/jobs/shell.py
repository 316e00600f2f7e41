"""The lines that start a job's Python, under any scheduler."""

import shlex
import sys
from pathlib import Path, PurePath

from hardpan.config.own_modules import ALLOW_VARIABLE, allowed_modules
from hardpan.runs.jobs.site import Site
from hardpan.runs.wandb_access import chosen_mode


def probe_script(site: Site, folder: PurePath) -> str:
    """Starts Python as a job would, on the login node, and prints whether W&B can be used there."""
    return "\n".join([*job_environment(site, folder), f"{job_command(site)} {shlex.quote(str(folder))} --probe\n"])


def job_environment(site: Site, folder: PurePath) -> list[str]:
    # Relative paths in a config mean what they meant at submission. A remote job has copies instead.
    start = folder if site.host else Path.cwd()
    # A job may import what its submitter may, also on a host with another home folder.
    allowed = ",".join(sorted(allowed_modules()))
    # `wandb offline` holds for one working directory, and a job may have another.
    wandb_mode = chosen_mode()
    return [
        "set -e",
        *site.setup,
        f"cd {shlex.quote(str(start))}",
        f'export PYTHONPATH={shlex.quote(str(folder / "code" / "src"))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        *([f"export {ALLOW_VARIABLE}={shlex.quote(allowed)}"] if allowed else []),
        *([f"export WANDB_MODE={wandb_mode}"] if wandb_mode != "online" else []),
    ]


def job_command(site: Site) -> str:
    python = site.python or ("python3" if site.host else sys.executable)
    word = '"$HOME"' + shlex.quote(python[1:]) if python.startswith("~/") else shlex.quote(python)
    # -P keeps the working directory, where the code may have been edited since, off the import path.
    return f"{word} -P -u -m hardpan.cli.job_entry"
