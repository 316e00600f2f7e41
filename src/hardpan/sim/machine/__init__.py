"""Kinematics, dynamics and hydraulics of the excavator."""
