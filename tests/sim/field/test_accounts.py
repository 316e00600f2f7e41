"""Invariants 1 and 2 of docs/physics.md in field soil, where soil also returns to the map."""

import functools

import numpy as np
import pytest
import torch

from tests.builders.players import LAWLESS, UNLIMITED, env_for, player, steps_of
from tests.builders.rig import GENERIC, TASKS

pytestmark = pytest.mark.slow

CHEAPEST = (
    *("soil=fixed_soil_random_hard_cap", "soil.cohesion=[20000,105000]", "soil.adhesion=0"),
    *("soil.tool_friction_angle=0.2", "soil.unit_weight=5000", "machine.bucket.teeth_area=0"),
)
PLAYS = {
    "scripted to spill": ("scripted:spill", GENERIC, ("soil=field",), {}),
    "trained": ("trained", GENERIC, ("soil=field",), {}),
    "trained in sand": ("trained", GENERIC, ("soil.cohesion=0", "soil.swell=[0,0.5]"), {}),
    "random and lawless": ("random", GENERIC, ("soil=field",), LAWLESS),
    "random on cheap soil": ("random", GENERIC, CHEAPEST, LAWLESS),
    "jittering on tracks": ("jitter", "tracked_22t", ("soil=field", "machine.hydraulics.lag=0.02"), UNLIMITED),
    "random on a small machine": ("random", "mini_2t", ("soil=field",), UNLIMITED),
}
plays = pytest.mark.parametrize(("task", "play"), [(task, play) for task in TASKS for play in PLAYS])


def holdings(env):
    """[m³] of firm soil, and of all soil as it lay in the ground."""
    sim, area = env.sim, env.grid.cell_area
    firm = sim.firm.double().sum(dim=(1, 2)) * area
    loose = (sim.heights.double() - sim.firm).sum(dim=(1, 2)) * area / (1 + sim.loose["swell"].double())
    return torch.stack([firm, firm + loose + sim.states["fill"] + sim.loose["heap"] + sim.loose["falling"]])


@functools.cache
def accounts(task, play):
    kind, machine, overrides, changes = PLAYS[play]
    env, rows = env_for(task, "soil_model=field", f"machine={machine}", *overrides, envs=128, changes=changes), []
    at_start, states = holdings(env), env.sim.states
    for done in steps_of(env, player(kind, env), 150):
        at_start = torch.where(done, holdings(env), at_start)
        firm_lost, lost = at_start - holdings(env)
        rows.append(
            {name: states[name].clone() for name in ("soil_work", "soil.cohesion", "unsolved_substeps")}
            | {"firm_lost": firm_lost, "lost": lost, "spilled": states["spilled_volume"].clone()}
            | {"least_loose": (env.heights - env.sim.firm).amin(dim=(1, 2))}
        )
    assert env.collect_finished().counts["invalid_state"] == 0
    found = {name: np.stack([row[name] for row in rows]).astype(float) for name in rows[0]}
    found["bucket"] = env.cfg.machine.bucket.capacity
    assert np.mean(found["firm_lost"].max(axis=0) > 0.008 * found["bucket"]) > 0.2, "too few envs dug"
    assert found["spilled"].max() > 0.008 * found["bucket"], "nothing was spilled"
    return found


@plays
def test_firm_soil_is_paid_for_at_half_its_cohesion_at_every_moment(task, play):
    found = accounts(task, play)
    assert np.min(found["soil_work"] - 0.5 * found["soil.cohesion"] * found["firm_lost"]) > -1.0


@plays
def test_all_soil_is_on_the_map_in_the_heap_or_in_the_bucket(task, play):
    found = accounts(task, play)
    assert np.abs(found["lost"]).max() < 2e-5 * found["bucket"]
    assert found["least_loose"].min() >= 0


@plays
def test_the_solver_never_gives_up(task, play):
    assert accounts(task, play)["unsolved_substeps"].max() == 0
