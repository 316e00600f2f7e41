"""The real W&B client, offline or against a server on loopback."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from hardpan.runs.scalars import read_rows
from hardpan.runs.wandb_access import upload_command, wandb_mode
from tests.builders.cluster import wait_until
from tests.builders.runs import config, finished_run, new_run, pages, shares, tracked
from tests.builders.wandb_server import KEY, wandb_server

pytestmark = pytest.mark.slow

FULL = "Episode Termination/last_full"
PATIENT = "logger.timeout=300"  # so that a busy machine does not cut an upload short


@pytest.fixture
def server(monkeypatch, tmp_path):
    with wandb_server(monkeypatch, tmp_path) as serving:
        yield serving


def offline_log(run):
    (path,) = run.path.glob("wandb/offline-run-*/*.wandb")
    return path.read_bytes()


def test_auto_means_wandb_only_for_someone_who_is_logged_in(tmp_path, server, monkeypatch):
    def modes():
        return [wandb_mode(config(tmp_path, f"logger={name}").logger) for name in ("auto", "wandb", "tensorboard")]

    assert modes() == [None, "offline", None]
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1:{server.server_port} login user password {KEY}\n")
    assert modes() == ["online", "online", None]
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert modes() == ["offline", "offline", None]
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert modes() == [None, None, None]


@pytest.mark.parametrize(("command", "mode"), [("offline", "offline"), ("disabled", None)])
def test_wandbs_own_switches_hold_here_and_in_a_job_elsewhere(tmp_path, server, monkeypatch, cli, command, mode):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-P", "-m", "wandb", command], check=True)
    run = finished_run(tmp_path, "logger=auto", PATIENT)
    assert (bool(upload_command(run.path)), server.history) == (mode == "offline", {})
    assert f"export WANDB_MODE={command}\n" in cli.json("cluster=slurm", "dry_run=true")["script"]


def test_settings_that_wandb_refuses_are_named_and_training_goes_on(tmp_path, server, monkeypatch, capfd):
    monkeypatch.setenv("WANDB_MODE", "ofline")
    assert finished_run(tmp_path, "logger=wandb").info().state == "COMPLETED"
    assert re.search("warning: W&B is left out.*ofline", capfd.readouterr().err)


@pytest.mark.parametrize("logged_in", [False, True])
def test_training_never_imports_wandb_and_only_a_login_starts_the_mirror(tmp_path, server, monkeypatch, logged_in):
    (tmp_path / "netrc").write_text("machine git.example login user password other\n")
    if logged_in:
        monkeypatch.setenv("WANDB_API_KEY", KEY)
    else:
        monkeypatch.delenv("WANDB_BASE_URL")
        monkeypatch.setenv("WANDB_MODE", "offline")
    script = (
        "import sys, pathlib; from tests.builders.runs import finished_run;"
        f"print(finished_run(pathlib.Path(sys.argv[1]), 'logger=auto', '{PATIENT}').path); print(*sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], text=True, cwd=Path(__file__).parents[2]
    )
    folder, modules = printed.splitlines()
    assert "wandb" not in modules.split()
    assert (Path(folder, "wandb").exists(), bool(server.history)) == (logged_in, logged_in)


def test_a_submission_asks_wandb_only_for_someone_who_has_used_it(tmp_path, server, monkeypatch, cli):
    import wandb

    monkeypatch.delenv("WANDB_BASE_URL")
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(wandb, "Settings", lambda **_: pytest.fail("W&B was asked"))
        assert "without W&B online" in cli("cluster=slurm", "dry_run=true").err
    (tmp_path / "netrc").write_text(f"machine {urlsplit(wandb.Settings().base_url).netloc} login u password {KEY}\n")
    assert wandb_mode(config(tmp_path, "logger=auto").logger) == "online"


def test_wandb_that_is_not_installed_is_named_and_training_goes_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert finished_run(tmp_path, "logger=wandb").info().state == "COMPLETED"
    assert "Training goes on without W&B. This needs the package 'wandb'" in caplog.text


def test_names_beyond_the_servers_limit_are_shortened_and_stay_apart(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    run = finished_run(tmp_path, "logger=auto", PATIENT, f"label={'n' * 199}a", sweep=f"{'n' * 199}b")
    assert len(server.history[run.id]) == 1
    name, group = server.names[run.id]
    assert (len(name), len(group), name[:100], name != group) == (128, 128, "n" * 100, True)


def descendants(pid):
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [member for child in children for member in (child, *descendants(child))]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_sigterm_to_all_of_wandbs_processes_loses_no_row(tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    run = new_run(tmp_path, "logger=wandb", PATIENT)
    with tracked(run) as tracker:
        tracker.log(1, {})
        mirror = tracker._wandb._process.pid
        os.kill(mirror, signal.SIGTERM)  # while it starts
        wait_until(lambda: server.history.get(run.id), "the first row has arrived", seconds=120)
        tracker.log(2, {})
        processes = [mirror, *descendants(mirror)]
        assert "wandb-core\n" in [Path(f"/proc/{pid}/comm").read_text() for pid in processes]
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        tracker.log(3, {})
        tracker.end_as("CANCELLED")
    assert [row["iteration"] for row in server.history[run.id]] == [1, 2, 3]
    assert (server.exit_codes, "may lack" in caplog.text) == ({run.id: 0}, False)


def test_without_a_key_a_resumed_run_ends_as_one_whole_offline_run(tmp_path, server, caplog):
    tmp_path = tmp_path / "with space"
    run = finished_run(tmp_path, "logger=wandb", PATIENT, rows=[{FULL: 0.11111111}, {FULL: 0.22222222}])
    with tracked(run) as tracker:
        tracker.log(2, {FULL: 0.33333333})
    logged = offline_log(run)
    assert FULL.encode() in logged
    assert [value in logged for value in (b"0.11111111", b"0.22222222", b"0.33333333")] == [True, False, True]
    (pattern,) = shlex.split(caplog.text.rpartition("wandb sync")[2].splitlines()[0])
    assert list(Path(pattern).parent.glob(Path(pattern).name))
    assert not server.history


def test_a_resumed_run_continues_its_wandb_run_and_another_run_gets_its_own(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    run = finished_run(tmp_path, "logger=auto", PATIENT, rows=[shares(full=0.1)] * 3)
    with tracked(run) as tracker:
        for iteration in (3, 4, 5):
            tracker.log(iteration, shares(full=0.2))
    other = new_run(tmp_path, "logger=auto", PATIENT)
    with pytest.raises(RuntimeError), tracked(other) as tracker:
        tracker.log(1, shares(full=0.9))
        raise RuntimeError
    assert [(row["_step"], row["iteration"]) for row in server.history[run.id]] == [(n, n) for n in range(1, 6)]
    assert [row[FULL] for row in server.history[other.id]] == [0.9]
    assert server.exit_codes == {run.id: 0, other.id: 1}
    assert f"<{server.url}/team/hardpan/runs/{run.id}>" in pages(tmp_path / "ledger")["done.md"]


def test_a_server_that_never_answers_does_not_hold_training_up(tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    server.answering.clear()
    run = finished_run(tmp_path, "logger=wandb", "logger.timeout=0.5", rows=[{}] * 3)
    assert (run.info().state, len(read_rows(run.metrics_path))) == ("COMPLETED", 3)
    assert "metrics.jsonl has it all" in caplog.text


def test_a_run_that_cannot_reach_wandb_goes_on_offline(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    server.answering.clear()
    run = new_run(tmp_path, "logger=wandb", "logger.timeout=5")
    with tracked(run) as tracker:
        tracker.log(1, {FULL: 0.11111111})
        deadline = time.monotonic() + 120
        while b"set to `offline`" not in (run.path / "wandb" / "mirror.log").read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert "no answer within 5 s" in (run.path / "wandb" / "mirror.log").read_text()
    assert len(list(run.path.glob("wandb/offline-run-*"))) == 1


def test_curves_read_from_wandb_equal_the_local_ones_also_in_a_clone(tmp_path, server, monkeypatch, cli, request):
    import wandb

    request.addfinalizer(wandb.teardown)
    assert "wandb login" in cli.refusal("mode=curves", "runs=[wandb:team/hardpan/any]")
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    # No episode ends in the last iteration, so a scan for named keys would lose it.
    rows = [shares(full=0.01), shares(full=0.3, close=0.1), {"Progress/episodes_at_top_level": 50_000}]
    run = finished_run(tmp_path, "logger=wandb", PATIENT, rows=rows)
    (local,) = cli.json("mode=curves", f"runs=[{run.id}]")["runs"]
    shutil.rmtree(cli.output_root)
    (remote,) = cli.json("mode=curves", f"runs=[{run.id}]", PATIENT)["runs"]
    assert (local["source"], local["iteration"], local["too_early"]) == ("local", 3, False)
    assert remote == local | {"source": "wandb"}
    assert cli.json("mode=status")["runs"][0]["state"] == "COMPLETED"  # the server says "crashed"
    assert "Cannot read team/hardpan/gone" in cli.refusal("mode=curves", "runs=[wandb:team/hardpan/gone]", PATIENT)
    server.answering.clear()
    assert "no answer within 0.2 s" in cli.refusal("mode=curves", f"runs=[{run.id}]", "logger.timeout=0.2")
    server.answering.set()
