"""Ground to be finished: a polyline design, under the margin that bulk digging has left on it."""

import numpy as np
from numpy.typing import NDArray

from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.sim import Design, Ground
from hardpan.config.schema.task import Rules
from hardpan.sim.terrain.maps import Grid, Maps, Terrains, gaussian_bumps

Values = NDArray[np.float64]

_RUNS = 8  # the last goes on to the map's end
_SCALLOPS = 0.25  # the marks of single scoops, as a share of the ground's bump width
_UNDUG_ANGLE = (0.45, 0.8)  # [rad]
# These three are in lead-ins, which follow the machine's size.
_SHORTEST = 1.5  # of a stretch, which limits the depth
_UNDUG_FOOT = (0.0, 1.5)  # inward of the stretch's end
_FINISHED_TO = (0.0, 2.5)  # inward of the start


def stretch_ends(rules: Rules, x: Values, target: NDArray[np.floating], reach: Values) -> Values:
    """[m] where the stretch ends, for each start `reach` and its row of `target`, shape (starts, cells)."""
    begins = reach - rules.stretch_lead_in
    barred = (x <= begins[:, None]) & (x < np.maximum(rules.stretch_end, rules.stretch_setback - np.minimum(target, 0)))
    ends: Values = np.minimum(np.where(barred, x, x[0]).max(axis=1) + (x[1] - x[0]) / 2, begins)
    return ends


def generate_designs(
    design: Design, ground: Ground, grid: Grid, rules: Rules, reach: Values, rng: np.random.Generator
) -> Terrains:
    """One terrain for each entry of `reach` [m], where its edge will start. Each is level across the map."""
    count, x, lead_in = len(reach), grid.x, rules.stretch_lead_in

    def draw(low: float, high: float) -> Values:
        return rng.uniform(low, high, (count, 1))

    def bumps(shape: Ground) -> Values:
        return gaussian_bumps(shape, x, np.zeros(1), count, rng)(slice(None))[:, 0].astype(float)

    deepest = np.maximum(reach[:, None] - (1 + _SHORTEST) * lead_in - rules.stretch_setback, 0)
    depth = rng.uniform(np.minimum(design.depth[0], deepest), np.minimum(design.depth[1], deepest))
    line = _polylines(design, x, count, rng)
    line -= np.take_along_axis(line, grid.cell_of(reach)[:, None], axis=1) + depth
    # A ramp ends in a floor, and at the top in level ground.
    line = np.clip(line, -np.minimum(design.depth[1], deepest), max(-design.depth[0], 0))

    scallops = {"bumps": 4 * ground.bumps, "bump_width": [_SCALLOPS * width for width in ground.bump_width]}
    unevenness = bumps(ground) + 0.5 * bumps(ground.model_copy(update=scallops))
    margin = draw(*design.margin) * np.clip(0.6 + 0.5 * unevenness, 0, 1)
    margin *= (draw(0, 1) >= design.finished_share) | (x < reach[:, None] - lead_in * draw(*_FINISHED_TO))

    undisturbed = np.maximum(draw(*ground.level) + draw(*ground.relief) * bumps(ground), line + margin)
    foot = stretch_ends(rules, x, line, reach)[:, None] - lead_in * draw(*_UNDUG_FOOT)
    undug = (draw(0, 1) < design.undug_share) * np.tan(draw(*_UNDUG_ANGLE)) * np.maximum(foot - x, 0)
    surface = np.minimum(line + margin + undug, undisturbed)

    def on_the_strip(heights: Values) -> Maps:
        on_strip = np.abs(grid.y)[:, None] < rules.strip_half_width
        return np.where(on_strip, heights[:, None], undisturbed[:, None]).astype(np.float32)

    kind, part = np.full(count, TARGET_KINDS.index("profile"), np.int8), _parts(line, rules, grid, reach)
    return Terrains(on_the_strip(undisturbed), on_the_strip(surface), on_the_strip(line), kind, part)


def _polylines(design: Design, x: Values, count: int, rng: np.random.Generator) -> Values:
    """Heights [m], shape (count, cells)."""
    corners = np.cumsum(rng.uniform(*design.run, (count, _RUNS)), axis=1)
    corners = x[0] + corners - rng.random((count, 1)) * corners[:, :1]
    slopes = np.tan(rng.uniform(*design.slope, (count, _RUNS))) * rng.choice([-1, 1], (count, _RUNS))
    slopes *= rng.random((count, _RUNS)) >= design.level_share
    runs = (x[:, None] > corners[:, None, :-1]).sum(axis=2)
    heights: Values = (x[1] - x[0]) * np.cumsum(np.take_along_axis(slopes, runs, axis=1), axis=1)
    return heights


def _parts(line: Values, rules: Rules, grid: Grid, reach: Values) -> NDArray[np.int8]:
    """A stretch that falls towards the machine is an entry, one that rises an exit, and a level one continues."""
    ends = np.stack([reach - rules.stretch_lead_in, stretch_ends(rules, grid.x, line, reach)], axis=1)
    rise = np.diff(np.take_along_axis(line, grid.cell_of(ends), axis=1))[:, 0]
    continuing, entry, exit_ = (TRENCH_PARTS.index(name) for name in ("continuing", "entry", "exit"))
    return np.select([rise < -grid.cell, rise > grid.cell], [entry, exit_], continuing).astype(np.int8)
