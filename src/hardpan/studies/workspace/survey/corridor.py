"""A job along a line, over which the machine backs: its files, sampled on the strip of ground that it needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.site import Frame, Plan, Site, Values
from hardpan.studies.workspace.survey.limits import require_diggable, warn_of_walls
from hardpan.studies.workspace.survey.line import place_line
from hardpan.studies.workspace.survey.profile_csv import Profile
from hardpan.studies.workspace.survey.section import NEGLIGIBLE, lanes_of, trench
from hardpan.studies.workspace.survey.surfaces import Surface

Source = Surface | Profile | None
Mask = NDArray[np.bool_]

_LEAD = 2.0  # [m] times the machine's size: ground before the line's start, where a first stroke may begin
_BESIDE = 1.5  # times the machine's reach, to each side
_SPACING = 0.25  # [m] of the ground beside the line, and at most between the samples across a lane
_AT_ONCE = 500_000  # samples


@dataclass(frozen=True)
class _Corridor:
    frame: Frame
    grid: Grid
    x: Values  # [m] the cells' centres
    lanes: Mask  # those of the design

    @property
    def on_line(self) -> Mask:
        return (self.x < self.frame.start) & (self.x > self.frame.start - self.frame.length)

    @property
    def per_lane(self) -> int:
        return math.ceil(self.grid.lane_width / _SPACING)

    @property
    def across(self) -> Values:
        """[m] where the lanes are sampled."""
        count = self.grid.lanes * self.per_lane
        return (np.arange(count) - (count - 1) / 2) * self.grid.lane_width / self.per_lane

    def sample(self, surface: Surface, x: Values, y: Values) -> Values:
        """[m] elevations, shape (y, x)."""
        parts = np.array_split(x, math.ceil(len(x) * len(y) / _AT_ONCE))
        heights = np.hstack([surface.heights(self.frame, part, y) for part in parts])
        return heights * (surface.height_unit or self.frame.unit)

    def first_stretch(self, cells: Mask) -> str:
        """Where the first run of these cells lies, as the line is dug."""
        last = np.flatnonzero(cells)[-1]
        first = np.flatnonzero(~cells[:last])[-1] + 1
        start, end = self.frame.station(self.x[[last, first]])
        easting, northing = self.frame.coordinates(self.x[last], 0)
        return f"from station {start:.1f} to {end:.1f} m, beginning at E {easting:.1f}, N {northing:.1f}"


def along_a_line(cfg: Config, workspace: WorkspaceConfig, survey: Source, target: Source) -> Site:
    grid, design = Grid.of(cfg.task.map, cfg.machine), workspace.design
    frame = place_line(workspace, survey, target)
    end = frame.start - frame.length
    first = math.floor((end - cfg.task.rules.max_reach - cfg.machine.footing - grid.near) / grid.cell)
    last = math.ceil((frame.start + _LEAD * cfg.machine.size - grid.near) / grid.cell)
    x = grid.near + grid.cell * (np.arange(first, last) + 0.5)
    corridor = _Corridor(frame, grid, x, lanes_of(design, grid, cfg.machine.bucket.width))

    ground = _ground(corridor, survey, f"workspace.survey: {workspace.survey}")
    middle = ground[corridor.lanes].mean(axis=0)
    source = f"workspace.target: {workspace.target}" if target else "workspace.design"
    if isinstance(target, Surface):
        line = _designed(corridor, target, ground, workspace.tolerance)
    elif target:
        line = target.within(frame.station(x)) + (middle if target.from_depths else 0)
    else:
        line = middle + trench(design, x, end, frame.start)
    dug = corridor.lanes[:, None] & corridor.on_line & (line < ground - NEGLIGIBLE)
    above = (line - middle)[corridor.on_line & np.isfinite(line)]
    if not dug.any():
        lowest = f" It is {above.min():.2f} m above it at the least." if len(above) else ""
        hint = "Both files need one datum and one unit." if survey else "Without workspace.survey, the ground is at 0."
        raise HardpanError(f"{source} lies nowhere below the ground along the line.{lowest} {hint}")
    if above.max() > workspace.tolerance:
        warn(f"{source} lies up to {above.max():.2f} m above the ground. Nothing is filled in: the ground stays there.")

    if not target and cfg.pins("workspace.design.depth") and -above.min() < design.depth - workspace.tolerance:
        warn(f"The trench is too short for workspace.design.depth: its ramps meet {-above.min():.2f} m down.")

    datum = round(float(np.interp(frame.start, x, middle)), 4)
    maps = ((heights - datum).astype(np.float32) for heights in (ground, np.where(dug, line, ground)))
    beside = _beside(corridor, survey, _BESIDE * cfg.task.rules.max_reach, datum)
    site = Site(x, grid.y, grid.cell_area, next(maps), next(maps), frame.model_copy(update={"datum": datum}), beside)
    require_diggable(cfg, workspace, site, source)
    warn_of_walls(site, workspace, source)
    return site


def _ground(corridor: _Corridor, survey: Source, source: str) -> Values:
    """[m] elevations, shape (lanes, cells). Off the line, the nearest known height stands in for a missing one."""
    frame, grid, x = corridor.frame, corridor.grid, corridor.x
    if survey is None:
        return np.zeros((grid.lanes, len(x)))
    if isinstance(survey, Profile):
        (first, last), start = survey.distance[[0, -1]], frame.first_station
        if first > start + grid.cell or last < start + frame.length - grid.cell:
            raise HardpanError(
                f"{source} covers the stations {first:g} to {last:g} m, and the line runs off the survey: from "
                f"{start:g} to {start + frame.length:g} m. A heading such as 'station (ft)' names another unit."
            )
        return np.tile(survey.at(frame.station(x)), (grid.lanes, 1))

    heights = corridor.sample(survey, x, corridor.across)
    unknown = np.isnan(heights[corridor.lanes.repeat(corridor.per_lane)])
    # A line may end on the survey's very edge, and at a slant.
    from_ends = np.minimum(frame.start - x, x - frame.start + frame.length)
    at_ends = from_ends < min(corridor.lanes.sum() * grid.lane_width / 2, frame.length / 4)
    missing = np.where(at_ends, unknown.all(axis=0), unknown.any(axis=0)) & (from_ends > 2 * grid.cell)
    if unknown[:, corridor.on_line].all():
        raise HardpanError(
            f"{source} has no data along the line, which lies off the survey. {survey.whereabouts(frame)}"
        )
    if missing.any():
        known = np.flatnonzero(~unknown.any(axis=0))
        holes = missing & (x > x[known[0]]) & (x < x[known[-1]]) if len(known) else np.zeros_like(missing)
        if holes.any():
            raise HardpanError(f"{source} has a hole under the line: no data {corridor.first_stretch(holes)}.")
        raise HardpanError(
            f"{source} has no data {corridor.first_stretch(missing)}: the line, with the trench's width, runs off the "
            f"survey. {survey.whereabouts(frame)}"
        )
    filled = _filled(heights, (grid.lane_width / corridor.per_lane, grid.cell))
    return np.asarray(filled.reshape(grid.lanes, corridor.per_lane, -1).mean(axis=1))


def _designed(corridor: _Corridor, target: Surface, ground: Values, tolerance: float) -> Values:
    """[m] the design's elevation on the line itself. NaN before it begins and after it ends."""
    sides = corridor.across[corridor.lanes.repeat(corridor.per_lane)][[0, -1]]
    right, line, left = corridor.sample(target, corridor.x, np.array([sides[0], 0, sides[1]]))
    known = corridor.x[corridor.on_line & ~np.isnan(line)]
    if not len(known):
        raise HardpanError(f"{target.source} has no data along the line. {target.whereabouts(corridor.frame)}")
    if (holes := np.isnan(line) & (corridor.x > known[0]) & (corridor.x < known[-1])).any():
        raise HardpanError(f"{target.source} has a hole under the line: no data {corridor.first_stretch(holes)}.")
    cut = corridor.on_line & (line < ground.max(axis=0))
    if (uneven := np.nan_to_num(np.abs([right - line, left - line])[:, cut]).max(initial=0)) > tolerance:
        warn(f"{target.source} is up to {uneven:.2f} m from level across the trench. Its height on the line is dug.")
    return np.asarray(line)


def _beside(corridor: _Corridor, survey: Source, reach: float, datum: float) -> Plan | None:
    if not isinstance(survey, Surface):
        return None
    rows = math.ceil((reach + corridor.grid.y[-1]) / _SPACING)
    x, y = np.arange(corridor.x[0], corridor.x[-1] + _SPACING, _SPACING), _SPACING * np.arange(-rows, rows + 1)
    return Plan(x, y, (_filled(corridor.sample(survey, x, y), (1, 1)) - datum).astype(np.float32))


def _filled(heights: Values, spacing: tuple[float, float]) -> Values:
    if not (unknown := np.isnan(heights)).any():
        return heights
    nearest = distance_transform_edt(unknown, sampling=spacing, return_distances=False, return_indices=True)
    return np.asarray(heights[tuple(nearest)])
