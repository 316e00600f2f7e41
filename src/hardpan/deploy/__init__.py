"""From a checkpoint to files that a robot can run."""
