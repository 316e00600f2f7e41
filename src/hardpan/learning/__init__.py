"""Training, checkpoints and policies."""
