"""The table of start states that episodes draw from."""

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.arm import arm_postures
from hardpan.config.schema.task import Starts
from hardpan.errors import HardpanError
from hardpan.sim.runtime import resolve_threads
from hardpan.sim.terrain.designs import generate_designs, stretch_ends
from hardpan.sim.terrain.maps import Grid, Maps, Terrains, generate_terrains

_EXTENSIONS = 18  # of the telescope, among which a start's posture is drawn
_ENTRY_SLOPE = 0.5  # of the ramp that a partial start has already cut

Values = NDArray[np.float64]


@dataclass(frozen=True)
class StartStates(Terrains):
    """Terrains, each with the machine placed on it."""

    q: NDArray[np.float32]  # shape (starts, joints)
    fill: NDArray[np.float32]  # as a share of the bucket's capacity
    bearing: NDArray[np.float32]  # [rad] of the target strip
    partial: NDArray[np.bool_]  # the edge is in the soil, mid-cut

    def __len__(self) -> int:
        return len(self.q)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def rows(self, chosen: NDArray[Any]) -> "StartStates":
        return StartStates(**{name: array[chosen] for name, array in self.arrays().items()})

    @staticmethod
    def joined(tables: Sequence["StartStates"]) -> "StartStates":
        columns = [table.arrays() for table in tables]
        return StartStates(**{name: np.concatenate([column[name] for column in columns]) for name in columns[0]})

    @functools.cached_property
    def identity(self) -> str:
        """Tells tables apart, so that a snapshot is not restored onto other ground."""
        digest = hashlib.sha256(self.q.tobytes())
        digest.update(self.target[:, self.target.shape[1] // 2, ::16].tobytes())
        return digest.hexdigest()[:16]


def generate_starts(cfg: Config, rng: np.random.Generator) -> StartStates:
    starts = cfg.task.starts
    reach = rng.uniform(*starts.reach, starts.count)
    grid = Grid.of(cfg.task.map, cfg.machine)
    if cfg.terrain.design is None:
        threads = resolve_threads(cfg.threads)
        terrains = generate_terrains(cfg.terrain, grid, cfg.task.rules.strip_half_width, reach, rng, threads)
    elif cfg.task.has_stretch:
        terrains = generate_designs(cfg.terrain.design, cfg.terrain.ground, grid, cfg.task.rules, reach, rng)
    else:
        raise HardpanError(
            f"terrain={cfg.terrain.name} is a design to be finished, and the task {cfg.task.name} has no stretch to "
            "finish. Add task=grading, or choose another terrain or suite."
        )
    return valid_starts(*place_machine(cfg, terrains, reach, rng), starts)


def valid_starts(candidates: StartStates, rejections: dict[str, NDArray[np.bool_]], starts: Starts) -> StartStates:
    valid = ~np.any(list(rejections.values()), axis=0)
    needed = math.ceil(starts.min_valid_share * len(candidates))
    if valid.sum() < needed:
        causes = "; ".join(f"{mask.sum():,} {cause}" for cause, mask in rejections.items() if mask.any())
        raise HardpanError(
            f"task.starts: only {valid.sum():,} of {len(candidates):,} start states are valid, and {needed:,} are "
            f"needed. Rejected: {causes}."
        )
    return candidates if valid.all() else candidates.rows(valid)


def place_machine(
    cfg: Config, terrains: Terrains, reach: Values, rng: np.random.Generator, bearing: Values | float = 0.0
) -> tuple[StartStates, dict[str, NDArray[np.bool_]]]:
    """Pose the machine on each terrain, its edge `reach` [m] out or, mid-cut, a little nearer.

    A locked cabin stands on the `bearing` [rad] of the strip, and one that turns begins beside it.
    Returns every candidate, and for each cause of rejection the candidates that it applies to.
    """
    starts, rules, count = cfg.task.starts, cfg.task.rules, len(reach)
    grid = Grid.of(cfg.task.map, cfg.machine)
    bearing = np.broadcast_to(bearing, count)
    partial = rng.random(count) < starts.partial_share
    edge_reach = reach - partial * rng.uniform(*starts.partial_travel, count)
    offset = rng.uniform(*starts.bearing_offset, count) * rng.choice([-1, 1], count)
    turn = bearing + offset * (~partial & cfg.task.turn)

    surface_here = _highest_under_edge(terrains.surface, grid, edge_reach, turn)
    room = surface_here - _highest_under_edge(terrains.target, grid, edge_reach, turn)
    depth = np.minimum(rng.uniform(*starts.partial_depth, count), np.maximum(room, starts.partial_depth[0]))
    height = surface_here + np.where(partial, -depth, rng.uniform(*starts.clearance, count))

    postures, possible = arm_postures(cfg.machine, edge_reach, height, rng.uniform(*starts.rake, count), _EXTENSIONS)
    arm = postures[np.arange(count), np.argmax(possible * (1 + rng.random(possible.shape)), axis=1)]

    surface = terrains.surface.copy()
    surface[partial] = _with_cut(surface[partial], grid, edge_reach[partial], reach[partial], height[partial])
    candidates = StartStates(
        terrains.ground,
        surface,
        terrains.target,
        terrains.kind,
        terrains.part,
        q=np.column_stack([turn, arm]).astype(np.float32),
        fill=(partial * rng.uniform(*starts.partial_fill, count)).astype(np.float32),
        bearing=bearing.astype(np.float32),
        partial=partial,
    )
    outside = (edge_reach <= rules.min_reach) | (edge_reach >= rules.max_reach) | (height >= rules.max_height)
    unreachable = np.asarray(~possible.any(axis=1))
    no_stretch = np.zeros(count, bool)
    if cfg.task.has_stretch:
        lanes, cells = grid.lane_of(np.outer(np.sin(bearing), grid.x)), grid.cell_of(np.outer(np.cos(bearing), grid.x))
        ends = stretch_ends(rules, grid.x, terrains.target[np.arange(count)[:, None], lanes, cells], edge_reach)
        no_stretch = edge_reach - rules.stretch_lead_in < ends + 2 * grid.cell
    return candidates, {
        "with no stretch to finish (see task.rules.stretch_lead_in, stretch_end and stretch_setback)": no_stretch,
        "that no posture within machine.joints reaches (see task.starts.reach and rake)": unreachable,
        "outside the workspace (see task.rules.min_reach, max_reach and max_height)": outside,
        "with the edge already too far below the target": height - surface_here + room < -rules.max_overshoot / 2,
    }


def _highest_under_edge(maps: Maps, grid: Grid, reach: Values, turn: Values) -> Values:
    cos, sin = np.cos(turn)[:, None], np.sin(turn)[:, None]
    x, y = reach[:, None] * cos - grid.tines * sin, reach[:, None] * sin + grid.tines * cos
    highest: Values = maps[np.arange(len(maps))[:, None], grid.lane_of(y), grid.cell_of(x)].max(axis=1).astype(float)
    return highest


def _with_cut(surfaces: Maps, grid: Grid, edge_reach: Values, entry_reach: Values, height: Values) -> Maps:
    """The surfaces after a bucket on bearing 0 has entered at `entry_reach` and cut as far as the edge's cell."""
    behind_edge = np.arange(grid.cells) > grid.cell_of(edge_reach)[:, None]
    ramp_foot = (edge_reach + entry_reach)[:, None] / 2
    path = np.where(behind_edge, height[:, None] + _ENTRY_SLOPE * np.maximum(grid.x - ramp_foot, 0), np.inf)
    cut: Maps = np.minimum(surfaces, np.where(grid.under_bucket[:, None], path[:, None], np.inf)).astype(np.float32)
    return cut
