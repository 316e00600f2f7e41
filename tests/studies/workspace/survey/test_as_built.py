from pathlib import Path

import numpy as np
import pytest
import rasterio

from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.survey.as_built import write_as_built
from tests.studies.workspace.survey.sites import EAST, FOOT, NORTH, ground, laid_out, line, raster, volume

pytestmark = pytest.mark.slow


def half_dug(site):
    return (site.ground + site.target) / 2


@pytest.mark.parametrize(("crs", "unit"), [(3875, 1), (2227, FOOT)])
def test_the_geotiff_shows_trench_and_heap_at_their_true_places_and_reads_back(tmp_path, crs, unit):
    survey, where = raster(tmp_path / "ground.tif", crs=crs, unit=unit), line(unit=unit)
    site = laid_out(f"workspace.survey={survey}", where)[2]
    dump = Attempt.model_construct(spoil_m3=5.0, spoil_x_m=site.frame.start - 15, spoil_y_m=5.0)
    files = write_as_built(tmp_path, site, half_dug(site), [dump])
    with rasterio.open(files["as_built"]) as file:
        assert (file.crs.to_epsg(), file.transform.b, file.transform.d) == (crs, 0, 0)
        heights = file.read(1, masked=True).astype(float) * unit
        east, north = file.transform @ np.meshgrid(np.arange(file.width) + 0.5, np.arange(file.height) + 0.5)
        area = np.prod(file.res) * unit**2
    east, north = east * unit - EAST, north * unit - NORTH
    change = (heights - ground(east, north)).filled(0)
    cut, heap = np.where(change < -0.002, -change, 0), np.where(change > 0.02, change, 0)
    assert (area * cut.sum(), area * heap.sum()) == pytest.approx((volume(site) / 2, 5), rel=0.02)
    centres = [[np.average(axis, weights=part) for axis in (east, north)] for part in (cut, heap)]
    np.testing.assert_allclose(centres, [[32, 24], [35, 20]], atol=0.1)
    assert heights.mask[0, 0]

    for path in files.values():
        again = laid_out(f"workspace.survey={path}", f"workspace.target={files['as_built_csv']}", where)[2]
        assert volume(again) == pytest.approx(volume(site) / 2, rel=0.03)


@pytest.mark.parametrize("job", [[], ["workspace.design.length=20"], [line()]], ids=["one spot", "length", "line"])
def test_the_csv_reads_back_without_a_line_as_what_is_left_to_dig(tmp_path, job):
    site = laid_out(*job)[2]
    files = write_as_built(tmp_path, site, half_dug(site), [])
    assert ("as_built" in files) == (job == [line()])
    again = laid_out(*(f"workspace.{key}={files['as_built_csv']}" for key in ("survey", "target")))[2]
    assert volume(again) == pytest.approx(volume(site) / 2, rel=0.01)


def test_a_long_diagonal_line_leaves_most_tiles_out(tmp_path):
    site = laid_out(line([[0, 0], [200, 200]]))[2]
    with rasterio.open(write_as_built(tmp_path, site, site.target, [])["as_built"]) as file:
        stored = [file.get_tag_item(f"BLOCK_SIZE_{j}_{i}", "TIFF", 1) is not None for (i, j), _ in file.block_windows()]
        floor = np.ravel(list(file.sample([(EAST + at, NORTH + at) for at in range(2, 198)])))
    assert np.mean(stored) < 0.35
    np.testing.assert_allclose(floor, -0.6, atol=1e-4)


def test_a_job_on_a_survey_ends_with_its_as_built_surface(tmp_path, cli):
    survey = f"workspace.survey={raster(tmp_path / 'ground.tif')}"
    done = cli.json("mode=workspace", "policy=scripted:dig", survey, line(), "workspace.max_scoops=1")
    assert "[as_built.tif](as_built.tif)" in Path(done["report"]).read_text()
    _, _, _, before, _, after = np.loadtxt(done["as_built_csv"], delimiter=",", skiprows=1).T
    assert 1.4 * 0.05 * (before - after).sum() == pytest.approx(done["removed_m3"], rel=0.05)
    with rasterio.open(done["as_built"]) as file:
        assert next(file.sample([(EAST + 32, NORTH + 24)]))[0] == pytest.approx(ground(32, 24), abs=0.005)
