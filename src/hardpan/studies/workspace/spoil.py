"""The spoil heap beside a trench."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Plan, Site

SLOPE = 1 / 1.5  # at which dumped soil rests; the usual figure for a stockpile
_SPACING = 0.25  # [m]


def heaped(site: Site, scoops: Sequence[Attempt]) -> tuple[Plan, Plan]:
    """The ground around the job before the first scoop, and with the spoil of these. Both lie on one grid.

    Each bucketful comes to rest as a cone on what is there. The job's own lanes stay clear.
    """
    dumps = [scoop for scoop in scoops if scoop.spoil_m3 > 0]
    ground = site.beside or _level_across(site, max((abs(scoop.spoil_y_m) for scoop in dumps), default=0.0))
    heights = ground.heights.astype(float)
    area = float((ground.x[1] - ground.x[0]) * (ground.y[1] - ground.y[0]))
    for scoop in dumps:
        around = abs(scoop.spoil_y_m) + 1
        rows = slice(int(np.searchsorted(ground.y, site.y[-1] + site.cell_area / (site.x[1] - site.x[0]))), None)
        x, y = np.clip(scoop.spoil_x_m, *ground.x[[0, -1]]), np.clip(scoop.spoil_y_m, *ground.y[[0, -1]])
        columns = slice(*np.searchsorted(ground.x, [x - around, x + around]))
        # How high the cone's tip must be for the cone to touch each place.
        touching = heights[rows, columns] + SLOPE * np.hypot(ground.x[columns] - x, ground.y[rows, None] - y)
        low, depth = touching.min(), scoop.spoil_m3 / area
        tip = brentq(lambda z, at=touching, depth=depth: np.maximum(z - at, 0).sum() - depth, low, low + 2 * depth)
        heights[rows, columns] += np.maximum(tip - touching, 0)
    return ground, Plan(ground.x, ground.y, heights.astype(np.float32))


def _level_across(site: Site, farthest: float) -> Plan:
    half = 2 * farthest + site.y[-1] + 2
    x, y = np.arange(site.x[0] - half, site.x[-1] + half, _SPACING), np.arange(-half, half, _SPACING)
    return Plan(x, y, np.tile(np.interp(x, site.x, site.ground.mean(axis=0)), (len(y), 1)).astype(np.float32))
