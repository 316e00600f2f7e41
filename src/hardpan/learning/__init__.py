"""Training: the run from start to end, its iterations, and PPO."""
