"""Soil forces, and the sampling of soil presets."""
