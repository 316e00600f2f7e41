import numpy as np
import pytest

from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.sim.terrain.maps import Grid, generate_terrains
from tests.builders.rig import SHARED_TURN, config

REACH = 5.8


def terrains(*overrides, count=600, seed=0):
    cfg = config(*overrides)
    grid = Grid.of(cfg.task.map, cfg.machine)
    made = generate_terrains(cfg.terrain, grid, 1.05, np.full(count, REACH), np.random.default_rng(seed))
    return made, grid


def shares(tags, names):
    return {name: np.mean(tags == index) for index, name in enumerate(names)}


def test_a_seed_decides_the_terrain():
    first, again, other = (terrains(count=20, seed=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first.target, again.target)
    assert not np.array_equal(first.ground, other.ground)


@pytest.mark.parametrize(("preset", "profiles"), [("rbf", 0), ("profile", 1), ("mixed", 0.5)])
def test_a_preset_sets_the_share_of_profiles_and_only_profiles_have_ramps(preset, profiles):
    made, _ = terrains(f"terrain={preset}")
    assert shares(made.kind, TARGET_KINDS)["profile"] == pytest.approx(profiles, abs=0.06 * (0 < profiles < 1))
    assert np.all(made.part[made.kind == TARGET_KINDS.index("rbf")] == TRENCH_PARTS.index("continuing"))


def test_parts_follow_their_odds():
    made, _ = terrains("terrain=profile", "terrain.parts.entry=3", "terrain.parts.exit=0")
    assert shares(made.part, TRENCH_PARTS) == pytest.approx({"continuing": 0.25, "entry": 0.75, "exit": 0}, abs=0.05)


def test_ground_is_smooth_and_keeps_to_its_level_and_relief():
    made, grid = terrains("terrain=rbf")
    ground = made.ground[:, 0]
    level = ground.mean(axis=1)
    relief = np.abs(ground - level[:, None]).max(axis=1)
    np.testing.assert_allclose(
        [level.min(), level.max(), relief.min(), relief.max()], [-0.15, 0.15, 0.02, 0.2], atol=0.003
    )
    assert np.abs(np.diff(ground)).max() / grid.cell < 0.6
    assert np.array_equal(made.surface, made.ground)


@pytest.mark.parametrize(("depth", "ends"), [("[0.05,0.8]", (0.05, 0.8)), ("0.3", (0.3, 0.3))])
def test_an_rbf_target_lies_within_the_target_depth(depth, ends):
    made, _ = terrains("terrain=rbf", f"terrain.target_depth={depth}")
    below = made.ground - made.target
    np.testing.assert_allclose([below.min(), below.max()], ends, atol=1e-6)
    assert np.median(np.ptp(made.target, axis=2)) > 0.05


def test_a_profile_has_the_ramp_that_its_tag_names_at_the_set_angle():
    level_ground = ("terrain.ground.relief=0", "terrain.ground.level=0", "terrain.target_depth=0.5")
    made, grid = terrains("terrain=profile", "terrain.entry_angle=0.6", "terrain.exit_angle=0.75", *level_ground)
    target = made.target[:, 0]
    slopes = np.diff(target) / grid.cell
    is_entry, is_exit = (made.part == TRENCH_PARTS.index(name) for name in ("entry", "exit"))
    np.testing.assert_allclose(target.min(axis=1), -0.5, atol=1e-6)
    np.testing.assert_allclose(np.arctan(slopes.max(axis=1)), 0.6 * is_entry, atol=1e-4)
    np.testing.assert_allclose(np.arctan(slopes.min(axis=1)), -0.75 * is_exit, atol=1e-4)
    rims = grid.x[np.argmax(target[is_entry] == 0, axis=1)] - REACH
    feet = REACH - grid.x[np.argmax(target[is_exit] == np.float32(-0.5), axis=1)]
    np.testing.assert_allclose([rims.min(), rims.max(), feet.min(), feet.max()], [-0.1, 0.2, 1.5, 2.2], atol=0.05)


def test_on_a_2d_map_the_target_is_a_level_strip_and_never_above_the_ground():
    made, grid = terrains(f"task={SHARED_TURN}")
    on_strip = np.abs(grid.y) < 1.05
    assert np.all(made.target <= made.ground)
    assert np.array_equal(made.target[:, ~on_strip], made.ground[:, ~on_strip])
    assert np.median(np.ptp(made.ground, axis=1)) > 0.01
    all_to_dig = np.all((made.target < made.ground)[:, on_strip], axis=1)
    assert all_to_dig.mean() > 0.7
    assert np.all(np.ptp(made.target[:, on_strip], axis=1)[all_to_dig] == 0)
