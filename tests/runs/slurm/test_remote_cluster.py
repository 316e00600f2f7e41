"""A laptop that reaches the test Slurm only through an sshd on loopback."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hardpan.config.files import dump_yaml
from hardpan.evaluation.results import read_result
from hardpan.runs.folder import Run
from hardpan.runs.jobs.remote import shell_on
from tests.builders.cli import Cli
from tests.builders.cluster import ENDLESS, ONE_CPU, TINY, ended, local_slurm_conf, loopback_sshd, slurm

pytestmark = [pytest.mark.slow, pytest.mark.slurm]

SECRET = "correct-horse-battery-staple"
OFFLINE = ("logger=wandb", "logger.timeout=300")


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder, conf = tmp_path_factory.mktemp("remote"), local_slurm_conf()
    root, cli = folder / "the cluster's disk = é", Cli(folder / "my laptop")
    environment = {"SLURM_CONF": conf, "WANDB_MODE": "offline", "HARDPAN_SITE": os.devnull}
    # An empty home keeps the developer's shell profile out. The compiled kernels are worth sharing.
    environment |= {
        "HOME": str(folder),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }
    with loopback_sshd(folder, environment) as (host, options), pytest.MonkeyPatch.context() as patch:
        site = {"host": host, "ssh_options": options, "root": str(root), "python": sys.executable}
        (folder / "site.yaml").write_text(dump_yaml(site | {"setup": [f"export MY_API_TOKEN={SECRET}"]}))
        patch.setenv("HARDPAN_SITE", str(folder / "site.yaml"))
        # Slurm's commands fail at once on the laptop's side.
        (folder / "empty.conf").touch()
        patch.setenv("SLURM_CONF", str(folder / "empty.conf"))

        def on_cluster(action, *arguments):
            with pytest.MonkeyPatch.context() as inner:
                inner.setenv("SLURM_CONF", conf)
                return action(*arguments)

        trained = cli.json(*ONE_CPU, *TINY, "max_iterations=3", "save_interval=1", "label=$(id) 'a'; b", *OFFLINE)[
            "runs"
        ][0]
        pair = cli.json("-m", "seed=0,1", *ONE_CPU, "cluster.runs_per_node=2", *TINY, *ENDLESS, "sweep=endless")["runs"]
        endless = pair[0]
        cancelled = [cli.json("mode=cancel", f"runs=[{row['run_id']}]")["runs"][0] for row in pair]
        on_cluster(ended, trained["job_id"])
        yield SimpleNamespace(**locals(), run=Run(Path(trained["run_dir"])))
        on_cluster(slurm, "scancel", "--quiet", endless["job_id"])


def test_status_reports_a_remote_run_and_brings_its_ledger_entry_without_checkpoints(remote):
    (row,) = remote.cli.json("mode=status", f"runs=[{remote.run.id}]")["runs"]
    assert (row["state"], row["iteration"], row["job_id"]) == ("COMPLETED", 3, remote.trained["job_id"])
    assert remote.run.info().label == "$(id) 'a'; b"
    assert remote.run.id in (remote.cli.ledger_dir / "done.md").read_text()
    assert (remote.root / "outputs/runs" / remote.run.id / "model_3.pt").is_file()
    assert remote.run.checkpoints() == {}


def test_cancel_reaches_the_remote_slurm(remote):
    assert [row["state"] for row in remote.cancelled] == ["CANCELLED", "CANCELLED"]
    assert len(list(remote.root.glob("outputs/sweeps/endless/*/logs/*.cancelled"))) == 2
    assert (
        remote.endless["job_id"] not in remote.on_cluster(slurm, "squeue", "-h", "-r", "-t", "PD,R", "-o", "%i").split()
    )
    assert remote.cli.json("mode=status", "sweep=endless")["runs"][0]["state"] == "CANCELLED"


def test_sync_fetches_only_the_chosen_checkpoints_and_the_log(remote):
    for path in remote.run.checkpoints().values():
        path.unlink()
    log = remote.cli.output_root / remote.run.info().job.log
    log.unlink(missing_ok=True)

    remote.cli.json("mode=sync", f"runs=[{remote.run.id}@1]")
    assert list(remote.run.checkpoints()) == [1]
    assert remote.run.id in log.read_text()

    remote.cli.json("mode=sync", f"runs=[{remote.run.id}]")
    assert list(remote.run.checkpoints()) == [1, 3]
    assert "It has: 1, 2, 3" in remote.cli.refusal("mode=sync", f"runs=[{remote.run.id}@9]")


def test_sync_fetches_an_offline_wandb_run_and_says_how_to_upload_it(remote):
    said = remote.cli("mode=sync", f"runs=[{remote.run.id}]", "checkpoints=none").out
    program, verb, folder = shlex.split(said.partition("Upload it with:")[2].splitlines()[0])
    (here,), (there,) = (
        Path(folder).glob("*.wandb"),
        remote.root.glob(f"outputs/runs/{remote.run.id}/wandb/off*/*.wandb"),
    )
    assert (program, verb, here.read_bytes()) == ("wandb", "sync", there.read_bytes())
    assert here.is_relative_to(remote.run.path)


def test_compare_fetches_the_checkpoint_that_it_needs(remote):
    remote.run.checkpoint_path(2).unlink(missing_ok=True)
    remote.cli.json("mode=compare", f"policies=[{remote.run.id}@2,scripted:idle]", "contract.num_envs=4", "smoke=true")
    assert 2 in remote.run.checkpoints()


def test_resuming_a_remote_run_here_fetches_its_checkpoint(remote):
    for checkpoint in remote.run.checkpoints().values():
        checkpoint.unlink()
    remote.cli.json(f"resume={remote.run.id}", "max_iterations=4", "dry_run=true")
    assert list(remote.run.checkpoints()) == [3]


def test_benchmarks_share_a_node_with_a_gpu_each_and_a_local_policy_file_and_their_results_come_back(remote):
    remote.cli.json("mode=sync", f"runs=[{remote.run.id}]")
    policy = shutil.copy(remote.run.checkpoint_path(3), remote.folder / "my laptop" / "model_3.pt")
    packed = (*ONE_CPU, "cluster.gpus=1", "cluster.runs_per_node=2", "device=cpu")
    sweep = remote.cli.json("-m", "mode=benchmark", f"policy={policy}", "contract.seed=1,2", "smoke=true", *packed)
    Path(policy).unlink()
    assert [remote.on_cluster(ended, row["job_id"]) for row in sweep["runs"]] == [["COMPLETED"]] * 2

    batches = remote.cli.json("mode=sync", f"sweep={sweep['sweep']}")["batches"]

    results = [read_result(path) for batch in batches for path in Path(batch).glob("benchmark_results_*.json")]
    assert sorted(result["contract"]["seed"] for result in results) == [1, 2]
    logs = "".join(log.read_text() for log in remote.cli.output_root.glob(f"sweeps/{sweep['sweep']}/*/logs/*.log"))
    assert sorted(re.findall(r"CUDA_VISIBLE_DEVICES=(\S*)", logs)) == ["0", "1"]
    assert remote.cli.json("mode=resubmit", f"sweep={sweep['sweep']}")["runs"] == []


def test_arguments_cross_ssh_as_text(remote):
    awkward = "a b; $(id) 'é' \"*\""
    assert shell_on(remote.host)(["printf", "%s", awkward]).stdout == awkward


def test_a_secret_in_the_set_up_lines_is_stored_on_neither_side(remote):
    files = [file for side in (remote.root, remote.folder / "my laptop") for file in side.rglob("*") if file.is_file()]
    assert any(file.name == "job.sh" for file in files)
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []


def test_a_host_that_refuses_the_login_is_named_and_no_run_is_left(remote, cli, monkeypatch, tmp_path):
    options = [option.replace("user_key", "host_key") for option in remote.options]
    (tmp_path / "site.yaml").write_text(dump_yaml(remote.site | {"ssh_options": options}))
    monkeypatch.setenv("HARDPAN_SITE", str(tmp_path / "site.yaml"))
    assert f"Cannot reach {remote.host}" in cli.refusal(*ONE_CPU)
    assert not cli.output_root.exists()
