"""Sections and plans of height maps, for the report on a bank."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

Heights = NDArray[np.floating[Any]]

_SOIL, _TO_DIG, _FAULT, _SOIL_LINE, _TARGET = "#dcc7a8", "#ab8253", "#d55e00", "#5c4326", "#0072b2"
_MARGIN = 0.25  # [m] shown above and below the maps


def draw_section(axes: Axes, x: Heights, ground: Heights, surface: Heights, target: Heights) -> None:
    """A cut along the middle lane. Maps have shape (lanes, cells)."""
    ground, surface, target = (heights[len(heights) // 2] for heights in (ground, surface, target))
    bottom, below_target = min(target.min(), surface.min()) - _MARGIN, np.minimum(surface, target)
    axes.fill_between(x, bottom, below_target, color=_SOIL, linewidth=0)
    axes.fill_between(x, below_target, surface, color=_TO_DIG, linewidth=0, label="left to dig")
    axes.fill_between(x, below_target, target, color=_FAULT, linewidth=0, label="over-dug")
    axes.plot(x, ground, color=_SOIL_LINE, linewidth=0.8, linestyle=":", label="undisturbed ground")
    axes.plot(x, surface, color=_SOIL_LINE, linewidth=1.2, label="surface")
    axes.plot(x, target, color=_TARGET, linewidth=1.2, linestyle="--", label="target")
    axes.set(xlim=(x[0], x[-1]), ylim=(bottom, ground.max() + _MARGIN))
    axes.spines[["top", "right"]].set_visible(False)


def draw_plan(axes: Axes, x: Heights, y: Heights, values: Heights, limit: float, label: str) -> None:
    """A map from above: brown where `values` [m] is positive and green where it is negative, up to ±`limit`."""
    mesh = axes.pcolormesh(x, y, values, cmap="BrBG_r", vmin=-limit, vmax=limit)
    axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.01)
