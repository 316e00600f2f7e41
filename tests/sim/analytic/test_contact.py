import numpy as np
import pytest

from tests.builders.rig import DIRECT, SHARED_TURN, TASKS, Rig, config, posture, soil_of
from tests.builders.wedge_search import searched_force

pytestmark = pytest.mark.slow

LOAM = soil_of("soft", cohesion=1e4, adhesion=4e3, friction_angle=0.5, cavity_factor=100)
tasks = pytest.mark.parametrize("task", TASKS)


def buried(depth, rake=0.5, reach=4.62, soil=LOAM, changes=None, **setting):
    return Rig(
        posture(config().machine, reach, -np.asarray(depth), rake), soil, changes=DIRECT | (changes or {}), **setting
    )


def bearing(depth):
    return 6 * LOAM["cohesion"] + 20 * LOAM["unit_weight"] * depth


def teeth(depth):
    return 0.005 * (9 * LOAM["cohesion"] + LOAM["cavity_factor"] * LOAM["unit_weight"] * depth)


def glide(rig, steps=8, **velocity):
    """The soil's force in the last step, and the depth at which that step began."""
    for _ in range(steps):
        depth = -rig.edge[0, 1]
        rig.move_edge(make_up_droop=True, **velocity)
    return rig.mean("soil_force")[0], depth


@tasks
@pytest.mark.parametrize(
    ("rake", "slope", "fill"), [(0.5, 0, 0), (1.2, 0, 0), (0.6, 0.3, 0), (0.6, -0.3, 0), (0.5, 0, 0.5)]
)
def test_a_level_cut_meets_the_wedge_and_the_teeth(task, rake, slope, fill):
    rig = buried(0.2, rake, task=task, fill=fill)
    ground = np.tan(slope) * (4.625 - rig.sim.grid.x)
    rig.sim.heights[:] = rig.sim.heights.new_tensor(ground)
    rig.cut_level(speed=0.02, seconds=0.5)
    depth = -rig.edge[0, 1]
    soil = {name: value for name, value in LOAM.items() if name != "cavity_factor"}
    horizontal, vertical, _ = searched_force(
        depth=depth + max(0.05 * np.tan(slope), 0),  # the greater of the edge's cell and the next
        width=1.4,
        rake=rake,
        slope=slope,
        surcharge=0.25 * fill * LOAM["unit_weight"],
        **soil,
    )
    expected = [horizontal + teeth(depth) * np.cos(rake), 0, teeth(depth) * np.sin(rake) - vertical]
    np.testing.assert_allclose(rig.mean("soil_force")[0], expected, atol=0.005 * horizontal)


@tasks
@pytest.mark.parametrize("depth", [0.02, 0.08])
def test_the_underside_bears_on_twice_the_depth(task, depth):
    force, depth = glide(buried(depth, rake=0.0, task=task), up=-0.02)
    assert force[2] == pytest.approx(1.4 * 2 * depth * bearing(depth), rel=0.01)


def test_the_underside_is_no_longer_than_the_plate():
    force, depth = glide(buried(0.08, rake=0.0, changes={"machine.bucket.plate_length": 0.1}), up=-0.02)
    assert force[2] == pytest.approx(1.4 * 0.1 * bearing(depth), rel=0.01)


@tasks
def test_pushing_backwards_is_resisted_and_cuts_nothing(task):
    rig = buried(0.1, rake=0.2, task=task)
    force, depth = glide(rig, steps=20, outward=0.15, up=0.06)
    np.testing.assert_allclose(force, [-1.4 * depth * bearing(depth), 0, 0], rtol=0.01, atol=1)
    assert not rig.sim.heights.any()


@pytest.mark.parametrize("direction", [-1, 1])
def test_turning_in_shallow_soil_is_resisted_and_cuts_nothing(direction):
    rig = buried(0.1, task=SHARED_TURN)
    rig.step([0.1 * direction, 0, 0, 0, 0], times=60)
    assert direction * rig["q"][0, 0] * 4.62 > 0.35, "it should have crossed a lane"
    assert rig.mean("soil_force")[0, 1] == pytest.approx(-direction * 0.1**2 * bearing(0.1), rel=0.01)
    assert rig["cut_volume"][0] < 1e-6


def test_deep_soil_holds_the_cabin_against_its_full_effort():
    rig = buried(0.4, task=SHARED_TURN)
    rig.step([1, 0, 0, 0, 0], times=20)
    assert rig["q"][0, 0] == 0
    assert rig.mean("soil_force")[0, 1] == pytest.approx(-52e3 / 4.62, rel=1e-4)


@tasks
def test_the_soil_does_not_move_a_bucket_that_is_left_alone(task):
    rig = buried(0.06, np.linspace(0.3, 1.4, 12), reach=5.02, soil=soil_of("asphalt_like"), task=task)
    glide(rig, outward=-0.2)
    rig.step(0, times=4)
    resting = rig["q"]
    rig.step(0, times=100)
    np.testing.assert_allclose(rig["q"], resting, atol=1e-5)


@tasks
def test_swinging_the_joints_about_a_stalled_edge_cuts_nothing(task):
    rig = buried(0.3, 0.7, reach=4.602, soil=soil_of("asphalt_like"), task=task)
    for step in range(400):
        rig.move_edge(outward=-0.01, rake_rate=0.3 * (-1) ** (step // 10))
    assert rig["soil_work"][0] >= 0.5 * 500e3 * rig["cut_volume"][0] - 1
    assert rig["cut_volume"][0] < 1e-3


@tasks
def test_lifting_out_of_the_soil_is_free(task):
    rig = buried(0.3, task=task)
    rig.step([0, -0.5, 0, 0, 0], times=4)
    assert rig.edge[0, 1] > -0.27
    rig = buried(0.3, rake=0.0, task=task)
    force, _ = glide(rig, up=0.2)
    assert abs(force[2]) < 0.01 * 1.4 * 0.6 * bearing(0.3)
