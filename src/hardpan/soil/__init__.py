"""Soil forces and the sampling of soil presets."""

from hardpan.soil.cutting import cutting_force
from hardpan.soil.wedge_torch import CuttingForce

__all__ = ["CuttingForce", "cutting_force"]
