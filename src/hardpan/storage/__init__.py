"""Versions, migrations and safe writes. Each format is defined beside the feature that it serves."""
