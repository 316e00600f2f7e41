"""What a workspace ends with: its figures, its final surface and a picture of it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hardpan.storage.atomic import write_text
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.records import Attempt, Map, Site, write_map
from hardpan.viewing.ground import FAULT, SOIL_LINE, draw_plan, draw_section, save_figure
from hardpan.viewing.markdown import plain
from hardpan.viewing.tables import Table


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


Summary = dict[str, Any]


def summarise_workspace(site: Site, surface: Map, scoops: Sequence[Attempt], settings: WorkspaceConfig) -> Summary:
    work = measure_earthwork(site, surface, settings.tolerance)
    seconds = sum(scoop.seconds + settings.dump_seconds for scoop in scoops)
    return {
        "scoops": len(scoops),
        "negatives": sum(scoop.is_negative for scoop in scoops),
        **asdict(work),
        "dug_share": work.dug_share,
        "working_seconds": seconds,
        "m3_per_hour": 3600 * sum(scoop.bucket_m3 for scoop in scoops) / seconds if scoops else None,
        "tolerance_m": settings.tolerance,
        "accepted": work.is_accepted(settings.tolerance, settings.accepted_share),
    }


def summary_table(summary: Summary, settings: WorkspaceConfig) -> Table:
    rate = summary["m3_per_hour"]
    rows = [
        ["Scoops", "{scoops}, of which {negatives} negative"],
        ["Removed", "{removed_m3:.3f} m³"],
        ["Remaining", "{remaining_m3:.3f} of {design_m3:.3f} m³ ({dug_share:.1%} dug)"],
        ["Over-dig", "{overdig_m3:.3f} m³, at most {max_overdig_m:.3f} m deep"],
        ["Error against the design", "RMSE {rmse_m:.3f} m, at most {max_error_m:.3f} m"],
        ["Area within tolerance", "{met_share:.1%}"],
        ["Output", "not measured" if rate is None else f"{rate:.1f} m³/h, with {settings.dump_seconds:g} s to dump"],
        ["Within tolerance", "yes" if summary["accepted"] else "no"],
    ]
    rule = f"That takes {settings.accepted_share:.0%} of the area, and the RMSE, within {settings.tolerance:g} m."
    return Table("Result", ["what", "value"], [[what, value.format(**summary)] for what, value in rows], rule)


def write_workspace_report(
    folder: Path, site: Site, surface: Map, scoops: Sequence[Attempt], result: Table, stopped: str
) -> dict[str, Path]:
    files = {"final_surface": "final_surface.npz", "picture": "final_surface.png", "report": "report.md"}
    write_map(folder / files["final_surface"], site, surface, scoops[-1] if scoops else None)
    profile = (f"{x:.4f},{height:.4f}\n" for x, height in zip(site.x, surface[len(surface) // 2], strict=True))
    write_text(folder / "final_surface.csv", "".join(["distance,height\n", *profile]))
    save_figure(_picture(site, surface, scoops), folder / files["picture"])
    lines = [
        *(f"# Workspace {plain(folder.name)}", "", plain(stopped), ""),
        *result.as_markdown(2),
        *(f"![The final surface against the design]({files['picture']})", ""),
        "Every attempt is in the [scoop ledger](scoop_ledger.md).\n",
    ]
    write_text(folder / files["report"], "\n".join(lines))
    return {key: folder / name for key, name in files.items()}


def _picture(site: Site, surface: Map, scoops: Sequence[Attempt]) -> Figure:
    has_plan = len(site.y) > 1
    figure = Figure(figsize=(10, 9 if has_plan else 6), layout="constrained")
    section, *plan, progress = figure.subplots(2 + has_plan, 1)
    draw_section(section, site.x, site.ground, surface, site.target)
    section.set(xlabel="distance from the turn axis [m]", ylabel="height [m]")
    section.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False)
    for axes in plan:
        error = surface - site.target
        draw_plan(axes, site.x, site.y, error, max(float(np.abs(error).max()), 0.01), "above the design [m]")
        axes.set(xlabel="distance from the turn axis [m]", ylabel="to the left [m]")

    remaining = [site.cell_area * float((site.ground - site.target).sum()), *(s.remaining_after_m3 for s in scoops)]
    progress.plot(remaining, color=SOIL_LINE, marker="o", markersize=4)
    if negatives := [scoop.scoop for scoop in scoops if scoop.is_negative]:
        progress.plot(negatives, [remaining[n] for n in negatives], "x", color=FAULT, markersize=9, label="negative")
        progress.legend(frameon=False)
    progress.set(xlabel="scoop", ylabel="left to dig [m³]", ylim=(0, None))
    progress.xaxis.set_major_locator(MaxNLocator(integer=True))
    progress.spines[["top", "right"]].set_visible(False)
    return figure
