"""A comparison of soil models in pictures: one episode side by side, the forces, and every stroke with its ground."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardpan.studies.compare_soil.comparison import DRAFT, SoilComparison, value_of
from hardpan.studies.compare_soil.stroke import Stroke, ground_left
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, View
from hardpan.viewing.figures import save_figure
from hardpan.viewing.frames import save_image
from hardpan.viewing.playback import Playback
from hardpan.viewing.trajectory import Trajectory
from hardpan.viewing.views import draw_dig

_PANEL_WIDTH, _GAP, _TITLES = 640, 10, 70  # [px]
_MOST_STROKES, _STROKES_IN_A_ROW = 16, 4


def draw_side_by_side(path: Path, trajectories: Sequence[Trajectory]) -> None:
    """A column for each model. The rows are a third of its stroke, two thirds, and the episode's end."""
    playbacks = [Playback(trajectory) for trajectory in trajectories]
    window = _around_the_dig(playbacks)
    height = _PANEL_WIDTH * window.height / window.width
    page = Box(0, 0, len(playbacks) * (_PANEL_WIDTH + _GAP) + _GAP, 3 * (height + _GAP) + _TITLES)
    canvas = Canvas(page, round(page.width))
    first = trajectories[0]
    soil = f"cohesion {first['soil.cohesion'][0] / 1000:.0f} kPa, friction {first['soil.friction_angle'][0]:.2f} rad"
    soil += ", out of distribution" * first.label.out_of_distribution
    caption = (
        f"{first.label.policy}  ·  episode {first.label.env}  ·  {soil}  ·  each view is {window.width:.1f} m wide"
    )
    canvas.text(complex(_GAP, page.top - 18), caption, 14, palette.MUTED, room=page.width - 2 * _GAP)
    for column, playback in enumerate(playbacks):
        played, left = playback.trajectory, _GAP + column * (_PANEL_WIDTH + _GAP)
        canvas.text(complex(left, page.top - 50), played.label.soil_model, 19, bold=True, room=_PANEL_WIDTH)
        for row, step in enumerate(_steps_shown(played)):
            top, moment = page.top - _TITLES - row * (height + _GAP), playback.at(step)
            view = View(canvas, Box(left, top - height, left + _PANEL_WIDTH, top), window)
            view.fill(window.corners, palette.SKY)
            draw_dig(view, playback, moment)
            force = np.linalg.norm(playback.signal("soil_force", moment)) / 1000
            reading = f"{moment.time:.1f} s  ·  {force:.1f} kN  ·  {moment.fill_ratio:.0%} full"
            canvas.text(complex(left + 10, top - 16), reading, 14)
            if verdict := playback.verdict(moment):
                canvas.text(complex(left + 10, top - 36), verdict[0], 14, verdict[1], bold=True)
    save_image(path, canvas.image())


def _steps_shown(played: Trajectory) -> list[int]:
    stroke, shares = Stroke.of(played), np.array([1, 2]) / 3
    travel = np.cumsum(stroke.advance)
    under_way = stroke.frames[np.searchsorted(travel, shares * travel[-1])] if len(travel) else shares * played.steps
    return [*map(int, under_way), played.steps]


def _around_the_dig(playbacks: Sequence[Playback]) -> Box:
    bucket, size = playbacks[0].machine.bucket.length, playbacks[0].size
    edges = np.concatenate([playback.pins[:, 3] for playback in playbacks])
    shown = np.concatenate([playback.pins[_steps_shown(playback.trajectory), 2:].ravel() for playback in playbacks])
    left, right = edges.real.min() - 0.7 * bucket, max(edges.real.max(), shown.real.max() + 0.3 * bucket) + 0.4 * bucket
    bottom, top = min(edges.imag.min(), shown.imag.min() - 0.3 * bucket) - 0.35 * size, shown.imag.max() + 0.3 * bucket
    spare = max(1.9 * (top - bottom) - (right - left), 0) / 2
    return Box(left - spare, bottom, right + spare, top)


