"""Small git repositories that ignore the developer's own git settings."""

import os
import subprocess

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
_IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")


def git(folder, *arguments, check=True):
    command = ["git", *_IDENTITY, *arguments]
    return subprocess.run(
        command, cwd=folder, env=os.environ | _ISOLATED, capture_output=True, text=True, check=check
    ).stdout


def commit_all(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=Change")


def repository(folder, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--initial-branch=main")
    commit_all(folder)
    return folder
