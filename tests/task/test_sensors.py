"""Each effect of imperfect sensors alone, against the truth. All of these envs share one kernel."""

import copy

import numpy as np
import pytest
import torch
import warp as wp

import hardpan
from hardpan.errors import HardpanError
from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import write_checkpoint
from hardpan.task.signals import Signals
from tests.builders.configs import refusal
from tests.builders.envs import small_config, small_env
from tests.builders.players import player, steps_of

pytestmark = pytest.mark.slow

FIELD = "sensors=field"
ARM = slice(1, 5)


def digging(env, steps):
    return steps_of(env, player("scripted", env), steps)


def truth_of(env):
    torque = env.sim.states["totals.torque.applied"] / env.cfg.sim.decimation
    return {name: env.signals[name].clone() for name in ("q", "qd", "fill_ratio")} | {"torque": torque}


def recorded(env, name, steps=30):
    """One quantity, measured and true, shape (steps + 1, envs, ...), in the envs whose first episode lasts."""
    pairs, running = [(getattr(env.measured(), name), truth_of(env)[name])], torch.ones(env.num_envs, dtype=torch.bool)
    for done in digging(env, steps):
        pairs.append((getattr(env.measured(), name), truth_of(env)[name]))
        running &= ~done
    assert running.float().mean() > 0.5
    return (torch.stack(side)[:, running] for side in zip(*pairs, strict=True))


def side_by_side(env, steps):
    """What each step returns in this env and in one with ideal sensors, under the same actions."""
    ideal, ended = small_env(), 0
    act = player("scripted", ideal)
    for _ in range(steps):
        actions = act(ideal.get_observations())
        returned = env.step(actions), ideal.step(actions)
        act.reset(returned[1][2])
        ended += int(returned[1][2].sum())
        yield returned
    assert ended > env.num_envs // 2


def test_ideal_sensors_keep_no_state_and_add_no_group():
    env = small_env()
    assert {*env.get_observations().keys()} == {"policy", "privileged"}
    added = small_env(FIELD).snapshot()["tensors"].keys() - env.snapshot()["tensors"].keys()
    assert {"sensors", "past_readings", "scanned_surface", "truth_observations"} <= added


def test_sensors_without_errors_show_what_ideal_ones_do():
    env = small_env("sensors.scan_interval=0.15")
    assert not env.cfg.sensors.is_ideal
    for (observations, *_), (ideal, *_) in side_by_side(env, 100):
        torch.testing.assert_close(observations["policy"], ideal["policy"], atol=1e-4, rtol=0)


def test_errors_reach_the_actor_but_no_reward_outcome_start_or_critic():
    for (observations, reward, done, extras), (ideal, *rest) in side_by_side(small_env(FIELD), 100):
        assert torch.equal(done, rest[1])
        torch.testing.assert_close(reward, rest[0], atol=1e-4, rtol=0)
        for ours, theirs in ((observations, ideal), (extras["final_obs"][done], rest[2]["final_obs"][done])):
            torch.testing.assert_close(ours["truth"], theirs["policy"], atol=1e-4, rtol=0)
            torch.testing.assert_close(ours["privileged"], theirs["privileged"], atol=1e-4, rtol=0)
            assert ((ours["policy"] - ours["truth"]).abs().amax(dim=1) > 0.01).all()


@pytest.mark.parametrize(
    ("sensor", "name", "steps"),
    [("angle", "q", 0.4), ("velocity", "qd", 1), ("torque", "torque", 2.25), ("fill", "fill_ratio", 1.5)],
)
def test_latency_may_be_any_fraction_of_a_step(sensor, name, steps):
    measured, true = recorded(small_env(f"sensors.{sensor}.latency={0.15 * steps}"), name)
    times = np.arange(len(true))
    expected = np.apply_along_axis(lambda values: np.interp(times - steps, times, values), 0, true.numpy())
    np.testing.assert_allclose(measured, expected, atol=1e-5 * float(true.abs().max()))
    assert (measured - true).abs().max() > 1e-3 * true.abs().max()


def test_noise_is_normal_with_its_deviation_and_fresh_for_each_step_env_and_joint():
    env = small_env("sensors.torque.noise=0.03", "num_envs=128")
    measured, true = recorded(env, "torque")
    efforts = torch.tensor([drive.effort for drive in env.cfg.machine.joints.arm])
    noise = (measured - true)[..., ARM] / (0.03 * efforts)
    assert noise.std(dim=(0, 1)).tolist() == pytest.approx([1] * 4, abs=0.05) and abs(noise.mean()) < 0.03
    assert float((noise.abs() < 1).float().mean()) == pytest.approx(0.68, abs=0.02)
    for axis in range(3):
        assert abs((noise * noise.roll(1, axis)).mean()) < 0.03


@pytest.mark.parametrize("error", ["bias", "gain_error"])
def test_a_bias_or_a_gain_holds_for_an_episode_and_fills_its_range(error):
    measured, true = recorded(small_env(f"sensors.angle.{error}=0.02"), "q")
    stick = (measured - true if error == "bias" else measured / true - 1)[..., 2]
    assert (stick - stick[0]).abs().max() < 1e-5
    assert -0.02 <= stick.min() < -0.01 and 0.01 < stick.max() <= 0.02


def test_a_locked_joint_reads_true_and_a_fill_is_never_negative():
    measured = small_env(FIELD).measured()
    assert not any(values[:, 0].any() for values in (measured.q, measured.qd, measured.torque))
    assert measured.fill_ratio.min() == 0 < measured.fill_ratio.max()


