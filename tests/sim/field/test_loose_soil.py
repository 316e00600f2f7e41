"""Heaps, spill and walls."""

import numpy as np
import pytest
import torch

from tests.builders.rig import (
    DIRECT,
    FIELD,
    GENERIC,
    PLANAR,
    SHARED_TURN,
    SWELL,
    TASKS,
    Rig,
    machine_of,
    posture,
    soil_of,
)

pytestmark = pytest.mark.slow

CHANGES = DIRECT | FIELD
tasks = pytest.mark.parametrize("task", TASKS)


def rig_at(reach, height, rake, soil, task=PLANAR, changes=CHANGES, **more):
    return Rig(posture(machine_of(GENERIC), reach, height, rake), soil, task, changes, **more)


def steepest(rig, axis=2):
    spacing = {1: rig.sim.grid.lane_width, 2: rig.sim.grid.cell}[axis]
    return np.arctan(rig.sim.heights.diff(dim=axis).abs().amax(dim=(1, 2)).numpy() / spacing)


def volume_of(rig, heights):
    return heights.sum(dim=(1, 2)).numpy() * rig.sim.grid.cell_area


@tasks
def test_spilled_soil_lands_swelled_and_settles_to_its_angle_of_repose(task):
    angles = np.array([0.4, 0.6, 0.8])
    rig = rig_at([5.0] * 3, 1.2, 1.2, soil_of("soft", friction_angle=angles), task, fill=0.6)
    rig.step(0, times=500)
    np.testing.assert_allclose(volume_of(rig, rig.sim.heights), 0.6 * (1 + SWELL), rtol=1e-3)
    np.testing.assert_allclose(steepest(rig), angles, atol=0.015)
    assert not rig.sim.firm.any()
    if task == SHARED_TURN:
        assert np.all(steepest(rig, axis=1) < angles + 0.015)
        assert (rig.sim.heights[:, 1].amax(dim=1) > 0.01).all(), "it also runs out to the sides"


def drawn(fill, seconds=2.0, changes=CHANGES, prepare=lambda rig: None, **soil):
    """A cut 15 cm deep, and the mean draft of its last steps."""
    rig = rig_at(5.5, -0.15, 0.5, soil_of("soft", adhesion=0.0, **soil), fill=fill, changes=changes)
    rig.sim.heights[..., rig.sim.grid.x > 5.55] = -0.15
    if changes is CHANGES:
        rig.sim.firm[:] = rig.sim.heights
    prepare(rig)
    rig.cut_level(0.4, seconds)
    return rig, rig.mean("soil_force")[0, 0]


def test_what_a_full_bucket_cuts_heaps_up_loads_the_cut_and_stays_when_the_bucket_leaves():
    sand = {"cohesion": 0.0, "friction_angle": 0.6, "cavity_factor": 0.0}
    (rig, draft), (_, early), (_, without_heap) = (
        drawn(0.6, **sand),
        drawn(0.6, 0.5, **sand),
        drawn(0.6, 2, DIRECT, **sand),
    )
    heap = float(rig.sim.loose["heap"][0])
    assert heap == pytest.approx(rig["cut_volume"][0], rel=1e-3) and heap > 0.14
    assert draft > 1.05 * early > 1.05 * without_heap
    for _ in range(200):
        rig.move_edge(up=0.3, rake_rate=-0.1)
    assert not rig.sim.loose["heap"].any()
    assert rig.sim.heights[..., rig.sim.grid.x < 4.75].max() > 0.1


def test_loose_soil_is_cut_far_more_easily_and_weighs_less():
    def loosen(rig):
        rig.sim.firm[:] = -1

    (firm, firm_draft), (loose, loose_draft) = drawn(0.0, cohesion=3e4), drawn(0.0, prepare=loosen, cohesion=3e4)
    assert loose_draft < 0.35 * firm_draft
    assert loose["fill"] == pytest.approx(firm["fill"] / (1 + SWELL), rel=0.08)


@pytest.mark.parametrize(("task", "axis"), [(PLANAR, 2), (SHARED_TURN, 1)])
def test_a_wall_slumps_only_where_it_is_taller_than_its_cohesion_holds(task, axis):
    wall, friction, weight = 1.0, 0.5, 2e4
    just_holding = wall * weight / (4 * np.tan(np.pi / 4 + friction / 2))
    cohesions = just_holding * np.array([1.05, 0.5, 0.0])
    soil = soil_of("soft", cohesion=cohesions, friction_angle=friction, unit_weight=weight)
    rig = rig_at([4.0] * 3, 1.5, 0.5, soil, task)
    pit = (slice(None), slice(None), slice(64, None)) if axis == 2 else (slice(None), slice(4, None))
    rig.sim.heights[pit] = rig.sim.firm[pit] = -wall
    before = rig.sim.heights.clone()
    rig.sim.loose["first"][:], rig.sim.loose["end"][:] = 0, rig.sim.grid.cells
    rig.step(0, times=1500)
    assert torch.equal(rig.sim.heights[0], before[0])
    left_standing = rig.sim.firm[1].diff(dim=axis - 1).abs().max()
    run = rig.sim.grid.lane_width if axis == 1 else rig.sim.grid.cell
    assert left_standing == pytest.approx(0.5 * wall + run * np.tan(friction), abs=0.01)
    assert steepest(rig, axis)[2] == pytest.approx(friction, abs=0.015)
    loosened = volume_of(rig, before - rig.sim.firm)
    np.testing.assert_allclose(volume_of(rig, rig.sim.heights - before), SWELL * loosened, rtol=1e-3)
    assert not rig.sim.loose["end"].any(), "ground at rest costs nothing"
