"""A trajectory's particles as they are drawn: coloured in layers, so that the soil's flow shows."""

import numpy as np

from hardpan.viewing import palette
from hardpan.viewing.shapes import Points
from hardpan.viewing.trajectory import Array, Terrain

_LAYER = 0.1  # [m] about this thick, times the machine's size


class Particles:
    def __init__(self, recorded: Array, terrain: Terrain, size: float) -> None:
        """`recorded` is `Trajectory.particles`. The layers follow the surface on which they began."""
        from scipy.spatial import KDTree  # slow to import, and every env imports this file

        self._recorded = recorded
        first = recorded[0][np.isfinite(recorded[0]).all(axis=1)]
        gaps = KDTree(first).query(first, k=2)[0][:, 1] if len(first) > 1 else [0.02 * size]
        self.spacing = max(float(np.median(gaps)), 0.002 * size)
        """[m] between neighbours."""
        outward, up = np.nan_to_num(recorded[0]).T
        # A lone frame does not tell where its particles began.
        depths = (np.interp(outward, terrain.x, terrain.start[0]) - up) * (len(recorded) > 1)
        thickness = self.spacing * max(round(_LAYER * size / self.spacing), 1)
        self._layers = np.floor(depths / thickness).astype(int) % len(palette.STRATA)

    def at(self, step: float) -> dict[str, Points]:
        """By colour, as outward + 1j * up [m]."""
        before, after = self._recorded[int(np.floor(step))], self._recorded[int(np.ceil(step))]
        outward, up = (before + step % 1 * (after - before)).T
        places, used = outward + 1j * up, np.isfinite(outward + up)
        return {colour: places[used & (self._layers == layer)] for layer, colour in enumerate(palette.STRATA)}
