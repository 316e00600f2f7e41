"""A surface in map coordinates, and the coordinate system that a job's files must share."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hardpan.errors import HardpanError, import_extra
from hardpan.output import warn
from hardpan.studies.workspace.site import Frame, Values

NO_DATA = -9999.0  # and all below it: many files use such a value without declaring it
IN_DEGREES = "Reproject it to a coordinate system in metres or feet, such as its UTM zone."


@dataclass(kw_only=True)
class Surface(ABC):
    """Coordinates and heights are the file's own numbers. What the file does not state is None."""

    source: str  # the key and the file, for messages
    bounds: tuple[float, float, float, float]  # west, south, east and north
    crs: Any = None  # rasterio's
    unit: float | None = None  # [m] in one unit of easting
    height_unit: float | None = None  # [m]
    height_system: str | None = None

    @abstractmethod
    def heights(self, frame: Frame, x: Values, y: Values) -> Values:
        """On a grid in the job's frame, shape (y, x). NaN where there is no data."""

    def whereabouts(self, frame: Frame) -> str:
        """For the refusal of a line that misses this surface."""
        west, south, east, north = self.bounds
        easting, northing = frame.coordinates(frame.start - frame.length / 2, 0)
        fits, swapped = (
            west <= e <= east and south <= n <= north for e, n in ((easting, northing), (northing, easting))
        )
        extent = f"Its eastings run from {west:.1f} to {east:.1f}, and its northings from {south:.1f} to {north:.1f}."
        if fits:
            return extent
        if swapped:
            return f"{extent} Easting and northing seem to be swapped, in the file or in workspace.line=[[E,N],[E,N]]."
        return f"{extent} Are the line and the files in one coordinate system?"


def in_job_frame(frame: Frame, easting: ArrayLike, northing: ArrayLike) -> tuple[Values, Values]:
    """The reverse of `frame.coordinates`."""
    place = np.asarray(easting) + 1j * np.asarray(northing) - complex(*(frame.origin or (0, 0)))
    along = place * np.exp(-1j * frame.heading) * frame.unit
    return frame.start - along.real, -along.imag


def crs_from(text: str, source: str) -> Any:
    """From an EPSG code or WKT. None if it is neither."""
    rasterio = import_extra("rasterio", "survey")
    code = re.fullmatch(r"(?:epsg:*)? ?(\d{1,9})", text.strip().lower())
    try:
        with rasterio.Env():  # which sends GDAL's complaints to logging
            return rasterio.CRS.from_epsg(int(code[1])) if code else rasterio.CRS.from_wkt(text.strip())
    except rasterio.errors.CRSError:
        warn(f"{source} names the unknown coordinate system {text[:40]!r}, so it is not checked against another.")
        return None


def crs_parts(crs: Any) -> tuple[Any, dict[str, Any] | None]:
    """The system of the map, and that of the heights as PROJJSON."""
    whole = crs.to_dict(projjson=True)
    horizontal, *vertical = (part.get("source_crs", part) for part in whole.get("components", [whole]))
    return type(crs).from_dict(horizontal), next(iter(vertical), None)


def unit_of(crs: Any) -> float | None:
    """[m] in one unit of its coordinates. None for degrees."""
    return float(crs.units_factor[1]) if crs and not crs.is_geographic else None


def same_unit(one: float, other: float) -> bool:
    """A survey foot is a foot that is named more exactly."""
    return math.isclose(one, other, rel_tol=1e-5)


def shared_system(surfaces: Sequence[Surface]) -> tuple[str | None, float]:
    """The WKT and the unit [m] of these surfaces. A file that states none takes the other's."""
    for surface in surfaces:
        _refuse_degrees(surface)
    if len(surfaces) == 2:
        _refuse_mismatch(*surfaces)
    crs = next((surface.crs for surface in surfaces if surface.crs), None)
    unit = unit_of(crs) or next((surface.unit for surface in surfaces if surface.unit), 1.0)
    if crs and crs.to_dict().get("proj") in ("merc", "webmerc"):
        warn(f"{surfaces[0].source} is in a Mercator projection, which stretches lengths and volumes. {IN_DEGREES}")
    for surface in surfaces:
        if not surface.height_unit and unit != 1:
            warn(f"{surface.source} names no unit for its heights. They are read in the coordinates', {unit:.4g} m.")
        if not surface.unit and surface.height_unit and not same_unit(surface.height_unit, unit):
            warn(f"{surface.source} names a unit for its heights alone. Its coordinates are read in {unit:.4g} m.")
    return crs.to_wkt(version="WKT2_2019") if crs else None, unit


def _refuse_degrees(surface: Surface) -> None:
    west, south, east, north = surface.bounds
    if surface.crs and surface.crs.is_geographic:
        raise HardpanError(f"{surface.source} has a coordinate system in degrees, {_name(surface.crs)}. {IN_DEGREES}")
    if not surface.unit and max(map(abs, surface.bounds)) <= 360 and max(east - west, north - south) < 1.1:
        raise HardpanError(f"{surface.source} spans next to nothing: its coordinates seem to be degrees. {IN_DEGREES}")


def _refuse_mismatch(one: Surface, other: Surface) -> None:
    found = None
    if one.crs and other.crs and not _same_map(one, other):
        found = _name(one.crs), _name(other.crs)
    elif one.unit and other.unit and not same_unit(one.unit, other.unit):
        found = f"units of {one.unit:.4g} m", f"units of {other.unit:.4g} m"
    elif one.height_system and other.height_system:
        names = [re.sub(r"height.*|[\W_]", "", str(surface.height_system).lower()) for surface in (one, other)]
        if min(names, key=len) not in max(reversed(names), key=len):
            found = f"the height system {one.height_system}", other.height_system
    if found:
        raise HardpanError(
            f"The files' coordinate systems differ: {one.source} is in {found[0]}, and {other.source} in {found[1]}. "
            "Reproject one into the other's."
        )


def _same_map(one: Surface, other: Surface) -> bool:
    first, second = (crs_parts(surface.crs)[0] for surface in (one, other))
    codes = first.to_epsg(), second.to_epsg()
    # Programs spell one system in many ways. Without codes, the projection and the ellipsoid must do.
    return first == second or (codes[0] == codes[1] if all(codes) else _projection(first) == _projection(second) != {})


def _projection(crs: Any) -> dict[str, Any]:
    terms = import_extra("rasterio", "survey").CRS.from_wkt(re.sub(r",\s*AUTHORITY\[.*?\]", "", crs.to_wkt())).to_dict()
    return {key: value for key, value in terms.items() if key not in ("towgs84", "no_defs")}


def _name(crs: Any) -> str:
    code, name = crs.to_epsg(), crs.to_dict(projjson=True).get("name", "one without a name")
    return f"EPSG:{code} ({name})" if code else str(name)
