"""Made-up jobs along a line, for which nothing is simulated."""

import numpy as np

from hardpan.config import load_config
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.maps import Patch, map_file
from hardpan.studies.workspace.records import Attempt, Segment
from hardpan.studies.workspace.site import Frame, Site, measure_earthwork

CELL, WIDTH, STEP = 0.05, 1.4, 3.0
FRAME = {"first_station": 1200.0, "datum": 412.0, "origin": (21_500_100.0, 6_780_000.0), "heading": np.pi / 2}


def made_up_job(folder, length=12.0, *, error=np.zeros_like, lanes=1, failing=(), slope=0.02, machine="generic_14t"):
    """A trench 1 m deep, in stretches of 3 m. Each takes two bulk scoops and one that finishes it.

    The floor ends `error(station)` above the design. Only the undug site is written to the folder.
    """
    cfg = load_config(["mode=workspace", f"machine={machine}"])
    frame = Frame(start=6.0, length=length, **FRAME)
    x = np.arange(-length - 4, 8, CELL) + CELL / 2
    along = frame.start - x
    ground = np.tile(slope * along, (lanes, 1)).astype(np.float32)
    target = (ground - np.clip(np.minimum(along, length - along), 0, 1)).astype(np.float32)
    y = WIDTH / lanes * (np.arange(lanes) - (lanes - 1) / 2)
    site = Site(x, y, CELL * WIDTH / lanes, ground, target, frame)
    notes = dict.fromkeys(("problem", "change", "reason")) | {"finish_outcomes": {"graded": "success"}}
    segment = Segment(
        began="", from_attempt=0, policy="P", reference="P", config=cfg.to_dict(), recipe="", changed=[], **notes
    )
    workspace, surface = Workspace.create(folder, site, segment), ground.copy()
    built = np.where(target < ground, target + error(frame.station(x)), ground).astype(np.float32)
    left = measure_earthwork(site, surface, 0.05).remaining_m3
    for begin in np.arange(0, length, STEP):
        cells = slice(*np.searchsorted(x, [frame.start - begin - STEP, frame.start - begin]))
        for share in (0.45, 0.9, 1):
            before, number = surface[:, cells].astype(float), len(workspace.attempts) + 1
            surface[:, cells] = (ground + share * (built - ground))[:, cells]
            removed = site.cell_area * float((before - surface[:, cells]).sum())
            attempt = Attempt(
                **dict.fromkeys(("attempt", "scoop"), number),
                **dict.fromkeys(("bucket_m3", "removed_m3", "expected_useful_m3"), removed),
                **dict.fromkeys(("spilled_m3", "overdug_m3", "met_share", "rmse_m", "max_error_m"), 0),
                from_attempt=number - 1,
                segment=1,
                policy="<b>grader</b>" if share == 1 else "P",
                aim_reach_m=6,
                aim_bearing_rad=0,
                outcome=dict(failing).get(number, "graded" if share == 1 else "desired_full"),
                seconds=6 if share == 1 else 9,
                remaining_before_m3=left,
                remaining_after_m3=(left := left - removed),
                map_file=map_file(number),
                stand_x_m=-begin,
                stand_height_m=slope * (begin + 6),
                finishing=share == 1,
                drive_seconds=12 if begin and share == 0.45 else 0,
                swing_seconds=5,
                energy_j=1e5 * removed,
                spoil_m3=1.25 * removed,
                spoil_x_m=3 - begin,
                spoil_y_m=4,
            )
            workspace.attempts.append(attempt)
            workspace._patches.append(Patch(int(cells.start), surface[:, cells].copy()))
    return workspace, cfg.options.workspace