def test_an_absent_joint_reads_zero():
    env = small_env("machine=tracked_22t")
    list(digging(env, 2))
    assert (env.measured().torque != 0).all(dim=0).tolist()[1:] == [True, True, False, True]
    assert not env.measured().torque[:, 3].any()


def test_errors_follow_from_seed_stream_and_episode_alone():
    env = small_env(FIELD)
    envs = torch.arange(env.num_envs)

    def errors(**draw):
        observations = env.reset(start_rows=0, **draw)
        return observations["policy"] - observations["truth"]

    first = errors()
    list(digging(env, 5))
    assert torch.equal(errors(streams=envs.flip(0)), first.flip(0))
    for other in (errors(seed=1), errors(episodes=1), first.roll(1, 0)):
        assert (other != first).any(dim=1).all()


def test_noise_repeats_after_a_snapshot_in_any_row_and_in_a_copy():
    env, rows = small_env(FIELD, "task.episode_seconds=1.5"), torch.arange(32).flip(0)
    list(digging(env, 4))
    saved, twin = env.snapshot(), copy.deepcopy(env)

    def future(one):
        return torch.stack([one.step(torch.full((32, 4), 0.1))[0]["policy"] for _ in range(12)])

    expected = future(env)
    env.restore(saved, rows)
    assert torch.equal(future(env), expected[:, rows]) and torch.equal(future(twin), expected)
    with pytest.raises(HardpanError, match="sensors"):
        small_env().restore(saved)


@pytest.mark.parametrize(("interval", "last_scan"), [("null", 0), ("3", 20), ("0", 30)])
def test_the_actors_surface_is_that_of_the_last_scan(interval, last_scan):
    env = small_env(f"sensors.scan_interval={interval}")
    surfaces = [env.heights.clone(), *(env.heights.clone() for _ in digging(env, 30))]
    running = env.episode_length_buf == 30
    assert not torch.equal(surfaces[20][running], surfaces[30][running])
    assert torch.equal(env.measured().surface[running], surfaces[last_scan][running])


def test_ground_and_surface_share_the_errors_of_one_scan_and_the_target_has_its_own():
    shown, true = small_env(FIELD, "sensors.ground.gain_error=0").measured(), small_env().measured()
    surface, ground, target = (getattr(shown, name) - getattr(true, name) for name in ("surface", "ground", "target"))
    torch.testing.assert_close(surface, ground, atol=1e-6, rtol=0)
    assert float(ground.std(dim=2).mean()) == pytest.approx(0.01, rel=0.05)
    assert 0.02 < ground.mean(dim=2).abs().max() < 0.034
    assert target.std(dim=2).max() < 1e-6 and 0.007 < target.abs().max() <= 0.01


@pytest.mark.parametrize("sensors", ["ideal", "field"])
def test_the_observation_is_made_of_what_measured_returns(sensors):
    env = small_env(f"sensors={sensors}")
    list(digging(env, 25))
    measured, row = env.measured(), env.get_observations()["policy"]
    seen = {term.name: row[:, term.offset : term.offset + term.size] / term.scale for term in env.terms.policy}
    efforts = torch.tensor([drive.effort for drive in env.cfg.machine.joints.arm])
    torch.testing.assert_close(seen["arm_joint_vel"], measured.qd[:, ARM])
    torch.testing.assert_close(seen["arm_joint_torque"], measured.torque[:, ARM] / efforts)
    torch.testing.assert_close(seen["fill_ratio"][:, 0], measured.fill_ratio)
    reach, height = (seen["edge_position"] + torch.tensor([4.5, 0])).T
    target = [np.interp(x, env.grid.x, heights[0]) for x, heights in zip(reach, measured.target, strict=True)]
    np.testing.assert_allclose(seen["target_ahead"][:, 0] + height, target, atol=1e-4)


@wp.func
def _lifted(signals: Signals) -> float:
    return signals.soil_force.z


@wp.func
def lift_at_depth(s: Signals) -> float:
    return s.depth * _lifted(s)


@pytest.mark.parametrize(
    ("func", "signal"),
    [("hardpan.task.observations:soil_strength", "soil"), (f"{__name__}:lift_at_depth", "soil_force")],
)
def test_an_actors_term_that_no_sensor_measures_is_refused(func, signal):
    with pytest.raises(HardpanError, match=f"policy.peek reads {signal}, which no sensor measures"):
        small_env(FIELD, f"+task.observations.policy.peek={{func: '{func}', scale: 1.0}}")


@pytest.mark.parametrize(
    ("override", "cause"),
    [("angle.noise=-1", "sensors.angle.noise"), ("fill.latency=[0.2,0.1]", "lower end"), ("fill.bias=20", "percent")],
)
def test_an_impossible_error_is_refused(override, cause):
    assert cause in refusal([FIELD, f"sensors.{override}"])


def test_the_critic_learns_from_the_truth_and_reads_it_under_any_sensors(tmp_path):
    trainer = Trainer(small_config(FIELD, "agent.steps_per_env=4"))
    trainer.iterate()
    assert (trainer.runner.alg.actor.obs_groups, trainer.runner.alg.critic.obs_groups) == (
        ["policy"],
        ["truth", "privileged"],
    )
    write_checkpoint(tmp_path / "model_1.pt", trainer.checkpoint("run"))
    critic = hardpan.load_policy(tmp_path / "model_1.pt").critic()
    noisy, ideal = small_env(FIELD).get_observations(), small_env().get_observations()
    torch.testing.assert_close(critic(noisy), critic(ideal))
    torch.testing.assert_close(critic(noisy), trainer.runner.alg.critic(noisy))
    assert not torch.equal(noisy["policy"], noisy["truth"])
