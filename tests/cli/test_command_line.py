import json
import math
import os
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import yaml

from hardpan.cli.command import Command
from hardpan.config.modes import mode_names
from hardpan.errors import ModeFailed
from hardpan.runs.tracking import StopRequest
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow


def test_help_teaches_every_mode_and_group(cli):
    text = cli("--help").out
    assert all(f"mode={mode} " in text for mode in mode_names())
    assert all(
        word in text for word in ("asphalt_like", "hard_soil", "adaptive*", "euler", "num_envs=", "--config-dir")
    )


@pytest.mark.parametrize("mode", mode_names())
def test_each_mode_has_help_of_its_own(cli, mode):
    outcome = cli(f"mode={mode}", "--help")
    assert (outcome.code, outcome.err) == (0, "")
    assert f"python -m app mode={mode}" in outcome.out


def test_cfg_shows_the_config_that_would_run(cli):
    shown = yaml.safe_load(cli("soil=soft", "--cfg", "job", "smoke=true", "label=a,b").out)
    assert (shown["soil"]["name"], shown["label"], shown["max_iterations"] < 10) == ("soft", "a,b", True)
    assert cli("--cfg", "job", "-p", "sim.decimation").out == "6\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--hydra-help", "--multirun"),
        ("--cfg hydra", "BasicSweeper"),
        ("--info defaults +experiment=hard_soil", "soil/default_hard_soil_mix"),
    ],
)
def test_hydras_own_flags_work(cli, flags, expected):
    assert expected in cli(*flags.split()).out


def test_several_config_dirs_add_up(cli, tmp_path):
    write_config(tmp_path, "a/experiment/mine.yaml", "soil: clay\n")
    write_config(tmp_path, "b/soil/clay.yaml", "defaults: [soft]\n")
    folders = ["--config-dir", tmp_path / "a", "-cd", tmp_path / "b"]
    assert cli(*folders, "+experiment=mine", "--cfg", "job", "-p", "soil.name").out == "clay\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("mode=status seed=1", "mode=status does not use 'seed'"),
        ("mode=status cluster=slurm", "does not use 'cluster'"),
        ("mode=benchmark num_envs=16", "Did you mean 'contract.num_envs'?"),
        ("mode=benchmark seed=1", "Did you mean 'contract.seed'?"),
        ("play policy=scripted:dig", "Did you mean 'mode=play'?"),
        ("mode=workspace workspace.design.entry_angle=30", "rad (not degrees)"),
        ("mode=cancel", "runs=[A,B] or sweep=NAME"),
        ("resume=a init_from=b", "only one of them"),
        ("num_envs=2", "agent.minibatches"),
        ("cluster.time=2h", "cluster=slurm"),
        ("hydra/launcher=submitit_slurm", "cluster=slurm"),
        ("-m seed=0,1 hydra/launcher=not_installed", "cluster=slurm"),
        ("-m seed=0,1 +hydra.launcher.timeout_min=60", "cluster=slurm"),
        ("-m hydra/sweeper=basik", "Did you mean 'basic'?"),
        ("hydra.sweeper.max_batch_size=2", "needs -m"),
        ("--seed=1", "key=value"),
        ("--multirn", "Did you mean '--multirun'?"),
        ("-m seed=0,1 --cfg job", "dry_run=true"),
        ("--cfg nonsense", "invalid choice"),
        ("--config-name nowhere", "no config file 'nowhere'"),
        ("output_root=~scratch_folder/out", "no home folder '~scratch_folder'"),
        ("resume=~scratch_folder/run", "no home folder"),
        ("--config-dir ~scratch_folder", "no home folder"),
        ("num_envs=262144 agent.steps_per_env=4096", "the limit is 50,000,000"),
        ("num_envs=262144 task.map.cells=2048 task.map.lanes=4", "num_envs × task.map.lanes"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, arguments, expected):
    outcome = cli(*arguments.split(), "json=true")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert expected in outcome.err
    assert not cli.output_root.exists()


