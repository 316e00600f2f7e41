"""The interactive 3-D view, served to a browser on this machine only."""

import html
import json
import threading
import time
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from hardpan.errors import import_extra
from hardpan.viewing import palette
from hardpan.viewing.charts import Chart, standard_charts
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.scene import Scene
from hardpan.viewing.trajectory import Array, Trajectory

# viser has no log-in, so the address is not a setting. From a cluster, forward the port with ssh.
HOST = "127.0.0.1"

_SPACING = 8.6  # [m] between machines that are shown side by side, times the largest one's size
_TICK = 0.05  # [s] between pictures while playing


def require_viewer() -> None:
    import_extra("viser", "viewer")


class Viewer(AbstractContextManager["Viewer"]):
    """Serves from the moment it is made. If `port` is taken, the next free one is used."""

    def __init__(self, *trajectories: Trajectory, port: int, debug: bool = False) -> None:
        viser = import_extra("viser", "viewer")
        self.server: Any = viser.ViserServer(host=HOST, port=port, label="Hardpan", verbose=False)
        self.url = f"http://{HOST}:{self.server.get_port()}"
        self._drawing = threading.Lock()
        self._duration = max(trajectory.steps * trajectory.setting.policy_dt for trajectory in trajectories)
        size = max(trajectory.setting.machine.size for trajectory in trajectories)
        self._set_scene(len(trajectories), size)
        self.scenes = [
            Scene(self.server.scene, f"/episode {number}", Playback(trajectory), number * _SPACING * size)
            for number, trajectory in enumerate(trajectories)
        ]
        gui = self.server.gui
        # The share button would open a tunnel to the internet.
        gui.configure_theme(show_share_button=False, show_logo=False, control_width="large")
        gui.main_panel.dock_right()
        # viser has no setting for the tab's title.
        names = ", ".join(trajectory.title for trajectory in trajectories)
        retitle = viser._messages.RunJavascriptMessage(f"document.title = {json.dumps(f'{names} · Hardpan')}")
        gui._websock_interface.queue_message(retitle)
        step = min(trajectory.setting.policy_dt for trajectory in trajectories)
        self.time = gui.add_slider("Time [s]", 0.0, round(self._duration, 6), round(step / 3, 6), 0.0)
        self.playing = gui.add_checkbox("Play", False)
        self.wireframe = gui.add_checkbox("Soil wireframe", debug, hint="Also makes the soil translucent")
        self.debug = gui.add_checkbox("Overlays", debug, hint="Failure wedge, force, speed and gates")
        self._readout = gui.add_html("")
        self._plots: list[tuple[Any, Chart, Array]] = []
        for trajectory in trajectories:
            self._add_charts(trajectory)
        for control in (self.time, self.wireframe, self.debug):
            control.on_update(lambda _: self.redraw())
        self.redraw()

    def __exit__(self, *_: object) -> None:
        self.server.stop()

    def serve(self) -> None:
        """Advance the slider in real time while Play is ticked, and stop at the end. Returns on Ctrl-C."""
        try:
            while True:
                began = time.monotonic()
                time.sleep(_TICK)
                if self.playing.value:
                    now, end = self.time.value, self.time.max
                    self.time.value = 0.0 if now >= end else min(round(now + time.monotonic() - began, 6), end)
                    if self.time.value >= end:
                        self.playing.value = False
        except KeyboardInterrupt:
            return

    def redraw(self) -> None:
        with self._drawing, self.server.atomic():
            readouts = []
            for scene in self.scenes:
                moment = scene.playback.at(round(self.time.value / scene.playback.trajectory.setting.policy_dt, 3))
                scene.show(moment, wireframe=self.wireframe.value, debug=self.debug.value)
                readouts.append(_readout(scene.playback, moment, self.debug.value))
            self._readout.content = "".join(readouts)
            for plot, chart, times in self._plots:
                plot.data = _with_cursor(chart, times, self.time.value)

    def _set_scene(self, machines: int, size: float) -> None:
        middle = (machines - 1) * _SPACING / 2
        self.server.initial_camera.position = size * np.array([7.5 + middle, -9.0 - middle / 4, 4.8 + middle])
        self.server.initial_camera.look_at = size * np.array([2.6, middle, 0.8])
        self.server.initial_camera.fov = 0.85

    def _add_charts(self, trajectory: Trajectory) -> None:
        gui = self.server.gui
        times = trajectory.setting.policy_dt * np.arange(trajectory.steps + 1)
        with gui.add_folder(f"Charts of {trajectory.title}", expand_by_default=len(self.scenes) == 1):
            for chart in standard_charts(trajectory):
                curves = ({"label": name, "stroke": chart.colour(name), "width": 2} for name in chart.curves)
                cursor = {"label": "now", "stroke": palette.INK, "width": 1.5, "points": {"show": False}}
                plot = gui.add_uplot(
                    _with_cursor(chart, times, 0.0),
                    ({"label": "s"}, *curves, cursor),
                    title=chart.title,
                    scales={"x": {"time": False}, "y": {"range": tuple(map(float, chart.limits))}},
                    legend={"show": len(chart.curves) > 1, "live": False},
                    aspect=2.4,
                )
                self._plots.append((plot, chart, times))


def _with_cursor(chart: Chart, times: Array, now: float) -> tuple[Array, ...]:
    """The times, the curves and an upright line at `now`. uPlot gives all series one x, so `now` enters it twice."""
    now = min(now, times[-1])
    place = int(np.searchsorted(times, now))
    x = np.insert(times, place, [now, now])
    cursor = np.insert(np.full(len(times), np.nan), place, chart.limits)
    return x, *(np.interp(x, times, np.nan_to_num(curve)) for curve in chart.curves.values()), cursor


def _readout(playback: Playback, moment: Moment, debug: bool) -> str:
    outcome, colour = playback.verdict(moment) or ("under way", palette.MUTED)
    rows = [
        (f"step {moment.frame}", outcome, colour),
        ("edge above target", f"{100 * playback.signal('target_error', moment):+.1f} cm", palette.INK),
    ]
    if playback.trajectory.setting.is_scoop:
        rows.append(("bucket fill", f"{moment.fill_ratio:.0%}", palette.INK))
    if debug:
        rows += [(arrow.name, arrow.reading, arrow.colour) for arrow in playback.arrows(moment)]
        rows += [(f"{gate.name} gate", gate.reading, gate.colour) for gate in playback.gates(moment)]
    cells = "".join(
        f'<span>{html.escape(name)}</span><b style="color:{colour};text-align:right">{html.escape(value)}</b>'
        for name, value, colour in rows
    )
    return (
        f'<div style="margin:.6em .9em;font-size:.85em"><b>{html.escape(playback.trajectory.title)}</b>'
        f'<div style="color:{palette.MUTED}">{html.escape(playback.caption())}</div>'
        f'<div style="display:grid;grid-template-columns:1fr auto">{cells}</div></div>'
    )
