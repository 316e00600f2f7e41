"""Experiments on particles whose answers are known, for the tests and for benchmarks/particles.py."""

import numpy as np
import torch

import hardpan
from hardpan.config.arm import GRAVITY
from hardpan.config.schema.sim import SoilModelConfig
from hardpan.sim.particles.blade import draw_blade
from hardpan.sim.particles.soil import at_rest, laid_under
from hardpan.sim.particles.tool import Placement, Tool
from hardpan.sim.runtime import start_warp

DEFAULTS = SoilModelConfig(name="particles")
SAND = {"cohesion": 0.0, "adhesion": 0.0, "friction_angle": 0.6, "unit_weight": 18e3}
BLADE = {"depth": 0.3, "height": 0.6, "rake": 0.8}
PLATE = Tool(np.array([0, 0.8 + 0j]), np.array([0, 0.1 - 0.03j, 0.8 - 0.03j]))
FAR_AWAY, STILL, RIGID = Placement(50j, 1), np.zeros(3), np.zeros((3, 3))


def slab_of(voxel):
    from hardpan.sim.particles.slab import Slab

    start_warp()
    return Slab(PLATE, voxel, DEFAULTS.iterations, DEFAULTS.tolerance)


def bed(length, rows, voxel, **soil):
    """Rolling ground with its floor and walls, all of it to be solved."""
    x = voxel / 2 * (np.arange(round(2 * length / voxel)) + 0.5)
    particles = laid_under(x, 0.05 * np.sin(3 * x), rows, voxel / 2, **soil)
    floor = voxel * np.ceil(particles["position"].imag.reshape(len(x), rows)[:, -1].max() / voxel)
    inside = particles[particles["position"].imag > floor]
    return inside, lambda nodes: (np.abs(nodes.real - length / 2) > length / 2 - 1e-3) | (nodes.imag < floor + 1e-3)


def left_alone(particles, is_fixed, voxel, seconds, slowly=False):
    slab = slab_of(voxel)
    for _ in range(round(seconds / DEFAULTS.time_step)):
        particles = slab.solve(particles, is_fixed, FAR_AWAY, STILL, RIGID, 0.3, DEFAULTS.time_step).particles
        if slowly:
            particles["velocity"] = particles["velocity_gradient"] = 0
    return particles


def creep(seconds, **soil):
    """[m] the furthest that any particle of undisturbed ground moves."""
    before, is_fixed = bed(2.0, 14, 0.1, **soil)
    return np.abs(left_alone(before, is_fixed, 0.1, seconds)["position"] - before["position"]).max()


def angle_of_repose(friction_angle, voxel, seconds, slowly=True):
    """[rad] of the flanks of a pile that begins 1.2 m high and at 60°, between 20% and 80% of its height.

    `slowly` takes its momentum away after each solve, as if it were poured. A collapse runs out further.
    """
    x, z = np.meshgrid(voxel / 2 * (np.arange(-100, 100) + 0.5), voxel / 2 * (np.arange(100) + 0.5))
    depths = 1.2 - np.abs(x) * np.sqrt(3) - z
    pile = at_rest((x + 1j * z)[depths > 0], 0.0, **SAND | {"friction_angle": friction_angle})
    points = left_alone(pile, lambda nodes: nodes.imag < 1e-3, voxel, seconds, slowly)["position"]
    levels = np.linspace(0.2, 0.8, 7) * points.imag.max()
    widths = [np.ptp(points.real[points.imag > level]) for level in levels]
    return np.arctan(-2 / np.polyfit(levels, widths, 1)[0])


def draft(soil, depths=0.75, **options):
    """[N/m] the blade's mean horizontal force over half a depth of travel up to `depths`, and its `Draft`."""
    travel = BLADE["depth"] * np.arange(0.5, depths + 0.01, 0.25)
    drawn = draw_blade(
        travel, **BLADE, soil=soil | {"tool_friction_angle": 0.3}, options=DEFAULTS.model_copy(update=options)
    )
    return drawn.horizontal.mean(), drawn


def energy_of_a_thrown_plate(mass, speed, solves, **soil):
    """[J/m] of the soil and a weightless plate that is thrown into it, and the plate's speed, at each solve."""
    slab, dt, (particles, is_fixed) = slab_of(0.1), DEFAULTS.time_step, bed(2.0, 14, 0.1, **soil)
    at, velocity, mobility = (
        Placement(1.3 + 0.0j, np.exp(0.9j)),
        speed * np.array([-0.8, -0.6, 0.0]),
        np.diag([1, 1, 0]) / mass,
    )
    masses, energies, speeds = particles["unit_weight"].astype(float) / GRAVITY * slab.spacing**2, [], []
    for _ in range(solves):
        own = masses @ (GRAVITY * particles["position"].imag + np.abs(particles["velocity"]) ** 2 / 2)
        energies.append(own + mass * velocity @ velocity / 2)
        speeds.append(velocity @ [-0.8, -0.6, 0.0])
        particles, impulse, _ = slab.solve(particles, is_fixed, at, velocity, mobility, 0.3, dt)
        velocity = velocity + mobility @ impulse
        at = at._replace(origin=at.origin + dt * complex(*velocity[:2]))
    return np.array(energies), np.array(speeds)


def particle_env(*overrides, envs=1):
    fixed = ["soil_model=particles", f"num_envs={envs}", "task.starts.count=64", "task.starts.cache=false", "threads=1"]
    return hardpan.make_env(hardpan.load_config([*fixed, *overrides]), level=100)


def watch(env, act, steps=None):
    """Env 0's signals, and the volume [m³] that its map has lost, after each step of an episode."""
    observations, first, rows, lost = env.get_observations(), env.heights[0].clone(), [], []
    for _ in range(steps or env.max_episode_length):
        observations, _, done, _ = env.step(act(observations))
        rows.append((env.final_signals if done[0] else env.signals).numpy()[0])
        lost.append(float(torch.sum(first - (env.final_heights if done[0] else env.heights)[0])) * env.grid.cell_area)
        if done[0]:
            break
    return np.array(rows), np.array(lost)
