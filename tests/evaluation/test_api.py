import copy
import random

import numpy as np
import pytest
import torch
from rsl_rl.modules import EmpiricalNormalization

import hardpan
from hardpan.config.names import TURN_TASK
from hardpan.errors import HardpanError
from hardpan.evaluation import Rubric, Stage
from hardpan.evaluation.metrics.measures import edge_speed
from hardpan.evaluation.replay.recorded import replay, worst_entry
from hardpan.evaluation.results import read_result
from hardpan.evaluation.rollout import play_episodes
from hardpan.evaluation.scenario import build_scenario
from hardpan.policies.base import Actor, Policy
from tests.builders.episodes import config, episode, result

pytestmark = pytest.mark.slow

SMALL = ("contract.num_envs=6", "task.starts.count=64")
TWO_EACH = (*SMALL, "contract.steps=300")


def evaluate(policy, *overrides, **options):
    return hardpan.evaluate(policy, config(*overrides), **options)["default"]


def jitter(observations):
    noise = torch.randn(len(observations), 4) + torch.as_tensor(np.random.normal(size=4)) + random.random()
    return 0.5 * noise


@pytest.fixture(scope="module")
def dig():
    return evaluate("scripted:dig", *TWO_EACH)


def test_a_repeat_gives_identical_episodes_even_for_a_policy_that_draws_random_numbers():
    first = evaluate(jitter, *TWO_EACH)
    torch.rand(1), np.random.rand(), random.random()
    assert evaluate(jitter, *TWO_EACH, "threads=1") == first
    assert evaluate(jitter, *TWO_EACH, "contract.seed=1")["episodes"] != first["episodes"]


def test_each_env_plays_its_episodes_to_their_end_from_the_same_starts_for_every_policy(dig):
    def starts(played):
        return [[entry[key] for key in ("env", "index", "soil", "target_depth_m")] for entry in played["episodes"]]

    quick = evaluate(jitter, *TWO_EACH)
    assert [start[:2] for start in starts(dig)] == [[env, index] for index in (0, 1) for env in range(6)]
    assert starts(quick) == starts(dig)
    assert len({entry["soil"]["cohesion"] for entry in dig["episodes"]}) == 12


def test_a_faster_policy_gets_the_same_seconds_under_the_same_hash():
    slow, fast = (evaluate("scripted:idle", *SMALL, f"sim.decimation={substeps}") for substeps in (6, 3))
    assert [played["episodes"][0]["steps"] for played in (slow, fast)] == [150, 300]
    assert slow["contract"] == fast["contract"]


def test_evaluating_leaves_networks_random_state_a_training_env_and_the_disk_as_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training = hardpan.make_env(hardpan.load_config(["num_envs=8", "task.starts.count=64", "task.starts.cache=false"]))
    width = training.get_observations()["policy"].shape[1]
    normaliser = EmpiricalNormalization(width)
    network = torch.nn.Sequential(
        normaliser, torch.nn.BatchNorm1d(width), torch.nn.Dropout(), torch.nn.Linear(width, 4)
    )
    network[2].eval()

    def policy(observations):
        actions = network(observations)
        normaliser.update(observations)
        return actions

    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return generators, [module.training for module in network.modules()], torch.get_num_threads()

    torch.set_num_threads(2)  # An evaluation takes one.
    before, weights, env_before = state(), copy.deepcopy(network.state_dict()), training.snapshot()
    evaluate(policy, *SMALL)
    assert state() == before
    torch.set_num_threads(1)
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)
    torch.testing.assert_close(training.snapshot()["tensors"], env_before["tensors"], rtol=0, atol=0)
    assert list(tmp_path.iterdir()) == []


