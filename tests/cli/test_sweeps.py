import importlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.plugins import Plugins

from hardpan.cli.command import Command
from hardpan.config.files import checkout_root
from hardpan.errors import HardpanError, Stopped
from hardpan.evaluation.results import read_header
from hardpan.runs.folder import Run
from tests.builders.cluster import TINY
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow


@pytest.fixture
def ran(monkeypatch):
    """The configs that reach their mode. Seed 13 fails there, and seed 99 is interrupted."""
    configs = []

    def run(command):
        configs.append(command.cfg)
        if command.cfg.seed == 13:
            raise HardpanError("unlucky")
        if command.cfg.seed == 99:
            raise Stopped("saved", {"run_id": "stopped"})
        return {"run_id": f"run{len(configs)}"}

    monkeypatch.setattr(Command, "run", run)
    return configs


def test_a_local_sweep_trains_each_point_and_its_name_selects_them(cli):
    sweep = cli.json("seed=0,1", "-m", "smoke=true", "max_iterations=1", *TINY)
    infos = [Run(Path(row["run_dir"])).info() for row in sweep["runs"]]
    assert [(info.seed, info.state, info.sweep) for info in infos] == [(n, "COMPLETED", sweep["sweep"]) for n in (0, 1)]
    assert "seed=1 " in infos[1].command
    assert len(cli.json("mode=status", f"sweep={sweep['sweep']}")["runs"]) == 2


def test_a_failed_local_run_is_resubmitted_in_its_own_folder(cli):
    run = Run(Path(cli.json("smoke=true", "max_iterations=1", "sweep=mine", *TINY)["run_dir"]))
    run.checkpoint_path(1).unlink()
    run.set_state("FAILED", "the power went")
    assert [row["run_id"] for row in cli.json("mode=resubmit", "sweep=mine")["runs"]] == [run.id]
    assert (run.info().state, list(run.checkpoints())) == ("COMPLETED", [1])


def test_groups_ranges_and_lists_sweep_and_text_does_not(cli, ran):
    cli.json("-m", "+experiment=baseline,hard_soil", "seed=range(2)", "soil.cohesion=[0,2e3]", "label=a,b")
    assert [(cfg.soil.name, cfg.seed) for cfg in ran] == [
        (soil, seed) for soil in ("random", "default_hard_soil_mix") for seed in (0, 1)
    ]
    assert {(cfg.label, cfg.soil.cohesion) for cfg in ran} == {("a,b", (0, 2e3))}


def test_a_later_value_replaces_an_earlier_sweep(cli, ran):
    cli.json("-m", "seed=0,1", "seed=3")
    assert [cfg.seed for cfg in ran] == [3]


def test_policies_sweep_whatever_characters_they_hold(cli, ran):
    cli.json("-m", "mode=benchmark", "policy=scripted:dig,my runs/é=1's@3")
    assert [cfg.options.policy for cfg in ran] == ["scripted:dig", "my runs/é=1's@3"]


def test_an_experiment_can_hold_its_sweep_and_the_command_line_beats_it(cli, ran, tmp_path):
    sweep = "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      seed: 1,2\n      sim.decimation: 3,6\n"
    cli.json("--config-dir", write_config(tmp_path, "experiment/grid.yaml", sweep), "+experiment=grid", "seed=7")
    assert [(cfg.seed, cfg.sim.decimation) for cfg in ran] == [(7, 3), (7, 6)]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("num_envs=64,-1", "That is the point num_envs=-1"),
        ("soil=soft,sofft", "Did you mean 'soft'?"),
        ("seed=range(1000000000)", "limit of 1,000 points"),
        ("seed=range(0)", "no values"),
        ("mode=train,status", "cannot be swept"),
    ],
)
def test_one_bad_point_stops_the_sweep_before_any_starts(cli, ran, argument, expected):
    assert expected in cli.refusal("-m", argument)
    assert ran == []


def test_a_point_that_fails_does_not_stop_the_others(cli, ran):
    outcome = cli("-m", "seed=13,1", "json=true")
    assert outcome.code == 1
    assert [row.get("error") for row in outcome.json["runs"]] == ["unlucky", None]


def test_ctrl_c_ends_the_whole_sweep(cli, ran):
    outcome = cli("-m", "seed=99,1", "json=true")
    assert (outcome.code, [row["run_id"] for row in outcome.json["runs"]]) == (130, ["stopped"])


