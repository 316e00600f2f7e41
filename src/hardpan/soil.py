"""The force law, for use outside the simulator."""

from hardpan.sim.soil.cutting import cutting_force
from hardpan.sim.soil.wedge_torch import CuttingForce

__all__ = ["CuttingForce", "cutting_force"]
