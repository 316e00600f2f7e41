"""What `dry_run=true` shows of a job: its long section and its volume."""

import math
from typing import NamedTuple

import numpy as np

from hardpan.output import say
from hardpan.studies.workspace.site import Map, Site, Values
from hardpan.viewing.tables import Table

_ROWS = 16  # at most, besides the ends and the deepest cut
_BAR = 20  # characters for the deepest cut


class LongSection(NamedTuple):
    """In the order of digging along a line, and outward from the turn axis without one."""

    x: Values  # [m] in the job's frame
    stations: Values  # [m], or distances from the turn axis
    elevations: list[Values]  # [m]


def long_section(site: Site, *maps: Map) -> LongSection:
    """Each map's mean across the design's lanes, at the line's ends and at every cell between them."""
    lanes, frame, x = (site.target < site.ground).any(axis=1), site.frame, site.x
    if frame:
        end = frame.start - frame.length
        x = np.array([frame.start, *x[(x < frame.start - 0.002) & (x > end + 0.002)][::-1], end])
    # An end takes the cell inside it, or a wall there would show at half its height.
    inside = x.clip(*np.sort(x)[[1, -2]]) if frame else x
    heights = [np.interp(inside, site.x, each[lanes].mean(axis=0, dtype=float)) for each in maps]
    return LongSection(x, frame.station(x) if frame else x, [(frame.datum if frame else 0) + each for each in heights])


def preview(site: Site, machine: str) -> dict[str, float]:
    """Returns the `json=true` document."""
    _, stations, (ground, design) = long_section(site, site.ground, site.target)
    cut, volume = ground - design, site.cell_area * float((site.ground.astype(float) - site.target).sum())
    first, last = stations[[0, -1]] if site.frame else stations[cut > 0][[0, -1]]
    decade = 10.0 ** math.floor(math.log10(max(last - first, 0.1) / _ROWS))
    step = next(decade * factor for factor in (1, 2, 5, 10) if (last - first) / (decade * factor) <= _ROWS)
    shown = np.array([first, last, *step * np.arange(math.ceil(first / step), last / step)])
    if np.interp(shown, stations, cut).max() < cut.max() - 0.01:
        shown = np.append(shown, stations[cut.argmax()])
    shown = np.unique(shown.round(2))
    rows = [
        [*(f"{round(value, 2) + 0.0:.2f}" for value in row), ("█" * round(_BAR * row[-1] / cut.max())).ljust(_BAR)]
        for row in zip(shown, *(np.interp(shown, stations, values) for values in (ground, design, cut)), strict=True)
    ]
    header = ["station [m]" if site.frame else "from the turn axis [m]", "ground [m]", "design [m]", "cut [m]", ""]
    say(Table("Long section", header, rows, labels=0))
    width = (site.target < site.ground).any(axis=1).sum() * site.cell_area / (site.x[1] - site.x[0])
    say(
        f"\n{volume:.2f} m³ to dig: {last - first:.1f} m long, {width:.2f} m wide and up to {cut.max():.2f} m deep.",
        "bold",
    )
    say(f"The machine is {machine}. This was a dry run. Nothing was dug or written.")
    return {"design_m3": volume}
