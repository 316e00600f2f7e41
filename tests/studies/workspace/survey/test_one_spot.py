import numpy as np
import pytest

from hardpan.errors import HardpanError
from hardpan.studies.workspace.site import measure_earthwork
from tests.studies.workspace.survey.sites import laid_out

pytestmark = pytest.mark.slow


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
        ("target", "0,0 3000,0 4000,-0.6 4900,0", "looks like mm"),
        ("target", "3000,0 4000,-0.6 6000,0 9000,0", "name the unit"),
        ("target", "0,0 6,0 7,-4.5 7.4,-4.5 7.5,0 9,0", "too deep"),
        ("target", "1,0 3,-0.5 6,0", "digging from 1 to 5.99 m"),
        ("target", "6,0 7,-4.5 7.4,-4.5 7.5,0", "down to -4.50 m between .* no posture"),
        ("target", "3,412 4,411.4 6,412", "the ground that the machine stands on"),
        ("target", "3,2 4,1.4 6,2", "the datum of workspace.survey"),
        ("survey", "3,412.3 8,412.5", "Add a row at distance 0"),
        ("survey", "2,1.8 8,1.8", "Add a row at distance 0"),
        ("survey", "0,230 8,160", "name the unit"),
        ("survey", "120,0 140,0", "Distances count from the machine's turn axis"),
        ("survey", "0,0 4000,0.2 8000,0", "name the unit"),
    ],
)
def test_a_file_in_the_wrong_unit_sign_or_place_is_refused(csv, key, rows, message):
    with pytest.raises(HardpanError, match=message):
        laid_out(csv(key, rows))


def test_a_design_deeper_than_the_arm_reaches_is_refused():
    with pytest.raises(HardpanError, match=r"workspace\.design asks for digging down to -7\.00 m"):
        laid_out(*(f"workspace.design.{key}" for key in ("depth=7", "entry_angle=1.57", "exit_angle=1.57")))


@pytest.mark.parametrize("datum", [1.7, -3, 412.3])
@pytest.mark.parametrize("target", ["design", "in the datum", "from the footing"])
def test_a_survey_in_another_datum_gives_the_site_that_it_would_from_the_footing(csv, caplog, datum, target):
    def site(survey_at, target_at):
        drawn = csv("target", f"3,{target_at} 4,{target_at - 0.7} 6,{target_at}")
        survey = csv("survey", f"-4,{survey_at + 0.1} 20,{survey_at - 0.5}")
        return laid_out(survey, *([] if target == "design" else [drawn]))[2]

    expected = site(0, 0)
    assert "The machine stands" not in caplog.text
    found = site(datum, datum if target == "in the datum" else 0)
    np.testing.assert_allclose([found.ground, found.target], [expected.ground, expected.target], atol=1e-6)
    assert f"The machine stands at its height {datum:g} m" in caplog.text
    assert ("is not in the survey's datum" in caplog.text) == (target == "from the footing")


@pytest.mark.parametrize(("survey", "target"), [("0,412 9,412", "3,100 4,99.4 6,100"), ("0,1 9,1", "4,-0.4 6,-0.4")])
def test_a_target_whose_datum_is_unclear_is_refused(csv, survey, target):
    with pytest.raises(HardpanError, match="Give both files one datum"):
        laid_out(csv("survey", survey), csv("target", target))


@pytest.mark.parametrize(
    ("key", "rows", "warning"),
    [
        ("survey", "0,0.3 9,0.3", "the ground at +0.30 m beside the machine"),
        ("survey", "0,0 2.2,0 3,1 9,1", "times as much to dig"),
        ("survey", "0,0 6,0 7,1 9,1", "beyond the machine's reach"),
        ("target", "3,-1 4,-1.6 6,-1", "1.00 m or more below the ground, even at its ends"),
    ],
)
def test_ground_that_adds_to_the_design_is_kept_with_a_warning(csv, caplog, key, rows, warning):
    site = laid_out(csv(key, rows))[2]
    assert site.ground[0, -1] == pytest.approx(float(rows.split(",")[-1]) if key == "survey" else 0)
    assert warning in caplog.text


def test_a_final_surface_is_a_survey_from_the_footing_however_far_below_it_begins(csv):
    x = laid_out()[2].x
    rows = " ".join(f"{distance:.4f},-1.5000" for distance in x)
    assert (laid_out(csv("survey", rows), csv("target", "4,-1.8 6,-1.8"))[2].ground == -1.5).all()


def test_a_targets_depth_counts_down_from_the_surveyed_ground(csv):
    site = laid_out(csv("survey", "0,50 10,49"), csv("target", "4,0.4 6,0.4", "offset,depth"))[2]
    np.testing.assert_allclose((site.ground - site.target)[0], 0.4 * ((site.x > 4) & (site.x < 6)), atol=1e-6)


def test_a_design_that_undermines_the_machine_is_refused_where_that_would_end_every_scoop(csv):
    steep = csv("target", "2.5,0 2.6,-1 5,-1 6,0")
    laid_out(steep)
    with pytest.raises(HardpanError, match="undermines generic_14t between"):
        laid_out(steep, "soil_model=field")


@pytest.mark.parametrize("machine", ["generic_14t", "tracked_22t", "mini_2t"])
def test_the_default_design_spares_the_footing(machine):
    site = laid_out(f"machine={machine}", "soil_model=field")[2]
    assert (site.target < site.ground).any()
