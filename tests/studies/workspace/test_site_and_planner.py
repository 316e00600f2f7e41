from types import SimpleNamespace

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.errors import HardpanError
from hardpan.studies.workspace.digging import rank_aims, with_spill_returned
from hardpan.studies.workspace.site import lay_out_site, measure_earthwork, with_map_for


def laid_out(*overrides):
    cfg = load_config(["mode=workspace", *overrides])
    settings = cfg.options.workspace
    cfg = with_map_for(cfg, settings.design)
    return cfg, settings, lay_out_site(cfg, settings)


@pytest.fixture
def csv(tmp_path):
    def write(key, rows):
        (tmp_path / f"{key}.csv").write_text("\n".join(["distance,height", *rows.split()]))
        return f"workspace.{key}={tmp_path / key}.csv"

    return write


def test_the_default_trench_has_the_volume_of_its_trapezoid():
    site = laid_out()[2]
    section = 0.6 * (3.4 - 0.6 / np.tan(np.pi / 6))
    assert measure_earthwork(site, site.ground, 0.05).design_m3 == pytest.approx(1.4 * section, rel=1e-3)


def test_earthwork_counts_what_is_left_and_what_is_over_dug_inside_and_outside_the_design(csv):
    site = laid_out(csv("target", "4,-0.5 6,-0.5"))[2]
    surface = site.target.copy()
    surface[0, (site.x > 4) & (site.x < 4.5)] += 0.2
    surface[0, (site.x > 3.5) & (site.x < 4)] -= 0.1
    work = measure_earthwork(site, surface, 0.05)
    assert (work.design_m3, work.removed_m3) == pytest.approx((1.4, 1.4 - 0.14 + 0.07))
    assert (work.remaining_m3, work.overdig_m3, work.max_overdig_m) == pytest.approx((0.14, 0.07, 0.1))
    assert (work.met_share, work.rmse_m) == pytest.approx((30 / 50, np.sqrt((10 * 0.04 + 10 * 0.01) / 50)))
    assert not work.is_accepted(0.05, 0.5)


def test_a_survey_gives_the_ground_and_a_design_above_it_fills_nothing(csv, caplog):
    site = laid_out(csv("survey", "0,0.4 8,-0.4"), csv("target", "3,-0.1 7,-0.1"))[2]
    np.testing.assert_allclose(site.ground[0], 0.4 - 0.1 * site.x, atol=1e-6)
    assert np.array_equal(site.target[0] < site.ground[0], (site.x > 3) & (site.x < 5))
    assert "Nothing is filled in" in caplog.text


@pytest.mark.parametrize(
    ("key", "rows", "message"),
    [
        ("target", "3,0 4,0.6 6,0", "Heights are negative below ground level"),
        ("target", "3,0 4,-60 6,0", "name the unit"),
        ("target", "300,0 400,-0.6 600,0", "name the unit"),
        ("target", "0,-0.6 3,-0.6", "digging from 0 to 3 m"),
        ("survey", "0,412.3 8,412.5", "the ground that the machine stands on"),
        ("survey", "0,0 4000,0.2 8000,0", "name the unit"),
    ],
)
def test_a_file_in_the_wrong_unit_sign_or_place_is_refused(csv, key, rows, message):
    with pytest.raises(HardpanError, match=message):
        laid_out(csv(key, rows))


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
