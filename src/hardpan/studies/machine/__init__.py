"""A user's own machine: from a maker's sheet or a URDF to a machine file."""
