"""The arm against MuJoCo. The first test is invariant 4."""

import mujoco
import numpy as np
import pytest

from hardpan.config.arm import arm_postures, holding_loads
from hardpan.studies.speed.mujoco_arm import MujocoRollouts
from hardpan.task.env import ExcavationEnv
from tests.builders.mujoco_arm import gravity_torques, mujoco_arm, slots_of
from tests.builders.rig import (
    DIRECT,
    GENERIC,
    PLANAR,
    TASKS,
    TRACKED,
    Rig,
    config,
    edge_pose,
    machine_of,
    posture,
    soil_of,
    within_ranges,
)

pytestmark = pytest.mark.slow

MIDDLE = [-0.5, 1.6, 0.9, 1.0]
ANOTHER_MACHINE = {
    "machine.boom_pivot": (0.2, 1.2),
    "machine.boom.length": 4.5,
    "machine.stick.centre": 0.3,
    "machine.telescope.mass": 300,
    "machine.bucket.centre": 0.7,
    "machine.compensation": "before_clip",
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("name", "share", "changes"),
    [(GENERIC, 0, {}), (GENERIC, 1, {}), (GENERIC, 0.5, ANOTHER_MACHINE), *((name, 1, {}) for name in TRACKED)],
)
def test_in_free_air_the_arm_follows_mujoco_under_the_same_torques(task, name, share, changes):
    changes = {"sim.decimation": 1, "machine.bucket.spill_time": 1e9, **changes}
    fill, slots = share * machine_of(name).bucket.capacity, slots_of(machine_of(name))
    if name != GENERIC:  # so that every joint gets far
        changes |= {"machine.hydraulics.pump": None}
    rig = Rig(
        np.multiply(MIDDLE, [1, 1, name == GENERIC, 1]),
        task=task,
        changes=changes,
        ground=-20.0,
        fill=fill,
        machine=name,
    )
    model, data = mujoco_arm(rig.machine, payload=fill * rig["soil.unit_weight"][0] / 9.81, turns=task != PLANAR)
    data.qpos[:] = rig["q"][0, slots]
    path = []
    for step in range(120):
        rig.step(np.sin(np.array([1.1, 2.0, 3.1, 2.6, 4.0]) * 0.025 * step + np.arange(5)))
        # Open loop, the arm is a chaotic pendulum, so MuJoCo is put back on the path every 0.75 s.
        data.qfrc_applied[:] = rig.mean("torque.applied")[0, slots]
        mujoco.mj_step(model, data)
        np.testing.assert_allclose(data.qpos, rig["q"][0, slots], atol=2e-4)
        np.testing.assert_allclose(data.qvel, rig["qd"][0, slots], atol=1e-3)
        if step % 30 == 29:
            data.qpos[:], data.qvel[:] = rig["q"][0, slots], rig["qd"][0, slots]
        path.append(rig["q"][0, slots])
    assert np.all(np.ptp(path, axis=0)[task == PLANAR :] > 0.15)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("name", "compensation"), [(GENERIC, "after_clip"), *((name, "before_clip") for name in (GENERIC, *TRACKED))]
)
def test_in_the_soil_limited_torques_and_the_reported_force_explain_all_motion(task, name, compensation):
    """Were any impulse hidden, or any effort limit passed, MuJoCo's inverse dynamics would find the rest."""
    rng, machine = np.random.default_rng(0), machine_of(name)
    slots, size = slots_of(machine), machine.size
    arms = posture(machine, 4.6 * size, -size * rng.uniform(0, 0.2, 12), rng.uniform(0.3, 1.2, 12), 0.9)
    soil = soil_of("asphalt_like", cohesion=np.geomspace(1e4, 5e5, 12), adhesion=1e4)
    massless_soil = soil | {"unit_weight": 1e-3}
    rig = Rig(arms, massless_soil, task, DIRECT | {"machine.compensation": compensation}, machine=name)
    model, data = mujoco_arm(machine)
    jacobian, driven, saturated = np.zeros((3, len(slots))), slots >= (task == PLANAR), 0
    for actions in rng.uniform(-0.6, 0.6, (8, 12, 5)).repeat(5, axis=0):
        q, qd = rig["q"], rig["qd"]
        rig.step(actions)
        acceleration, forces = (rig["qd"] - qd) / rig.dt, rig.mean("soil_force")
        used = np.abs(rig.mean("torque.clipped")) / rig.efforts_at(q)
        assert used.max() <= 1 + 1e-6 * (name != GENERIC)  # an effort curve is evaluated in float32
        saturated += np.sum(used > 1 - 1e-6)
        for env in np.flatnonzero(within_ranges(machine, rig["q"][:, 1:], margin=1e-3)):
            data.qpos[:], data.qvel[:], data.qacc[:] = [0, *q[env, slots[1:]]], qd[env, slots], acceleration[env, slots]
            mujoco.mj_inverse(model, data)
            mujoco.mj_jacSite(model, data, jacobian, None, 0)
            unexplained = data.qfrc_inverse - rig.mean("torque.applied")[env, slots] - forces[env] @ jacobian
            assert np.all(np.abs(unexplained / rig.effort[slots])[driven] < 1e-3)
    assert saturated > 100


