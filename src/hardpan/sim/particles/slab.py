"""A slice of soil and a tool in it, through one time step. Points in the plane are complex: outward + 1j * up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import newton
import numpy as np
import warp as wp

from hardpan.config.arm import GRAVITY
from hardpan.sim.particles.newton_solver import PlaneStrainSolver
from hardpan.sim.particles.soil import PER_VOXEL, Array, Solved
from hardpan.sim.particles.tool import Placement, Tool
from hardpan.sim.runtime import compiling

_CRUSHING = 1e9  # [Pa] Newton's yield surface has a cap, which no soil here should reach
_TENSION = 0.5  # of the cohesion: the mean stress at which soil parts, so that its tensile strength is about c
_SWELL = 1.1  # soil that has been opened further than this has cracks, which close before it bears load
_LEAST_TOOL_FRICTION = 0.02  # Newton's adhesion resists sliding only through friction
_SMALLEST_POOL = 256


@dataclass
class _Pool:
    """A Newton model has a fixed number of particles. It keeps nothing from one step to the next."""

    model: Any
    state: Any
    solver: PlaneStrainSolver


class Slab:
    def __init__(self, tool: Tool, voxel: float, iterations: int, tolerance: float) -> None:
        self.tool, self.voxel, self.spacing = tool, voxel, voxel / PER_VOXEL
        self._iterations, self._tolerance = iterations, tolerance
        self._pools: dict[int, _Pool] = {}

    def solve(
        self,
        particles: Array,
        is_fixed: Callable[[Array], Array],
        at: Placement,
        velocity: Array,
        mobility: Array,
        tool_friction_angle: float,
        dt: float,
    ) -> Solved:
        """The particles after `dt`, and their impulse on a metre of the tool's width.

        The tool moves at `velocity`, plus `mobility` times that impulse.
        `is_fixed` tells, of the grid's nodes, those that soil outside this solve holds still.
        """
        count, spacing = len(particles), self.spacing
        with wp.ScopedDevice("cpu"):
            pool = self._pool(max(_SMALLEST_POOL, 1 << (count - 1).bit_length()))
            state, solver = pool.state, pool.solver
            self._load(pool, particles)
            friction = max(np.tan(tool_friction_angle), _LEAST_TOOL_FRICTION)
            solver.collider_materials(0)["friction"].fill_(float(friction))
            # A particle that met the edge head-on would make it as blunt as the particle is wide, and double the force.
            solver.passes_tool = self.tool.is_ahead(at.local(particles["position"]), 2 * self.voxel)
            half_turn = np.angle(at.heading) / 2
            state.body_q.numpy()[0] = at.origin.real, 0, at.origin.imag, 0, -np.sin(half_turn), 0, np.cos(half_turn)
            state.body_qd.numpy()[0] = velocity[0], 0, velocity[1], 0, -velocity[2], 0

            def adhesion_of(touching: Array, normals: Array) -> Array:
                points, normals = at.local(particles["position"][touching]), _in_plane(normals) / at.heading
                on_face = self.tool.is_on_face(points, normals)
                return np.asarray(on_face * particles["adhesion"][touching] / friction * spacing**2 * dt)

            solver.is_fixed, solver.adhesion_of = lambda nodes: is_fixed(_in_plane(nodes)), adhesion_of
            solver.tool_origin, solver.tool_mobility = _in_space(np.array([at.origin]))[0], mobility / spacing
            solver.step(state, state, None, None, dt)
            after = self._unload(pool, particles)
        pushes = -after["contact"].astype(complex) * self.voxel**3 / spacing
        moment = (np.conj(particles["position"] - at.origin) * pushes).imag.sum()
        converged = solver.ending.residual <= self._tolerance
        return Solved(after, np.array([pushes.real.sum(), pushes.imag.sum(), moment]), converged)

    def _load(self, pool: _Pool, particles: Array) -> None:
        model, state, count = pool.model, pool.state, len(particles)
        positions = state.particle_q.numpy()
        positions[:count] = _in_space(particles["position"], 0.5 * self.voxel)
        positions[count:] = positions[0] + (0, self.voxel, 0)  # spare particles lie beside the slice, switched off
        model.particle_flags.numpy()[:] = (np.arange(len(positions)) < count) * int(newton.ParticleFlags.ACTIVE)
        state.particle_qd.numpy()[:count] = _in_space(particles["velocity"])
        gradients, stresses = np.zeros((2, count, 3, 3), np.float32)
        gradients[:, ::2, ::2], stresses[:, ::2, ::2] = particles["velocity_gradient"], particles["stress"]
        stresses[:, 1, 1] = particles["stress_across"]
        state.mpm.particle_qd_grad.numpy()[:count], state.mpm.particle_stress.numpy()[:count] = gradients, stresses
        state.mpm.particle_Jp.numpy()[:count] = particles["swell"]
        pool.solver.contact_impulses[:count] = _in_space(particles["contact"])
        pool.solver.looseness = np.pad(1 - _SWELL / particles["swell"], (0, len(positions) - count))

        # In plane strain Newton's cone is Mohr–Coulomb's: τ = yield_stress + friction × (p + tension).
        cohesion, angle = particles["cohesion"], particles["friction_angle"]
        model.mpm.friction.numpy()[:count] = np.sin(angle)
        model.mpm.yield_stress.numpy()[:count] = cohesion * (np.cos(angle) - _TENSION * np.sin(angle))
        model.mpm.tensile_yield_ratio.numpy()[:count] = _TENSION * cohesion / _CRUSHING
        masses = model.particle_mass.numpy()
        masses[:count] = particles["unit_weight"] / GRAVITY * self.spacing**3
        masses[count:] = masses[0]
        pool.solver.notify_model_changed(newton.ModelFlags.PARTICLE_PROPERTIES)

    def _unload(self, pool: _Pool, before: Array) -> Array:
        state, count, after = pool.state, len(before), before.copy()
        after["position"] = _in_plane(state.particle_q.numpy()[:count])
        after["velocity"] = _in_plane(state.particle_qd.numpy()[:count])
        # A thrown clod is still for a moment at the top of its flight.
        after["unrest"] = np.maximum(np.abs(after["velocity"]), np.abs(before["velocity"]))
        after["velocity_gradient"] = state.mpm.particle_qd_grad.numpy()[:count, ::2, ::2]
        stresses = state.mpm.particle_stress.numpy()[:count]
        after["stress"], after["stress_across"] = stresses[:, ::2, ::2], stresses[:, 1, 1]
        after["swell"] = state.mpm.particle_Jp.numpy()[:count]
        after["contact"] = _in_plane(pool.solver.contact_impulses[:count])
        return after

    def _pool(self, size: int) -> _Pool:
        if size not in self._pools:
            builder = newton.ModelBuilder(gravity=(0.0, 0.0, -GRAVITY))
            PlaneStrainSolver.register_custom_attributes(builder)
            steel = newton.ModelBuilder.ShapeConfig(density=0.0, margin=0.0)
            builder.add_shape_mesh(builder.add_body(is_kinematic=True), mesh=self._mesh(), cfg=steel)
            in_a_row = _in_space(self.spacing * (np.arange(size) + 0.5 + 0.5j), 0.5 * self.voxel).tolist()
            radii = [0.5 * self.spacing] * size
            builder.add_particles(pos=in_a_row, vel=[(0, 0, 0)] * size, mass=[1.0] * size, radius=radii)
            with compiling("newton"):
                model = builder.finalize("cpu")
                model.mpm.yield_pressure.fill_(_CRUSHING)
                solver = PlaneStrainSolver(model, self.voxel, self._iterations, self._tolerance)
            self._pools[size] = _Pool(model, model.state(), solver)
        return self._pools[size]

    def _mesh(self) -> Any:
        """The tool's outline, drawn out to either side of the slice."""
        corners = len(self.tool.outline)
        points = np.concatenate([_in_space(self.tool.outline, side * self.voxel) for side in (-4, 5)])
        this, following = np.arange(corners), (np.arange(corners) + 1) % corners
        faces = np.stack([this, this + corners, following, following, this + corners, following + corners], axis=1)
        return newton.Mesh(points, faces.ravel(), compute_inertia=False)


def _in_space(points: Array, across: float = 0.0) -> Array:
    return np.stack([points.real, np.full(len(points), across), points.imag], axis=1)


def _in_plane(vectors: Array) -> Array:
    return np.asarray(vectors[:, 0] + 1j * vectors[:, 2])
