"""The surface that a job leaves, in the site's own coordinates and unit."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from hardpan.errors import HardpanError, import_extra
from hardpan.output import warn
from hardpan.storage.atomic import replacing, write_text
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Frame, Map, Plan, Site, Values
from hardpan.studies.workspace.spoil import heaped
from hardpan.studies.workspace.survey.headings import metres_in
from hardpan.studies.workspace.survey.preview import long_section
from hardpan.studies.workspace.survey.section import NEGLIGIBLE
from hardpan.studies.workspace.survey.surfaces import NO_DATA, in_job_frame

_TILE = 256  # pixels
_UNITS = ("m", "ft", "US survey foot", "cm", "mm", "in")


def write_as_built(folder: Path, site: Site, surface: Map, scoops: Sequence[Attempt]) -> dict[str, Path]:
    """A long section as CSV and, for a site on a map, a GeoTIFF. Both read back as `workspace.survey`."""
    files = {"as_built_csv": folder / "as_built.csv"}
    write_text(files["as_built_csv"], _section(site, surface))
    if site.frame and site.frame.origin:
        try:
            import_extra("rasterio", "survey")
        except HardpanError as error:  # the job is dug, and must still end with its report
            warn(f"as_built.tif is not written. {error}")
            return files
        files["as_built"] = folder / "as_built.tif"
        _write_geotiff(files["as_built"], site, site.frame, surface, heaped(site, scoops)[1])
    return files


def _unit(frame: Frame | None) -> tuple[str, float]:
    """Its name and its size [m]."""
    sizes = {name: metres_in(name.lower()) or 1 for name in _UNITS}
    return min(sizes.items(), key=lambda unit: abs(unit[1] - (frame.unit if frame else 1)))


def _section(site: Site, surface: Map) -> str:
    x, stations, elevations = long_section(site, site.ground, site.target, surface)
    name, unit = _unit(site.frame)
    columns = {"station" if site.frame else "distance": stations / unit}
    if site.frame and site.frame.origin:
        columns |= dict(zip(("easting", "northing"), site.frame.coordinates(x, 0), strict=True))
    for what, values in zip(("ground", "design", "as-built"), elevations, strict=True):
        columns[f"{what} elevation"] = values / unit
    text, header = io.StringIO(), ",".join(f"{title} ({name})" for title in columns)
    np.savetxt(text, np.column_stack(list(columns.values())), "%.4f", ",", header=header, comments="")
    return text.getvalue()


def _write_geotiff(path: Path, site: Site, frame: Frame, surface: Map, around: Plan) -> None:
    """Tiles that the corridor misses are left out of the file, so a diagonal line costs no more than another."""
    rasterio, (name, unit) = import_extra("rasterio", "survey"), _unit(frame)
    pixel = float(f"{2 * (site.x[1] - site.x[0]) / frame.unit:.1g}")
    eastings, northings = frame.coordinates(around.x[[0, -1]], around.y[[0, -1], None])
    west, north = pixel * math.floor(eastings.min() / pixel), pixel * math.ceil(northings.max() / pixel)
    width, height = math.ceil((eastings.max() - west) / pixel), math.ceil((north - northings.min()) / pixel)
    layout = {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "sparse_ok": True, "compress": "deflate"}
    transform = rasterio.Affine(pixel, 0, west, 0, -pixel, north)
    with (
        replacing(path) as temporary,
        rasterio.open(
            temporary.absolute(), "w", "GTiff", width, height, 1, frame.crs, transform, "float32", NO_DATA, **layout
        ) as file,
    ):
        file.units, file.descriptions = (name,), ("as-built elevation",)
        for rows, columns in _tiles(frame, around, (west, north), pixel, (height, width)):
            easting, northing = west + pixel * (np.arange(*columns) + 0.5), north - pixel * (np.arange(*rows) + 0.5)
            heights = _heights(site, surface, around, *in_job_frame(frame, easting, northing[:, None]))
            file.write(np.nan_to_num((frame.datum + heights) / unit, nan=NO_DATA), 1, window=(rows, columns))


def _tiles(
    frame: Frame, around: Plan, corner: tuple[float, float], pixel: float, shape: tuple[int, int]
) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The rows and the columns of each tile that the corridor may touch."""
    rows, columns = (np.arange(0, size, _TILE) for size in shape)
    for row in rows.tolist():
        y = in_job_frame(frame, corner[0] + pixel * (columns + _TILE / 2), corner[1] - pixel * (row + _TILE / 2))[1]
        for column in columns[np.abs(y) <= np.abs(around.y).max() + _TILE * pixel * frame.unit / math.sqrt(2)].tolist():
            yield (row, min(row + _TILE, shape[0])), (column, min(column + _TILE, shape[1]))


def _heights(site: Site, surface: Map, around: Plan, x: Values, y: Values) -> Values:
    """[m] NaN outside the corridor. A lane is level across, so where nothing was dug the survey shows more."""
    places = [(at - axis[0]) / (axis[1] - axis[0]) for at, axis in ((y, around.y), (x, around.x))]
    heights = map_coordinates(around.heights, places, float, order=1, cval=np.nan)
    cell = site.x[1] - site.x[0]
    lanes = [np.floor(y * cell / site.cell_area + len(site.y) / 2), (x - site.x[0]) / cell]
    now, before = (map_coordinates(each, lanes, float, order=1, cval=np.nan) for each in (surface, site.ground))
    return np.asarray(np.where(np.abs(now - before) > NEGLIGIBLE, now, heights))
