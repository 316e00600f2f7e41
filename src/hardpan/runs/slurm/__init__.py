"""Submitting commands to Slurm, and what a job does about its time limit."""
