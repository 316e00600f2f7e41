"""The records of a workspace. An attempt's row and its map share one file, so neither is saved without the other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from hardpan.config.names import usual_kind
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format

WORKSPACE = Format(kind="workspace", version=1)
WORKSPACE_MAP = Format(kind="workspace_map", version=1)

Map = NDArray[np.float32]  # [m], shape (lanes, cells)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Leg(_Record):
    """A stretch of work by one policy under one config. Going back, or changing either, begins the next."""

    began: str
    from_attempt: int  # whose map it began on; 0 is the undug site
    policy: str
    reference: str  # loads the policy again
    config: dict[str, Any]
    recipe: str  # a hash of all that decides what a scoop does
    changed: list[str]  # since the leg before
    problem: str | None
    change: str | None
    reason: str | None


class Journal(_Record):
    legs: list[Leg] = Field(min_length=1)
    stopped: str | None  # why; None while at work, and after a kill


class Attempt(_Record):
    """One row of the scoop ledger."""

    attempt: int  # counts all, also those that were gone back on
    scoop: int  # counts those that led to this map
    from_attempt: int
    leg: int
    policy: str
    aim_reach_m: float
    aim_bearing_rad: float
    outcome: str
    seconds: float
    expected_useful_m3: float
    bucket_m3: float
    spilled_m3: float  # cut, and put back
    removed_m3: float  # gone from the map
    overdug_m3: float  # the part of that from below the design
    remaining_before_m3: float
    remaining_after_m3: float
    met_share: float
    rmse_m: float
    max_error_m: float
    map_file: str

    @property
    def is_negative(self) -> bool:
        return usual_kind(self.outcome) == "negative"

    @property
    def useful_m3(self) -> float:
        return self.remaining_before_m3 - self.remaining_after_m3


@dataclass(frozen=True)
class Site:
    x: NDArray[np.float64]  # [m] the cells' centres
    y: NDArray[np.float64]  # [m] the lanes' centres
    cell_area: float  # [m²]
    ground: Map  # before the first scoop
    target: Map  # never above the ground


def map_file(attempt: int) -> str:
    return f"maps/attempt_{attempt:04}.npz"


def write_map(path: Path, site: Site, surface: Map, attempt: Attempt | None) -> None:
    header = {"cell_area": site.cell_area, "attempt": attempt and attempt.model_dump()}
    maps = {"ground": site.ground, "target": site.target, "surface": surface}
    write_archive(path, WORKSPACE_MAP, header, {"x": site.x, "y": site.y, **maps})


def read_map(path: Path) -> tuple[Site, Map, Attempt | None]:
    header, arrays = read_archive(path, WORKSPACE_MAP)
    try:
        surface = arrays.pop("surface")
        site = Site(cell_area=float(header["cell_area"]), **arrays)
        for heights in (surface, site.ground, site.target):
            if heights.shape != (len(site.y), len(site.x)) or heights.dtype != np.float32:
                raise ValueError("a map does not fit the grid")
        return site, surface, None if header["attempt"] is None else Attempt.model_validate(header["attempt"])
    except (KeyError, TypeError, ValueError) as error:
        raise WORKSPACE_MAP.damaged(path, str(error).splitlines()[0]) from error
