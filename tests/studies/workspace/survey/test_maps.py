"""Ground and design in map coordinates."""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
import rasterio

from hardpan.errors import HardpanError
from tests.studies.workspace.survey.sites import (
    EAST,
    EPSG,
    FOOT,
    NORTH,
    VOLUME,
    design,
    ground,
    laid_out,
    landxml,
    line,
    points,
    raster,
    volume,
)

pytestmark = pytest.mark.slow

FORMATS = {
    "plain.tif": raster,
    "turned.tif": partial(raster, turn=30),
    "scaled.tif": partial(raster, dtype="int16", scale=0.001, offset=400),
    "grid.asc": raster,
    "bare.txt": partial(raster, driver="AAIGrid", crs=None),
    "tin.xml": landxml,
    "wide.xml": partial(landxml, encoding="utf-16"),
    "pnezd.csv": points,
    "penzd.csv": partial(points, header="Job 7\n\nPoint;Easting (m);Northing (m);RL;Code", row="p{i};{e};{n};{z};"),
    "units.csv": partial(points, header="P,N,E,Z,D\n-,-,-,cm,-", heights_in=0.01),
    "xyz.txt": partial(points, header="X Y Z", row="{e} {n} {z}"),
}
KINDS = ["plain.tif", "tin.xml", "pnezd.csv"]


@pytest.fixture
def file(tmp_path):
    def write(key, name, heights=None, **options):
        heights = heights or (ground if key == "survey" else design)
        return f"workspace.{key}={FORMATS[name](tmp_path / f'{key}_{name}', heights, **options)}"

    return write


def without(heights, where):
    return lambda east, north: np.where(where(east, north), np.nan, heights(east, north))


def hole(east, north):
    return np.hypot(east - 32, north - 24) < 9


def assert_is_the_plane(site):
    for x, y, heights in ((site.x, site.y, site.ground), (site.beside.x, site.beside.y, site.beside.heights)):
        east, north = (site.frame.unit * values for values in site.frame.coordinates(x, y[:, None]))
        np.testing.assert_allclose(
            site.frame.datum + heights.astype(float), ground(east - EAST, north - NORTH), atol=2e-3
        )
    assert site.frame.datum == pytest.approx(ground(20, 15), abs=2e-3)
    assert volume(site) == pytest.approx(VOLUME, rel=2e-3)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_site_as_survey_and_as_target(file, name):
    assert_is_the_plane(laid_out(file("survey", name), file("target", "plain.tif"), line())[2])
    assert_is_the_plane(laid_out(file("survey", "tin.xml"), file("target", name), line())[2])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.tif", {"crs": 2227}),
        ("plain.tif", {"crs": "2227+6360"}),
        ("grid.asc", {"crs": 2227}),
        ("tin.xml", {"crs": None}),
        ("pnezd.csv", {"header": "Units: US survey feet\nP,N,E,Z,D"}),
        ("pnezd.csv", {"header": "# EPSG:2227\nP,N,E,Z,D"}),
    ],
)
def test_a_site_in_feet_has_its_line_in_feet(file, name, options):
    files = (file(key, name, unit=FOOT, **options) for key in ("survey", "target"))
    assert_is_the_plane(laid_out(*files, line(unit=FOOT))[2])


def test_stations_mix_with_a_map(file, csv):
    levels = ground(20, 15), ground(44, 33)
    target = csv("target", f"500,{levels[0] - 0.8} 530,{levels[1] - 0.8}", "station,elevation")
    site = laid_out(file("survey", "plain.tif"), target, line())[2]
    assert_is_the_plane(site)
    assert site.frame.first_station == 500
    survey = csv("survey", f"0,{levels[0]} 30,{levels[1]} 50,{levels[1]}", "station,elevation")
    assert volume(laid_out(survey, file("target", "tin.xml"), line())[2]) == pytest.approx(VOLUME, rel=2e-3)


def test_a_pit_on_a_cross_slope_has_a_level_floor(file):
    site = laid_out(file("survey", "plain.tif"), line(), "workspace.design.width=3.5")[2]
    middle = np.abs(site.frame.station(site.x) - 15).argmin()
    np.testing.assert_allclose(site.frame.datum + site.target[1:-1, middle], ground(32, 24) - 0.6, atol=2e-3)
    assert np.array_equal(site.target[[0, -1]], site.ground[[0, -1]])


def test_a_surface_is_named_after_a_hash(tmp_path):
    path = landxml(tmp_path / "site.xml", others={"FG #2": design})
    assert_is_the_plane(laid_out(f"workspace.survey='{path}#maasto ä'", f"workspace.target='{path}#FG #2'", line())[2])
    with pytest.raises(HardpanError, match="surfaces are 'Maasto ä', 'FG #2'"):
        laid_out(f"workspace.survey={path}", line())


@pytest.mark.parametrize("name", KINDS)
def test_a_survey_may_end_with_the_line_and_a_design_before_it(file, name):
    survey = file("survey", name, without(ground, lambda east, north: (east < 20) | (east > 50)))
    target = file("target", name, without(design, lambda east, north: east > 40))
    site = laid_out(survey, target, line([[20, 20], [50, 20]]))[2]
    assert volume(site) == pytest.approx(VOLUME * 2 / 3, rel=2e-3)
    assert site.frame.datum + site.ground[0, 0] == pytest.approx(ground(50, 20), abs=0.01)
    assert np.isfinite(site.beside.heights).all()


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("key", ["survey", "target"])
def test_a_hole_under_the_line_is_refused_with_its_place(file, key, name):
    files = {"survey": file("survey", "plain.tif"), key: file(key, name, without(ground, hole))}
    with pytest.raises(HardpanError, match=rf"{key}: .* hole under the line: no data from station [4-9]\.\d to 2"):
        laid_out(*files.values(), line())


