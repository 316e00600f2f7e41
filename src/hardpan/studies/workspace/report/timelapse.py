"""A time-lapse of a job: the machine at its stand, above a plan of the whole."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hardpan.config.arm import CUTTING_RAKE, arm_postures
from hardpan.config.schema.machine import MachineConfig
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.report import plot
from hardpan.studies.workspace.report.drawings import Works, draw_design
from hardpan.studies.workspace.report.summary import as_clock, phase_seconds
from hardpan.studies.workspace.site import Map, Plan, measure_earthwork
from hardpan.studies.workspace.spoil import heaped
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, Image, View
from hardpan.viewing.excavator import Excavator, Pose
from hardpan.viewing.playback import Section
from hardpan.viewing.shapes import between, rectangle
from hardpan.viewing.video import save_gif
from hardpan.viewing.views import draw_soil

MOST_FRAMES = 60
_PAGE, _SIDE, _PLAN = Box(0, 0, 800, 480), Box(12, 150, 788, 440), Box(12, 28, 788, 140)
_DISTANT_HEAP = "#cdbba0"


def write_timelapse(path: Path, workspace: Workspace, works: Works, bare: Plan, settings: WorkspaceConfig) -> None:
    """Each frame shows the ground before a scoop, and the arm at its start. A long job skips scoops evenly."""
    frames = list(_frames(workspace, works, bare, settings))
    sample = np.vstack([frames[len(frames) // 2], frames[-1]])
    save_gif(frames, sample, path, hundredths=min(max(round(600 / len(frames)), 15), 60))


def _frames(workspace: Workspace, works: Works, bare: Plan, settings: WorkspaceConfig) -> Iterator[Image]:
    scene, site, scoops = _Scene(works, workspace.config().machine), workspace.site, works.scoops
    seconds = np.cumsum([0, *(sum(phase_seconds(scoop, settings)) for scoop in scoops)])
    surface, covered, drawn = site.ground.copy(), bare, 0
    for done in np.unique(np.linspace(0, len(scoops), MOST_FRAMES).round().astype(int)).tolist():
        for patch in map(workspace.patch_of, scoops[drawn:done]):
            surface[:, patch.cells] = patch.surface
        covered, drawn = heaped(replace(site, beside=covered), scoops[drawn:done])[1], done
        work = measure_earthwork(site, surface, settings.tolerance)
        state = f"{work.removed_m3:z.1f} of {work.design_m3:.1f} m³ dug, {work.met_share:.0%} within tolerance"
        yield scene.draw(done, surface, bare, covered, as_clock(seconds[done]), state)


class _Scene:
    def __init__(self, works: Works, machine: MachineConfig) -> None:
        self.works, self.machine, self.canvas = works, machine, Canvas(_PAGE, round(_PAGE.width))
        self.excavator = Excavator(machine, lambda _: 0.0)
        site, extent, rear = works.line.site, works.extent, self.excavator.rear
        self.depth = float((site.ground - site.target).max()) + 0.6 * machine.size
        self.height = self.depth + machine.boom_pivot[1] + 0.9 * machine.boom.length
        self.height = max(self.height, (machine.arm_length + 1.2 * rear) * _SIDE.height / _SIDE.width)
        stands = np.array(works.stands).real
        left, right = plot.padded(np.array([extent.left, extent.right, *(stands - rear), *(stands + rear)]), 0)
        bottom, top = min(extent.bottom, -0.6 * rear), max(extent.top, 0.6 * rear)
        # A short job is drawn to scale, and a long one squeezed.
        spare = max((top - bottom) * _PLAN.width / _PLAN.height - (right - left), 0) / 2
        self.plan = View(self.canvas, _PLAN, Box(left - spare, bottom, right + spare, top))
        for station in plot.station_ticks(self.plan):
            at = self.plan.on_page(complex(station, bottom)) - 13j
            if _PLAN.left + 16 < at.real < _PLAN.right - 16:
                self.canvas.text(at, f"{plot.number(station)} m", 12, palette.MUTED, "centre")
        self.canvas.keep_as_background()

    def draw(self, done: int, surface: Map, bare: Plan, covered: Plan, clock: str, state: str) -> Image:
        works, canvas, line = self.works, self.canvas, self.works.line
        scoop = works.scoops[min(done, len(works.scoops) - 1)]
        canvas.clear_to_background()
        spoil = plot.spoil_depths(bare, covered)
        self._side(scoop, surface, spoil, bare, at_work=done < len(works.scoops))
        plot.draw_plan(self.plan, line, surface, spoil if works.heap else None, works.heap_height)
        stand, half = (
            line.place(scoop.stand_x_m, scoop.stand_y_m),
            complex(self.machine.footing, 1.1 * self.machine.size),
        )
        for side in (half, half.conjugate()):
            self.plan.fill(stand + rectangle(side, -side.real + 0.55j * side.imag), palette.RUBBER)
        self.plan.fill(stand + rectangle(-0.72 * half, 0.72 * half), palette.PAINT, palette.RUBBER, 0.5)
        title = "End"
        if done < len(works.scoops):
            title = f"Scoop {scoop.scoop} of {len(works.scoops)}" + ", finishing" * scoop.finishing
            self.plan.line(np.array([stand, line.start_of(scoop)]), palette.STEEL, 3)
        canvas.text(complex(_SIDE.left, 460), title, 16, bold=True)
        canvas.text(complex(_SIDE.right - 96, 460), state, 14, palette.MUTED, "right")
        canvas.text(complex(_SIDE.right, 460), clock, 16, anchor="right", bold=True)
        return canvas.image()

    def _side(self, scoop: Attempt, surface: Map, spoil: Plan, bare: Plan, *, at_work: bool) -> None:
        """The camera follows the machine."""
        line, site, machine = self.works.line, self.works.line.site, self.machine
        stand = complex(line.along(scoop.stand_x_m), line.datum + scoop.stand_height_m)
        half = self.height * _SIDE.width / _SIDE.height / 2
        middle = stand.real + line.sign * (half - 1.15 * self.excavator.rear)
        window = Box(middle - half, stand.imag - self.depth, middle + half, stand.imag - self.depth + self.height)
        view = View(self.canvas, _SIDE, window)
        view.fill(window.corners, palette.SKY)
        crest = np.where(spoil.heights > 0, bare.heights + spoil.heights, -np.inf).max(axis=0) + line.datum
        view.fill(between(line.along(spoil.x), window.bottom - 1, np.fmax(crest, window.bottom - 1)), _DISTANT_HEAP)
        distance = np.linspace(window.left, window.right, round(_SIDE.width))
        lane = int(np.abs(line.sign * site.y - line.start_of(scoop).imag).argmin())
        sections = (line.section(heights, lane) for heights in (site.ground, site.target, surface))
        ground, target, present = (np.interp(distance, line.stations, levels) for levels in sections)
        draw_soil(view, Section(distance=distance, ground=ground, surface=present, target=target))
        draw_design(view, distance, ground, target)

        height = float(np.interp(line.start_of(scoop).real, distance, present)) - stand.imag
        edge = complex(scoop.aim_reach_m, height if at_work else 0.3 * machine.size)
        mounts = self.excavator.mounts(_pose(machine, edge))
        for part in self.excavator.parts:
            outline = mounts[part.mount].place(part.outline)
            view.fill(stand + line.sign * outline.real + 1j * outline.imag, part.colour, palette.RUBBER, 0.5)


def _pose(machine: MachineConfig, edge: complex) -> Pose:
    """A likely one with the edge there. A workspace does not record the arm's poses."""
    rakes = CUTTING_RAKE + np.linspace(-1.5, 1.5, 31)
    postures, possible = arm_postures(machine, edge.real, edge.imag, rakes, 3)
    unlikely = np.abs(rakes - 1.6 * CUTTING_RAKE)[:, None] + math.tau * ~possible
    boom, stick, extension, bucket = postures.reshape(-1, 4)[unlikely.argmin()]
    lengths = np.array([machine.boom.length, machine.stick.length + extension, machine.bucket.length])
    links = lengths * np.exp(-1j * np.cumsum([boom, stick, bucket]))
    return Pose(*np.cumsum([complex(*machine.boom_pivot), *links]).tolist())
