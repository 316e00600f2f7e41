"""Whether particles deserve trust: python -m benchmarks.particles [rest] [pile] [blade] [episode]

These are the figures of docs/particles.md. All four take about ten minutes of one core.
"""

import sys
import time

import numpy as np

import hardpan
from hardpan.soil import cutting_force
from tests.builders import slabs
from tests.builders.slabs import BLADE, DEFAULTS, SAND

SOILS = {
    "sand": SAND,
    "loam": SAND | {"cohesion": 15e3, "friction_angle": 0.5},
    "clay": SAND | {"cohesion": 30e3, "friction_angle": 0.0},
}
REFINED = {
    "default": {},
    "iterations × 2, tolerance / 2": {"iterations": 2 * DEFAULTS.iterations, "tolerance": DEFAULTS.tolerance / 2},
    "voxel / 2": {"voxel": BLADE["depth"] / 8},
}


def rest() -> None:
    """With every particle solved, ground 0.7 m deep settled at most 3 mm in a second, and 0.1 mm more in three."""
    for name, soil in SOILS.items():
        print(name, *(f"moves {1000 * slabs.creep(seconds, **soil):.1f} mm in {seconds} s;" for seconds in (1, 4)))


def pile() -> None:
    """Let down slowly from 60°, its flanks stood at 0.54, 0.63 and 0.74 rad after 4 s.

    They crept on to 0.43, 0.51 and 0.64 after 8 s. In a free collapse, momentum carried it out to 0.24, 0.33 and 0.43.
    """
    for angle in (0.45, 0.6, 0.75):
        slowly = [slabs.angle_of_repose(angle, 0.1, seconds) for seconds in (4, 8)]
        collapsed = slabs.angle_of_repose(angle, 0.1, 2, slowly=False)
        print(f"φ {angle}: slumps to {slowly[0]:.2f} in 4 s and {slowly[1]:.2f} in 8 s, collapses to {collapsed:.2f}")


def blade() -> None:
    """A cut 30 cm deep at a rake of 0.8 rad, with δ = 0.3 rad and γ = 18 kN/m³, on voxels of 7.5 cm.

    The draft is its mean over the travel from 7.5 to 37.5 cm. The manual extrapolates it to no voxel by taking the
    error to be proportional to the voxel. In cohesive soil that ends within 6% of the law, so the excess is the grid's.
    """
    for name, soil in SOILS.items():
        law = cutting_force(depth=BLADE["depth"], width=1, rake=BLADE["rake"], tool_friction_angle=0.3, **soil)
        print(f"{name}: the force law, which has no heap, gives {float(law.horizontal) / 1000:.2f} kN/m")
        forces = []
        for setting, options in REFINED.items():
            force, drawn = slabs.draft(soil, 1.0, **options)
            forces.append(force)
            unconverged = f"{drawn.unconverged} of {drawn.solves} solves unconverged"
            print(f"  {setting:30} {force / 1000:6.2f} kN/m {force / forces[0] - 1:+6.1%}  {unconverged}", flush=True)


def episode() -> None:
    """No particle is made or lost. In the median step, the map's loss equalled the fill to 0.5% of a bucket."""
    env = slabs.particle_env("+experiment=field", "soil=soft", "task.starts.partial_share=0")
    began = time.process_time()
    rows, lost = slabs.watch(env, hardpan.load_policy("bundled:field").for_env(env))
    missing = lost - rows["fill_ratio"] * env.cfg.machine.bucket.capacity
    print(
        f"{env.outcomes[rows['outcome'][-1]]} after {len(rows)} steps and {time.process_time() - began:.0f} CPU s. "
        f"The map lost {lost[-1]:.4f} m³. Of that, {1000 * np.median(missing):.2f} L (median step) and "
        f"{1000 * missing.max():.0f} L (worst step) were in flight, and not in the bucket."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rest, pile, blade, episode)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
