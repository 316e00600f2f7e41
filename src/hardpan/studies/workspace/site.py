"""Laying out the ground and the design surface, from config or from the user's files."""

import logging
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import Design, WorkspaceConfig
from hardpan.studies.workspace.profile_csv import Profile, read_profile
from hardpan.studies.workspace.records import Site

Line = NDArray[np.float64]  # [m], one height for each cell

_PIT_LANES_PER_BUCKET = 4
_NEGLIGIBLE = 0.001  # [m]
_UNITS = "If the file is not in metres, name the unit in its heading, as in 'height (cm)'."

_log = logging.getLogger(__name__)


def with_map_for(cfg: Config, design: Design) -> Config:
    """A pit needs a 2-D map that is wider than itself. A map that the user laid out stays as it is."""
    bucket, layout = cfg.machine.bucket.width, cfg.task.map
    if design.width is None or design.width <= bucket or cfg.pins("task.map"):
        return cfg
    per_bucket = layout.lanes_per_bucket if layout.lanes > 1 else _PIT_LANES_PER_BUCKET
    beside_bucket = math.ceil((design.width - bucket - _NEGLIGIBLE) / 2 / (bucket / per_bucket)) + 1
    lanes = max(layout.lanes, per_bucket + 2 * beside_bucket)
    return cfg.updated({"task.map.lanes": lanes, "task.map.lanes_per_bucket": per_bucket})


def lay_out_site(cfg: Config, workspace: WorkspaceConfig) -> Site:
    grid, design = Grid.of(cfg.task.map, cfg.machine), workspace.design
    ground = _surveyed(cfg, workspace.survey, grid) if workspace.survey else np.zeros(grid.cells)
    if workspace.target:
        source, line = f"workspace.target: {workspace.target}", _drawn(cfg, workspace.target, grid, ground)
    else:
        source, line = "workspace.design", _trench(design, grid.x)
        _require_within_reach(cfg, source, design.near, design.far, "")
    if not (line < ground - _NEGLIGIBLE).any():
        raise HardpanError(f"{source} lies nowhere below the ground. Heights are negative below ground level.")

    grounds = np.tile(ground, (grid.lanes, 1)).astype(np.float32)
    target, lanes = grounds.copy(), _lanes_of(design, grid, cfg.machine.bucket.width)
    target[lanes] = np.where(line < ground - _NEGLIGIBLE, line, ground)
    return Site(grid.x, grid.y, grid.cell_area, grounds, target)


def _trench(design: Design, x: Line) -> Line:
    """The walls go on rising past the rims, to meet ground that is higher than level."""
    walls = (
        (x - design.far) * math.tan(min(design.entry_angle, 1.57)),
        (design.near - x) * math.tan(min(design.exit_angle, 1.57)),
    )
    line: Line = np.maximum(np.maximum(*walls), -design.depth)
    return line


def _drawn(cfg: Config, path: Path, grid: Grid, ground: Line) -> Line:
    """Beyond the file's first and last distance nothing is to be dug."""
    source, profile = f"workspace.target: {path}", _plausible(cfg, "workspace.target", path, grid)
    below = profile.distance[profile.height < np.interp(profile.distance, grid.x, ground) - _NEGLIGIBLE]
    if len(below):
        _require_within_reach(cfg, source, below[0], below[-1], f" {_UNITS}")
    line = np.interp(grid.x, profile.distance, profile.height, left=np.inf, right=np.inf)
    fill = np.where(np.isfinite(line), line - ground, 0).max()
    if fill > _NEGLIGIBLE and (line < ground - _NEGLIGIBLE).any():
        _log.warning(
            "%s lies up to %.2f m above the ground. Nothing is filled in: the ground stays there.", source, fill
        )
    return line


def _surveyed(cfg: Config, path: Path, grid: Grid) -> Line:
    profile = _plausible(cfg, "workspace.survey", path, grid)
    first, last = profile.distance[[0, -1]]
    if first > cfg.task.rules.min_reach or last < cfg.task.rules.max_reach:
        _log.warning(
            "workspace.survey: %s covers %g to %g m. Beyond that the ground is taken as level.", path, first, last
        )
    return np.interp(grid.x, profile.distance, profile.height)


def _plausible(cfg: Config, key: str, path: Path, grid: Grid) -> Profile:
    profile, machine = read_profile(path), cfg.machine
    distance, far = profile.distance, grid.near + grid.cell * grid.cells
    # Distances in centimetres or millimetres from 0 span the map too, but put next to no point on it.
    on_map = np.count_nonzero((distance > 0) & (distance <= far))
    if distance[0] >= far or distance[-1] <= grid.near or (distance[-1] > 10 * far and not on_map):
        raise HardpanError(
            f"{key}: the distances in {path} run from {distance[0]:g} to {distance[-1]:g} m, and the map from "
            f"{grid.near:g} to {far:g} m from the turn axis. {_UNITS}"
        )
    heights = np.interp(grid.x, distance, profile.height)
    extreme, arm = heights[np.abs(heights).argmax()], machine.boom.length + machine.stick.length
    if abs(extreme) > arm:
        raise HardpanError(
            f"{key}: {path} has a height of {extreme:g} m, out of the arm's reach. Heights count from the ground "
            f"that the machine stands on. {_UNITS}"
        )
    return profile


def _require_within_reach(cfg: Config, source: str, near: float, far: float, hint: str) -> None:
    rules = cfg.task.rules
    if near < rules.min_reach or far > rules.max_reach:
        raise HardpanError(
            f"{source} asks for digging from {near:g} to {far:g} m, and the machine works from {rules.min_reach:g} to "
            f"{rules.max_reach:g} m from its turn axis.{hint}"
        )


def _lanes_of(design: Design, grid: Grid, bucket_width: float) -> NDArray[np.bool_]:
    width = design.width or bucket_width
    if width < bucket_width - _NEGLIGIBLE:
        raise HardpanError(f"workspace.design.width={width:g} is narrower than the bucket's {bucket_width:g} m.")
    if width > grid.lanes * grid.lane_width + _NEGLIGIBLE:
        raise HardpanError(f"workspace.design.width={width:g} is wider than the map. Raise task.map.lanes.")
    lanes = np.abs(grid.y) < width / 2 + _NEGLIGIBLE
    if abs(lanes.sum() * grid.lane_width - width) > _NEGLIGIBLE:
        _log.warning("workspace.design.width becomes %g m, a whole number of lanes.", lanes.sum() * grid.lane_width)
    return lanes
