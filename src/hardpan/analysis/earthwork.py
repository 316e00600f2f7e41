"""A dug surface measured against its design."""

from dataclasses import dataclass

import numpy as np

from hardpan.formats.workspace import Map, Site


@dataclass(frozen=True)
class Earthwork:
    design_m3: float
    removed_m3: float
    remaining_m3: float
    overdig_m3: float
    # These four cover the design's area, and whatever was dug deeper than the tolerance outside it.
    met_share: float
    rmse_m: float
    max_error_m: float
    max_overdig_m: float

    @property
    def dug_share(self) -> float:
        return 1 - self.remaining_m3 / self.design_m3

    def is_accepted(self, tolerance: float, accepted_share: float) -> bool:
        return self.met_share >= accepted_share and self.rmse_m <= tolerance


def measure_earthwork(site: Site, surface: Map, tolerance: float) -> Earthwork:
    ground, target, present = (heights.astype(float) for heights in (site.ground, site.target, surface))
    error = present - target
    judged = error[(target < ground) | (error < -tolerance)]
    return Earthwork(
        design_m3=site.cell_area * float((ground - target).sum()),
        removed_m3=site.cell_area * float((ground - present).sum()),
        remaining_m3=site.cell_area * float(np.maximum(error, 0).sum()),
        overdig_m3=site.cell_area * float(np.maximum(-error, 0).sum()),
        met_share=float(np.mean(np.abs(judged) <= tolerance)),
        rmse_m=float(np.sqrt(np.mean(judged**2))),
        max_error_m=float(np.abs(judged).max()),
        max_overdig_m=max(0.0, -float(error.min())),
    )