def test_running_out_of_memory_is_said_without_a_traceback(cli, monkeypatch):
    monkeypatch.setattr(Command, "run", lambda _: bytearray(2**62))
    assert "out of memory. Lower num_envs" in cli.refusal("mode=status")
    monkeypatch.setattr(Command, "run", Mock(side_effect=RuntimeError("bug")))
    with pytest.raises(RuntimeError, match="bug"):
        cli("mode=status")


@pytest.mark.parametrize("sweep", ["+experiment=mine", "-m +experiment=mine seed=0,1", "-m +experiment=baseline,mine"])
@pytest.mark.parametrize(
    "content",
    [
        "defaults: [override /hydra/launcher: submitit_slurm]",
        "defaults: [override /hydra/launcher: not_installed]",
        "defaults: [override /hydra/launcher: own]",
        "defaults: [/hydra/launcher: own]",
        "hydra: {launcher: {partition: gpu}}",
    ],
)
def test_a_launcher_in_a_file_gets_the_pointer_to_cluster(cli, tmp_path, content, sweep):
    write_config(write_config(tmp_path, "experiment/mine.yaml", content), "hydra/launcher/own.yaml", "nodes: 1")
    assert "cluster=slurm" in cli.refusal("--config-dir", tmp_path, *sweep.split(), "dry_run=true")


@pytest.mark.parametrize(
    ("content", "code", "expected"),
    [
        ("hydra: {run: {dir: elsewhere}}", 0, "warning: hydra.run.dir has no effect"),
        ("defaults: [override /hydra/job_logging: disabled]", 0, "warning: hydra/job_logging has no effect"),
        ("hydra: {sweeper: {params: {seed: '1,2'}}}", 0, "warning: hydra.sweeper.params.seed needs -m"),
        ("hydra: {searchpath: [elsewhere]}", 1, "--config-dir DIR"),
    ],
)
def test_hydras_other_keys_in_a_file_do_not_pass_silently(cli, tmp_path, content, code, expected):
    write_config(tmp_path, "experiment/mine.yaml", content)
    outcome = cli("--config-dir", tmp_path, "+experiment=mine", "dry_run=true")
    assert (outcome.code, outcome.err.count(expected)) == (code, 1)


def test_hydras_keys_in_a_swept_experiment_get_one_warning(cli, tmp_path):
    write_config(tmp_path, "experiment/mine.yaml", "hydra: {sweeper: {params: {num_envs: '64,128'}}}")
    outcome = cli("--config-dir", tmp_path, "-m", "+experiment=baseline,mine", "seed=0,1", "dry_run=true")
    assert outcome.err.count("hydra.sweeper.params.num_envs has no effect") == 1


def test_an_empty_hydra_section_does_no_harm(cli, tmp_path):
    write_config(tmp_path, "experiment/mine.yaml", "hydra:\nseed: 4\n")
    assert cli.json("--config-dir", tmp_path, "+experiment=mine", "dry_run=true")["config"]["seed"] == 4


def test_json_is_alone_on_stdout_even_when_native_code_prints(cli, monkeypatch, capfd):
    def noisy(command):
        print("from Python")
        os.write(1, b"from C\n")
        return {"path": Path("/a"), "missing": math.nan, "count": np.int64(3)}

    monkeypatch.setattr(Command, "run", noisy)
    outcome = cli("json=true")
    assert json.loads(outcome.out) == {"path": "/a", "missing": None, "count": 3}
    assert "from Python" in outcome.err
    assert capfd.readouterr() == ("", "from C\n")


def test_a_failed_verdict_still_prints_its_document(cli, monkeypatch):
    def fail(command):
        raise ModeFailed("it does not hold", {"passed": False})

    monkeypatch.setattr(Command, "run", fail)
    outcome = cli("json=true")
    assert (outcome.code, outcome.json, outcome.err) == (1, {"passed": False}, "error: it does not hold\n")


def test_the_first_ctrl_c_asks_to_stop_and_the_second_interrupts():
    stop, before = StopRequest(), signal.getsignal(signal.SIGINT)
    with stop.listening():
        signal.raise_signal(signal.SIGINT)
        assert (stop.requested, stop.fate()) == (True, ("CANCELLED", "Ctrl-C"))
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is before