def plot_forces(path: Path, comparison: SoilComparison) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    draft, upward, by_soil = figure.subplots(1, 3)
    bands = list(comparison.force_by("depth"))
    for name, colour in zip(comparison.names, palette.CURVES, strict=False):
        strokes, means = comparison.strokes[name], [band["models"][name] for band in bands]
        for axes, force in ((draft, "draft"), (upward, "upward")):
            steps = np.hstack([[100 * stroke.depth, getattr(stroke, force) / 1000] for stroke in strokes])
            axes.plot(*steps, ".", color=colour, markersize=3, alpha=0.25)
            depths, forces = (np.array([mean[key] for mean in means]) for key in ("depth_m", f"{force}_n"))
            axes.plot(100 * depths, forces / 1000, "o-", color=colour, markeredgecolor=palette.PAPER)
            axes.set(xlabel="Depth [cm]", ylabel=f"{force.capitalize()} force [kN]")
        pairs = [(episode["soil"]["cohesion"], value_of(DRAFT, episode)) for episode in comparison.episodes[name]]
        by_soil.plot(*np.array(pairs, dtype=float).T / 1000, "o", color=colour)
    by_soil.set(xlabel="Cohesion [kPa]", ylabel=f"{DRAFT.label} [kPa]", ylim=(0, None))
    draft.set_title("Each step, and the means by depth", loc="left", fontsize=10)
    by_soil.set_title("Each episode", loc="left", fontsize=10)
    _finish(figure, by_soil, comparison.names, path)


def plot_strokes(path: Path, comparison: SoilComparison) -> None:
    """For each of the first episodes, the draft along the stroke above the ground that it left."""
    count = min(len(comparison.numbers), _MOST_STROKES)
    columns, rows = min(count, _STROKES_IN_A_ROW), -(-count // _STROKES_IN_A_ROW)
    figure = Figure(figsize=(max(3.5 * columns, 7), 0.4 + 3.2 * rows), layout="constrained")
    for entry, cell in enumerate(figure.subfigures(rows, columns, squeeze=False).flat[:count]):
        force, ground = cell.subplots(2, sharex=True)
        reached: list[float] = []
        for name, colour in zip(comparison.names, palette.CURVES, strict=False):
            played, stroke = comparison.trajectories[name][entry], comparison.strokes[name][entry]
            terrain, bearing = played.terrain, played.label.bearing
            force.plot(played["edge"][stroke.frames, 0], stroke.draft / 1000, color=colour, linewidth=1.2)
            ground.plot(
                terrain.x, terrain.section(ground_left(played), bearing, terrain.x), color=colour, linewidth=1.2
            )
            reached.extend(played["edge"][:, 0])
        for surface, style in ((terrain.start, ":"), (terrain.target, "--")):
            ground.plot(terrain.x, terrain.section(surface, bearing, terrain.x), style, color=palette.MUTED, lw=0.8)
        margin = played.setting.machine.bucket.length
        ground.set_xlim(np.nanmin(reached) - margin, np.nanmax(reached) + margin / 2)
        ground.set(xlabel="Reach [m]", ylabel="Ground [m]")
        force.axhline(0, color=palette.RULE, linewidth=0.8, zorder=0)
        force.set_ylabel("Draft [kN]")
        title = f"Episode {comparison.numbers[entry]}, cohesion {played['soil.cohesion'][0] / 1000:.0f} kPa"
        force.set_title(title, loc="left", fontsize=10)
    _finish(figure, ground, [*comparison.names, "start surface", "target"], path)


def _finish(figure: Figure, keyed: Axes, names: Sequence[str], path: Path) -> None:
    legend = figure.legend(keyed.lines, names, loc="outside upper center", ncols=len(names), frameon=False)
    for text in legend.texts:
        text.set_parse_math(False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path)
