"""Between the robot's joint names, signs, zeros and units, and Hardpan's. It needs neither torch nor Warp.

The robot's side is a mapping by joint name. Hardpan's is a vector in the order of `JOINTS`, zero for an absent joint.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS, MachineConfig, UrdfJoint
from hardpan.errors import HardpanError


class Conventions:
    """Hardpan's position is `zero` + `sign` × the robot's. Velocities and efforts take the sign alone."""

    def __init__(self, machine: MachineConfig) -> None:
        drives = machine.joints.by_name
        self.joints = {ours: drive.urdf or UrdfJoint(name=ours, sign=1, zero=0) for ours, drive in drives.items()}
        self.names = tuple(joint.name for joint in self.joints.values())  # the robot's, the turn first
        if len(set(self.names)) < len(self.names):
            raise HardpanError(f"machine.joints: two joints have the same urdf.name, among {', '.join(self.names)}.")
        self.slots = [JOINTS.index(ours) for ours in drives]
        self._sign, self._zero = np.array([(joint.sign, joint.zero) for joint in self.joints.values()], float).T
        self._speeds, self._effort_terms = np.ones((2, len(JOINTS))), np.ones((3, len(JOINTS)))
        self._speeds[:, self.slots] = [[machine.top_speed(ours, way) for ours in drives] for way in DIRECTIONS]
        self._effort_terms[:, self.slots] = np.transpose([drive.effort_polynomial() for drive in drives.values()])

    def positions_from_robot(self, positions: Mapping[str, float]) -> Values:
        q = self.velocities_from_robot(positions)
        q[self.slots] += self._zero
        return q

    def positions_to_robot(self, q: ArrayLike) -> dict[str, float]:
        return self._named(np.asarray(q, float)[self.slots] - self._zero)

    def velocities_from_robot(self, velocities: Mapping[str, float]) -> Values:
        qd = np.zeros(len(JOINTS))
        qd[self.slots] = self._sign * np.array([velocities[name] for name in self.names], float)
        return qd

    def velocities_to_robot(self, qd: ArrayLike) -> dict[str, float]:
        return self._named(np.asarray(qd, float)[self.slots])

    def action_from_robot(self, commands: Mapping[str, float]) -> Values:
        """From velocity commands to shares of the top speed in each one's direction, unclipped."""
        qd = self.velocities_from_robot(commands)
        return qd / np.where(qd > 0, *self._speeds)

    def action_to_robot(self, action: ArrayLike) -> dict[str, float]:
        shares = np.asarray(action, float)
        return self.velocities_to_robot(shares * np.where(shares > 0, *self._speeds))

    def effort_limits(self, q: ArrayLike) -> Values:
        """[N·m or N]"""
        (a, b, c), at = self._effort_terms, np.asarray(q, float)
        limits: Values = a + at * (b + at * c)
        return limits

    def _named(self, values: Values) -> dict[str, float]:
        return dict(zip(self.names, (self._sign * values + 0.0).tolist(), strict=True))  # adding 0 turns −0 into 0
