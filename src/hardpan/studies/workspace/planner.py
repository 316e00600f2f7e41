"""Where the next scoop starts. It follows from the map and the ledger alone, so a resumed job plans the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.modes.workspace import Planner, WorkspaceConfig
from hardpan.formats.workspace import Attempt, Map, Site
from hardpan.terrain.grid import Grid

_AS_GOOD = 0.9  # of the best start's worth; among such starts the farthest goes first, as a stroke only runs inward
_DOUBT = 0.5  # a start's worth is multiplied by this for each fruitless scoop from about there
_NEARBY = 1.5  # spacings


@dataclass(frozen=True)
class Aim:
    reach: float  # [m]
    bearing: float  # [rad]
    expected_m3: float  # above the design along the stroke, up to a bucketful


def rank_aims(cfg: Config, settings: WorkspaceConfig, site: Site, surface: Map, tried: Sequence[Attempt]) -> list[Aim]:
    """The starts whose stroke passes soil that stands above the tolerance, best first."""
    grid, planner = Grid.of(cfg.task.map, cfg.machine), settings.planner
    reach, bearing = _starts(planner, grid, site)
    travel = np.arange(grid.cell / 2, planner.stroke, grid.cell)
    stroke = reach[:, None] - travel
    depth = _under_bucket(np.maximum(surface - site.target, 0), grid, stroke, bearing)
    depth[stroke <= cfg.task.rules.min_reach] = 0
    soil = grid.cell_area * depth.sum(axis=2, dtype=float)
    expected = np.minimum(soil.sum(axis=1), cfg.machine.bucket.capacity)

    # A start on finished floor would skim it and leave it too deep. Soil nearer than any start is left to the nearest.
    unfinished = depth.max(axis=2) > settings.tolerance
    meets_soil = unfinished[:, travel <= max(planner.lead_in, travel[0])].any(axis=1) | (reach == reach.min())
    useful = meets_soil & unfinished.any(axis=1)
    worth, places = expected * useful, reach * np.exp(1j * bearing)
    for attempt in tried:
        if attempt.useful_m3 < planner.min_progress_m3:
            aimed_at = attempt.aim_reach_m * np.exp(1j * attempt.aim_bearing_rad)
            worth[np.abs(places - aimed_at) <= _NEARBY * planner.spacing] *= _DOUBT
    order = np.lexsort((-worth, -reach, -np.minimum(worth, _AS_GOOD * worth.max())))
    return [Aim(float(reach[i]), float(bearing[i]), float(expected[i])) for i in order if useful[i]]


def _starts(planner: Planner, grid: Grid, site: Site) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Reaches and bearings that put the bucket between the design's side walls, where a stroke inward keeps it."""
    spare_lanes = max(0, int((site.target < site.ground).any(axis=1).sum()) - grid.lanes_per_bucket)
    sideways = grid.lane_width * (np.arange(spare_lanes + 1) - spare_lanes / 2)
    nearest, farthest = planner.reach
    reaches = np.arange(nearest, farthest + planner.spacing / 1000, planner.spacing).round(6)
    reach, side = (values.ravel() for values in np.meshgrid(reaches, sideways))
    possible = np.abs(side) < reach
    return reach[possible], np.arcsin(side[possible] / reach[possible])


def _under_bucket(
    values: Map, grid: Grid, reach: NDArray[np.float64], bearing: NDArray[np.float64]
) -> NDArray[np.float32]:
    """A map's values across the bucket's width at each place of each stroke, shape (starts, places, tines)."""
    leftward = grid.lane_width * (np.arange(grid.lanes_per_bucket) - (grid.lanes_per_bucket - 1) / 2)
    tines = (reach[..., None] + 1j * leftward) * np.exp(1j * bearing)[:, None, None]
    return values[grid.lane_of(tines.imag), grid.cell_of(tines.real)]
