"""A survey or a target, opened by what the file holds and not by its name."""

import re
from pathlib import Path

from hardpan.config.files import decoded
from hardpan.errors import HardpanError
from hardpan.studies.workspace.survey.headings import Role
from hardpan.studies.workspace.survey.landxml import read_landxml
from hardpan.studies.workspace.survey.points_csv import points_table, read_points
from hardpan.studies.workspace.survey.profile_csv import Profile, read_profile
from hardpan.studies.workspace.survey.raster import read_raster
from hardpan.studies.workspace.survey.surfaces import Surface

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHER_FORMATS = (".las", ".laz", ".dwg", ".dxf", ".shp", ".gpkg", ".img", ".png", ".jpg", ".pdf", ".vrt", ".ifc")
_NEEDS_LINE = "is in map coordinates. Say where to dig: workspace.line=[[E,N],[E,N]]."


def open_with_line(given: Path, role: Role) -> Surface | Profile:
    source, (path, name) = f"workspace.{role}: {given}", _split(given)
    kind = _kind(path, name, source)
    if kind == "LandXML":
        return read_landxml(path, name, source)
    if kind != "CSV":
        return read_raster(path, kind, source)
    table = points_table(path)
    return read_points(table, role, source) if table else read_profile(path, role)


def open_without_line(given: Path, role: Role) -> Profile:
    source, (path, name) = f"workspace.{role}: {given}", _split(given)
    if _kind(path, name, source) != "CSV":
        raise HardpanError(f"{source} {_NEEDS_LINE}")
    try:
        return read_profile(path, role)
    except HardpanError as refusal:
        if _holds_points(path):
            raise HardpanError(f"{refusal} Or it {_NEEDS_LINE}") from None
        raise


def _holds_points(path: Path) -> bool:
    try:
        return points_table(path) is not None
    except HardpanError:
        return False


def _split(given: Path) -> tuple[Path, str | None]:
    """`site.xml#Name` names a surface in a file. Folders, files and surfaces may all have a # of their own."""
    text = str(given)
    for mark in [] if given.exists() else re.finditer("#", text):
        if (path := Path(text[: mark.start()])).is_file():
            return path, text[mark.end() :]
    return given, None


def _kind(path: Path, name: str | None, source: str) -> str:
    """LandXML, CSV or the name of GDAL's driver."""
    if path.is_fifo():
        return "CSV"  # it can be read only once
    try:
        with path.open("rb") as file:
            raw = file.read(1024)
    except OSError as error:
        if path.suffix.lower() == ".csv":
            return "CSV"  # whose reader says what is wrong
        raise HardpanError(f"{source} cannot be read: {error.strerror}.") from None
    if path.suffix.lower() in _OTHER_FORMATS:
        raise HardpanError(f"{source}: export it as GeoTIFF, ESRI ASCII grid, LandXML or CSV.")
    head = decoded(raw).lstrip("\ufeff \t\n").lower()
    if re.match(r"<[?!]|<[\w:]+[\s>]+[\w<]", head):
        return "LandXML"
    if name is not None:
        raise HardpanError(f"{source}: only a LandXML file has surfaces to name after a #.")
    return "GTiff" if raw.startswith(_TIFF) else "AAIGrid" if re.match(r"n(cols|rows)\s", head) else "CSV"
