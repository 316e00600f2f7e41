"""The soil's laws, for use outside the simulator."""

from hardpan.sim.soil.cutting import cutting_force
from hardpan.sim.soil.wedge_torch import CuttingForce
from hardpan.sim.soil_bin import blade_test, plate_test

__all__ = ["CuttingForce", "blade_test", "cutting_force", "plate_test"]
