"""Layers, hard spots, a loose cover and the machine's footing."""

import numpy as np
import pytest
import torch

from hardpan.config.arm import arm_postures
from hardpan.errors import HardpanError
from tests.builders.configs import refusal
from tests.builders.envs import small_env
from tests.builders.rig import DIRECT, FIELD, GENERIC, TASKS, Rig, machine_of, posture, soil_of

pytestmark = pytest.mark.slow


def draft(task, cohesion, low=None, high=None, added=0.0):
    """Of a cut 20 cm deep, 5 m out."""
    soil = soil_of("soft", cohesion=cohesion, adhesion=0.0)
    rig = Rig(
        posture(machine_of(GENERIC), 5.2, -0.2, 0.5), soil, task, DIRECT | FIELD | {"machine.bucket.teeth_area": 0}
    )
    rig.sim.heights[..., rig.sim.grid.x > 5.25] = rig.sim.firm[..., rig.sim.grid.x > 5.25] = -0.2
    if added:
        for name, value in (("low", low), ("high", high), ("cohesion", added)):
            rig.sim.inclusions[name][:] = torch.tensor(value)
    rig.cut_level(0.2, 1.0)
    return rig.mean("soil_force")[0, 0]


@pytest.mark.parametrize("task", TASKS)
def test_a_cut_meets_the_mean_cohesion_of_what_it_passes_through(task):
    soft = draft(task, 1e4)
    assert draft(task, 1e4, [0, -9, -1], [9, 9, -0.1], 4e4) == pytest.approx(draft(task, 3e4), rel=0.02)
    assert draft(task, 3e4) > 1.5 * soft
    assert draft(task, 1e4, [0, -9, -1], [9, 9, -0.25], 4e4) == soft, "a layer below the edge"
    assert draft(task, 1e4, [4.0, -9, -1], [4.5, 9, 0], 4e4) == soft, "a spot that lies ahead"
    assert draft(task, 1e4, [4.9, -9, -1], [5.3, 9, 0], 2e4) == pytest.approx(draft(task, 3e4), rel=0.02)


def test_each_episode_draws_the_ground_of_its_own_part_of_a_mixture():
    env = small_env("soil_model=field", "soil=field", "num_envs=2000")
    boxes, cover = env.sim.inclusions.numpy(), (env.heights - env.sim.firm).amax(dim=(1, 2)).numpy()
    there, sides = boxes["cohesion"] > 0, boxes["high"] - boxes["low"]
    layered, spotted = (there & (sides[..., 0] > 100)).any(axis=1), (there & (sides[..., 0] < 100)).any(axis=1)
    assert [layered.mean(), spotted.mean(), np.mean(cover > 0)] == pytest.approx([0.15, 0.15, 0.1], abs=0.03)
    assert np.max(layered * 1 + spotted + (cover > 0)) == 1
    assert env.signals["soil.cohesion"][layered | spotted].max() <= 3e4
    level = env.starts.ground.mean(axis=(1, 2))[env.signals["start"]]
    depths = (level - boxes["high"][:, 0, 2])[layered]
    assert [depths.min(), depths.max()] == pytest.approx([0.15, 0.6], abs=0.02)
    places = boxes["low"][spotted][..., 0]
    assert len(np.unique(places)) > 0.99 * places.size


def test_the_actor_cannot_see_what_lies_in_the_ground():
    plain, spotted = (
        small_env("soil_model=field", f"soil={name}").get_observations() for name in ("soft", "hard_spots")
    )
    assert torch.equal(plain["policy"], spotted["policy"])


@pytest.mark.parametrize("soil", ["layered", "hard_spots", "loose_spoil", "field"])
def test_basic_soil_refuses_ground_that_it_would_ignore(soil, cli):
    assert "Add soil_model=field" in cli.refusal(f"soil={soil}", "dry_run=true")
    with pytest.raises(HardpanError, match="Add soil_model=field"):
        small_env(f"soil={soil}")


def test_field_soil_refuses_to_leave_its_map_uncut():
    with pytest.raises(HardpanError, match="update_heights"):
        small_env("soil_model=field", "sim.update_heights=false")


def test_a_layers_cohesion_in_kilopascals_is_refused():
    assert "Write 80000" in refusal(["soil_model=field", "soil=layered", "soil.layers.hardpan.added_cohesion=80"])


@pytest.mark.parametrize(
    ("model", "reach", "ends"), [("field", 2.6, True), ("field", 2.8, False), ("basic", 2.6, False)]
)
def test_digging_within_one_to_one_of_the_footing_is_a_negative(model, reach, ends):
    env = small_env(f"soil_model={model}", "num_envs=8", "terrain=flat", "terrain.target_depth=0.8")
    postures, possible = arm_postures(env.cfg.machine, reach, -0.5, 0.3, 18)
    env.sim.states["q"][:, 1:] = torch.as_tensor(postures[possible][0])
    done = env.step(torch.zeros(8, 4))[2]
    assert done.tolist() == [ends] * 8
    assert env.collect_finished().counts["base_stability"] == 8 * ends
