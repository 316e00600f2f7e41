"""The ground and the design surface, laid out from config or from the user's files, and the earthwork between them."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import Design, WorkspaceConfig
from hardpan.studies.workspace.profile_csv import Profile, read_profile

Map = NDArray[np.float32]  # [m], shape (lanes, cells)
Line = NDArray[np.float64]  # [m], one height for each cell

_PIT_LANES_PER_BUCKET = 4
_NEGLIGIBLE = 0.001  # [m]
_UNITS = "If the file is not in metres, name the unit in its heading, as in 'height (cm)'."


@dataclass(frozen=True)
class Site:
    x: NDArray[np.float64]  # [m] the cells' centres
    y: NDArray[np.float64]  # [m] the lanes' centres
    cell_area: float  # [m²]
    ground: Map  # before the first scoop
    target: Map  # never above the ground


@dataclass(frozen=True)
class Earthwork:
    design_m3: float
    removed_m3: float
    remaining_m3: float
    overdig_m3: float
    # These four cover the design's area, and whatever was dug deeper than the tolerance outside it.
    met_share: float
    rmse_m: float
    max_error_m: float
    max_overdig_m: float

    @property
    def dug_share(self) -> float:
        return 1 - self.remaining_m3 / self.design_m3

    def is_accepted(self, tolerance: float, accepted_share: float) -> bool:
        return self.met_share >= accepted_share and self.rmse_m <= tolerance


def measure_earthwork(site: Site, surface: Map, tolerance: float) -> Earthwork:
    ground, target, present = (heights.astype(float) for heights in (site.ground, site.target, surface))
    error = present - target
    judged = error[(target < ground) | (error < -tolerance)]
    return Earthwork(
        design_m3=site.cell_area * float((ground - target).sum()),
        removed_m3=site.cell_area * float((ground - present).sum()),
        remaining_m3=site.cell_area * float(np.maximum(error, 0).sum()),
        overdig_m3=site.cell_area * float(np.maximum(-error, 0).sum()),
        met_share=float(np.mean(np.abs(judged) <= tolerance)),
        rmse_m=float(np.sqrt(np.mean(judged**2))),
        max_error_m=float(np.abs(judged).max()),
        max_overdig_m=max(0.0, -float(error.min())),
    )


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
        warn(f"{source} lies up to {fill:.2f} m above the ground. Nothing is filled in: the ground stays there.")
    return line


def _surveyed(cfg: Config, path: Path, grid: Grid) -> Line:
    profile = _plausible(cfg, "workspace.survey", path, grid)
    first, last = profile.distance[[0, -1]]
    if first > cfg.task.rules.min_reach or last < cfg.task.rules.max_reach:
        warn(f"workspace.survey: {path} covers {first:g} to {last:g} m. Beyond that the ground is taken as level.")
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
        warn(f"workspace.design.width becomes {lanes.sum() * grid.lane_width:g} m, a whole number of lanes.")
    return lanes
