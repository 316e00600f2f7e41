"""The report's page, with the verdict first, and the files that it shows."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from hardpan.config import Config
from hardpan.storage.atomic import write_text
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.maps import write_map
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.report import plot
from hardpan.studies.workspace.report.drawings import Works, draw_progress, draw_sheet
from hardpan.studies.workspace.report.line import Line, Stretch
from hardpan.studies.workspace.report.summary import (
    PHASES,
    as_clock,
    failed_scoops,
    mean_cycle,
    output_of,
    summary_table,
)
from hardpan.studies.workspace.report.timelapse import write_timelapse
from hardpan.studies.workspace.spoil import heaped
from hardpan.viewing import markdown
from hardpan.viewing.markdown import plain
from hardpan.viewing.tables import Table

_MOST_ROWS = 20
_CAUSES = {
    "time_out": "it had not ended when its time ran out",
    "depth_overshoot": "the edge went too far below its target",
    "torque_limits": "a joint stayed overloaded",
    "base_stability": "the machine began to tip or slide",
    "out_of_workspace": "the edge left the space that the task allows",
    "bucket_velocity": "the bucket moved too fast in the soil",
    "bucket_angle_of_attack": "the bucket's bottom was pushed into the soil",
    "side_load": "the bucket was pushed sideways in the soil",
    "invalid_state": "the policy or the simulation gave a number that is not finite",
}


def write_workspace_report(
    workspace: Workspace, settings: WorkspaceConfig, summary: dict[str, Any], stopped: str
) -> dict[str, Path]:
    folder, site, scoops, cfg = workspace.folder, workspace.site, workspace.scoops, workspace.config()
    line, (bare, covered) = Line(site, settings.tolerance), heaped(site, scoops)
    works = Works(line, workspace.surface(), plot.spoil_depths(bare, covered), scoops, failed_scoops(workspace))
    files = {"final_surface": "final_surface.npz", "picture": "final_surface.png", "report": "report.md"}
    write_map(folder / files["final_surface"], site, works.surface, scoops[-1] if scoops else None)
    levels = (f"{at:.4f},{level:.4f}\n" for at, level in zip(line.stations, line.section(works.surface), strict=True))
    heading = "station,elevation\n" if site.frame else "distance,height\n"
    write_text(folder / "final_surface.csv", "".join([heading, *levels]))
    plot.save(draw_sheet(works), folder / files["picture"])
    stretches = line.stretches(works.surface)
    rows = (f"{one.first:.3f},{one.last:.3f},{one.worst_m:.4f},{one.volume_m3:.5f}\n" for one in stretches)
    write_text(folder / "out_of_tolerance.csv", "".join(["from_m,to_m,worst_m,volume_m3\n", *rows]))

    page = [f"# Workspace {plain(folder.name)}", "", _verdict(summary, settings), "", f"Stopped: {plain(stopped)}", ""]
    page += summary_table(summary, settings).as_markdown(2)
    page += ["## Long section, cut and fill", "", f"![The final surface against the design]({files['picture']})", ""]
    page += [*_sheets(folder, works), *_stretches(line, stretches)]
    page += _volumes(summary, works, swells=cfg.soil_model.name != "basic").as_markdown(2)
    if scoops:
        files["timelapse"] = "timelapse.gif"
        write_timelapse(folder / files["timelapse"], workspace, works, bare, settings)
        plot.save(draw_progress(works, settings), folder / "progress.png")
        page += [*_cycles(scoops, settings).as_markdown(2), "![Progress and cycle times](progress.png)", ""]
        page += [*_failures(works), "## Time-lapse", "", f"![The job from start to end]({files['timelapse']})", ""]
    else:  # after going back to the undug site
        for stale in ("timelapse.gif", "progress.png"):
            (folder / stale).unlink(missing_ok=True)
    page += _setting(cfg, works).as_markdown(2)
    page += ["Every attempt is in the [scoop ledger](scoop_ledger.md).", ""]
    if built := [f"[{plain(path.name)}]({quote(path.name)})" for path in sorted(folder.glob("as_built*"))]:
        page += [f"The as-built surface, in the site's coordinates: {', '.join(built)}.", ""]
    write_text(folder / files["report"], "\n".join(page))
    return {key: folder / name for key, name in files.items()}


def _verdict(summary: dict[str, Any], settings: WorkspaceConfig) -> str:
    tolerance, share, rmse = f"{100 * settings.tolerance:.3g} cm", summary["met_share"], summary["rmse_m"]
    return (
        f"**{'Accepted' if summary['accepted'] else 'Not accepted'}.** Within {tolerance} of the design: {share:.1%} "
        f"of the area ({100 * settings.accepted_share:g}% needed). RMSE: {100 * rmse:.1f} cm ({tolerance} allowed)."
    )


def _sheets(folder: Path, works: Works) -> list[str]:
    rows, line = [], works.line
    for number, (first, last) in enumerate(works.sheets(), start=1):
        name = f"sheets/sheet_{number:03}.png"
        plot.save(draw_sheet(works, (first - 2, last + 2)), folder / name)
        deviation = works.deviation[:, slice(*np.searchsorted(line.stations, [first, last]))]
        judged, figures = deviation[~np.isnan(deviation)], ["–", "–"]
        if len(judged):
            within, rmse = np.mean(np.abs(judged) <= line.tolerance), np.sqrt(np.mean(judged**2))
            figures = [f"{within:.1%}", f"{100 * rmse:.1f}"]
        rows.append([f"[{number}]({name})", f"{first:.0f} to {last:.0f}", *figures])
    return [*markdown.table(["Sheet", "Stations [m]", "Within tolerance", "RMSE [cm]"], rows), ""] if rows else []


def _stretches(line: Line, stretches: Sequence[Stretch]) -> list[str]:
    if not stretches:
        return ["## Out of tolerance", "", "Nowhere.", ""]
    shown = set(sorted(stretches, key=lambda stretch: -stretch.volume_m3)[:_MOST_ROWS])
    header = [f"From {line.measure} [m]", "To [m]", "Fault", "At worst [cm]", "Volume [m³]"]
    rows = [
        [
            *(f"{station:z.2f}" for station in (one.first, one.last)),
            "too high" if one.worst_m > 0 else "too deep",
            f"{100 * abs(one.worst_m):.1f}",
            f"{one.volume_m3:.3f}",
        ]
        for one in stretches
        if one in shown
    ]
    which = f"These are the {len(shown)} largest of {len(stretches)}. All" if len(shown) < len(stretches) else "They"
    table = Table("Out of tolerance", header, rows).as_markdown(2)
    return [*table, f"{which} are in [out_of_tolerance.csv](out_of_tolerance.csv).", ""]


def _volumes(summary: dict[str, Any], works: Works, *, swells: bool) -> Table:
    dug, carried, spoil, heap = summary["removed_m3"], summary["carried_m3"], summary["spoil_m3"], works.spoil
    rows = [
        ("Design", summary["design_m3"], "between the original ground and the design"),
        ("less what is left", summary["remaining_m3"], "still above the design"),
        ("plus over-dig", summary["overdig_m3"], "gone from below the design"),
        ("Dug", dug, "between the original ground and the as-built"),
    ]
    # The maps and the buckets are measured apart, and agree unless the soil swells.
    if round(carried - dug, 3):
        cause = "loosened soil that stayed takes more room" if swells else "not accounted for"
        rows.append(("plus the difference", carried - dug, cause))
    rows.append(("Carried", carried, "the sum of the bucketfuls, as they lay in the ground"))
    note = "No spoil was recorded."
    if spoil > 0 and carried > 0:
        rows.append(("plus swell", spoil - carried, f"{spoil / carried - 1:z.0%} of what was carried"))
        rows.append(("Spoil", spoil, "the sum of what was dumped, loose"))
        found = float(heap.heights.sum(dtype=float) * (heap.x[1] - heap.x[0]) * (heap.y[1] - heap.y[0]))
        note = f"The heap on the plan holds {found:.3f} m³, and is up to {works.heap_height:.1f} m high."
    cells = [[name, f"{volume:z.3f}", how] for name, volume, how in rows]
    return Table("Volumes", ["Volume", "m³", "Measured as"], cells, note)


def _cycles(scoops: Sequence[Attempt], settings: WorkspaceConfig) -> Table:
    bulk, finishing = ([scoop for scoop in scoops if scoop.finishing == kind] for kind in (False, True))
    kinds = ({"Bulk": bulk, "Finishing": finishing} if bulk and finishing else {}) | {"All": list(scoops)}
    rows = [[name, *_cycle(some, settings)] for name, some in kinds.items()]
    header = ["Work", "Scoops", *(f"{phase.capitalize()} [s]" for phase in (*PHASES, "cycle"))]
    note = (
        "Times are means for one scoop. Digging is simulated, swinging and driving are reckoned, and dumping is "
        "workspace.dump_seconds. Volumes are those carried. Energy is the arm's positive joint work in digging: it "
        "leaves out swinging, dumping, driving and the losses of engine and hydraulics, so it is far below the fuel's."
    )
    return Table("Time and energy", [*header, "In all", "m³ a scoop", "m³/h", "kJ/m³"], rows, note)


def _cycle(scoops: Sequence[Attempt], settings: WorkspaceConfig) -> list[str]:
    found = output_of(scoops, settings)
    energy, rate = found["energy_j_per_m3"], found["m3_per_hour"]
    return [
        str(len(scoops)),
        *(f"{seconds:.1f}" for seconds in mean_cycle(scoops, settings).values()),
        as_clock(found["working_seconds"]),
        f"{found['carried_m3'] / len(scoops):.3f}",
        "–" if rate is None else f"{rate:.1f}",
        "–" if energy is None else f"{energy / 1000:.0f}",
    ]


def _failures(works: Works) -> list[str]:
    if not (failed := works.failed):
        return ["## Failed scoops", "", "None.", ""]
    counts = Counter(scoop.outcome for scoop in failed).most_common()
    causes = [f"- {count} × {plain(name)}: {_CAUSES.get(name, 'an outcome of its task')}." for name, count in counts]
    header = ["Scoop", "Work", f"Began at {works.line.measure} [m]", "Offset [m]", "Outcome", "In the bucket [m³]"]
    rows = [
        [
            str(scoop.scoop),
            "finishing" if scoop.finishing else "bulk",
            f"{(start := works.line.start_of(scoop)).real:z.1f}",
            plot.offset(round(start.imag, 1)),
            plain(scoop.outcome),
            f"{scoop.bucket_m3:.3f}",
        ]
        for scoop in failed[:_MOST_ROWS]
    ]
    rest = [f"The other {len(failed) - len(rows)} are in the ledger.", ""] if len(rows) < len(failed) else []
    return ["## Failed scoops", "", *causes, "", *markdown.table(header, rows), "", *rest]


def _setting(cfg: Config, works: Works) -> Table:
    line, frame = works.line, works.line.site.frame
    rows = [["Machine", f"{cfg.machine.name}, with a bucket of {cfg.machine.bucket.capacity:g} m³"]]
    for name, finishing in (("Bulk policy", False), ("Finishing policy", True)):
        if policies := dict.fromkeys(scoop.policy for scoop in works.scoops if scoop.finishing == finishing):
            rows.append([name, ", then ".join(policies)])
    rows.append(["Soil", f"{cfg.soil.name}, drawn by seed {cfg.seed}, in the soil model {cfg.soil_model.name}"])
    rows += [["Sensors", cfg.sensors.name], [f"Design, by {line.measure}", "{:z.1f} to {:z.1f} m".format(*line.ends)]]
    if frame and frame.origin:
        ends = np.transpose(frame.coordinates([frame.start, frame.start - frame.length], [0, 0]))
        rows.append(["Line", " to ".join(f"E {east:.2f} N {north:.2f}" for east, north in ends)])
    if frame and frame.crs:
        rows.append(["Coordinate system", next(iter(re.findall('"([^"]+)"', frame.crs)), frame.crs)])
    return Table("The job", ["what", "value"], rows)
