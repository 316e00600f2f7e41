"""An import path of release 1."""

from hardpan.viewing.trajectory import Trajectory, read_trajectory, write_trajectory

__all__ = ["Trajectory", "read_trajectory", "write_trajectory"]
