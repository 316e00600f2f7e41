"""That `mode=speed` measures what it says. How fast anything is belongs in docs/performance.md."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from rsl_rl.algorithms import PPO

from hardpan.storage.documents import read_json
from hardpan.studies.speed.measures import Learners, figure, ratio
from hardpan.studies.speed.mujoco_arm import MujocoRollouts
from hardpan.studies.speed.report import SPEED, speed_tables
from tests.builders.envs import small_config
from tests.builders.rig import TASKS

pytestmark = pytest.mark.slow


def test_a_smoke_run_reports_every_part(cli):
    threads = torch.get_num_threads()
    found = cli.json("mode=speed", "smoke=true", "threads=2", "device=cpu")
    rates = {tuple(row.values())[:4]: row["per_second"]["median"] for row in found["steps"]["hardpan"]}
    assert set(rates) == {(t, b, e, n) for t in TASKS for b in ("warp", "torch") for e in (64, 512) for n in (1, 2)}
    mujoco = {row["threads"]: row["per_second"]["median"] for row in found["steps"]["mujoco"]}
    ratios = {name: value["median"] for name, value in found["ratios"].items()}
    planar = rates[TASKS[0], "warp", 64, 2]
    assert ratios["planar_over_mujoco"] == pytest.approx(planar / mujoco[2])
    assert ratios["shared_turn_over_planar"] == pytest.approx(rates[TASKS[1], "warp", 64, 2] / planar)
    field = found["steps"]["field"]["per_second"]["median"]
    assert ratios["field_over_planar"] == pytest.approx(field / planar)
    assert ratios["field_over_mujoco"] == pytest.approx(field / mujoco[2])
    assert ratios["planar_time_scaling"] == pytest.approx(planar / rates[TASKS[0], "warp", 512, 2])

    shares = {part: share["median"] for part, share in found["training"]["shares"].items()}
    assert list(shares) == ["simulation", "inference", "update", "other"]
    assert min(shares.values()) > 0
    # Three iterations teach nothing, and the report must not pass their time off as a result.
    learned = {name: (one["contract"], one["seconds"]) for name, one in found["good_policy"].items()}
    assert learned == {"hard_soil": ("fast", None), "field": ("field", None)}
    assert "not reached" in Path(found["report"]).read_text()
    start = {key: value["median"] for key, value in found["start_up"]["warm"].items()}
    assert 0 < start["imported_s"] < start["set_up_s"] < start["first_iteration_s"]
    assert start["peak_mb"] > 100
    # A shared-turn env holds two maps of 8 × 128 floats.
    assert 8 < found["memory"][-1]["kb_per_env"] < 20

    assert read_json(Path(found["record"]), SPEED)["ratios"] == found["ratios"]
    assert "MuJoCo rollout" in Path(found["report"]).read_text()
    assert torch.get_num_threads() == threads


def test_parts_that_need_no_mujoco_run_without_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert "'speed' extra" in cli.refusal("mode=speed")
    found = cli.json("mode=speed", "smoke=true", "parts=training", "repeats=2")
    assert found["steps"] is found["good_policy"] is found["start_up"] is found["memory"] is None
    assert len(found["ratios"]["training_over_stock"]["values"]) == 2
    own, stock = (found["training"][f"{side}samples_per_second"] for side in ("", "rsl_rl_"))
    assert found["ratios"]["training_over_rsl_rl"] == ratio(own, stock)


@pytest.mark.parametrize(
    "override",
    [
        "parts=[stepz]",
        "repeats=0",
        "env_counts=[10000000]",
        "sim.decimation=3",
        "seeds=[]",
        "soil=soft parts=good_policy",
    ],
)
def test_bad_options_are_refused_by_name(cli, override):
    assert override.partition("=")[0] in cli.refusal("mode=speed", *override.split())
    assert not cli.output_root.exists()


def test_the_mujoco_peer_follows_its_commands_for_as_many_substeps():
    peer = MujocoRollouts(small_config())
    peer.steps_per_second(threads=2, seconds=0)
    assert peer.states.shape[1] == 24 * 6
    assert peer.states[:, -1, 0] == pytest.approx(24 * 0.15)
    assert np.abs(peer.commands).max() > 0.1
    np.testing.assert_allclose(peer.states[..., 5:], peer.commands, atol=0.01)


def test_the_learning_peer_is_stock_ppo_with_the_same_networks():
    learners = Learners(small_config("agent.actor_layers=[24]"))
    for algorithm in (learners.stock_runner.alg, learners.stock_trainer.runner.alg):
        assert type(algorithm) is PPO
        assert [layer.out_features for layer in algorithm.actor.mlp if hasattr(layer, "weight")] == [24, 4]


def test_a_ratio_pairs_the_rounds():
    assert ratio(figure([10, 2, 30]), figure([5, 1, 10])) == {"median": 2, "low": 2, "high": 3, "values": [2, 2, 3]}


def test_the_first_format_still_opens():
    record = read_json(Path(__file__).parents[2] / "samples" / "speed_v1.json", SPEED)
    assert [table.title for table in speed_tables(record) if table.rows][-1] == "Ratios"
