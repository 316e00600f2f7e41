"""Surfaces through points: a triangulated one (TIN), and a single row of points along the line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.tri import LinearTriInterpolator, Triangulation
from numpy.typing import NDArray

from hardpan.errors import HardpanError
from hardpan.studies.workspace.site import Frame, Values
from hardpan.studies.workspace.survey.surfaces import NO_DATA, Surface, in_job_frame

Faces = NDArray[np.intp]  # indexes of points, shape (faces, 3)

_ROW_WIDTH = 0.5  # [m] by which the points of one row may stray from it
_ROW_REACH = 2.0  # [m] by which a row may lie beside the line
_GAP = 5  # a triangle is a gap if it is this many times the usual size, and over this many metres long


@dataclass(kw_only=True)
class Tin(Surface):
    points: Values  # easting, northing and height, shape (points, 3)
    faces: Faces

    def heights(self, frame: Frame, x: Values, y: Values) -> Values:
        places = np.column_stack(in_job_frame(frame, *self.points.T[:2]))
        corners = places[self.faces]
        near = (corners.max(axis=1) >= (x[0], y[0])) & (corners.min(axis=1) <= (x[-1], y[-1]))
        faces = self.faces[near.all(axis=1) & (_areas(corners) > 1e-9)]
        if not len(faces):
            return np.full((len(y), len(x)), np.nan)
        try:
            surface = LinearTriInterpolator(Triangulation(places[:, 0], places[:, 1], faces), self.points[:, 2])
        except RuntimeError:
            raise HardpanError(f"{self.source} has triangles that overlap near the line.") from None
        return np.asarray(surface(*np.meshgrid(x, y)).filled(np.nan))


@dataclass(kw_only=True)
class Row(Surface):
    """Like a profile, it is level across."""

    points: Values

    def heights(self, frame: Frame, x: Values, y: Values) -> Values:
        along, across = in_job_frame(frame, *self.points.T[:2])
        order = np.argsort(along, kind="stable")
        heights = np.where(self.points[:, 2] > NO_DATA, self.points[:, 2], np.nan)
        line, aside = (np.interp(x, along[order], values[order], np.nan, np.nan) for values in (heights, across))
        return np.tile(np.where(np.abs(aside) <= _ROW_REACH, line, np.nan), (len(y), 1))


def through(points: Values, faces: Faces | None, **known: Any) -> Surface:
    """Without faces, the points are triangulated. A point without a height leaves a hole."""
    places = points[:, :2] - points[:, :2].mean(axis=0)
    known["bounds"] = (*points[:, :2].min(axis=0), *points[:, :2].max(axis=0))
    if faces is None:
        metres = places * (known["unit"] or 1)
        if np.abs(metres @ np.linalg.eigh(metres.T @ metres)[1][:, 0]).max() <= _ROW_WIDTH:
            return Row(points=points, **known)
        faces = Triangulation(*places.T).triangles.astype(np.intp)
        faces = faces[~_gaps(metres[faces])]
    return Tin(points=points, faces=faces[(points[faces, 2] > NO_DATA).all(axis=1)], **known)


def _gaps(corners: Values) -> NDArray[np.bool_]:
    """The usual size is the median by area, so that detail in one corner does not make gaps of all the rest."""
    lengths = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1).max(axis=1)
    order = np.argsort(lengths)
    covered = np.cumsum(_areas(corners)[order])
    return np.asarray(lengths > _GAP * max(lengths[order][np.searchsorted(covered, covered[-1] / 2)], 1))


def _areas(corners: Values) -> Values:
    return np.asarray(np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2)
