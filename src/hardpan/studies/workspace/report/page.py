"""What a workspace ends with: its figures, its final surface and a picture of it."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hardpan.storage.atomic import write_text
from hardpan.studies.workspace.folder import Workspace, write_map
from hardpan.studies.workspace.site import Map
from hardpan.viewing.ground import FAULT, SOIL_LINE, draw_plan, draw_section, save_figure
from hardpan.viewing.markdown import plain
from hardpan.viewing.tables import Table


def write_workspace_report(workspace: Workspace, result: Table, stopped: str) -> dict[str, Path]:
    folder, site, surface, scoops = workspace.folder, workspace.site, workspace.surface(), workspace.scoops
    files = {"final_surface": "final_surface.npz", "picture": "final_surface.png", "report": "report.md"}
    write_map(folder / files["final_surface"], site, surface, scoops[-1] if scoops else None)
    profile = (f"{x:.4f},{height:.4f}\n" for x, height in zip(site.x, surface[len(surface) // 2], strict=True))
    write_text(folder / "final_surface.csv", "".join(["distance,height\n", *profile]))
    save_figure(_picture(workspace, surface), folder / files["picture"])
    lines = [
        *(f"# Workspace {plain(folder.name)}", "", plain(stopped), ""),
        *result.as_markdown(2),
        *(f"![The final surface against the design]({files['picture']})", ""),
        "Every attempt is in the [scoop ledger](scoop_ledger.md).\n",
    ]
    write_text(folder / files["report"], "\n".join(lines))
    return {key: folder / name for key, name in files.items()}


def _picture(workspace: Workspace, surface: Map) -> Figure:
    site, scoops, has_plan = workspace.site, workspace.scoops, len(surface) > 1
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
    if negatives := [scoop.scoop for scoop in workspace.negatives()]:
        progress.plot(negatives, [remaining[n] for n in negatives], "x", color=FAULT, markersize=9, label="negative")
        progress.legend(frameon=False)
    progress.set(xlabel="scoop", ylabel="left to dig [m³]", ylim=(0, None))
    progress.xaxis.set_major_locator(MaxNLocator(integer=True))
    progress.spines[["top", "right"]].set_visible(False)
    return figure
