"""What an env shows of a four-joint machine: its absent joint, its draws, its footprint and its history."""

import numpy as np
import pytest
import torch

from hardpan.config.arm import holding_loads
from hardpan.config.names import JOINTS
from tests.builders.players import env_for, player, steps_of
from tests.builders.rig import PLANAR, SHARED_TURN, TASKS, TRACKED, machine_of, posture

pytestmark = pytest.mark.slow

MACHINE = "machine=tracked_22t"
TELE, PRESENT = JOINTS.index("J_TELE"), [0, 1, 2, 4]
KEYS = ("speed", "dead_band", "gain", "delay", "lag")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", TRACKED)
def test_the_absent_joint_reads_exactly_zero(task, name):
    env, dug = env_for(task, f"machine={name}", envs=32), False
    assert "J_TELE" not in env.joints and env.num_actions == 3 + (task == SHARED_TURN)
    for _ in steps_of(env, player("random", env), 30):
        for signal in ("q", "qd", "qd_desired", "action", "tau_preclip", "tau_clipped", "tau_applied"):
            assert not env.signals[signal][:, TELE].any() and not env.final_signals[signal][:, TELE].any()
            assert env.signals[signal][:, TELE + 1].any() or not dug
        dug = bool(env.signals["cut_volume"].any())
    assert dug


def drawn(env, way="positive"):
    return {key: env.sim.circuits[f"{way}.{key}"].numpy()[:, PRESENT] for key in KEYS}


def assert_spans(values, bounds):
    low, high = bounds
    assert low - 1e-6 * high <= values.min() and values.max() <= high * (1 + 1e-6)
    np.testing.assert_allclose(
        np.quantile(values, [0, 0.5, 1]), [low, (low + high) / 2, high], atol=0.06 * (high - low) + 1e-6
    )


def test_each_valve_and_the_pump_draw_from_all_of_their_ranges_and_no_more():
    env = env_for(PLANAR, MACHINE, envs=1024, changes={"machine.joints.J_STICK.negative": {"delay": [0.8, 1.0]}})
    machine = env.cfg.machine
    for way in ("positive", "negative"):
        for column, joint in enumerate(machine.joints.by_name):
            for key, bounds in machine.valve(joint, way).items():
                assert_spans(drawn(env, way)[key][:, column], bounds)
    assert_spans(drawn(env, "negative")["delay"][:, 2], (0.8, 1.0))
    for key, bounds in machine.hydraulics.pump:
        assert_spans(env.sim.circuits[key].numpy(), bounds)


@pytest.mark.parametrize("independent", [True, False])
def test_joints_draw_apart_only_if_asked_and_quantities_always_do(independent):
    env = env_for(PLANAR, MACHINE, envs=1024, changes={"machine.hydraulics.independent": independent})
    others = [env.sim.circuits["flow"], env.sim.circuits["power"], env.signals["soil.cohesion"], env.signals["start"]]
    columns = np.column_stack([*(drawn(env)[key] for key in KEYS[1:]), *(other.numpy() for other in others)])

    expected = np.eye(20)
    expected[:16, :16] = np.kron(np.eye(4), np.eye(4) if independent else np.ones((4, 4)))
    np.testing.assert_allclose(np.corrcoef(columns.T), expected, atol=0.12)


def test_a_draw_depends_on_the_seed_the_env_and_the_episode_alone():
    played, other = (env_for(PLANAR, MACHINE, "task.episode_seconds=0.3", envs=envs) for envs in (8, 3))
    first = drawn(played)["delay"]
    list(steps_of(played, player("random", played), 2))
    second = drawn(played)["delay"]

    other.reset(streams=[5, 2, 2], episodes=[1, 1, 0])
    assert np.array_equal(drawn(other)["delay"], [second[5], second[2], first[2]])
    other.reset(seed=1)
    assert len(np.unique([*first, *second, *drawn(other)["delay"]])) == 4 * (8 + 8 + 3)


