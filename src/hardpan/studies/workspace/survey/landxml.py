"""A triangulated surface from a LandXML file."""

import io
import math
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hardpan.config.files import read_limited
from hardpan.errors import HardpanError, import_extra
from hardpan.output import warn
from hardpan.studies.workspace.survey.headings import metres_in
from hardpan.studies.workspace.survey.surfaces import Surface, crs_from, same_unit, unit_of
from hardpan.studies.workspace.survey.triangles import through

_MAX_MEGABYTES = 200
_TAGS = ("LandXML", "Metric", "Imperial", "CoordinateSystem", "Surface", "P", "F")


class _Mesh:
    """One surface, as its elements are read."""

    def __init__(self) -> None:
        self.ids, self.points, self.corners = dict[str, int](), array("d"), array("q")

    def add_point(self, element: Any) -> None:
        try:
            northing, easting, height = map(float, "".join(element.itertext()).split())
        except ValueError:
            northing = easting = height = math.nan
        if not math.isfinite(northing + easting + height):
            raise ValueError(
                f"a point needs a northing, an easting and a height, and has {(element.text or '')[:60]!r}"
            )
        if (name := element.get("id", "").strip()) in self.ids:
            raise ValueError(f"two points have the id {name[:40]!r}")
        self.ids[name] = len(self.ids)
        self.points.extend((easting, northing, height))

    def add_face(self, element: Any) -> None:
        if element.get("i", "").strip().lower() in ("1", "true"):  # invisible: outside the boundary, or in a hole
            return
        corners = [self.ids.get(name, -1) for name in (element.text or "").split()]
        if len(corners) not in (3, 4) or -1 in corners:
            raise ValueError(f"a face needs the ids of three or four points, and has {(element.text or '')[:60]!r}")
        self.corners.extend(corners if len(corners) == 3 else [*corners[:3], corners[0], *corners[2:]])


def read_landxml(path: Path, name: str | None, source: str) -> Surface:
    """`name` picks one of several surfaces."""
    stated: dict[str, Any] = {}
    meshes, mesh = list[tuple[str, _Mesh]](), _Mesh()
    for tag, element in _elements(path, source):
        try:
            if tag == "P":
                mesh.add_point(element)
            elif tag == "F":
                mesh.add_face(element)
            elif tag == "Surface":
                meshes.append((element.get("name", ""), mesh))
                mesh = _Mesh()
            else:
                stated.setdefault("Units" if tag in ("Metric", "Imperial") else tag, dict(element.attrib))
        except ValueError as error:
            raise HardpanError(f"{source}, line {element.sourceline}: {error}.") from None
    if "LandXML" not in stated:
        raise HardpanError(f"{source} is XML, but holds no <LandXML>.")
    mesh = _chosen(meshes, name, path, source)
    points, system = np.reshape(mesh.points, (-1, 3)), stated.get("CoordinateSystem", {})
    unit, height_unit = (_unit(stated.get("Units", {}), key, source) for key in ("linearUnit", "elevationUnit"))
    code = system.get("epsgCode") or system.get("ogcWktCode")
    crs = crs_from(code, source) if code else None
    if unit and (of_crs := unit_of(crs)) and not same_unit(unit, of_crs):
        warn(f"{source} is drawn in units of {unit:.4g} m. Give the line in its coordinate system's, {of_crs:.4g} m.")
        points = points * (unit / of_crs, unit / of_crs, 1)
    return through(
        points,
        np.reshape(mesh.corners, (-1, 3)),
        source=source,
        crs=crs,
        unit=unit_of(crs) or unit,
        height_unit=height_unit or unit,
        height_system=system.get("verticalCoordinateSystemName"),
    )


def _elements(path: Path, source: str) -> Iterator[tuple[str, Any]]:
    """Each is dropped once it is read, since a whole tree takes ten times the file's size."""
    etree = import_extra("lxml.etree", "survey")
    file, tags = io.BytesIO(read_limited(path, "LandXML", _MAX_MEGABYTES)), [f"{{*}}{tag}" for tag in _TAGS]
    try:
        for _, element in etree.iterparse(
            file, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
        ):
            yield element.tag.rpartition("}")[2], element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise HardpanError(f"{source}, line {error.lineno}: not valid XML ({error.msg.split(', line')[0]}).") from None


def _chosen(meshes: list[tuple[str, _Mesh]], name: str | None, path: Path, source: str) -> _Mesh:
    meshes = [(title, mesh) for title, mesh in meshes if mesh.corners]
    if not meshes:
        raise HardpanError(f"{source} holds no surface with visible faces. Export it with its points and faces.")
    found = [mesh for title, mesh in meshes if name is None or title == name]
    found = found or [mesh for title, mesh in meshes if title.strip().lower() == str(name).strip().lower()]
    if len(found) != 1:
        titles = ", ".join(repr(title) for title, _ in meshes[:20])
        raise HardpanError(f"{source}: the file's surfaces are {titles}. Name one, as in \"'{path}#{meshes[0][0]}'\".")
    return found[0]


def _unit(units: dict[str, str], key: str, source: str) -> float | None:
    if key in units and not metres_in(units[key].lower()):
        raise HardpanError(f"{source} has {key}={units[key][:40]!r}. Export it in metres or feet.")
    return metres_in(units[key].lower()) if key in units else None
