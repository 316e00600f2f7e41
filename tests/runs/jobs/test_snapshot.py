import subprocess

import pytest

from hardpan.config import load_config
from hardpan.errors import HardpanError
from hardpan.runs.jobs import snapshot
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "checkout"
    private = ("cluster/site.yaml", "docs/experiments/records/a.json", "src/.env", "src/id.pem", "conf/ledger/b.json")
    for name in ("src/app/new.py", "conf/config.yaml", "src/app/credentials.py", *private):
        write_config(root, name, "x = 1\n")
    write_config(root, ".gitignore", "credentials.py\n")
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.setattr(snapshot, "checkout_root", lambda: root)
    return root


def copied(target, *overrides):
    snapshot.snapshot_code(target, [load_config(overrides)])
    return sorted(str(file.relative_to(target)) for file in target.rglob("*") if file.is_file())


def test_uncommitted_code_is_copied_and_ledger_secrets_and_ignored_files_are_not(checkout, tmp_path):
    assert copied(tmp_path / "code", f"ledger_dir={checkout}/conf/ledger") == ["conf/config.yaml", "src/app/new.py"]


def test_without_git_the_code_is_still_copied(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "src/app/new.py" in copied(tmp_path / "code")


@pytest.mark.parametrize(
    "term",
    [
        "+task.observations.policy.mine={scale:1,func:'dig_lab.terms:mine'}",
        "task.terminations=[invalid_state,dig_lab.terms:mine,time_out]",
    ],
)
def test_a_users_own_terms_travel_with_the_code(checkout, tmp_path, monkeypatch, term):
    monkeypatch.syspath_prepend(write_config(tmp_path / "mine", "dig_lab/terms.py", "x = 1\n"))
    assert "src/dig_lab/terms.py" in copied(tmp_path / "training", term)
    assert "src/dig_lab/terms.py" in copied(tmp_path / "its benchmark", "mode=benchmark")
    assert "src/dig_lab/terms.py" not in copied(tmp_path / "other training")


def test_an_oversized_snapshot_is_refused_with_its_largest_file(checkout, tmp_path):
    with (checkout / "src/video.mp4").open("wb") as file:
        file.truncate(snapshot.MAX_MEGABYTES * 1_000_001)
    with pytest.raises(HardpanError, match=r"video\.mp4"):
        copied(tmp_path / "code")
    assert not (tmp_path / "code").exists()
