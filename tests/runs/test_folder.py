import json
import random
import re
import subprocess

import pytest

from hardpan.errors import HardpanError
from hardpan.runs.folder import open_run
from hardpan.runs.info import Job
from hardpan.runs.provenance import read_code
from hardpan.runs.references import locate_checkpoint, select_runs
from tests.builders.git import commit_all, git, repository
from tests.builders.runs import config, contents, new_run, tracked


def test_a_new_run_describes_itself(tmp_path):
    run = new_run(tmp_path, "+experiment=hard_soil", "seed=4", parent="other@3")
    stored = json.loads((run.path / "run.json").read_text())
    assert re.fullmatch(r"hard_soil-s4-\d{6}-\d{4}-[0-9a-f]{4}", run.id)
    assert (stored["format"], stored["state"], stored["seed"], stored["parent"]) == (1, "PENDING", 4, "other@3")
    assert stored["soil_mixture"] == {"base": 0.9, "fixed_soil_random_hard_cap": 0.1}
    assert stored["departures"]["soil"] == "default_hard_soil_mix"
    assert {"python", "torch", "warp-lang", "physics"} <= stored["versions"].keys()
    assert run.config() == config(tmp_path, "+experiment=hard_soil", "seed=4")


@pytest.mark.parametrize(("label", "start"), [("3 été/a=b", "run_3_ete_a_b-"), ("掘る", "run-"), ("../x", "x-")])
def test_any_label_gives_a_plain_id_and_is_kept_as_typed(tmp_path, label, start):
    run = new_run(tmp_path / "a b=é", f"label={label}")
    assert run.id.startswith(start)
    assert run.info().label == run.config().label == label


def test_a_run_is_found_by_id_or_folder_and_a_slip_gets_the_nearest_id(tmp_path):
    run = new_run(tmp_path)
    assert open_run(run.id, tmp_path / "outputs") == open_run(run.path, tmp_path / "elsewhere") == run
    with pytest.raises(HardpanError, match=f"Did you mean '{run.id}'"):
        open_run(run.id[:-1], tmp_path / "outputs")


def test_a_reference_resolves_to_the_last_or_the_pinned_checkpoint(tmp_path):
    run = new_run(tmp_path)

    def locate(reference):
        return locate_checkpoint(str(reference), tmp_path / "outputs", tmp_path / "ledger")

    with pytest.raises(HardpanError, match=r"no checkpoint here\. It is PENDING"):
        locate(run.id)
    for name in ("model_9.pt", "model_10.pt", "model_best.pt", ".model_11.pt.0.unfinished"):
        (run.path / name).touch()
    assert locate(run.id) == locate(run.path) == locate(run.path / "model_10.pt")
    assert (locate(run.id).iteration, locate(f"{run.id}@9").path.name) == (10, "model_9.pt")
    with pytest.raises(HardpanError, match="It has: 9, 10"):
        locate(f"{run.id}@7")
    with pytest.raises(HardpanError, match="Did you mean 'hard_soil'"):
        locate("promoted:hardsoil")


def test_a_remote_run_whose_host_is_out_of_reach_gives_the_last_checkpoint_here(tmp_path, caplog):
    run = new_run(tmp_path)
    run.submitted(Job(job_id="7", name="job", cluster="euler", host="not-in-the-site-file"))
    run.checkpoint_path(5).touch()
    assert locate_checkpoint(run.id, tmp_path / "outputs", tmp_path / "ledger").iteration == 5
    assert "may not be its last" in caplog.text
    with pytest.raises(HardpanError, match="how to reach"):
        locate_checkpoint(f"{run.id}@9", tmp_path / "outputs", tmp_path / "ledger")