def test_the_signals_place_the_edge_where_mujoco_does():
    env = ExcavationEnv(config(envs=16))
    model, data = mujoco_arm(env.cfg.machine)
    for signals in env.signals.numpy():
        data.qpos[:] = signals["q"]
        mujoco.mj_kinematics(model, data)
        np.testing.assert_allclose(signals["edge"], data.site_xpos[0, ::2], atol=1e-5)
        np.testing.assert_allclose([signals["boom_tip"], signals["bucket_pivot"]], data.xpos[[3, 5], ::2], atol=1e-5)
        along = data.site_xmat[0].reshape(3, 3)[:, 0]
        points_down = np.arctan2(-along[2], -along[0]) - env.cfg.machine.bucket.plate_angle
        assert np.cos(signals["rake"] - points_down) == pytest.approx(1, abs=1e-9)


def test_the_base_carries_the_machines_weight_and_the_soils_force():
    machine = config().machine
    rig = Rig(posture(machine, 5.0, -0.1, 0.6), task=TASKS[1], fill=0.3)
    for _ in range(4):
        q, payload = rig["q"][0], rig["fill"][0] * rig["soil.unit_weight"][0] / 9.81
        rig.move_edge(outward=-0.2, turn_rate=0.05)
    model, data = mujoco_arm(machine, payload)
    data.qpos[1:] = q[1:]
    mujoco.mj_forward(model, data)
    places = np.vstack([data.xipos[2:], [-machine.base.centre_behind_axis, 0, 0], data.site_xpos])
    forces = np.vstack([np.outer([*model.body_mass[2:], machine.base.mass], [0, 0, -9.81]), rig.mean("soil_force")])
    assert np.all(np.abs(forces[-1]) > 500)
    about_x, about_y, _ = np.cross(places, forces).sum(axis=0)
    assert rig.mean("base.normal")[0] == pytest.approx(-forces[:, 2].sum(), rel=1e-5)
    assert [rig.mean("base.forward")[0], rig.mean("base.leftward")[0]] == pytest.approx([about_y, -about_x], rel=1e-4)


@pytest.mark.parametrize("name", [GENERIC, *TRACKED])
def test_the_statics_that_judge_a_task_agree_with_mujoco_and_the_simulator(name):
    machine = machine_of(name)
    arms = np.random.default_rng(0).uniform(*np.transpose(machine.joints.arm_ranges), (40, 4))
    rig = Rig(arms, ground=-20.0, fill=machine.bucket.capacity, machine=name)
    payload, efforts = machine.bucket.capacity * rig["soil.unit_weight"][0] / 9.81, rig.efforts_at(rig["q"])[:, 1:]
    rig.step(0)

    shares, centre = holding_loads(machine, arms, payload)

    hinges = np.column_stack([shares[joint] for joint in ("J_BOOM", "J_STICK", "J_EE_PITCH")])
    for torques in (gravity_torques(machine, arms, payload), rig.mean("torque.applied")[:, 1:]):
        np.testing.assert_allclose(hinges, np.abs(torques / efforts)[:, [0, 1, 3]], atol=1e-5)
    np.testing.assert_allclose(centre, rig.mean("base.forward") / rig.mean("base.normal"), atol=1e-5 * machine.size)


def test_mujocos_own_servos_drive_a_four_joint_arm():
    peer = MujocoRollouts(config(f"task={PLANAR}", "machine=tracked_22t"))
    peer.steps_per_second(threads=1, seconds=0)
    np.testing.assert_allclose(peer.states[:, 1:, 4:], peer.commands[:, 1:], atol=0.02)


def test_a_posture_that_is_said_to_exist_reaches_its_pose():
    machine, poses = config().machine, np.random.default_rng(0).uniform([1, -2, -1], [9, 2, 1.5], (500, 3))
    arms, possible = arm_postures(machine, *poses.T, extensions=6)
    assert 0.1 < possible.mean() < 0.9
    assert within_ranges(machine, arms[possible]).all()
    np.testing.assert_allclose((edge_pose(machine, arms) - poses[:, None])[possible], 0, atol=1e-9)
