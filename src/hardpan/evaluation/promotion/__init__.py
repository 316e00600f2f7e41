"""Which checkpoint is the team's best for each condition."""