def test_runs_and_a_sweep_select_together(tmp_path):
    first, second, alone = (new_run(tmp_path, sweep=sweep) for sweep in ("depths", "depths", None))
    root = tmp_path / "outputs"
    assert set(select_runs(root, None, "depths")) == {first, second}
    assert set(select_runs(root, [alone.id], "depths")) == set(select_runs(root, None, None)) == {first, second, alone}
    with pytest.raises(HardpanError, match="Did you mean 'depths'"):
        select_runs(root, None, "depth")


def test_the_recorded_diff_restores_uncommitted_and_new_source_files(tmp_path):
    checkout = repository(tmp_path / "code", {"a.py": "x = 1\n", "ledger/done.md": "old\n"})
    for name, text in {"a.py": "x = 2\n", "new.yaml": "y: 3\n", "ledger/done.md": "new\n", "data.bin": "z"}.items():
        (checkout / name).write_text(text)
    code = read_code(checkout, leave_out=(checkout / "ledger",))
    assert code.commit == git(checkout, "rev-parse", "HEAD").strip()
    git(tmp_path, "clone", "code", "clone")
    subprocess.run(["git", "apply"], input=code.diff, text=True, cwd=tmp_path / "clone", check=True)
    assert git(tmp_path / "clone", "status", "--short") == " M a.py\n?? new.yaml\n"
    assert (tmp_path / "clone" / "new.yaml").read_text() == "y: 3\n"


def applied(checkout, diff):
    """The files of a fresh clone after `git apply`."""
    git(checkout.parent, "clone", checkout.name, "clone")
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=checkout.parent / "clone", check=True)
    return without_git(checkout.parent / "clone")


def without_git(folder):
    return {str(path): content for path, content in contents(folder).items() if path.parts[0] != ".git"}


def test_the_diff_in_run_json_restores_every_byte_whatever_gits_settings(tmp_path):
    noise = random.Random(0).randbytes
    files = {
        "weights.bin": (b"\0" + noise(999), b"\0" + noise(777)),
        "deleted.bin": (b"\0\1", None),
        "latin.csv": (b"5 \xb0C\n1\n", b"5 \xb0C\n2\n"),
        "windows.yaml": (b"a: 1\r\nb: 2\r\n", b"a: 1\r\nb: 3\r\n"),
        "new é [1].py": (None, b"# caf\xe9\r\nx = 1"),
        "new.yaml": (None, "a: é\x0c\r\nb: \u2028 no line end".encode()),
        "empty.py": (None, b""),
    }
    checkout = repository(tmp_path / "code")
    for side in (0, 1):
        commit_all(checkout)
        for name, versions in files.items():
            (checkout / name).unlink(missing_ok=True)
            if versions[side] is not None:
                (checkout / name).write_bytes(versions[side])
    for setting, value in {"diff.noprefix": "true", "diff.context": "0", "core.quotePath": "false"}.items():
        git(checkout, "config", setting, value)
    diff = json.loads((new_run(tmp_path, checkout=checkout).path / "run.json").read_bytes())["code"]["diff"]
    assert applied(checkout, diff) == without_git(checkout)
    assert "+b: 3\r\n" in diff


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"x = 1\n", b"x = 2\npassword = 'hunter2hunter2'\n"),
        (b"password = 'hunter2hunter2'\nx = 1\n", b"password = 'hunter2hunter2'\nx = 2\n"),
        (b"x = 1\n", b"x = 2 # \xb0\npassword = 'hunter2hunter2'\n"),
        (b"x = 1\n", b"x = 2\n\0password = 'hunter2hunter2'\n"),
        (b"x = 1\n", b"-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\nx = 2\n"),
    ],
    ids=["added", "in the context", "not UTF-8", "binary", "several lines"],
)
def test_a_diff_with_a_secret_applies_and_gives_the_file_without_it(tmp_path, old, new):
    checkout = repository(tmp_path / "code", {"a.py": old.decode()})
    (checkout / "a.py").write_bytes(new)
    restored = applied(checkout, read_code(checkout).diff)["a.py"]
    assert b"x = 2" in restored and b"[redacted]" in restored and b"hunter2" not in restored


