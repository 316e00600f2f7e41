import numpy as np
import pytest

from hardpan.sim.terrain.maps import Grid
from tests.builders.rig import DIRECT, SHARED_TURN, TASKS, Rig, config, posture, soil_of

pytestmark = pytest.mark.slow

MUD = soil_of("soft", cohesion=2e3, adhesion=0, cavity_factor=0)
tasks = pytest.mark.parametrize("task", TASKS)


def at_depth(depth, reach=5.0, changes=None, **setting):
    return Rig(posture(config().machine, reach, -depth, 0.7, 0.9), MUD, changes=DIRECT | (changes or {}), **setting)


def test_the_grid_finds_the_cell_of_each_centre_and_continues_its_border():
    cfg = config(f"task={SHARED_TURN}")
    grid = Grid.of(cfg.task.map, cfg.machine)
    assert grid.cell_of(grid.x).tolist() == list(range(grid.cells))
    assert grid.lane_of(grid.y).tolist() == list(range(grid.lanes))
    assert grid.cell_of(np.array([-50.0, 50.0])).tolist() == [0, grid.cells - 1]
    assert grid.y.mean() == pytest.approx(0)
    assert grid.lane_width * grid.lanes_per_bucket == pytest.approx(cfg.machine.bucket.width)


@tasks
@pytest.mark.parametrize("substep", [0.05, 0.025, 0.005])
def test_the_map_is_left_in_the_shape_of_the_edges_path(task, substep):
    rig = at_depth(-0.02, task=task, changes={"sim.substep": substep})
    grid, path = rig.sim.grid, [rig.edge[0]]
    for time in np.arange(0, 2.4, substep):
        rig.move_edge(outward=-0.5, up=-0.2 * np.cos(time * np.pi / 2.2))
        path.append(rig.edge[0])
    reach, height, _ = np.array(path[::-1]).T
    assert height[0] > 0 > -0.1 > height.min()
    fine = grid.x[:, None] + grid.cell * np.linspace(-0.495, 0.495, 100)
    expected = np.minimum(np.interp(fine, reach, height), 0).mean(axis=1) * (np.abs(grid.y) < 0.7)[:, None]
    np.testing.assert_allclose(rig.sim.heights[0], expected, atol=0.002)
    assert rig["cut_volume"][0] == pytest.approx(-expected.sum() * grid.cell_area, rel=0.01)


def test_a_cell_keeps_its_height_until_the_edge_leaves_it():
    rig = at_depth(0.1, reach=4.999)
    cell = rig.sim.grid.cell_of(4.999)
    rig.cut_level(speed=0.1, seconds=0.4)
    assert not rig.sim.heights.any()
    assert rig["fill"][0] == 0
    rig.cut_level(speed=0.1, seconds=0.2)
    assert np.flatnonzero(rig.sim.heights.numpy()).tolist() == [cell]
    assert rig.sim.heights[0, 0, cell] == pytest.approx(-0.1 * 0.049 / 0.05, abs=0.002)


def test_sawing_inside_one_cell_digs_no_deeper_than_the_edge():
    rig, lowest = at_depth(0.05, reach=4.99), 0.0
    for speed in [0.2, -0.2] * 6 + [0.5]:
        rig.cut_level(speed, seconds=0.15)
        lowest = min(lowest, rig.edge[0, 1])
    assert -0.04 > rig.sim.heights.min() >= lowest - 0.001


def test_a_second_pass_along_the_same_path_gains_nothing():
    rig = at_depth(0.1)
    start = rig["q"]
    rig.cut_level(speed=0.4, seconds=1.5)
    first = rig["cut_volume"][0]
    rig["q"] = start
    rig.cut_level(speed=0.4, seconds=1.4)
    assert first > 0.07
    assert rig["cut_volume"][0] < 1.02 * first


def test_a_turned_cabin_cuts_along_its_bearing():
    rig = at_depth(0.1, task=SHARED_TURN, turn=0.15, changes={"task.map.lanes": 16})
    rig.cut_level(speed=0.4, seconds=2.5)
    grid, cut = rig.sim.grid, -rig.sim.heights[0].numpy()
    across = grid.y[:, None] * np.cos(0.15) - grid.x * np.sin(0.15)
    assert np.abs(across[cut > 0]).max() < 0.7 + 0.02
    assert abs(np.average(across, weights=cut)) < 0.1
    assert rig["cut_volume"][0] == pytest.approx(1.4 * 0.1 * 1.0, rel=0.1)


def test_only_the_tines_that_are_in_the_soil_cut_and_pay():
    ground = np.zeros((2, 8, 1))
    ground[1, 4:] = -0.5
    rig = Rig(posture(config().machine, 5.0, [-0.1, -0.1], 0.7), MUD, SHARED_TURN, ground=ground)
    rig.cut_level(speed=0.2, seconds=1.1)
    assert rig["cut_volume"][1] == pytest.approx(rig["cut_volume"][0] / 2, rel=0.02)
    assert rig["soil_work"][1] == pytest.approx(rig["soil_work"][0] / 2, rel=0.05)


def test_with_height_updates_off_the_bucket_fills_from_an_uncut_map():
    rigs = [at_depth(0.1, changes={"sim.update_heights": update}) for update in (True, False)]
    for rig in rigs:
        rig.cut_level(speed=0.4, seconds=1)
    assert rigs[1]["fill"] == pytest.approx(rigs[0]["fill"])
    assert [bool(rig.sim.heights.any()) for rig in rigs] == [True, False]


@tasks
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_a_wild_state_reads_and_writes_no_other_envs_map(task, value):
    rig = Rig(posture(config().machine, 5.0, [0.5, -0.1, 0.5], 0.7), MUD, task, changes={})
    for field in ("q", "qd", "edge_velocity"):
        for column in range(rig[field].shape[1]):
            saved = rig.sim.states.words.clone()
            rig.sim.states[field][1, column] = value
            rig.step([[0] * 5, [0, 0, 0.5, 0, 0], [0] * 5])
            rig.sim.states.words.copy_(saved)
    assert not rig.sim.heights[::2].any()
