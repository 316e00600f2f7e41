import numpy as np
import pytest
import torch

from tests.builders.envs import SHARED_TURN, first_episodes, outcomes_of, small_env

pytestmark = pytest.mark.slow

DEEP_AND_SOFT = ("soil=soft", "terrain=rbf", "terrain.target_depth=0.4", "task.starts.partial_share=0")


@pytest.mark.parametrize(
    ("tightened", "outcome"),
    [
        ("max_soil_speed=0.05", "bucket_velocity"),
        ("max_torque_ratio=0.05", "torque_limits"),
        ("max_pressure_centre=0.1", "base_stability"),
        ("min_reach=5.15", "out_of_workspace"),
    ],
)
def test_a_dig_that_passes_a_limit_ends_with_its_negative(tightened, outcome):
    env = small_env(*DEEP_AND_SOFT, "task.starts.reach=[5.3,5.6]", f"task.rules.{tightened}")
    assert set(outcomes_of(env, first_episodes(env)[0])) == {outcome}


def ends_of(env, actions, steps):
    """The last signals of each env's first episode, if that ended within `steps` of the same action."""
    ended, last = np.zeros(env.num_envs, dtype=bool), env.signals.numpy()
    for _ in range(steps):
        now = env.step(torch.tensor(actions).expand(env.num_envs, -1))[2].numpy() & ~ended
        last[now] = env.final_signals.numpy()[now]
        ended |= now
    return last[ended]


def test_a_horizontal_force_that_would_drag_the_base_is_unstable():
    env = small_env("soil.cohesion=50000", "task.starts.partial_share=1", "task.rules.max_slip_ratio=0.02")
    last = ends_of(env, [-0.05, 0.1, 0, 0], 12)
    assert outcomes_of(env, last).count("base_stability") > 16


def test_pressing_the_plate_into_soft_ground_is_an_angle_of_attack_negative():
    env = small_env(*DEEP_AND_SOFT, "soil.cohesion=2000", "task.starts.rake=0.5")
    last = ends_of(env, [0.25, 0, 0, 0], 30)
    assert len(last) == 32 and set(outcomes_of(env, last)) == {"bucket_angle_of_attack"}
    assert (last["depth"] > 0.02).all() and (last["peak_plate_speed"] > 0.1).all()


def test_sinking_below_the_target_is_an_overshoot():
    env = small_env("soil.cohesion=2000", "terrain.target_depth=0.05", "task.rules.max_plate_speed=9")
    last = ends_of(env, [0.2, 0, 0, 0], 40)
    assert len(last) == 32 and set(outcomes_of(env, last)) == {"depth_overshoot"}
    assert (last["target_error"] < -0.1).all()


def test_turning_in_the_soil_is_a_side_load():
    env = small_env(SHARED_TURN, "soil=fixed_soil_random_hard_cap", "terrain.target_depth=0.5")
    env.reset(start_rows=int(np.argmax(env.starts.partial * env.starts.surface.std(axis=(1, 2)))))
    env.heights.add_(0.15)
    assert set(outcomes_of(env, ends_of(env, [0.3, 0, 0, 0, 0], 8))) == {"side_load"}


@pytest.mark.parametrize("decimation", [2, 6])
def test_the_grace_time_is_the_same_at_any_control_period(decimation):
    env = small_env("task.rules.max_torque_ratio=0.01", f"sim.decimation={decimation}")
    assert first_episodes(env, "scripted:idle")[0]["time"] == pytest.approx(0.45)


def test_the_first_match_wins_and_every_mask_is_kept():
    env = small_env("task.rules.max_torque_ratio=0.01", "task.rules.max_pressure_centre=0.01")
    last, _ = first_episodes(env, "scripted:idle")
    assert set(outcomes_of(env, last)) == {"torque_limits"}
    assert (last["masks"] == 2 ** env.outcomes.index("torque_limits") + 2 ** env.outcomes.index("base_stability")).all()


def test_gates_do_not_count_before_the_edge_has_been_in_the_soil():
    wide_open = ("high=0", "curl=-1.5", "close=7", "partial_fill=0")
    env = small_env(*(f"task.rules.{rule}" for rule in wide_open), "task.starts.partial_share=0")
    last, _ = first_episodes(env, "scripted:idle")
    assert set(outcomes_of(env, last)) == {"time_out"}
    assert last["time"] == pytest.approx(22.5)


def test_each_desired_outcome_meets_its_gates():
    env = small_env("num_envs=64")
    last = np.concatenate([first_episodes(env, f"scripted:{name}")[0] for name in ("dig", "scrape")])
    outcomes = np.array(outcomes_of(env, last))
    for outcome, fills in {"full": (0.9, 1.001), "close": (0.3, 0.9), "partial": (0.05, 0.3)}.items():
        ended = last[outcomes == f"desired_{outcome}"]
        assert len(ended) and (ended["height"] >= 0.5).all() and (ended["rake"] <= -0.5).all()
        assert ((fills[0] <= ended["fill_ratio"]) & (ended["fill_ratio"] < fills[1])).all()
        assert outcome == "full" or (ended["edge"][:, 0] <= 3.8).all()
