"""A workspace's map files. An attempt's record and its map share one, so neither is saved without the other.

`maps/attempt_NNNN.npz` holds `x`, `y`, `ground`, `target` and `surface` over the cells that were within reach, from its
header's `first_cell` on. Attempt 0 and `final_surface.npz` hold the whole site.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hardpan.storage.archives import Arrays, read_archive, write_archive
from hardpan.storage.documents import Format
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Frame, Map, Plan, Site

# A map of format 1 is a patch that covers the whole site.
WORKSPACE_MAP = Format(kind="workspace_map", version=2, max_megabytes=1024, migrations={1: lambda document: document})


def map_file(attempt: int) -> str:
    return f"maps/attempt_{attempt:04}.npz"


@dataclass(frozen=True)
class Patch:
    """The ground that an attempt left, over the cells that it could change."""

    first: int
    surface: Map
    firm: Map | None = None  # the top of the soil that was never loosened

    @property
    def cells(self) -> slice:
        return slice(self.first, self.first + self.surface.shape[1])

    def lay_on(self, surface: Map, firm: Map) -> None:
        surface[:, self.cells] = self.surface
        firm[:, self.cells] = self.surface if self.firm is None else self.firm


def write_map(path: Path, site: Site, surface: Map, attempt: Attempt | None) -> None:
    write_patch(path, site, Patch(0, surface), attempt)


def read_map(path: Path) -> tuple[Site, Map, Attempt | None]:
    site, patch, attempt = read_patch(path)
    return site, patch.surface, attempt


def write_patch(path: Path, part: Site, patch: Patch, attempt: Attempt | None) -> None:
    header = {"cell_area": part.cell_area, "attempt": attempt and attempt.model_dump(), "first_cell": patch.first}
    arrays: Arrays = {"x": part.x, "y": part.y, "ground": part.ground, "target": part.target, "surface": patch.surface}
    arrays |= {} if patch.firm is None else {"firm": patch.firm}
    arrays |= {f"beside_{name}": values for name, values in vars(part.beside).items()} if part.beside else {}
    write_archive(path, WORKSPACE_MAP, header | {"frame": part.frame and part.frame.model_dump()}, arrays)


def read_patch(path: Path) -> tuple[Site, Patch, Attempt | None]:
    header, arrays = read_archive(path, WORKSPACE_MAP)
    try:
        patch = Patch(int(header.get("first_cell", 0)), arrays.pop("surface"), arrays.pop("firm", None))
        beside = {name.removeprefix("beside_"): arrays.pop(name) for name in list(arrays) if "beside_" in name}
        frame = Frame.model_validate(header["frame"]) if header.get("frame") else None
        site = Site(
            cell_area=float(header["cell_area"]), frame=frame, beside=Plan(**beside) if beside else None, **arrays
        )
        for heights in (patch.surface, site.ground, site.target, *([] if patch.firm is None else [patch.firm])):
            if heights.shape != (len(site.y), len(site.x)) or heights.dtype != np.float32:
                raise ValueError("a map does not fit the grid")
        return site, patch, None if header["attempt"] is None else Attempt.model_validate(header["attempt"])
    except (KeyError, TypeError, ValueError) as error:
        raise WORKSPACE_MAP.damaged(path, str(error).splitlines()[0]) from error
