"""Metrics, statistics and diagnosis, as pure functions of stored records."""
