"""Invariant 3, the second half of invariant 5, and `sustainable_depth`."""

import functools

import numpy as np
import pytest
import torch

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.sim.capability import sustainable_depth
from tests.builders.mujoco_arm import gravity_torques
from tests.builders.rig import (
    DIRECT,
    FIELD,
    GENERIC,
    HARD_PRESETS,
    TASKS,
    TRACKED,
    TRUE_VALVES,
    Rig,
    config,
    edge_jacobian,
    machine_of,
    posture,
    soil_of,
    within_ranges,
)
from tests.builders.wedge_search import searched_force

pytestmark = pytest.mark.slow

RAKE = 0.5
DEPTHS = np.geomspace(0.015, 0.3, 120)
tasks = pytest.mark.parametrize("task", TASKS)


@functools.cache
def stall_depths(task, preset, compensation="after_clip", reach=4.4, name=GENERIC, model="basic"):
    """Where a level cut stalls in the simulator, and where statics say that it must."""
    machine, soil = machine_of(name), soil_of(preset)
    depths, changes = DEPTHS, DIRECT | {"machine.compensation": compensation, "soil_model.name": model}
    if name != GENERIC:
        depths, changes = machine.size * np.geomspace(0.01, 0.6, 160), changes | TRUE_VALVES
    arms = posture(machine, reach * machine.size, -depths, RAKE)
    assert within_ranges(machine, arms).all()
    rig = Rig(arms, soil, task, changes, machine=name)
    if model == "field":  # its heel needs the floor that the edge has left behind
        behind = torch.as_tensor(rig.sim.grid.x > reach * machine.size + rig.sim.grid.cell)
        rig.sim.heights[:] = rig.sim.firm[:] = -torch.as_tensor(depths)[:, None, None] * behind
    keeps_cutting = rig.cut_level(speed=0.1 * machine.size, seconds=0.75)

    teeth = machine.bucket.teeth_area * (
        9 * soil["cohesion"] + soil.pop("cavity_factor") * soil["unit_weight"] * depths
    )
    horizontal, vertical, _ = searched_force(
        depth=depths, width=machine.bucket.width, rake=RAKE, slope=0, surcharge=0, **soil
    )
    on_edge = np.column_stack([horizontal + teeth * np.cos(RAKE), teeth * np.sin(RAKE) - vertical])
    torques = -np.einsum("rij,ri->rj", edge_jacobian(machine, arms)[:, :2], on_edge)
    if compensation == "before_clip":
        torques += gravity_torques(machine, arms)
    efforts = rig.efforts_at(np.insert(arms, 0, 0, axis=1))[:, 1:]
    return depths[keeps_cutting].max(), depths[np.all(np.abs(torques) <= efforts, axis=1)].max()


@tasks
@pytest.mark.parametrize("preset", HARD_PRESETS)
@pytest.mark.parametrize(("compensation", "reach"), [("after_clip", 4.4), ("after_clip", 3.8), ("before_clip", 4.8)])
def test_a_steady_cut_stalls_where_the_force_law_and_the_effort_limits_say(task, preset, compensation, reach):
    """Measured at 4.4 m: 11.4, 8.4, 6.6, 5.2 and 4.2 cm, where statics give 11.2, 8.4, 6.4, 5.2 and 4.0."""
    simulated, expected = stall_depths(task, preset, compensation, reach)
    assert simulated == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("name", TRACKED)
@pytest.mark.parametrize(("task", "preset"), [(TASKS[0], HARD_PRESETS[0]), (TASKS[1], HARD_PRESETS[-1])])
def test_a_tracked_machine_stalls_where_the_force_law_and_its_effort_curves_say(name, task, preset):
    """Measured on the hard cap and on asphalt, where statics give the same to the test's step of 2.6%.

    mini_2t: 6.8 and 2.6 cm. tracked_12t: 17.7 and 7.0 cm. tracked_22t: 18.7 and 7.2 cm.
    """
    simulated, expected = stall_depths(task, preset, "before_clip", 4.8, name)
    assert simulated == pytest.approx(expected, rel=0.15)


@tasks
@pytest.mark.parametrize(("name", "preset"), [(GENERIC, HARD_PRESETS[0]), (TRACKED[-1], HARD_PRESETS[-1])])
def test_a_cut_in_field_soil_stalls_there_too(task, name, preset):
    simulated, expected = stall_depths(task, preset, "before_clip", 4.8, name, "field")
    assert simulated == pytest.approx(expected, rel=0.15)


@tasks
def test_the_stall_depth_falls_preset_by_preset(task):
    depths = [stall_depths(task, preset, "after_clip", 4.4)[0] for preset in HARD_PRESETS]
    assert np.all(np.diff(depths) < 0)
    assert 0.08 <= depths[0] <= 0.13
    assert 0.02 <= depths[-1] <= 0.05


