"""What a machine that backs along a line cannot dig, or stand on."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import label, maximum_position

from hardpan.config import Config
from hardpan.config.arm import arm_postures
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.site import STEEPEST, Site, Values, measure_earthwork, no_steeper

_STROKE = 1.0  # [m] times the machine's size: the shortest that takes soil from a floor
_STEPS = 8  # in which a stroke is checked
_STEEPEST_STAND = 20  # [°]
_DITCH = 0.3  # [m] times the machine's size, by which the line may lie below the ground to both sides
_MOST_WALLS = 3  # that a warning names


def require_diggable(cfg: Config, workspace: WorkspaceConfig, site: Site, source: str) -> None:
    dug = site.target < site.ground
    x, floor = site.x[dug.any(axis=0)], np.where(dug, site.target, np.inf).min(axis=0)[dug.any(axis=0)]
    ground = site.ground.mean(axis=0)
    _require_standing(cfg, site, np.linspace(x[0], x[-1], len(x)) - np.mean(cfg.task.starts.reach))
    reaches, depths = _digging_depths(cfg)
    excess = np.full(len(x), np.inf)
    for reach, depth in zip(reaches, depths, strict=True):
        excess = np.minimum(excess, np.interp(x - reach, site.x, ground) - floor - depth)
    if excess.max() > workspace.tolerance:
        worst, deepest = excess.argmax(), depths.max()
        hint = " Are the files in one datum? If one is not in metres, name the unit." if workspace.target else ""
        raise HardpanError(
            f"{source} is too deep: at {_station(site, x[worst])} it lies {deepest + excess[worst]:.2f} m below where "
            f"the machine would stand. {cfg.machine.name} digs {deepest:.2f} m deep at most, within its reach and with "
            f"a 1:1 slope down from its footing.{hint}"
        )


def _digging_depths(cfg: Config) -> tuple[Values, Values]:
    """[m] reaches, and how far below its footing the machine can make a stroke around each."""
    machine, rules, step = cfg.machine, cfg.task.rules, _STROKE * cfg.machine.size / _STEPS
    reaches = cfg.task.starts.reach[1] - step * np.arange(max(_STEPS + 1, rules.max_reach // step))
    depths = np.linspace(0, max(reaches[0] - machine.footing, 0), 80)
    possible = arm_postures(machine, reaches[:, None, None], -depths[:, None], np.linspace(-1.6, 1.6, 9), 4)[1]
    deepest = np.minimum((depths * possible.any(axis=(2, 3))).max(axis=1), reaches - machine.footing)
    deepest = np.where(reaches >= rules.min_reach, deepest.clip(0), 0)
    around, least = (sliding_window_view(values, _STEPS + 1) for values in (reaches, deepest))
    usable = (least.min(axis=1) > 0) | (np.arange(len(least)) == 0)
    return around.mean(axis=1)[usable], least.min(axis=1)[usable]


def _require_standing(cfg: Config, site: Site, stands: Values) -> None:
    half, ground = cfg.machine.footing, site.ground.mean(axis=0)
    along = np.interp(stands + half, site.x, ground) - np.interp(stands - half, site.x, ground)
    across, ditch = np.zeros_like(along), np.zeros_like(along)
    if beside := site.beside:
        right, left = (beside.heights[np.abs(beside.y - side).argmin()] for side in (-half, half))
        across = np.interp(stands, beside.x, left - right)
        ditch = np.interp(stands, beside.x, np.minimum(left, right)) - np.interp(stands, site.x, ground)
    slope = np.degrees(np.arctan(np.hypot(along, across) / (2 * half)))
    if slope.max() > _STEEPEST_STAND:
        raise HardpanError(
            f"workspace.survey is too steep: the ground slopes by {slope.max():.0f}° at "
            f"{_station(site, stands[slope.argmax()])}, where the machine would stand, and {_STEEPEST_STAND}° "
            "is the most. Move or shorten the line. If the heights are not in metres, name the unit."
        )
    if ditch.max() > _DITCH * cfg.machine.size:
        warn(
            f"workspace.survey has a ditch {ditch.max():.2f} m deep at {_station(site, stands[ditch.argmax()])}, where "
            "the machine will stand. It is simulated as standing on the ditch's floor, whether or not its tracks fit."
        )


def warn_of_walls(site: Site, workspace: WorkspaceConfig, source: str) -> None:
    """A wedge is what lies between a wall and the steepest slope down from its top."""
    best = np.minimum(no_steeper(site.target, STEEPEST * (site.x[1] - site.x[0])), site.ground)
    wedge = (best - site.target).max(axis=0)
    walls, count = label(wedge > 2 * workspace.tolerance)
    if not count:
        return
    tops = [cell for (cell,) in maximum_position(wedge, walls, range(1, count + 1))][:: -1 if site.frame else 1]
    places = " and ".join(_station(site, x) for x in site.x[tops[:_MOST_WALLS]])
    places += f" and {count - _MOST_WALLS} more" if count > _MOST_WALLS else ""
    work, verdict = measure_earthwork(site, best, workspace.tolerance), ""
    if not work.is_accepted(workspace.tolerance, workspace.accepted_share):
        verdict = (
            f" That alone fails the job: {work.met_share:.0%} within tolerance, and an RMSE of {work.rmse_m:.2f} m."
        )
    warn(
        f"{source} has a wall steeper than 1:1 at {places}. The bucket cannot cut that, so a wedge of soil up to "
        f"{wedge.max():.2f} m high will stay.{verdict} Give the design a ramp there."
    )


def _station(site: Site, x: float) -> str:
    return f"station {site.frame.station(x):z.1f} m" if site.frame else f"{x:.1f} m from the turn axis"
