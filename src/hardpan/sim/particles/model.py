"""`soil_model=particles`. Envs take turns on one solver, which keeps nothing of any of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import warp as wp
from torch import Tensor

from hardpan.config import Config
from hardpan.config.particles import require_memory, require_possible_in_particles, warn_of_many_envs
from hardpan.sim.backend import SoilModel
from hardpan.sim.launch import StructArray, Work, shared
from hardpan.sim.particles import arm
from hardpan.sim.particles.coupling import Motion, solve_together
from hardpan.sim.particles.ground import Ground
from hardpan.sim.particles.soil import MATERIAL, PARTICLE, Array, Solved
from hardpan.sim.particles.tool import Placement, pairs
from hardpan.sim.particles.waking import awake
from hardpan.sim.runtime import compiling
from hardpan.sim.state import Model

_BYTES_IN_A_SOLVE = 1000  # for each particle of an env, of which about a quarter are solved at once
_SUMS = (  # over substeps
    *(f"torque.{stage}" for stage in ("preclip", "clipped", "applied")),
    *("soil_force", "soil_power", "cutting_speed", "base.normal", "base.forward", "base.leftward"),
)


class ParticleSoil(SoilModel):
    def __init__(self, cfg: Config) -> None:
        require_possible_in_particles(cfg)
        self.ground = ground = Ground(cfg)
        require_memory(cfg, ground.count * PARTICLE.itemsize, ground.count * _BYTES_IN_A_SOLVE)
        warn_of_many_envs(cfg)
        super().__init__(cfg)
        from hardpan.sim.particles.slab import Slab

        options, self.threads = cfg.soil_model, 1
        self._slab = Slab(ground.tool, ground.voxel, options.iterations, options.tolerance)
        self._width = cfg.machine.bucket.width
        self.model.footing = cfg.machine.footing
        self._allocate_strata(cfg)

        # Soil and arm are solved once for several substeps. The valves keep theirs.
        self._stride = options.substeps_in_a_solve(cfg.sim)
        self._dt = self._stride * cfg.sim.substep
        self._coarse = Model()
        for name in Model.vars:  # type: ignore[attr-defined]
            setattr(self._coarse, name, getattr(self.model, name))
        self._coarse.dt, self._coarse.rate = self._dt, 1 / self._dt
        self._response = StructArray(arm.Response, (1,), self.device)
        with compiling(arm.__name__):
            arm.move.module.load(wp.get_device(self.device), block_dim=1)

        self._own = {
            "particles": torch.zeros((self.envs, ground.count, PARTICLE.itemsize // 4), dtype=torch.int32),
            "bed": torch.zeros((self.envs, self.grid.cells), dtype=torch.float64),  # the map, less the particles
            "impulse": torch.zeros((self.envs, 3), dtype=torch.float64),  # the latest on the bucket
            "first_fill": torch.zeros(self.envs, dtype=torch.float64),
            "solves": torch.zeros((self.envs, 2), dtype=torch.int64),  # all, and those that did not converge
        }
        self._particles = self._own["particles"].numpy().view(PARTICLE)[..., 0]

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | self._own

    def particles(self, env: int) -> Array:
        points = self._particles[env]["position"]
        return np.where(np.isfinite(points)[:, None], pairs(points), np.float32("nan"))

    def collect_solves(self) -> Tensor:
        counts = self._own["solves"].clone()
        self._own["solves"].zero_()
        return counts

    def reset(self, begun: Tensor) -> None:
        for env in begun.nonzero()[:, 0].tolist():
            particles, heights, at = self._particles[env], self.heights[env, 0].numpy(), self._placement(env)
            soil = {name: float(self.states[f"soil.{name}"][env]) for name in MATERIAL}
            particles[:] = self.ground.lay(heights, at, float(self.states["fill"][env]) / self._width, soil)
            x, z = particles["position"].real, particles["position"].imag
            for box in self.inclusions.numpy()[env]:
                inside = (box["low"][0] < x) & (x < box["high"][0]) & (box["low"][2] < z) & (z < box["high"][2])
                particles["cohesion"] += box["cohesion"] * inside
            self.ground.loosen(particles, self.firm[env, 0].numpy(), float(self.loose["swell"][env]))
            held = particles["was_held"] != 0
            grounded = np.isfinite(particles["position"]) & ~held
            self._own["bed"][env] = torch.from_numpy(heights - self.ground.thickness(particles["position"][grounded]))
            self._own["impulse"][env], self._own["first_fill"][env] = 0.0, self._volume(env, held)

    def stepper(self, *then: Work) -> Callable[[], None]:
        afterwards, actions, stride = self.launcher(*then), shared(self.actions), self._stride

        def step() -> None:
            for env in self.wanted.nonzero()[:, 0].tolist():
                for first in range(0, self.model.substeps, stride):
                    self._launch(arm.open_valves, env, self.model, self.world, actions, first, first + stride)
                    self._own["impulse"][env] = torch.from_numpy(impulse := self._solve(env))
                    self._launch(arm.move, env, self._coarse, self.world, wp.vec3(*impulse))
                for name in _SUMS:
                    self.states[f"totals.{name}"][env] *= stride
                self._read(env)
            afterwards()

        return step

    def _solve(self, env: int) -> Array:
        """Move the particles, and return their impulse on the bucket."""
        particles, at, free = self._particles[env], self._placement(env), self._motion(env, np.zeros(3)).velocity
        if not np.isfinite([*free, at.origin]).all():
            return np.zeros(3)  # the task ends this episode
        ground = self.ground
        if not (woken := awake(particles, ground.tool, at, free, self._dt, ground.voxel, ground.length)):
            return np.zeros(3)
        rows, is_fixed = woken
        friction = float(self.states["soil.tool_friction_angle"][env])

        def soil(given: Array, motion: Motion) -> Solved:
            velocity, mobility = motion.under(np.zeros(3)), motion.mobility * self._width
            solved = self._slab.solve(given, is_fixed, at, velocity, mobility, friction, self._dt)
            return solved._replace(impulse=solved.impulse * self._width)

        guess = self._own["impulse"][env].numpy().copy()
        solved = solve_together(lambda push: self._motion(env, push), soil, particles[rows], guess, ground.length)
        particles[rows] = solved.particles
        self._own["solves"][env] += torch.tensor([1, not solved.converged])
        self.states["unsolved_substeps"][env] += 0 if solved.converged else self._stride
        return solved.impulse

    def _read(self, env: int) -> None:
        """Bring the map, the fill and the volumes up to date. Spilled soil was in the bucket once, and is not now."""
        if not np.isfinite((at := self._placement(env)).origin):
            return
        particles = self._particles[env]
        grounded, held = self.ground.sort(particles, at)
        particles["was_held"] |= held
        thickness = self.ground.thickness(particles["position"][grounded])
        self.heights[env, 0] = self._own["bed"][env] + torch.from_numpy(thickness)
        fill, ever = self._volume(env, held), self._volume(env, particles["was_held"] != 0)
        self.states["fill"][env], self.states["spilled_volume"][env] = fill, ever - fill
        self.states["cut_volume"][env] = ever - self._own["first_fill"][env]

    def _volume(self, env: int, chosen: Array) -> float:
        """[m³] as firm ground of the same weight."""
        weight = self._particles[env]["unit_weight"][chosen].sum(dtype=float) * self.ground.spacing**2 * self._width
        return float(weight) / float(self.states["soil.unit_weight"][env])

    def _motion(self, env: int, impulse: Array) -> Motion:
        self._launch(arm.respond, env, self._coarse, self.world, wp.vec3(*impulse), self._response.warp)
        response = self._response.numpy()[0]
        return Motion(impulse, response["velocity"].astype(float), response["mobility"].astype(float))

    def _placement(self, env: int) -> Placement:
        self._motion(env, np.zeros(3))
        return Placement(*(complex(*self._response[name][0].tolist()) for name in ("edge", "bucket_axis")))

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        wp.launch(kernel, 1, arguments, device=self.device)