def test_an_undeclared_no_data_value_is_a_hole_too(file):
    with pytest.raises(HardpanError, match="hole under the line"):
        laid_out(file("survey", "plain.tif", without(ground, hole), nodata=None), line())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    ("where", "message"),
    [
        (line([[40, 20], [100, 20]]), r"from station 3\d\.\d to 59\.9 m.* runs off the survey"),
        (line([[500, 20], [530, 20]]), "off the survey. Its eastings run from"),
        (f"workspace.line=[[{NORTH + 15},{EAST + 20}],[{NORTH + 33},{EAST + 44}]]", "seem to be swapped"),
        ("workspace.line=null", "Say where to dig"),
    ],
)
def test_a_line_off_the_survey_is_refused(file, name, where, message):
    with pytest.raises(HardpanError, match=message):
        laid_out(file("survey", name), where)


@pytest.mark.parametrize(
    ("survey", "name", "target", "message"),
    [
        ({}, "plain.tif", {"crs": 3876}, "coordinate systems differ: .*EPSG:3875.*EPSG:3876"),
        ({"crs": 32632}, "grid.asc", {"crs": 25832}, "coordinate systems differ"),
        ({}, "tin.xml", {"crs": 3067}, "coordinate systems differ"),
        ({}, "tin.xml", {"crs": None, "unit": FOOT}, "units of 1 m.*units of 0.3048 m"),
        ({}, "pnezd.csv", {"header": "EPSG:3067\nP,N,E,Z,D"}, "coordinate systems differ"),
        ({"crs": "3875+3900"}, "tin.xml", {"system": 'verticalCoordinateSystemName="N60"'}, "N2000 height.*N60"),
        ({}, "plain.tif", {"crs": 4326}, "in degrees"),
        ({}, "bare.txt", {"transform": rasterio.Affine(1e-5, 0, 8, 0, -1e-5, 47)}, "seem to be degrees"),
        ({}, "pnezd.csv", {"header": "id,lat,lon,elevation,code"}, "in degrees"),
        ({}, "pnezd.csv", {"header": "P,E,N,Z,D"}, "seem to be swapped"),
        ({}, "pnezd.csv", {"header": ""}, "needs a heading row .* P,N,E,Z,D"),
        ({}, "pnezd.csv", {"header": "P,N (ft),E (m),Z,D"}, "line 1: this is in ft"),
        ({}, "pnezd.csv", {"row": "{i},{n},x,{z},"}, "line 2: easting is 'x'"),
        ({}, "plain.tif", {"heights": lambda east, north: ground(east, north) - 6}, "too deep"),
        ({"heights": lambda east, north: 412 + 0.4 * (north - 0.75 * east)}, "plain.tif", {}, "too steep"),
    ],
)
def test_files_that_do_not_go_together_are_refused(file, survey, name, target, message):
    with pytest.raises(HardpanError, match=message):
        laid_out(file("survey", "plain.tif", **survey), file("target", name, **target), line())


def test_a_system_with_heights_matches_its_map_alone(file):
    target = file("target", "tin.xml", system='verticalCoordinateSystemName="N2000"')
    assert_is_the_plane(laid_out(file("survey", "plain.tif", crs="3875+3900"), target, line())[2])


def test_a_design_surface_needs_a_survey(file):
    with pytest.raises(HardpanError, match="does not tell where the ground is"):
        laid_out(file("target", "plain.tif"), line())


@pytest.mark.parametrize(
    ("name", "message"), [("plain.tif", "cut short"), ("grid.asc", "cut short"), ("tin.xml", "not valid XML")]
)
def test_a_file_that_was_cut_short_is_refused(file, tmp_path, name, message):
    survey, path = file("survey", name), tmp_path / f"survey_{name}"
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(HardpanError, match=message):
        laid_out(survey, line())


@pytest.mark.parametrize(("name", "module"), [("plain.tif", "rasterio"), ("tin.xml", "lxml.etree")])
def test_a_missing_library_names_its_extra(file, monkeypatch, name, module):
    survey = file("survey", name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(HardpanError, match="'survey' extra"):
        laid_out(survey, line())


def test_a_huge_raster_is_read_only_along_the_line(tmp_path):
    """As one array it would take 40 GB, and the box around the line 50 MB."""
    transform, path = rasterio.Affine(0.1, 0, EAST, 0, -0.1, NORTH), tmp_path / "huge.tif"
    layout = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "sparse_ok": True}
    rasterio.open(path, "w", "GTiff", 100_000, 100_000, 1, f"EPSG:{EPSG}", transform, "float32", **layout).close()
    laid_out()  # whose imports are not to count
    tracemalloc.start()
    site = laid_out(f"workspace.survey={path}", line([[5000, -5000], [5336, -4663]]))[2]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert volume(site) == pytest.approx(1.4 * 0.6 * (site.frame.length - 1.04), rel=1e-3)
    assert peak < 30e6


def test_a_ditch_that_the_machine_will_stand_in_is_pointed_out(tmp_path, caplog):
    survey = raster(tmp_path / "ditch.tif", lambda east, north: 412 - 0.8 * (np.abs(north - 25) < 1))
    laid_out(f"workspace.survey={survey}", line([[20, 15], [40, 15]]))
    assert not caplog.text
    laid_out(f"workspace.survey={survey}", line([[20, 25], [40, 25]]))
    assert "has a ditch 0.80 m deep" in caplog.text