def test_an_output_dir_receives_the_results_with_a_users_rubric_beside_its_verdicts(tmp_path):
    patient = Rubric("patient", [Stage("waits", "once", lambda played: played["time"] / 45)], "Waits for 45 s.", 0.5)
    returned = evaluate("scripted:idle", *SMALL, output_dir=tmp_path, rubric=patient)
    stored = read_result(tmp_path / "benchmark_results_default.json")
    assert stored == returned | {"created": stored["created"]}
    assert (stored["rubric"]["description"], stored["summary"]["score"]) == ("Waits for 45 s.", 0.5)
    assert stored["summary"]["rubric_pass_rate"] == 1
    assert "Waits for 45 s." in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    "cheat",
    [
        lambda env: env.reset(),
        lambda env: env.restore(env.snapshot()),
        lambda env: env.set_level(0),
        lambda env: setattr(env, "episode_length_buf", 0),
    ],
)
def test_a_controller_may_read_the_env_but_not_rewind_it(cheat):
    class Controller(Policy):
        name = "controller"

        def for_env(self, env):
            assert env.signals["fill_ratio"].shape == (6,)
            return Actor(env, lambda *_: cheat(env))

    with pytest.raises(HardpanError, match="may read the env during a benchmark, but may not"):
        evaluate(Controller(), *SMALL)


def test_a_nan_in_one_env_is_counted_and_contained():
    def poisons_env_0(observations):
        actions = torch.zeros(len(observations), 4)
        actions[0] = torch.nan
        return actions

    poisoned = evaluate(poisons_env_0, *SMALL)
    assert poisoned["episodes"][0]["outcome"] == "invalid_state"
    assert poisoned["episodes"][1:] == evaluate("scripted:idle", *SMALL)["episodes"][1:]


def test_a_replay_matches_its_record_exactly(dig, tmp_path):
    replays = replay(dig, [9, 2], output_root=tmp_path, ledger_dir=tmp_path)
    assert [played.record for played in replays] == [dig["episodes"][9], dig["episodes"][2]]
    assert [(played.faithful, played.divergence) for played in replays] == [(True, None)] * 2
    terrain = replays[0].trajectory.terrain
    assert len(terrain.heights) == dig["episodes"][9]["steps"] + 1
    removed = (terrain.start - terrain.heights[-1]).sum() * 0.05 * 1.4
    assert removed == pytest.approx(dig["episodes"][9]["cut_volume_m3"], rel=1e-3)


def test_a_replay_needs_none_of_the_reward_terms_that_its_result_names(dig, tmp_path):
    old = copy.deepcopy(dig)
    old["config"]["task"]["rewards"] = {"since_removed": {"kind": "dense", "weight": 1.0}}
    (played,) = replay(old, [0], output_root=tmp_path, ledger_dir=tmp_path)
    assert (played.faithful, played.record) == (True, dig["episodes"][0])


def test_a_replay_says_when_it_diverges_or_was_changed(dig, tmp_path):
    folders = {"output_root": tmp_path, "ledger_dir": tmp_path}
    elsewhere = copy.deepcopy(dig)
    elsewhere["episodes"][0]["steps"] += 1
    assert "diverges from its record: steps" in replay(elsewhere, [0], **folders)[0].divergence
    assert not replay(dig, [0], changes={"contract.level": 0}, **folders)[0].faithful
    assert not replay(dig, [0], policy=hardpan.load_policy("scripted:idle"), **folders)[0].faithful
    with pytest.raises(HardpanError, match="entries 0 to 11"):
        replay(dig, [12], **folders)


def test_the_worst_entry_is_the_negative_with_the_lowest_score():
    ends = [("desired_close", 0.1), ("time_out", 0.0), ("torque_limits", 0.5), ("bucket_velocity", 0.3)]
    assert worst_entry(result([episode(outcome, score=score) for outcome, score in ends])) == 3


def test_the_shared_turn_task_is_measured_with_its_turn_joint():
    cfg = config(f"task={TURN_TASK}", "contract=verify", *SMALL, "task.starts.cache=false")
    policy = hardpan.load_policy("scripted:dig")
    played = play_episodes(build_scenario(cfg, "default", policy), [(env, 0) for env in range(6)])
    record, trajectory = next(pair for pair in played if not pair[0]["partial_state"])
    assert record["joints"]["J_TURN"]["action_step_p95"] > 0
    assert record["target_depth_m"] > 0
    # The kinematics behind "did it ask for that speed?" agree with the simulator's own.
    simulated = np.linalg.norm(trajectory["edge_velocity"], axis=1)
    assert edge_speed(trajectory, trajectory["qd"]) == pytest.approx(simulated, abs=0.02)
