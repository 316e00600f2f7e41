"""What is settled before any host is reached."""

import ast
import sys
from importlib import metadata
from pathlib import Path

import pytest

from hardpan.runs.host import agent, environment, install
from hardpan.runs.jobs.remote import site_of_rented
from tests.builders.configs import write_config


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cluster=host", "needs cluster.host=NAME"),
        ("cluster.host=box", "as in cluster=host"),
        ("cluster=slurm cluster.host=box", "cluster.host is for cluster=host"),
        ("cluster=host cluster.host=-v", "cluster.host"),
        ("cluster=host cluster.host=a;b", "cluster.host"),
        ("cluster=host cluster.host=box cluster.time=2h", "give max_minutes"),
        ("cluster=host cluster.host=box cluster.partition=gpu", "cluster.partition has no effect"),
    ],
)
def test_what_a_host_cannot_do_is_refused(cli, arguments, expected):
    assert expected in cli.refusal(*arguments.split(), "dry_run=true")


def test_a_dry_run_over_two_hosts_shows_their_scripts_and_needs_no_ssh(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    document = cli.json("-m", "cluster=host", "cluster.host=me@one,two", "dry_run=true")
    assert len(document["runs"]) == document["script"].count("install.py") == 2
    assert not cli.output_root.exists()


def test_a_checkout_and_a_wheel_ask_for_the_same_packages_at_the_versions_here(monkeypatch):
    from_checkout = environment.requirements()
    monkeypatch.setattr(environment, "checkout_root", lambda: None)
    assert environment.requirements() == from_checkout
    pins = dict(line.split("==") for line in from_checkout)
    assert pins["torch"] == metadata.version("torch").partition("+")[0]
    assert {"warp-lang", "wandb"} <= pins.keys() and not {"pytest", "viser", "hardpan"} & pins.keys()


def test_the_keys_of_a_slurm_site_do_not_reach_a_host_that_has_no_section(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDPAN_SITE", str(tmp_path / "site.yaml"))
    sections = "clusters: {big: {host: box, root: /data, setup: []}}"
    write_config(tmp_path, "site.yaml", f"host: login\nroot: /scratch\nsetup: module load x\n{sections}")
    found = [(site.host, site.root, site.setup) for site in map(site_of_rented, ("other", "box"))]
    assert found == [("other", "~/hardpan-runs", ()), ("box", "/data", ())]


@pytest.mark.parametrize("module", [agent, install])
def test_what_runs_under_the_hosts_own_python_needs_only_an_old_standard_library(module):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text(), feature_version=(3, 8))))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names
