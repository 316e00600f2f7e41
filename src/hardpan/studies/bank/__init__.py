"""Terrain banks: collecting them, verifying them, and asking how a policy fares on one."""
