"""The planner for a machine that backs along a line: at each stand it digs in bulk, finishes, and moves on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from hardpan.config import Config
from hardpan.config.arm import arm_postures
from hardpan.config.schema.task import TaskConfig
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.planning.plan import Aim, NextScoop, is_fruitless, no_progress, too_deep
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import STEEPEST, Earthwork, Map, Site, no_steeper
from hardpan.studies.workspace.window import Window

_FACE = 0.6  # slope of the face that is left toward the machine, where there is room
_STEP = 0.65  # strokes from one stand to the next
_WORTH = 0.5  # bucketfuls on the face that call for another scoop in bulk
_THICKEST = 2.0  # margins that a finishing pass takes, and so the most that bulk digging leaves
_FINISH_SLACK = 0.5  # of the tolerance; soil that stands higher calls for another pass
_PASSES = 2  # fruitless ones, after which a stretch counts as finished
_TRIM = 0.25  # the quantile of what a pass left, by which the next is set lower
# The next two are multiplied by the machine's size.
_CLEARANCE = 0.3  # [m] kept from the footing's slope
_CURLING = 0.8  # [m] beyond the least reach, which a bucket needs for lifting out


@dataclass(frozen=True)
class Stand:
    """A place to dig from. It answers for the stretch from `near` to `far` [m from the turn axis]."""

    window: Window
    near: float
    far: float


class MovingPlanner:
    def __init__(self, cfg: Config, settings: WorkspaceConfig, site: Site, finishing: TaskConfig | None) -> None:
        self._cfg, self._settings, self._site = cfg, settings, site
        self._grid = grid = Grid.of(cfg.task.map, cfg.machine)
        self._goal = no_steeper(site.target, STEEPEST * grid.cell)
        self._footing = cfg.machine.footing + _CLEARANCE * cfg.machine.size
        self._margin = settings.margin if finishing else 0.0
        self._lead_in = {False: settings.planner.lead_in}  # by whether the scoop finishes
        if finishing:
            self._lead_in[True] = finishing.rules.stretch_lead_in or settings.planner.lead_in
        self._shifts = _strips(site, grid)
        self.stands = list(self._stands())

    def _stands(self) -> Iterator[Stand]:
        """They follow from the design alone. Each one's stretch begins where that of the one before ends."""
        site, grid, task, stroke = self._site, self._grid, self._cfg.task, self._settings.planner.stroke
        cut = (site.ground - self._goal).max(axis=0)
        to_dig, floor = site.x[cut > 0], self._goal.min(axis=0)
        front = to_dig.max(initial=-np.inf) + grid.cell / 2
        while len(ahead := to_dig[: np.searchsorted(to_dig, front)]):
            front = ahead[-1] + grid.cell / 2
            deepest = floor[slice(*np.searchsorted(site.x, [front - stroke, front]))].min()
            far = self._farthest(deepest - self._window_at(front - task.starts.reach[1]).height)
            window = self._window_at(front - far)
            far, depth = front - window.x, max(window.height - deepest, 0.0)
            near = max(far - _STEP * stroke, self._footing + depth / STEEPEST)
            near = min(near, far - 4 * grid.cell)
            yield Stand(window, near, far)
            front = window.x + near

    def _window_at(self, x: float) -> Window:
        site, grid, footing = self._site, self._grid, self._cfg.machine.footing
        window = Window(site, grid, round((x + grid.x[0] - site.x[0]) / grid.cell))
        tracks = np.searchsorted(site.x, window.x + np.arange(-footing, footing, grid.cell)).clip(0, len(site.x) - 1)
        return replace(window, height=float(site.ground[:, tracks].mean()))

    def _farthest(self, height: float) -> float:
        """[m] the reach at which a stretch may begin on a floor at this height, leaving room to lead in."""
        starts, lead_in = self._cfg.task.starts, self._settings.planner.lead_in
        reach = np.arange(starts.reach[1], self._footing, -self._grid.cell)
        possible = arm_postures(self._cfg.machine, reach, height, np.mean(starts.rake), 6)[1].any(axis=-1)
        return float(reach[possible.argmax()]) - lead_in

    def options(self, surface: Map, tried: Sequence[Attempt]) -> Iterator[NextScoop]:
        if self._gave_up(tried):
            return
        at_x, at_y = (tried[-1].stand_x_m, tried[-1].stand_y_m) if tried else (math.inf, -math.inf)
        for stand in self.stands:
            if stand.window.x > at_x or not self._bears(stand.window, surface):
                continue
            here = _made_from(stand, tried)
            windows = [replace(stand.window, lane_shift=shift) for shift in self._shifts]
            windows.sort(key=lambda window: abs(window.y - at_y))
            # Digging in bulk would spill on a finished floor, so it does not begin again.
            for finishing in [True] if here and here[0].finishing else self._lead_in:
                for window in windows:
                    like = [one for one in here if (one.finishing, one.stand_y_m) == (finishing, window.y)]
                    if planned := self._scoop(replace(stand, window=window), surface, finishing, like):
                        yield planned

    def _bears(self, window: Window, surface: Map) -> bool:
        """Whether nothing was dug under the tracks, or within the slope by which they rest on the ground."""
        site, footing = self._site, self._cfg.machine.footing
        cells = slice(int(np.searchsorted(site.x, window.x - footing)), window.cells.stop)
        dug = surface[:, cells] < site.ground[:, cells] - self._settings.tolerance
        bearing = window.height - STEEPEST * (site.x[cells] - window.x - footing)
        return not (dug & ((surface[:, cells] < bearing) | (site.x[cells] < window.x + footing))).any()

    def _scoop(self, stand: Stand, surface: Map, finishing: bool, before: Sequence[Attempt]) -> NextScoop | None:
        """The next of its kind from this stand, if one is needed. `before` are those that were made, latest first."""
        settings, planner, grid, window = self._settings, self._settings.planner, self._grid, stand.window
        bucket, margin = self._cfg.machine.bucket, 0.0 if finishing else self._margin
        fruitless = sum(is_fruitless(attempt, planner) for attempt in before)
        if fruitless >= (_PASSES if finishing else planner.patience):
            return None
        present, ground, goal = window.read(surface), window.read(self._site.ground), window.read(self._goal)
        under_bucket, stretch = np.abs(grid.y) < bucket.width / 2, (grid.x > stand.near) & (grid.x < stand.far)
        top, slope = self._face(stand, goal)
        lowest = np.minimum(np.maximum(goal + margin, slope * (top - grid.x)), ground + margin)
        left = np.maximum(present - lowest, 0)[under_bucket]
        if finishing:
            slack = _FINISH_SLACK * settings.tolerance
            target = np.maximum(lowest, no_steeper(present - _THICKEST * self._margin, slope * grid.cell))
            # Where a pass left even its lowest marks high, the machine's own height is off by about that much.
            high_by = np.quantile(left[:, stretch].max(axis=0), _TRIM) if before else 0.0
            target -= (high_by < settings.tolerance) * high_by * (goal < ground)
        else:
            slack, target = max(settings.tolerance, (_THICKEST - 1) * self._margin), lowest
            # The finisher would otherwise take the face down in thin slices.
            if grid.cell_area * left[:, grid.x < stand.far].sum() > _WORTH * bucket.capacity:
                stretch = grid.x < stand.far
        if not (high := (left.max(axis=0) > slack) & stretch).any():
            return None
        first = max(grid.x[high].max(), stand.near) + self._lead_in[finishing] + fruitless % 3 * planner.spacing
        reaches = np.arange(first, stand.near, -planner.spacing).round(6)
        soil = [grid.cell_area * left[:, (grid.x < at) & (grid.x > at - planner.stroke)].sum() for at in reaches]
        aims = [Aim(float(at), 0.0, min(float(m3), bucket.capacity)) for at, m3 in zip(reaches, soil, strict=True)]
        return NextScoop(window, target.astype(np.float32), aims, finishing)

    def _face(self, stand: Stand, goal: Map) -> tuple[float, float]:
        """The face that is left toward the machine: [m] the reach of its rim, and its slope. It spares the stretch."""
        x, rules = self._grid.x, self._cfg.task.rules
        stretch = (x > stand.near - self._lead_in[False]) & (x < stand.far)
        x, depth = x[stretch], -goal.min(axis=0)[stretch]
        top = min(rules.min_reach + _CURLING * self._cfg.machine.size, (x - depth / STEEPEST).min())
        top = max(top, self._footing)
        return top, float(np.clip((depth / np.maximum(x - top, 1e-3)).max(), _FACE, STEEPEST))

    def _gave_up(self, tried: Sequence[Attempt]) -> str | None:
        """A stretch that resists is left behind, but not one after another."""
        planner = self._settings.planner
        return no_progress(tried, 2 * len(self._shifts) * (planner.patience + _PASSES), planner)

    def why_stopped(self, work: Earthwork, surface: Map, tried: Sequence[Attempt]) -> str:
        tolerance, site = self._settings.tolerance, self._site
        if reason := self._gave_up(tried):
            return reason
        if not (high := (surface - site.target).max(axis=0) > tolerance).any():
            return too_deep(work, tolerance)
        wedges = self._grid.cell * (high & ((self._goal - site.target).max(axis=0) > tolerance)).sum()
        return (
            f"It reached the end of the line. Along {high.sum() * self._grid.cell:.1f} m of it, soil is left up to "
            f"{(surface - site.target).max():.3f} m above the design, where the tolerance is {tolerance:g} m."
        ) + (f" Of that, {wedges:.1f} m lie at walls steeper than 1:1, which it does not cut." if wedges else "")


def _made_from(stand: Stand, tried: Sequence[Attempt]) -> list[Attempt]:
    """Latest first. The machine only backs, so they end the list."""
    return list(takewhile(lambda attempt: attempt.stand_x_m == stand.window.x, reversed(tried)))


def _strips(site: Site, grid: Grid) -> list[int]:
    """How many lanes to the left the machine stands for each of the fewest strips that cover the design."""
    spare = max(int((site.target < site.ground).any(axis=1).sum()) - grid.lanes_per_bucket, 0)
    return [
        int(shift) for shift in np.linspace(-spare / 2, spare / 2, math.ceil(spare / grid.lanes_per_bucket) + 1).round()
    ]