SWEEPER = """
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class OnePoint(Sweeper):
    seen = []

    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments):
        self.seen += [job.return_value for job in self.launcher.launch([["contract.seed=5"]], initial_job_idx=0)]
"""


def test_a_sweeper_plugin_chooses_points_and_sees_their_success_rate(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_config(tmp_path, "hydra_plugins/one_point.py", SWEEPER))
    sweeper = importlib.import_module("hydra_plugins.one_point").OnePoint
    Plugins.instance().register(sweeper)
    write_config(tmp_path, "conf/hydra/sweeper/one.yaml", "_target_: hydra_plugins.one_point.OnePoint\n")
    benchmark = ["mode=benchmark", "policy=scripted:dig", "contract.num_envs=4", "smoke=true"]
    (row,) = cli.json("-m", "--config-dir", tmp_path / "conf", "hydra/sweeper=one", *benchmark)["runs"]
    result = read_header(Path(row["results"][0]))
    assert (result["contract"]["seed"], sweeper.seen) == (5, [result["summary"]["success_rate"]])


def test_a_dry_run_shows_the_runs_and_the_script_and_writes_nothing(cli, ran):
    outcome = cli("-m", "+experiment=hard_soil", "cluster=euler", "seed=0,1,2", "dry_run=true")
    assert outcome.out.count("python -m app") == 3
    assert {"--array=0-2%3", "--gpus-per-node=rtx_4090:1", "--time=1440"} <= set(outcome.out.split())
    assert "CUDA_VISIBLE_DEVICES" not in outcome.out
    assert (ran, cli.output_root.exists(), cli.ledger_dir.exists()) == ([], False, False)


def test_a_cluster_submits_without_dash_m_and_one_run_on_daint_asks_for_one_gpu_with_its_cpus(cli, ran):
    script = cli.json("cluster=daint", "dry_run=true")["script"]
    assert {"--array=0-0%1", "--cpus-per-task=72", "--gpus-per-node=1", "--partition=normal"} <= set(script.split())


@pytest.mark.parametrize(
    ("arguments", "warned"), [("cluster.time=4h", True), ("cluster.time=5h", False), ("smoke=true", False)]
)
def test_only_real_training_with_little_time_is_warned_about(cli, caplog, arguments, warned):
    cli.json("cluster=slurm", "dry_run=true", arguments)
    assert ("short for real training" in caplog.text) == warned


@pytest.mark.parametrize(("key", "warned"), [("", True), ("k" * 40, False)])
def test_a_real_run_without_wandb_is_warned_about(cli, caplog, monkeypatch, tmp_path, key, warned):
    for name, value in {"WANDB_MODE": "online", "WANDB_API_KEY": key, "NETRC": str(tmp_path / "none")}.items():
        monkeypatch.setenv(name, value)
    cli.json("cluster=slurm", "dry_run=true")
    assert ("without W&B" in caplog.text) == warned


def test_a_path_stays_one_word_in_the_batch_script(cli, tmp_path):
    root = tmp_path / "a b; $(id) 'é'"
    script = cli.json("cluster=slurm", "dry_run=true", f"output_root={root}")["script"]
    (assignment,) = shlex.split(next(line for line in script.splitlines() if line.startswith("folder=")))
    assert Path(assignment.removeprefix("folder=")).is_relative_to(root)
    assert not any(str(tmp_path) in line for line in script.splitlines() if line.startswith("#SBATCH"))


def test_a_policy_that_does_not_exist_is_refused_before_submission(cli):
    assert "no run 'nobody'" in cli.refusal("mode=benchmark", "policy=nobody", "cluster=slurm", "dry_run=true")


def test_a_bank_that_does_not_exist_is_refused_before_submission(cli):
    assert "no.npz" in cli.refusal("terrain=bank_mix", "terrain.bank=no.npz", "cluster=slurm", "dry_run=true")


def test_without_slurm_the_error_points_to_the_site_file(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cluster/site.yaml" in cli.refusal("cluster=slurm")
    assert not cli.output_root.exists()


def test_the_shared_turn_wrapper_submits_its_experiment(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDPAN_PYTHON", sys.executable)
    wrapper = [checkout_root() / "cluster/submit-shared-turn", "seed=0,1", "dry_run=true"]
    said = subprocess.run(wrapper, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "cluster=slurm +experiment=shared_turn seed=1" in said
