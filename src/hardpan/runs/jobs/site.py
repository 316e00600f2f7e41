"""The untracked site file: how this user reaches a cluster. None of it enters a run's config or the ledger."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator, model_validator

from hardpan.config.files import checkout_root, is_yaml, read_yaml, with_home
from hardpan.config.keys import Schema, refusal
from hardpan.config.schema.base import Section
from hardpan.config.schema.cluster import SlurmName
from hardpan.errors import HardpanError

SITE_VARIABLE = "HARDPAN_SITE"

_ONE_OR_MANY = BeforeValidator(lambda lines: [lines] if isinstance(lines, str) else lines or [])

# Hardpan finds a job, its log and its points by these.
_OUR_OPTIONS = ("--job-name", "--array", "--output", "--error", "--chdir", "--signal", "--ntasks", "--ntasks-per-node")


def _slurm_option(option: str) -> str:
    # sbatch drops backslashes from its lines, whatever the quotes.
    if not re.fullmatch(r"--\w[\w-]*(=[^\n\r\\]*)?", option):
        raise ValueError("write each option as --name or --name=value, on one line and without a backslash")
    if (name := option.partition("=")[0]) in _OUR_OPTIONS:
        raise ValueError(f"Hardpan sets {name} itself")
    return option


SlurmOptions = Annotated[tuple[Annotated[str, AfterValidator(_slurm_option)], ...], _ONE_OR_MANY]


class Site(Section):
    host: Annotated[str, Field(pattern=r"^\w[\w.@-]*$")] | None = None
    ssh_options: tuple[str, ...] = ()
    root: str | None = None
    python: str | None = None
    account: SlurmName | None = None
    setup: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    sbatch_options: SlurmOptions = ()
    srun_options: SlurmOptions = ()

    @field_validator("root")
    @classmethod
    def _is_absolute(cls, root: str | None) -> str | None:
        if root is not None and (not root.startswith("/") or "$" in root):
            raise ValueError("must be an absolute path on the cluster, without ~ or variables")
        return root

    @model_validator(mode="after")
    def _host_has_a_root(self) -> Self:
        if self.host and not self.root:
            raise ValueError("a site with a host needs root, the folder there that holds its runs")
        if self.root and not self.host:
            raise ValueError("root is a folder on the site's host, and there is no host. Here, use output_root")
        return self


def site_for_cluster(cluster: str) -> Site:
    sites = _read_sites()
    return sites.get(cluster, sites[""])


def site_for_host(host: str) -> Site:
    for site in _read_sites().values():
        if site.host == host:
            return site
    raise HardpanError(f"The site file ({site_file() or 'cluster/site.yaml'}) does not say how to reach {host}.")


def site_file() -> Path | None:
    """$HARDPAN_SITE, else the checkout's file, else that of a worktree's main checkout, else the user's."""
    if named := os.environ.get(SITE_VARIABLE):
        return with_home(named)
    folders = [checkout / "cluster" for checkout in _checkouts()]
    folders.append(Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "hardpan")
    for folder in folders:
        found = [file for file in folder.glob("site.*") if file.stem == "site" and is_yaml(file)]
        if len(found) > 1:
            raise HardpanError(f"{folder} holds both site.yaml and site.yml. Keep one of them.")
        if found:
            return found[0]
    return None


def _checkouts() -> list[Path]:
    root = checkout_root()
    if root is None or not (root / ".git").is_file():
        return [root] if root else []
    # A worktree's `.git` is a file that reads "gitdir: MAIN/.git/worktrees/NAME".
    git_dir = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
    return [root, *git_dir.parents[2:3]]


def _read_sites() -> dict[str, Site]:
    """The top-level keys under "", and each section of `clusters` laid over them."""
    path = site_file()
    if path is None:
        return {"": Site()}
    shared = read_yaml(path, is_text=lambda key: True)
    sections = shared.pop("clusters", None) or {}
    if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
        raise HardpanError(f"{path}: under `clusters`, give each cluster's name and then its keys.")
    sites = {name: _validated(shared | section, path) for name, section in sections.items()}
    is_complete = not sections or ("host" in shared) == ("root" in shared)
    local = {name: value for name, value in shared.items() if is_complete or name not in ("host", "root")}
    return sites | {"": _validated(local, path)}


def _validated(data: dict[str, Any], path: Path) -> Site:
    try:
        return Site.model_validate(data)
    except ValidationError as error:
        # Set-up lines may hold credentials, so no value is quoted back.
        keys: dict[str, Any] = {key: {} for key in data}
        raise HardpanError(f"{path}: {refusal(error, keys, Schema(Site), {})}") from None
