"""Valves, the pump and effort curves, against closed forms."""

import numpy as np
import pytest

from tests.builders.rig import DIRECT, SHARED_TURN, TRACKED, TRUE_VALVES, Rig, machine_of, posture, soil_of

pytestmark = pytest.mark.slow

MACHINE, MIDDLE = "tracked_22t", [-0.1, 1.5, 0.0, 1.0]
TURN, BOOM, STICK, _, PITCH = np.eye(5)
OUT = {"speed": 0.4, "dead_band": 0.2, "gain": 0.8, "delay": 1.0, "lag": 0.1}
IN = {"speed": 0.6, "dead_band": 0.05, "gain": 1.25, "delay": 0.275, "lag": 0.3}


def in_free_air(changes, envs=1, machine=MACHINE):
    return Rig([MIDDLE] * envs, task=SHARED_TURN, changes=changes, ground=-20.0, machine=machine)


def with_stick_valves(positive, negative):
    return TRUE_VALVES | {"machine.joints.J_STICK.positive": positive, "machine.joints.J_STICK.negative": negative}


@pytest.mark.parametrize("decimation", [1, 4, 6])
def test_each_direction_has_its_own_speed_dead_band_gain_delay_and_lag(decimation):
    commands = np.array([0.04, 0.5, 1.0, -0.19, -0.5, -1.0])
    # Past the dead band the opening rises to the gain, and a valve opens no further than fully.
    settled = [0, 0.6 * 1.25 * 0.45 / 0.95, 0.6, 0, -0.4 * 0.8 * 0.3 / 0.8, -0.4 * 0.8]
    delay, lag = (np.where(commands > 0, IN[key], OUT[key]) for key in ("delay", "lag"))
    rig = in_free_air(with_stick_valves(IN, OUT) | {"sim.decimation": decimation}, envs=6)

    def step_response(time):
        return 1 - np.exp(-np.maximum(time - delay, 0) / lag)

    for step in range(84 // decimation):
        rig.step(np.outer(commands, STICK) * (step < 24 // decimation))  # a pulse of 0.6 s
        time = (step + 1) * rig.dt
        expected = settled * (step_response(time) - step_response(time - 0.6))
        np.testing.assert_allclose(rig["qd_desired"], np.outer(expected, STICK), atol=1e-5)


@pytest.mark.parametrize("delay", [0.01, 0.16, 0.333, 0.99])
def test_a_delay_between_substeps_is_not_rounded_to_one(delay):
    rig = in_free_air(with_stick_valves({"delay": delay, "lag": 0.001}, None) | {"sim.decimation": 1})
    travel = 0
    for _ in range(48):
        rig.step(STICK)
        travel += rig.dt * rig["qd_desired"][0, 2]
    assert travel / rig.speed[2] == pytest.approx(48 * rig.dt - delay, abs=1e-5)


@pytest.mark.parametrize("name", TRACKED)
def test_a_preset_boom_falls_faster_than_it_rises(name):
    rig = in_free_air({"machine.hydraulics.gain": 1.0}, envs=2, machine=name)
    rig.step([BOOM, -BOOM], times=12)
    drive = rig.machine.joints.J_BOOM
    np.testing.assert_allclose(rig["qd"][:, 1], [drive.positive.speed[0], -drive.negative.speed[0]], rtol=0.01)
    assert rig["qd"][0, 1] > -1.2 * rig["qd"][1, 1]


def test_a_circuit_without_effects_digs_as_the_quick_path_does():
    arms = posture(machine_of(MACHINE), 6.5, np.linspace(-0.2, 0.2, 16), 0.6)
    plain = TRUE_VALVES | {"machine.hydraulics.delay": 0.21}
    quick, full = (
        Rig(arms, task=SHARED_TURN, changes=plain | {"machine.hydraulics.independent": circuit}, machine=MACHINE)
        for circuit in (False, True)
    )
    assert quick.sim.circuits is None and full.sim.circuits is not None
    for actions in np.random.default_rng(0).uniform(-1.2, 1.2, (12, 16, 5)):
        quick.step(actions)
        full.step(actions)
        for name in ("qd_desired", "q", "fill"):
            np.testing.assert_allclose(full[name], quick[name], atol=1e-5)
    assert quick["cut_volume"].max() > 0.01


def test_joints_share_the_pumps_flow_in_proportion_and_only_once_it_runs_short():
    commands = np.array([STICK, 0.5 * STICK - 0.8 * BOOM, STICK - 0.8 * BOOM, STICK - BOOM - PITCH + TURN])
    rig = in_free_air(DIRECT | TRUE_VALVES | {"machine.hydraulics.pump": {"flow": 1.4, "power": 1e7}}, envs=4)
    rig.step(commands, times=2)
    np.testing.assert_allclose(rig["qd_desired"] / rig.speed, commands * [[1], [1], [1.4 / 1.8], [1.4 / 4]], atol=1e-5)


@pytest.mark.parametrize("name", TRACKED)
def test_a_presets_pump_range_holds_the_flow_of_the_logged_machine(name):
    """Its stick came in at 17.6 of 31.6 °/s while the boom was told to lift at 11.5 of 14.2."""
    lifting, stick_speeds = 11.5 / 14.2, []
    for flow in machine_of(name).hydraulics.pump.flow:
        rig = in_free_air(
            DIRECT | TRUE_VALVES | {"machine.hydraulics.pump": {"flow": flow, "power": 1e7}}, machine=name
        )
        rig.step(STICK - lifting * BOOM, times=2)
        stick_speeds.append(np.degrees(rig["qd_desired"][0, 2]))
    assert stick_speeds[0] < 17.6 < stick_speeds[1]


def test_a_load_is_lifted_at_the_pumps_power_and_lowered_at_full_speed():
    pump = {"machine.hydraulics.pump": {"flow": 10, "power": 20e3}, "machine.hydraulics.lag": 0.2}
    rig = in_free_air(DIRECT | TRUE_VALVES | pump, envs=2)
    rig.step([-BOOM, BOOM], times=80)
    assert (rig.mean("torque.applied") * rig["qd"])[0].sum() == pytest.approx(20e3, rel=0.02)
    assert -rig["qd"][0, 1] < 0.5 * rig.speed[1]
    assert rig["qd"][1, 1] == pytest.approx(rig.speed[1], rel=0.01)


@pytest.mark.parametrize("name", TRACKED)
def test_in_a_heavy_cut_the_joints_take_no_more_than_the_pumps_power(name):
    machine = machine_of(name)
    arms = posture(machine, 5.5 * machine.size, -machine.size * np.linspace(0.02, 0.3, 24), 0.6)
    power = 0.1 * machine.hydraulics.pump.power[0]
    soil = soil_of("fixed_soil_random_hard_cap")
    taken = []
    for limit in (power, 1e7):
        rig = Rig(arms, soil, changes={"machine.hydraulics.pump.power": limit}, machine=name)
        rig.step(STICK + PITCH - 0.3 * BOOM, times=6)
        before = rig["joint_work"]
        rig.step(STICK + PITCH - 0.3 * BOOM, times=8)
        taken.append((rig["joint_work"] - before).max() / (8 * rig.dt))
    # A joint that stalls or droops takes its oil without doing the work.
    assert 0.5 * power < taken[0] < power < 0.5 * taken[1]


def test_a_stalled_joint_gives_the_effort_of_its_curve_at_that_angle():
    low, high = machine_of(MACHINE).joints.J_STICK.range
    angles = np.array([low + 1e-3, (low + high) / 2, high - 0.1])
    arms = np.column_stack([np.zeros(3), angles, np.zeros(3), 2.2 - angles])
    curve = {"machine.joints.J_STICK.effort_curve": [0.5, 1.0, 0.8]}
    rig = Rig(arms, soil_of("asphalt_like"), changes=DIRECT | curve, ground=20.0, machine=MACHINE)
    rig.step(STICK)
    last = 1 + 0.15 * (x := 1 - 0.2 / (high - low)) - 0.35 * x**2
    np.testing.assert_allclose(rig.mean("torque.applied")[:, 2] / rig.effort[2], [0.5, 1.0, last], atol=1e-3)
