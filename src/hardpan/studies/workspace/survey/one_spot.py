"""A job that the machine digs from where it stands. Distances count from its turn axis."""

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.arm import arm_postures
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.site import Site
from hardpan.studies.workspace.survey.profile_csv import Profile
from hardpan.studies.workspace.survey.section import NEGLIGIBLE, lanes_of, trench

Line = NDArray[np.float64]  # [m], one height for each cell

# The next two are multiplied by the machine's size.
_SKIMMED = 0.02  # [m] by which a target that follows the ground may stray below it, where the machine cannot dig
_UNEVEN = 0.5  # [m] by which ground may differ from the footing. A survey that differs more has another datum
_SLOPE = 0.25  # at which ground may rise or fall between the machine and a survey's first point
_LARGER = 1.5  # times the volume on level ground, above which a design's is remarked on
_LEVEL = Profile(np.zeros(1), np.zeros(1))
_DATUM = "They count from the ground that the machine stands on, or from the datum of workspace.survey."
UNITS = "If the file is not in metres, name the unit in its heading, as in 'height (cm)'."


def from_one_spot(cfg: Config, workspace: WorkspaceConfig, surveyed: Profile | None, drawn: Profile | None) -> Site:
    """On the site, heights count from the machine's footing: the ground that it stands on."""
    grid, design, rules = Grid.of(cfg.task.map, cfg.machine), workspace.design, cfg.task.rules
    survey, datum = (
        _surveyed(cfg, f"workspace.survey: {workspace.survey}", surveyed, grid) if surveyed else (_LEVEL, 0.0)
    )
    ground = survey.at(grid.x)
    if drawn:
        source = f"workspace.target: {workspace.target}"
        line = _drawn(cfg, source, _on_map(source, drawn, grid), grid, survey, datum)
    else:
        source, line = "workspace.design", trench(design, grid.x, design.near, design.far)
        hint = "Fit its near and far, and the planner's reach. With workspace.design.length, the machine moves."
        _require_within_reach(cfg, source, design.near, design.far, hint)
    if not (dug := line < ground - NEGLIGIBLE).any():
        raise HardpanError(f"{source} lies nowhere below the ground. Heights are negative below ground level. {_DATUM}")
    _require_arm_reaches(cfg, source, grid.x[dug], line[dug])
    _require_footing_stands(cfg, source, grid.x[dug], line[dug])

    near, far = grid.x[dug][[0, -1]]
    if not workspace.target and (near < rules.min_reach or far > rules.max_reach):
        warn(f"{source}: its walls meet the surveyed ground at {near:.2f} and {far:.2f} m, beyond the machine's reach.")
    area, on_level = (ground - line)[dug].sum(), np.maximum(-line, 0).sum()
    if area > _LARGER * on_level > 0:
        warn(f"workspace.survey lies above the machine, so there is {area / on_level:.1f} times as much to dig.")

    grounds = np.tile(ground, (grid.lanes, 1)).astype(np.float32)
    target, lanes = grounds.copy(), lanes_of(design, grid, cfg.machine.bucket.width)
    target[lanes] = np.where(dug, line, ground)
    return Site(grid.x, grid.y, grid.cell_area, grounds, target)


def _surveyed(cfg: Config, source: str, survey: Profile, grid: Grid) -> tuple[Profile, float]:
    """The ground from the machine's footing, and the height of that footing in the file."""
    _on_map(source, survey, grid)
    (first, last), footing, datum = survey.distance[[0, -1]], float(survey.at(0.0)), 0.0
    uneven = _UNEVEN * cfg.machine.size
    # A final_surface.csv has a row for each cell, and counts from the footing already.
    is_ours = len(survey.distance) == grid.cells and np.allclose(survey.distance, grid.x, atol=NEGLIGIBLE)
    if not is_ours and abs(footing) > uneven + _SLOPE * max(first, 0):
        if first > grid.near:
            raise HardpanError(
                f"{source} begins {first:g} m from the turn axis, at a height of {footing:g} m, so it does not tell "
                "how high the machine stands. Add a row at distance 0 with the height of the ground there."
            )
        datum = footing
        warn(f"{source} has a datum of its own. The machine stands at its height {datum:g} m, which becomes 0.")
    elif first <= grid.near and abs(footing) > uneven / 5:
        warn(f"{source} has the ground at {footing:+.2f} m beside the machine, which is taken to stand at 0.")
    if first > cfg.task.rules.min_reach or last < cfg.task.rules.max_reach:
        warn(f"{source} covers {first:g} to {last:g} m. Beyond that the ground is taken as level.")
    survey = Profile(survey.distance, survey.height - datum)
    _require_plausible(cfg, source, survey.at(grid.x), UNITS)
    return survey, datum