def test_a_file_too_large_for_the_diff_is_named_and_the_rest_applies(tmp_path, caplog):
    checkout = repository(tmp_path / "code", {"a.bin": "", "z.py": "x = 1\n"})
    (checkout / "a.bin").write_bytes(random.Random(0).randbytes(600_000))
    (checkout / "z.py").write_text("x = 2\n")
    code = new_run(tmp_path, checkout=checkout).info().code
    assert applied(checkout, code.diff) == {"a.bin": b"", "z.py": b"x = 2\n"}
    assert code.left_out == ("a.bin",) and "a.bin" in caplog.text


def test_a_run_starts_where_git_is_not_installed(tmp_path, monkeypatch):
    checkout = repository(tmp_path / "code", {"a.py": ""})
    monkeypatch.setenv("PATH", "")
    assert new_run(tmp_path, checkout=checkout).info().code.commit is None


def test_secrets_reach_neither_the_folder_nor_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "f00dfeed" * 5)
    checkout = repository(tmp_path / "code", {"a.py": ""})
    (checkout / "a.py").write_text("password = 'hunter2hunter2'\nurl = 'https://me:opensesame@example.org'\n")
    run = new_run(tmp_path, "label=" + "f00dfeed" * 5, checkout=checkout)
    with pytest.raises(RuntimeError), tracked(run):
        raise RuntimeError("bad key " + "f00dfeed" * 5)
    stored = str(contents(tmp_path / "outputs")) + str(contents(tmp_path / "ledger"))
    assert "example.org" in stored
    assert not re.search("f00dfeed|hunter2|opensesame", stored)


def test_a_fetched_run_brings_its_state_and_keeps_the_local_job_and_a_later_cancel(tmp_path):
    run, fetched = new_run(tmp_path), tmp_path / "fetched.json"
    pending = (run.path / "run.json").read_bytes()
    with tracked(run):
        fetched.write_bytes((run.path / "run.json").read_bytes())
    (run.path / "run.json").write_bytes(pending)
    job = Job(job_id="7", name="job", cluster="euler", host="login")
    run.submitted(job)
    assert (run.adopt(fetched).state, run.info().job, run.info().device) == ("RUNNING", job, "cpu")
    run.set_state("CANCELLED")
    assert run.adopt(fetched).state == "CANCELLED"


def test_a_secret_is_redacted_where_it_has_become_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "c0ffee0123456789")
    assert new_run(tmp_path, "soil.name=c0ffee0123456789").info().soil_mixture == {"[redacted]": 1.0}


@pytest.mark.parametrize(
    ("swept", "start"),
    [
        ({"seed": "0", "experiment": "hard_soil"}, "hard_soil-s0-"),
        ({"agent.learning_rate": "0.0003", "soil": "soft"}, "hard_soil-learning_rate_0.0003-soil_soft-s0-"),
        ({"agent.gamma": "0.9871234567890123"}, "hard_soil-gamma_0.987-s0-"),
        ({"terrain.bank": "../é/a.npz", "task.reach": "[-1,2]"}, "hard_soil-bank_.._a.npz-reach_-1_2-s0-"),
    ],
)
def test_a_runs_id_names_the_values_that_were_swept(tmp_path, swept, start):
    run = new_run(tmp_path, "+experiment=hard_soil", swept=swept)
    assert run.id.startswith(start) and run.info().swept == swept


def test_the_runs_of_a_sweep_are_named_after_their_points(cli):
    tiny = ("num_envs=32", "task.starts.count=64", "threads=1", "logger=none", "contract.num_envs=2", "suite=default")
    sweep = cli.json("-m", "agent.entropy_coef=0.02,0.005", "max_iterations=1", *tiny)
    names = [run["run_id"].partition("-s0-")[0] for run in sweep["runs"]]
    assert names == ["run-entropy_coef_0.02", "run-entropy_coef_0.005"]
