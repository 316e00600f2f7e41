"""The planner for a machine that stays where it is, and turns its cabin to cover a pit."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import Planner, WorkspaceConfig
from hardpan.studies.workspace.planning.plan import Aim, NextScoop, is_fruitless, no_progress, too_deep
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Earthwork, Map, Site, measure_earthwork
from hardpan.studies.workspace.window import Window

_AS_GOOD = 0.9  # of the best start's worth; among such starts the farthest goes first, as a stroke only runs inward
_DOUBT = 0.5  # a start's worth is multiplied by this for each fruitless scoop from about there
_NEARBY = 1.5  # spacings
_OUT_OF_REACH = "No progress is possible: no start within workspace.planner.reach has soil above the tolerance ahead."


class OneSpotPlanner:
    def __init__(self, cfg: Config, settings: WorkspaceConfig, site: Site) -> None:
        self._cfg, self._settings, self._site = cfg, settings, site
        self._window = Window(site, Grid.of(cfg.task.map, cfg.machine))

    def options(self, surface: Map, tried: Sequence[Attempt]) -> Iterator[NextScoop]:
        settings, site = self._settings, self._site
        work = measure_earthwork(site, surface, settings.tolerance)
        is_met = work.is_accepted(settings.tolerance, settings.accepted_share)
        if not is_met and not no_progress(tried, settings.planner.patience, settings.planner):
            yield NextScoop(self._window, site.target, rank_aims(self._cfg, settings, site, surface, tried))

    def why_stopped(self, work: Earthwork, surface: Map, tried: Sequence[Attempt]) -> str:
        settings, site = self._settings, self._site
        if reason := no_progress(tried, settings.planner.patience, settings.planner):
            return reason
        if rank_aims(self._cfg, settings, site, surface, tried):
            return "No progress is possible: the arm reaches none of the starts that have soil ahead of them."
        if (surface - site.target).max() > settings.tolerance:
            return _OUT_OF_REACH
        return too_deep(work, settings.tolerance)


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
        if is_fruitless(attempt, planner):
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
    tines = (reach[..., None] + 1j * grid.tines) * np.exp(1j * bearing)[:, None, None]
    return values[grid.lane_of(tines.imag), grid.cell_of(tines.real)]
