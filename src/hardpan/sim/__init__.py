"""The simulator: state, contact and the step."""
