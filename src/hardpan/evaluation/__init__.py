"""Contracts, recorded rollouts and the judge."""
