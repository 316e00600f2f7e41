"""Studies that are built from many rollouts."""
