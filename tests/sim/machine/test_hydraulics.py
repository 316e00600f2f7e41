import numpy as np
import pytest

from hardpan.task.env import ExcavationEnv
from tests.builders.mujoco_arm import gravity_torques
from tests.builders.rig import DIRECT, SHARED_TURN, Rig, config, posture, soil_of

pytestmark = pytest.mark.slow

MIDDLE = [-0.5, 1.6, 0.9, 1.0]
BOOM = np.array([0, 1, 0, 0, 0])
compensations = pytest.mark.parametrize("compensation", ["after_clip", "before_clip"])


def in_free_air(arm=MIDDLE, **changes):
    return Rig(arm, task=SHARED_TURN, changes=changes, ground=-20.0)


def stages(rig):
    return (rig.mean(f"torque.{stage}")[0, 1:] for stage in ("preclip", "clipped", "applied"))


def stalled_boom(compensation, action):
    """The edge lies so deep in asphalt, plate down, that the boom cannot move it."""
    arm = posture(config().machine, 5.0, -0.5, 0.5)
    rig = Rig(arm, soil_of("asphalt_like"), changes=DIRECT | {"machine.compensation": compensation})
    rig.step(action * BOOM, times=8)
    return rig, gravity_torques(rig.machine, rig["q"][:, 1:])[0]


@compensations
def test_at_rest_the_joints_carry_gravity_and_the_compensation_decides_the_stage(compensation):
    rig = in_free_air(**{"machine.compensation": compensation})
    rig.step(0, times=5)
    preclip, clipped, applied = stages(rig)
    (gravity,) = gravity_torques(rig.machine, [MIDDLE])
    np.testing.assert_allclose(rig["q"][0, 1:], MIDDLE, atol=1e-6)
    np.testing.assert_allclose(applied, gravity, rtol=1e-4)
    np.testing.assert_allclose([preclip, clipped], [gravity * (compensation == "before_clip")] * 2, rtol=1e-4, atol=1)


def test_compensation_after_the_clip_is_added_to_a_saturated_servo():
    rig, gravity = stalled_boom("after_clip", 1)
    preclip, clipped, applied = stages(rig)
    assert preclip[0] > 5 * clipped[0] == 5 * 300e3
    np.testing.assert_allclose(applied, clipped + gravity, rtol=1e-3, atol=10)


@compensations
def test_applied_torque_passes_the_limit_only_with_compensation_after_the_clip(compensation):
    weak = {"machine.compensation": compensation, "machine.joints.J_BOOM.effort": 150e3}
    rig = in_free_air(**DIRECT, **weak)
    rig.step(-BOOM)
    preclip, clipped, applied = stages(rig)
    (gravity,) = gravity_torques(rig.machine, [MIDDLE])
    assert preclip[0] < clipped[0] == -150e3
    assert applied[0] == pytest.approx(-150e3 + gravity[0] * (compensation == "after_clip"), rel=1e-4)


def test_compensation_before_the_clip_lets_too_weak_a_boom_sag():
    rig = in_free_air(**{"machine.compensation": "before_clip", "machine.joints.J_BOOM.effort": 50e3})
    rig.step(-BOOM, times=3)
    assert rig["q"][0, 1] > MIDDLE[0] + 0.03
    assert rig.mean("torque.applied")[0, 1] == -50e3


@pytest.mark.parametrize("action", [0.02, 0.05, 0.3])
def test_a_stalled_servo_reaches_its_effort_at_the_droop(action):
    rig, _ = stalled_boom("after_clip", action)
    preclip, clipped, _ = stages(rig)
    lost_speed = action - rig["qd"][0, 1] / 0.3
    assert preclip[0] == pytest.approx(300e3 * lost_speed / 0.1, rel=1e-3)
    assert clipped[0] == min(preclip[0], 300e3)


def test_an_action_is_a_share_of_top_speed_and_is_clipped():
    rig = in_free_air()
    rig.step([0.3, -0.5, 7, -np.inf, 0.25], times=10)
    np.testing.assert_allclose(rig["qd"][0], [0.3 * 1.0, -0.5 * 0.3, 0.5, -0.4, 0.25 * 0.8], rtol=0.03)


@pytest.mark.parametrize("decimation", [1, 4, 6])
@pytest.mark.parametrize(("delay", "lag"), [(0.0, 0.2), (0.05, 0.2), (0.11, 0.1), (0.15, 0.2), (0.4, 0.5)])
def test_a_command_arrives_after_the_delay_and_through_the_lag(decimation, delay, lag):
    rig = in_free_air(
        **{"sim.decimation": decimation, "machine.hydraulics.delay": delay, "machine.hydraulics.lag": lag}
    )

    def step_response(time):
        return 1 - np.exp(-max(time - delay, 0) / lag)

    for step in range(36 // decimation):
        rig.step(BOOM * (step < 12 // decimation))  # a pulse of 0.3 s
        time = (step + 1) * rig.dt
        expected = step_response(time) - step_response(time - 0.3)
        assert rig["qd_desired"][0, 1] / 0.3 == pytest.approx(expected, abs=1e-5 if delay != 0.11 else 0.008)


def test_each_episode_draws_its_delay_and_lag():
    states = ExcavationEnv(config("machine.hydraulics.lag=[0.1,0.3]", envs=1024)).sim.states
    lag = -0.025 / np.log1p(-states["lag_blend"].numpy())
    np.testing.assert_allclose(np.quantile(states["delay"].numpy(), [0, 0.5, 1]), [0.05, 0.1, 0.15], atol=0.005)
    np.testing.assert_allclose(np.quantile(lag, [0, 0.5, 1]), [0.1, 0.2, 0.3], atol=0.01)


@pytest.mark.parametrize(("action", "stops"), [(-1, [-1.34, 0.58, 0, -0.35]), (1, [0.44, 2.78, 1.8, 2.28])])
def test_joints_rest_at_their_stops_and_leave_them_freely(action, stops):
    rig = in_free_air()
    for _ in range(30):
        rig.step([0, *[action] * 4])
        assert np.all(action * (rig["q"][0, 1:] - stops) < 1e-6)
    np.testing.assert_allclose(rig["q"][0, 1:], stops, atol=1e-5)
    np.testing.assert_allclose(rig["qd"], 0, atol=1e-4)
    rig.step([0, *[-0.01 * action] * 4], times=15)
    np.testing.assert_allclose(rig["qd"][0, 1:], -0.01 * action * rig.speed[1:], rtol=0.02)


def test_a_stop_bears_a_load_that_the_servo_could_not():
    arms = posture(config().machine, 4.2, -0.5, 0.5, telescope=[0.0, 0.3])
    rig = Rig(arms, soil_of("asphalt_like"), changes=DIRECT | {"machine.joints.J_TELE.effort": 5e3})
    rig.step(BOOM, times=40)
    assert rig["q"][0, 3] == 0
    assert rig["q"][1, 3] < 0.2
    assert rig.mean("soil_force")[0, 2] > 40e3


def test_the_cabin_turns_without_end_and_no_harder_than_its_effort():
    rig = in_free_air()
    rig.step([1, 0, 0, 0, 0], times=4)
    assert rig.mean("torque.applied")[0, 0] == 52e3
    rig.step([1, 0, 0, 0, 0], times=60)
    assert rig["q"][0, 0] > 2 * np.pi
