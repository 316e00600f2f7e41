"""A second soil model needs one class, one line in the table and one config file."""

import copy
import json
from pathlib import Path

import pytest
import torch

import hardpan
from hardpan.config.files import conf_dir
from hardpan.config.schema.sim import SOIL_MODELS
from hardpan.errors import HardpanError
from hardpan.evaluation.results import read_result
from hardpan.sim.analytic.simulator import Simulator
from hardpan.sim.backend import SoilModel
from tests.builders.configs import refusal, write_config
from tests.builders.envs import small_env
from tests.builders.hashes import benchmark_hashes

pytestmark = pytest.mark.slow

RISE = 0.001  # [m] in an episode's first step, twice that in its second, and so on


class Heaving(SoilModel):
    """Ground that rises ever faster and resists nothing. It shares no code with `basic`, and has state of its own."""

    def __init__(self, cfg):
        super().__init__(cfg)
        self.age = torch.zeros(self.envs, device=self.device)
        self._travel = cfg.sim.policy_dt * torch.tensor(list(self.model.machine.speed))[-self.actions.shape[1] :]

    def stepper(self, *then):
        task = self.launcher(*then)

        def step():
            self.age += 1
            self.heights += RISE * self.age[:, None, None]
            self.states["q"][:, -len(self._travel) :] += self._travel * self.actions.clamp(-1, 1)
            task()

        return step

    def reset(self, begun):
        self.age.masked_fill_(begun, 0)

    def tensors(self):
        return super().tensors() | {"age": self.age}


@pytest.fixture
def conf(tmp_path, monkeypatch):
    monkeypatch.setitem(SOIL_MODELS, "heaving", f"{__name__}:Heaving")
    return write_config(tmp_path / "conf", "soil_model/heaving.yaml", "name: heaving\n")


def heaving_env(conf):
    return small_env(
        "soil_model=heaving", "task.episode_seconds=0.75", "task.starts.partial_share=0", config_dirs=[conf]
    )


def still(env, steps):
    return [env.step(torch.zeros(env.num_envs, env.num_actions))[0]["policy"] for _ in range(steps)]


def test_the_default_is_the_analytic_model():
    assert type(small_env().sim) is Simulator


def test_a_users_files_need_name_neither_a_soil_model_nor_an_algorithm(tmp_path):
    for name, key in (("config", "soil_model"), ("agent/default", "algorithm")):
        lines = (conf_dir() / f"{name}.yaml").read_text().splitlines()
        write_config(tmp_path, f"{name}.yaml", "\n".join(line for line in lines if key not in line))
    cfg = hardpan.load_config([], [tmp_path])
    assert "soil_model" not in cfg.choices
    assert (cfg.soil_model.name, cfg.agent.algorithm) == ("basic", "hardpan")


def test_a_model_that_is_not_in_the_table_is_refused():
    assert "Did you mean 'basic'" in refusal(["soil_model.name=basik"])


def test_the_task_reads_the_models_ground_and_tells_it_of_each_reset(conf):
    env = heaving_env(conf)
    depth = env.signals["depth"].clone()
    still(env, 3)
    torch.testing.assert_close(env.signals["depth"], depth + 6 * RISE, atol=1e-5, rtol=0)
    still(env, 4)
    assert env.collect_finished().counts["time_out"] == env.num_envs
    assert env.sim.age.eq(2).all()
    env.reset()
    assert not env.sim.age.any()


def test_snapshots_and_copies_hold_the_models_own_state(conf):
    env = heaving_env(conf)
    still(env, 2)
    saved, twin = env.snapshot(), copy.deepcopy(env)
    future = torch.stack(still(env, 6))
    env.restore(saved)
    assert torch.equal(torch.stack(still(env, 6)), future)
    assert torch.equal(torch.stack(still(twin, 6)), future)
    with pytest.raises(HardpanError, match="soil model"):
        small_env("task.starts.partial_share=0").restore(saved)


def test_a_policy_trains_on_it_and_brings_it_to_a_benchmark_under_another_hash(conf, cli):
    common = ("--config-dir", str(conf), "contract.num_envs=4", "suite=single", "device=cpu", "task.starts.count=64")
    run = cli.json(*common, "soil_model=heaving", "num_envs=16", "max_iterations=2", "logger=none")["run_id"]

    def contract(*overrides):
        outcome = cli(*common, "mode=benchmark", f"policy={run}", "json=true", *overrides)
        assert outcome.code == 0, outcome.err
        (file,) = json.loads(outcome.out)["results"]
        return read_result(Path(file))["contract"], outcome.err

    (own, _), (basic, said) = contract(), contract("soil_model=basic")
    assert own["soil_model"] == {"model": "heaving"} and "soil_model" not in basic
    assert own["hash"] != basic["hash"] == benchmark_hashes(hardpan.load_config(common[2:]))[0]
    assert "was trained with soil_model=heaving" in said
    assert "keeps its recipe" in cli.refusal(*common[:2], f"resume={run}", "soil_model=basic")
