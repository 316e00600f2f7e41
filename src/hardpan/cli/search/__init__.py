"""Sweeps that choose their points from the scores so far."""
