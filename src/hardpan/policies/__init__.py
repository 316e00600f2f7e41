"""Whatever can act in an env: checkpoints, scripts and plain functions."""
