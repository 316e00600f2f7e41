import pytest

from hardpan.config import load_config
from hardpan.config.files import checkout_root
from hardpan.config.schema.cluster import minutes_of
from hardpan.errors import HardpanError
from hardpan.runs.jobs import site
from tests.builders.configs import refusal, write_config


@pytest.mark.parametrize(
    ("duration", "minutes"),
    [("24h", 1440), ("24:00:00", 1440), ("90m", 90), ("1.5h", 90), ("1d12h", 2160), ("2-00:00:30", 2881), ("20s", 1)],
)
def test_durations_are_read_in_minutes(duration, minutes):
    assert minutes_of(duration) == minutes


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("cluster=slurm cluster.time=24", "cluster.time=24: needs a unit"),
        ("cluster=slurm cluster.time=10:00", "needs a unit"),
        ("cluster=slurm cluster.partition=a;b", "cluster.partition"),
        ("cluster=daint cluster.partition=debug", "'debug' allows 30m. This fits cluster.partition=normal or low"),
        ("cluster=daint cluster.time=25h", "No partition here grants it"),
        ("cluster=daint cluster.partition=xfer", "'xfer' has no GPUs"),
        ("cluster=daint cluster.cpus=73", "more than the 72"),
    ],
)
def test_what_a_site_cannot_grant_is_refused(overrides, expected):
    assert expected in refusal(overrides.split())


def test_a_smoke_job_fits_the_debug_partition():
    assert load_config(["cluster=daint", "cluster.partition=debug", "smoke=true"]).cluster.minutes(smoke=True) <= 30


@pytest.fixture
def site_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDPAN_SITE", str(tmp_path / "site.yaml"))
    return lambda content: write_config(tmp_path, "site.yaml", content)


def test_the_example_site_file_is_valid_and_a_clusters_section_wins(site_file):
    site_file((checkout_root() / "cluster/site.example.yaml").read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert (site.site_for_cluster("euler").account, site.site_for_cluster("daint").account) == (
        "my_group",
        "my_project",
    )
    assert site.site_for_host("me@other.example.org") == site.site_for_cluster("daint")


def test_numbers_in_a_site_file_stay_text(site_file):
    site_file("account: 1.10\nssh_options: [-p, 2222]\nsetup: module load x\n")
    found = site.site_for_cluster("slurm")
    assert (found.account, found.ssh_options, found.setup) == ("1.10", ("-p", "2222"), ("module load x",))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("acount: a\n", "Did you mean 'account'?"),
        ("host: login\n", "needs root"),
        ("host: login\nroot: $SCRATCH/x\n", "absolute path"),
        ("host: -v\nroot: /x\n", "host"),
        ("setup: [{export KEY: hunter2}]\n", "setup"),
        ("sbatch_options: [-J, hunter2]\n", "--name=value"),
        ('sbatch_options: ["--comment=hunter2\\necho"]\n', "on one line"),
        ("srun_options: [--job-name=hunter2]\n", "sets --job-name itself"),
    ],
)
def test_a_faulty_site_file_is_refused_without_quoting_its_values(site_file, content, expected):
    site_file(content)
    with pytest.raises(HardpanError, match=r"site\.yaml") as caught:
        site.site_for_cluster("slurm")
    assert expected in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_worktree_uses_the_site_file_of_its_main_checkout(tmp_path, monkeypatch):
    write_config(tmp_path, "main/cluster/site.yml", "account: shared\n")
    write_config(tmp_path, "tree/.git", f"gitdir: {tmp_path}/main/.git/worktrees/tree\n")
    monkeypatch.delenv("HARDPAN_SITE")
    monkeypatch.setattr(site, "checkout_root", lambda: tmp_path / "tree")
    assert site.site_for_cluster("slurm").account == "shared"
