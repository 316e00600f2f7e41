"""Height maps, targets and their generators."""
