"""One trajectory in a viser scene."""

import cmath
import math
from collections import defaultdict
from typing import Any

import numpy as np

from hardpan.viewing import meshes, overlays, palette
from hardpan.viewing.meshes import Mesh
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.shapes import Points, area, points

_LIFT = np.array([0, 0, 0.004])  # [m] keeps what lies on the ground from flickering through it
_ARROW_CLEARANCE = 0.3  # [m]


class Stage:
    """The machine's parts are sent once. After that only poses, the ground, the load and the overlays change."""

    def __init__(self, scene: Any, root: str, playback: Playback, leftward: float) -> None:
        self.playback, self._scene, self._root = playback, scene, root
        terrain = playback.trajectory.terrain
        self._lane_width = float(terrain.y[1] - terrain.y[0]) if playback.has_lanes else playback.machine.bucket.width
        self._nodes: dict[str, Any] = {}
        scene.add_frame(root, show_axes=False, position=(0, leftward, 0))
        self.turning = scene.add_frame(f"{root}/turning", show_axes=False)
        self._debug = scene.add_frame(f"{root}/turning/debug", show_axes=False)
        grouped: dict[tuple[str, str], list[Mesh]] = defaultdict(list)
        for part in playback.excavator.parts:
            grouped[part.mount, part.colour].append(meshes.extruded(part.outline, part.spans))
        self.parts = [
            (
                mount,
                self._mesh(f"{'' if mount == 'chassis' else 'turning/'}{mount} {colour}", meshes.joined(group), colour),
            )
            for (mount, colour), group in grouped.items()
        ]
        to_dig = np.repeat(terrain.ground - terrain.target > 1e-3, 2, axis=0)
        target = meshes.sheet(meshes.lane_grid(terrain, terrain.target, self._lane_width), to_dig)
        self._mesh("target", target, palette.TARGET)
        # The target lies under the soil, so its sides are marked on the ground: the cabin must turn between them.
        strip = np.flatnonzero(to_dig.any(axis=1)) if to_dig.any() else np.arange(len(to_dig))
        sides = meshes.lane_grid(terrain, terrain.ground, self._lane_width)[strip[[0, -1]]] + 5 * _LIFT
        self._lines("strip", np.concatenate([meshes.segments(line) for line in sides]), palette.TARGET, 2.5)

    def show(self, moment: Moment, *, wireframe: bool, debug: bool) -> None:
        excavator = self.playback.excavator
        self.turning.wxyz = (math.cos(moment.turn / 2), 0, 0, math.sin(moment.turn / 2))
        mounts = excavator.mounts(moment.pose)
        for name, node in self.parts:
            mount = mounts[name]
            pitch = -cmath.phase(mount.heading)
            node.position = (mount.origin.real, 0, mount.origin.imag)
            node.wxyz = (math.cos(pitch / 2), 0, math.sin(pitch / 2), 0)
            node.scale = (mount.stretch, 1, 1)
        load = mounts["bucket"].place(excavator.load(mounts["bucket"], moment.fill_ratio))
        if len(load):
            # Slightly shrunk, so that it does not flicker through the bucket's steel.
            load = load.mean() + 0.96 * (load - load.mean())
        self._slab("turning/load", load, excavator.bucket_width / 2 - 0.03, palette.LOAD)
        self._ground(moment, wireframe)
        self._debug.visible = debug
        if debug:
            self._overlays(moment)

    def _ground(self, moment: Moment, wireframe: bool) -> None:
        terrain = self.playback.trajectory.terrain
        grid = meshes.lane_grid(terrain, moment.heights, self._lane_width)
        soil = self._mesh("soil", meshes.sheet(meshes.with_surroundings(grid, terrain)), palette.SOIL_TO_DIG)
        soil.opacity = 0.35 if wireframe else None
        self._nodes["target"].opacity = None if wireframe else 0.4
        dug = np.repeat(terrain.ground - moment.heights > 0.005, 2, axis=0)
        self._mesh("dug", meshes.sheet(grid + _LIFT, dug), palette.LOAD)
        self._lines("wireframe", meshes.wires(grid + 2 * _LIFT), palette.SOIL_LINE, 1).visible = wireframe

    def _overlays(self, moment: Moment) -> None:
        half = self.playback.excavator.bucket_width / 2
        self._slab("turning/debug/wedge", overlays.failure_wedge(self.playback, moment), half + 0.02, palette.WEDGE)
        for gate in overlays.gates(self.playback, moment):
            loop = np.concatenate([meshes.in_space(gate.line, half), meshes.in_space(gate.line[::-1], -half)])
            self._lines(f"turning/debug/{gate.name}", meshes.segments(np.vstack([loop, loop[:1]])), gate.colour, 2.5)
        # Arrows start beside the near corner of the edge and above the ground, where neither hides them.
        edge = moment.pose.edge
        raised = 1j * max(moment.section.ground_at(edge.real) + _ARROW_CLEARANCE - edge.imag, 0)
        for arrow in overlays.arrows(self.playback, moment):
            leftward = np.array([0, arrow.leftward]) - half - 0.1
            ends = meshes.in_space(points(arrow.start, arrow.end) + raised, leftward)[None]
            name = f"turning/debug/{arrow.name}"
            if name not in self._nodes:
                self._nodes[name] = self._scene.add_arrows(
                    f"{self._root}/{name}", ends, palette.rgb(arrow.colour), shaft_radius=0.025, head_radius=0.07
                )
            self._nodes[name].points = ends
            self._nodes[name].visible = bool(np.linalg.norm(ends[0, 1] - ends[0, 0]) > 0.1)

    def _slab(self, name: str, outline: Points, half_width: float, colour: str) -> None:
        if area(outline) > 1e-5:
            self._mesh(name, meshes.extruded(outline, [(-half_width, half_width)]), colour)
        elif name in self._nodes:
            self._nodes[name].visible = False

    def _mesh(self, name: str, mesh: Mesh, colour: str) -> Any:
        if name not in self._nodes:
            self._nodes[name] = self._scene.add_mesh_simple(
                f"{self._root}/{name}",
                mesh.vertices,
                mesh.faces,
                color=palette.rgb(colour),
                flat_shading=True,
                side="double",
                receive_shadow=name in ("soil", "dug"),
                cast_shadow=name not in ("soil", "dug", "target"),
            )
        node = self._nodes[name]
        node.vertices, node.faces, node.visible = mesh.vertices, mesh.faces, len(mesh.faces) > 0
        return node

    def _lines(self, name: str, ends: Any, colour: str, pixels: float) -> Any:
        colours = np.array(palette.rgb(colour), dtype=np.uint8)
        if name not in self._nodes:
            self._nodes[name] = self._scene.add_line_segments(
                f"{self._root}/{name}", ends, colours, thickness=pixels, thickness_units="screen"
            )
        node = self._nodes[name]
        node.points, node.colors = ends, colours
        return node