@pytest.mark.parametrize("name", TRACKED)
def test_a_tracked_machine_tips_over_its_footprint_and_sooner_across_it(name):
    """Its counterweight is moved forward, until the weight rests between half the tracks' width and their length."""
    tracks, size = machine_of(name).base.tracks, machine_of(name).size
    arm, out = posture(machine_of(name), 5.5 * size, size, 0.5), (tracks.length + tracks.width) / 4
    base, arm_mass = (
        machine_of(name).base,
        sum(getattr(machine_of(name), part).mass for part in ("boom", "stick", "bucket")),
    )
    shift = (out - holding_loads(machine_of(name), arm, 0)[1][0]) * (1 + arm_mass / base.mass)
    turns = np.array([0, np.pi, np.arctan2(tracks.width, tracks.length), np.pi / 2, -np.pi / 2])
    env = env_for(SHARED_TURN, f"machine={name}", envs=5)
    env.sim.model.machine.base_centre += shift  # a config with it is refused, as too unstable to train
    env.set_starts(env.starts)
    env.sim.states["q"][:] = torch.as_tensor(np.column_stack([turns, arm.repeat(5, axis=0)]))
    env.sim.states["fill"][:] = 0

    env.step(torch.zeros(5, 4))
    reached = out * np.maximum(np.abs(np.cos(turns)) / tracks.length, np.abs(np.sin(turns)) / tracks.width)
    np.testing.assert_allclose(env.signals["pressure_centre"] / tracks.length, reached, rtol=1e-4)
    assert env.rules.max_pressure_centre == pytest.approx(tracks.length / 2, rel=0.005)
    tipped = sum(env.step(torch.zeros(5, 4))[2] for _ in range(4))
    assert tipped.tolist() == [0, 0, 0, 1, 1]
    assert env.collect_finished().counts["base_stability"] == 2


def history_of(env, observations, name):
    """Shape (envs, steps ago, width)."""
    term = next(term for term in env.terms.policy if term.name == name)
    assert term.history >= 2
    return observations["policy"][:, term.offset : term.offset + term.size].unflatten(1, (1 + term.history, -1))


@pytest.mark.parametrize("name", ["arm_last_action", "arm_joint_vel"])
def test_a_history_runs_from_new_to_old_and_never_crosses_episodes(name):
    env = env_for(PLANAR, MACHINE, "task.episode_seconds=1.05", envs=8)
    act, obs, ended = player("jitter", env), env.get_observations(), 0
    for _ in range(16):
        before = history_of(env, obs, name)
        obs, _, done, extras = env.step(act(obs))
        now, final = history_of(env, obs, name), history_of(env, extras["final_obs"], name)
        last = torch.where(done[:, None, None], final, now)
        assert torch.equal(last[:, 1:], before[:, :-1])
        assert not now[done].any(), "an episode begins at rest"
        assert (last[done, 0] != last[done, 1]).any(dim=1).all()
        ended += int(done.sum())
    assert ended >= 16


def test_an_episodes_first_value_fills_its_history():
    env = env_for(
        PLANAR,
        MACHINE,
        "task.episode_seconds=0.3",
        envs=8,
        changes={"task.observations.policy.edge_position.history": 2},
    )
    obs = env.get_observations()
    for _ in range(2):
        places = history_of(env, obs, "edge_position")
        assert places.all() and torch.equal(places, places[:, :1].expand_as(places))
        obs = [env.step(torch.full((8, 3), -0.5))[0] for _ in range(2)][-1]


def test_a_snapshot_brings_back_the_history_and_the_commands_under_way():
    env, elsewhere = (env_for(PLANAR, MACHINE, envs=8) for _ in range(2))
    list(steps_of(env, player("jitter", env), 5))
    elsewhere.restore(env.snapshot())
    seen, there = (one.step(torch.zeros(8, 3))[0] for one in (env, elsewhere))
    assert history_of(env, seen, "arm_last_action")[:, -1].any()
    assert torch.equal(seen["policy"], there["policy"])
