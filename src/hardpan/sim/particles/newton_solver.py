"""Newton's implicit material point solver, in plane strain and against a tool that gives way.

This is the one file that knows Newton's internals, which is why the extra pins its minor version.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp
import warp.fem
import warp.sparse
from newton.solvers import SolverImplicitMPM

from hardpan.sim.particles.soil import Array


class _Residuals(logging.Filter):
    """Newton tells how a solve ended only to its log. This takes that record out of the log, while a solve runs."""

    def __init__(self) -> None:
        super().__init__()
        self.iterations, self.residual = 0, np.inf
        self._log = logging.getLogger("newton._src.solvers.implicit_mpm.solve_rheology")

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.INFO or not isinstance(record.args, tuple):
            return True
        _, self.iterations, _, self.residual = record.args  # type: ignore[assignment]
        return False

    def __enter__(self) -> None:
        self.residual, self._level = np.inf, self._log.level
        self._log.setLevel(logging.INFO)
        self._log.addFilter(self)

    def __exit__(self, *_: object) -> None:
        self._log.removeFilter(self)
        self._log.setLevel(self._level)


class PlaneStrainSolver(SolverImplicitMPM):  # type: ignore[misc]
    """One layer of particles in the x–z plane, one voxel thick. Set the attributes below before each step."""

    is_fixed: Callable[[Array], Array]  # of grid nodes' positions
    adhesion_of: Callable[[Array, Array], Array]  # [N·s] for the contacts of these particles, given their normals
    looseness: Array  # the share of its volume that each particle gives up freely; below 0 if it is packed
    passes_tool: Array  # which particles have no contact with it
    tool_origin: Array
    tool_mobility: Array  # the tool's change of (vx, vz, spin) for a unit of impulse (x, z, moment)

    def __init__(self, model: Any, voxel: float, iterations: int, tolerance: float) -> None:
        config = SolverImplicitMPM.Config(
            voxel_size=voxel,
            max_iterations=iterations,
            tolerance=tolerance,
            grid_type="dense",
            collider_basis="pic8",  # contacts at particles let a plate be thinner than a voxel
            collider_recovery_time=None,  # pushing particles out of the steel would push the tool, and make energy
            collider_contact_shielding=False,
            warmstart_mode="particles",
            enable_compliance=False,
        )
        super().__init__(model, config, temporary_store=warp.fem.TemporaryStore(), verbose=True)
        self._use_cuda_graph = True  # Warp replays graphs on a CPU too, which takes Python out of the iterations
        self.ending = _Residuals()

    @property
    def contact_impulses(self) -> Array:
        """[N·s per voxel's volume] of the tool on each particle: the last step's, and the next one's first guess."""
        impulses: Array = self._last_step_data.ws_impulse_field.dof_values.numpy()
        return impulses

    def _compute_unconstrained_velocity(self, state: Any, dt: float, pic: Any, scratch: Any, per_volume: float) -> None:
        super()._compute_unconstrained_velocity(state, dt, pic, scratch, per_volume)
        grid, nodes = scratch.grid, scratch.velocity_field.space_partition.space_node_indices().numpy()
        indices = np.stack(np.unravel_index(nodes, np.array(grid.res) + 1), axis=1)
        fixed = self.is_fixed(np.array(grid.bounds_lo) + self.voxel_size * indices)
        scratch.inv_mass_matrix.numpy()[fixed] = 0.0
        scratch.velocity_field.dof_values.numpy()[fixed] = 0.0

    def _build_collider_rigidity_operator(self, state: Any, scratch: Any, cell_volume: float) -> Any:
        """Newton's own is for a free body. A bucket on an arm gives way more in some directions than in others."""
        contacts = np.flatnonzero(scratch.collider_ids.numpy() >= 0)
        nodes = scratch.impulse_field.space_partition.space_node_indices().numpy()[contacts]
        particles = scratch.collision_pic.cell_particle_indices.numpy()[nodes]
        passing = self.passes_tool[particles]
        scratch.collider_friction.numpy()[contacts[passing]] = -1.0  # Newton's mark for no contact
        contacts, particles = contacts[~passing], particles[~passing]
        touching = scratch.collider_distance_field.dof_values.numpy()[contacts] < 0.1 * self.voxel_size
        adhesion = self.adhesion_of(particles, scratch.collider_normal_field.dof_values.numpy()[contacts])
        scratch.collider_adhesion.numpy()[contacts] = touching * adhesion / cell_volume
        if not (len(contacts) and self.tool_mobility.any()):
            return None

        lever = state.particle_q.numpy()[particles] - self.tool_origin
        jacobians = np.zeros((len(contacts), 3, 3))
        jacobians[:, 0, 0] = jacobians[:, 2, 1] = 1.0
        jacobians[:, 0, 2], jacobians[:, 2, 2] = -lever[:, 2], lever[:, 0]
        responses = cell_volume * self.tool_mobility @ jacobians.transpose(0, 2, 1)
        rows, tool = wp.array(contacts, dtype=int), wp.zeros(len(contacts), dtype=int)
        count = scratch.collider_node_count
        return (
            warp.sparse.bsr_from_triplets(count, 1, rows, tool, wp.array(jacobians, dtype=wp.mat33)),
            warp.sparse.bsr_from_triplets(1, count, tool, rows, wp.array(responses, dtype=wp.mat33)),
        )

    def _build_plasticity_system(self, state: Any, dt: float, pic: Any, scratch: Any, per_volume: float) -> None:
        super()._build_plasticity_system(state, dt, pic, scratch, per_volume)
        # Walls would do this only where no other collider is nearer, and would take iterations of their own.
        scratch.strain_matrix.values.numpy().reshape(-1, 3)[:, 1] = 0.0
        cells = pic.cell_indices.numpy()
        binned = cells >= 0
        room = self.looseness[binned] * self._mpm_model.particle_volume.numpy()[binned] * per_volume
        in_cells = np.bincount(cells[binned], room, scratch.strain_node_count)
        scratch.unilateral_strain_offset.numpy()[:] = np.maximum(in_cells, 0.0)

    def _solve_rheology(self, scratch: Any, rigidity_operator: Any) -> Any:
        with self.ending:
            return super()._solve_rheology(scratch, rigidity_operator)
