from types import SimpleNamespace

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.studies.workspace.layout import lay_out_site, with_map_for
from hardpan.studies.workspace.planning.one_spot import rank_aims
from hardpan.studies.workspace.scoop import with_spill_returned

pytestmark = pytest.mark.slow


def laid_out(*overrides):
    cfg = load_config(["mode=workspace", *overrides])
    settings = cfg.options.workspace
    cfg = with_map_for(cfg, settings.design)
    return cfg, settings, lay_out_site(cfg, settings)


def test_the_planner_goes_to_the_soil_and_moves_on_from_a_fruitless_start():
    cfg, settings, site = laid_out()
    assert rank_aims(cfg, settings, site, site.ground, [])[0].reach == pytest.approx(6.5)
    assert rank_aims(cfg, settings, site, np.minimum(site.target + 0.04, site.ground), []) == []

    heap = site.target + np.float32(0.2) * ((site.x > 4.2) & (site.x < 4.7))
    first = rank_aims(cfg, settings, site, heap, [])[0]
    assert (first.reach, first.bearing, first.expected_m3) == pytest.approx((4.9, 0, 0.2 * 0.5 * 1.4))
    fruitless = SimpleNamespace(aim_reach_m=first.reach, aim_bearing_rad=0.0, useful_m3=0.0)
    assert rank_aims(cfg, settings, site, heap, [fruitless])[0].reach == pytest.approx(4.7)


def test_a_floor_within_tolerance_is_not_skimmed_on_the_way_to_a_heap():
    cfg, settings, site = laid_out()
    floor = np.minimum(site.target + np.float32(0.01), site.ground)
    heap = floor + np.float32(0.2) * ((site.x > 4.2) & (site.x < 4.7))
    assert max(aim.reach for aim in rank_aims(cfg, settings, site, heap, [])) == pytest.approx(4.9)


def test_a_pit_widens_the_map_and_every_aim_keeps_the_bucket_between_its_walls():
    cfg, settings, site = laid_out("workspace.design.width=3.5")
    assert (site.target < site.ground).any(axis=1).tolist() == [False] + [True] * 10 + [False]
    sideways = [aim.reach * np.sin(aim.bearing) for aim in rank_aims(cfg, settings, site, site.ground, [])]
    assert (min(sideways), max(sideways)) == pytest.approx((-1.05, 1.05))


def test_spill_goes_back_at_the_near_end_of_the_stroke():
    before, after = np.zeros((2, 4), np.float32), np.array([[0, -0.1, -0.2, -0.4], [0, -0.1, 0, -0.4]], np.float32)
    np.testing.assert_allclose(
        with_spill_returned(before, after, 0.3), [[0, 0, -0.1, -0.4], [0, 0, 0, -0.4]], atol=1e-7
    )
    assert np.array_equal(with_spill_returned(before, after, 0), after)
