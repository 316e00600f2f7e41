"""GeoTIFF and ESRI ASCII grids, read in small windows along the line."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from hardpan.errors import HardpanError, import_extra
from hardpan.studies.workspace.site import Frame, Values
from hardpan.studies.workspace.survey.headings import metres_in
from hardpan.studies.workspace.survey.surfaces import IN_DEGREES, NO_DATA, Surface, crs_parts, unit_of

_WINDOW = 256  # pixels
_SKIPPED_ROWS = 6
_CACHE = 32_000_000  # bytes. GDAL would keep a twentieth of the machine's memory
_FINEST = 0.001  # a smaller pixel is in degrees


@dataclass(kw_only=True)
class Raster(Surface):
    path: Path
    driver: str

    def heights(self, frame: Frame, x: Values, y: Values) -> Values:
        easting, northing = (values.ravel() for values in frame.coordinates(x, y[:, None]))
        heights = np.full(len(easting), np.nan)
        with _opened(self.path, self.driver, self.source) as file:
            columns, rows = ~file.transform @ (easting, northing)
            inside = np.flatnonzero((rows >= 0) & (rows < file.height) & (columns >= 0) & (columns < file.width))
            if self.driver == "AAIGrid":
                # In a text that is cut short, GDAL's time to fail doubles with each row that it has to skip.
                for row in range(0, int(rows[inside].max(initial=0)), _SKIPPED_ROWS):
                    file.read(1, window=((row, row + 1), (0, 1)))
            windows = rows[inside] // _WINDOW * file.width + columns[inside] // _WINDOW
            order = np.argsort(windows)
            for points in np.split(inside[order], 1 + np.flatnonzero(np.diff(windows[order]))) if len(inside) else ():
                heights[points] = _sampled(file, np.array([rows[points], columns[points]]))
        return heights.reshape(len(y), len(x))


def read_raster(path: Path, driver: str, source: str) -> Raster:
    """Only its header. The driver is named, because others, such as GDAL's VRT, open further files and URLs."""
    with _opened(path, driver, source) as file:
        if file.transform.is_identity or file.transform.is_degenerate:
            raise HardpanError(f"{source} is not georeferenced: it does not say where its pixels lie.")
        if file.count >= 3 and file.dtypes[0] == "uint8":
            raise HardpanError(f"{source} is a colour picture. Give the elevation model, with heights in one band.")
        if not file.crs and min(file.res) < _FINEST:
            raise HardpanError(f"{source} has pixels of {min(file.res):.2g}, which seem to be degrees. {IN_DEGREES}")
        corners = np.array([0, 0, file.width, file.width]), np.array([0, file.height] * 2)
        easting, northing = file.transform @ corners
        vertical = crs_parts(file.crs)[1] if file.crs else None
        return Raster(
            source=source,
            path=path,
            driver=driver,
            bounds=(easting.min(), northing.min(), easting.max(), northing.max()),
            crs=file.crs or None,
            unit=unit_of(file.crs),
            height_unit=_height_unit(file.units[0], vertical, source),
            height_system=vertical["name"] if vertical and "unknown" not in vertical["name"].lower() else None,
        )


def _height_unit(of_band: str | None, vertical: dict[str, Any] | None, source: str) -> float | None:
    unit = of_band or (vertical["coordinate_system"]["axis"][0]["unit"] if vertical else None)
    if isinstance(unit, dict):
        return float(unit["conversion_factor"])
    if unit and unit.lower() != "unknown" and not metres_in(unit.lower()):
        raise HardpanError(f"{source} holds values in {unit[:40]!r}. Give heights in m, cm, mm or ft.")
    return metres_in(unit.lower()) if unit else None


def _sampled(file: Any, places: Values) -> Values:
    """Bilinear between those of the pixels' centres that have data. `places` are rows and columns, shape (2, n)."""
    first = np.maximum(places.min(axis=1).astype(int) - 1, 0)
    end = np.minimum(places.max(axis=1).astype(int) + 2, file.shape)
    pixels = file.read(1, window=tuple(zip(first.tolist(), end.tolist(), strict=True)), masked=True)
    values = pixels.astype(float).filled(np.nan) * file.scales[0] + file.offsets[0]
    known, places = (values > NO_DATA) & (values < 1e30), places - first[:, None]
    total, weight = (
        map_coordinates(layer, places - 0.5, order=1, mode="nearest")
        for layer in (np.where(known, values, 0), 1.0 * known)
    )
    return np.where(known[tuple(places.astype(int))], total / np.maximum(weight, 1e-9), np.nan)


@contextlib.contextmanager
def _opened(path: Path, driver: str, source: str) -> Iterator[Any]:
    rasterio = import_extra("rasterio", "survey")
    try:
        with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=_CACHE, AAIGRID_DATATYPE="Float64"):
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path.absolute(), driver=driver) as file:
                yield file
    except rasterio.errors.RasterioError as error:
        raise HardpanError(
            f"{source} is damaged or cut short, and cannot be read: {error.__cause__ or error}"
        ) from error