def _drawn(cfg: Config, source: str, target: Profile, grid: Grid, survey: Profile, datum: float) -> Line:
    """Beyond the file's first and last distance nothing is to be dug."""
    first, last = target.distance[[0, -1]]
    # The line is checked between its rows too, and beyond the map.
    x = np.unique(np.concatenate([np.linspace(first, last, 10_001), target.distance, grid.x.clip(first, last)]))
    x, heights = np.concatenate([x, target.distance]), np.concatenate([target.at(x), target.height])
    if target.from_depths:
        cut, line = -heights, target.at(grid.x) + survey.at(grid.x)
    else:
        cut = survey.at(x) - heights
        shift = _datum_of_target(cfg, source, cut, datum) if datum else 0.0
        cut, line = cut + shift, target.at(grid.x) - shift
    _require_plausible(cfg, source, line, f"Heights are negative below ground level. {_DATUM} {UNITS}")
    rules, size = cfg.task.rules, cfg.machine.size
    if (cut[(x < rules.min_reach) | (x > rules.max_reach)] > _SKIMMED * size).any():
        below = x[cut > NEGLIGIBLE].round(2)
        _require_within_reach(cfg, source, below.min(), below.max(), UNITS)

    on_map = (grid.x >= first) & (grid.x <= last)
    depths = (survey.at(grid.x) - line)[on_map]
    if depths.max(initial=0) > NEGLIGIBLE and (fill := -depths.min()) > NEGLIGIBLE:
        warn(f"{source} lies up to {fill:.2f} m above the ground. Nothing is filled in: the ground stays there.")
    if cut.min() > _UNEVEN * size and not target.from_depths:
        warn(f"{source} lies {cut.min():.2f} m or more below the ground, even at its ends. Is it in another datum?")
    return np.where(on_map, line, np.inf)


def _datum_of_target(cfg: Config, source: str, cut: Line, datum: float) -> float:
    """The survey's datum, or 0 if the target counts from the footing. `cut` is its depth in the latter case."""
    fitting = [shift for shift in (datum, 0.0) if NEGLIGIBLE < cut.max() + shift <= _arm_length(cfg)]
    if len(fitting) > 1:
        # Its rim meets the ground.
        fitting = [shift for shift in fitting if abs(cut.min() + shift) < _UNEVEN * cfg.machine.size / 2]
    if len(fitting) != 1:
        raise HardpanError(
            f"{source} cannot be placed: the survey has the machine at {datum:g} m, and it is unclear whether this "
            "file counts from that datum, from the machine's footing or from a third. Give both files one datum, and "
            f"let the target begin and end at the ground. {UNITS}"
        )
    if not fitting[0]:
        warn(f"{source} is not in the survey's datum. Its heights are taken to count from the machine's footing.")
    return fitting[0]


def _on_map(source: str, profile: Profile, grid: Grid) -> Profile:
    distance, far = profile.distance, grid.near + grid.cell * grid.cells
    # Distances in centimetres or millimetres from 0 span the map too, but put next to no point on it.
    on_map = np.count_nonzero((distance > 0) & (distance <= far))
    if distance[0] >= far or distance[-1] <= grid.near or (distance[-1] > 10 * far and not on_map):
        raise HardpanError(
            f"{source}: the distances run from {distance[0]:g} to {distance[-1]:g} m, and the map from {grid.near:g} "
            f"to {far:g} m. Distances count from the machine's turn axis. {UNITS} "
            "To read a survey's as stations along a line, give workspace.design.length or workspace.target."
        )
    return profile


def _arm_length(cfg: Config) -> float:
    return cfg.machine.boom.length + cfg.machine.stick.length


def _require_plausible(cfg: Config, source: str, heights: Line, hint: str) -> None:
    if abs(extreme := heights[np.abs(heights).argmax()]) > _arm_length(cfg):
        raise HardpanError(f"{source} has a height of {extreme:g} m from the machine, out of the arm's reach. {hint}")


def _require_within_reach(cfg: Config, source: str, near: float, far: float, hint: str) -> None:
    rules = cfg.task.rules
    if near < rules.min_reach or far > rules.max_reach:
        raise HardpanError(
            f"{source} asks for digging from {near:g} to {far:g} m, and the machine works from {rules.min_reach:g} to "
            f"{rules.max_reach:g} m from its turn axis. {hint}"
        )


def _require_arm_reaches(cfg: Config, source: str, x: Line, heights: Line) -> None:
    """At any rake and extension. The arm reaches less deep the farther out it works."""
    possible = arm_postures(cfg.machine, x[:, None], heights[:, None], np.linspace(-1.6, 1.6, 65), 32)[1]
    missed = ~possible.any(axis=(1, 2)) & (x >= cfg.task.rules.min_reach) & (x <= cfg.task.rules.max_reach)
    if missed.any():
        raise HardpanError(
            f"{source} asks for digging down to {heights[missed].min():.2f} m between {x[missed][0]:.2f} and "
            f"{x[missed][-1]:.2f} m from the turn axis, where no posture of {cfg.machine.name} puts the bucket's edge."
        )


def _require_footing_stands(cfg: Config, source: str, x: Line, heights: Line) -> None:
    """Only the basic soil lets a machine dig within the 1:1 slope down from its own footing."""
    footing = cfg.machine.footing
    undermining = x[x + np.minimum(heights, 0) < footing - _SKIMMED * cfg.machine.size]
    if cfg.soil_model.name != "basic" and len(undermining):
        raise HardpanError(
            f"{source} undermines {cfg.machine.name} between {undermining[0]:.2f} and {undermining[-1]:.2f} m from the "
            f"turn axis. In soil_model={cfg.soil_model.name}, stay above a 1:1 slope down from {footing:.2f} m."
        )