@tasks
@pytest.mark.parametrize(
    ("name", "boom_action", "model"),
    [
        *((GENERIC, action, {}) for action in (0.1, 0.4)),
        *((name, 1.0, {}) for name in (GENERIC, *TRACKED)),
        *((name, 1.0, FIELD) for name in (GENERIC, TRACKED[-1])),
    ],
)
def test_pressed_on_asphalt_the_bucket_sinks_under_4_cm_and_comes_to_rest(task, name, boom_action, model):
    """Near the cabin the boom can lift the whole machine, which the fixed base hides. No real bucket is pressed so.

    Measured [cm]              generic_14t  mini_2t  tracked_12t  tracked_22t
    while the base stands      2.5          0.9      2.5          3.1
    full force, mid-stroke out 3.3          0.9      4.1          7.1

    Nearer in, generic_14t's boom reaches 4.1 cm at 4.5 m and 6.4 cm at 3.5 m.
    """
    machine = machine_of(name)
    size, tipping = machine.size, machine.base.tracks.length / 2 if machine.base.tracks else 2.2
    rakes, reaches, extensions = np.meshgrid(np.linspace(0.5, 1.4, 10), np.linspace(3.52, 6.52, 7), [0.2, 0.8, 1.4])
    arms = posture(machine, size * reaches, 0.05 * size, rakes, extensions)
    usable = within_ranges(machine, arms, margin=0.05)
    assert len(set(rakes.ravel()[usable])) == 10
    rig = Rig(arms[usable], soil_of("asphalt_like"), task, {"sim.decimation": 1, **model}, machine=name)
    heights, forces, standing = [], [], []
    for _ in range(240):
        rig.step([0, boom_action, 0, 0, 0])
        heights.append(rig.edge[:, 1] / size)
        forces.append(rig.mean("soil_force")[:, 2])
        standing.append(np.abs(rig.mean("base.forward")) <= tipping * rig.mean("base.normal"))
    heights, settled = np.array(heights), np.array(forces[-80:])
    if name == GENERIC:  # the larger tracked machines' booms press deeper, long after they would have lifted the base
        assert heights[:, reaches.ravel()[usable] > 5].min() > -0.04, "at any force, where episodes begin"
    assert heights[np.logical_and.accumulate(standing)].min() > -0.04, "at any reach, while the base stands"
    assert settled.min() > 30e3 * machine.base.mass / 9860, "it was not pressed"
    assert np.max(heights - np.minimum.accumulate(heights)) < 1e-3, "it bounced"
    # A joint that meets its stop moves the force once, and may overshoot. Chatter is going back and forth.
    for changes in (np.diff(settled, axis=0) / settled[-1]).T:
        directions = np.sign(changes[np.abs(changes) > 0.01])
        assert np.count_nonzero(np.diff(directions)) <= 1, "the force chattered"


@pytest.mark.parametrize("preset", ["soft", *HARD_PRESETS[::2]])
def test_the_sustainable_depth_can_be_cut_all_through_the_stroke_and_no_more(preset):
    """With compensation before the clip, the limits that it respects are the ones that stall the arm."""
    changes = DIRECT | {"machine.compensation": "before_clip"}
    machine, soil = config(changes=changes).machine, soil_of(preset)
    depth = float(sustainable_depth(machine, soil))
    grid = np.meshgrid([0.92 * depth, 1.08 * depth], [3.96, 4.4, 4.83], np.linspace(0.15, 1.65, 6), indexing="ij")
    # It is stated for the posture at ground level, so the ground is raised around the edge.
    arms, ground = posture(machine, grid[1], 0.0, RAKE, grid[2]), grid[0].reshape(-1, 1, 1)
    cuts = within_ranges(machine, arms)
    cuts[cuts] = Rig(arms[cuts], soil, changes=changes, ground=ground[cuts]).cut_level(speed=0.05, seconds=0.75)
    assert cuts.reshape(grid[0].shape).any(axis=2).all(axis=1).tolist() == [True, False]


def test_the_sustainable_depth_takes_arrays_and_heeds_the_base():
    cfg = config()
    soils = {name: [soil_of(preset)[name] for preset in HARD_PRESETS] for name in SOIL_PARAMETERS}
    depths = sustainable_depth(cfg.machine, soils)
    assert depths.tolist() == [sustainable_depth(cfg.machine, soil_of(preset)) for preset in HARD_PRESETS]
    slippery = cfg.task.rules.model_copy(update={"max_slip_ratio": 0.25})
    assert np.all(sustainable_depth(cfg.machine, soils, slippery) < 0.8 * depths)
