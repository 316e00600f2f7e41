"""Commands that are worth logging. Every move is followed by its return, within a part of each joint's range."""

import math
from typing import NamedTuple

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.schema.base import Range
from hardpan.config.schema.machine import DIRECTIONS, BoundedDrive, MachineConfig

STEP = 0.05  # [s] between rows
_LEVELS = (0.04, 0.08, 0.12, 0.16, 0.22, 0.3, 0.4, 0.5, 0.75, 1.0, 1.0)
_LONGEST_MOVE, _REST = 1.5, 1.2  # [s]
_TRAVEL = 0.4  # of a joint's room. The rest is for speeds that differ from the machine file's
_SWING_ROOM = (-2.0, 2.0)  # [rad] a cabin takes a while to gather speed
_CLEARANCE = 0.1  # of the stick and bucket's length, between the ground and their lowest point


class CommandSequence(NamedTuple):
    start: dict[str, float]  # [rad or m] each joint's position
    commands: Values  # a row for each `STEP`, and a column for each joint


def command_sequence(machine: MachineConfig) -> CommandSequence:
    """A staircase for each joint alone, then moves together, which show the pump's flow."""
    joints = list(machine.joints.by_name)
    low, high = np.transpose([_room(machine, joint) for joint in joints])
    travel = _TRAVEL * (high - low)
    speeds = np.array([[machine.top_speed(joint, way) for joint in joints] for way in DIRECTIONS])
    flow = np.mean(machine.hydraulics.pump.flow) if machine.hydraulics.pump else math.inf
    rest, offsets = np.zeros((round(_REST / STEP), len(joints))), np.zeros(len(joints))
    rows = [rest]

    def move(group: list[int], command: float, goals: Values) -> None:
        """Until the first joint of the group is at its goal."""
        rates = command * speeds[int(command < 0), group] * min(1, flow / (abs(command) * len(group)))
        steps = max(0, round(np.min((goals - offsets)[group] / rates) / STEP))
        offsets[group] += steps * STEP * rates
        rows.extend([np.tile(command * np.isin(range(len(joints)), group), (steps, 1)), rest])

    home = np.zeros(len(joints))
    for joint in range(len(joints)):
        for level in _LEVELS:
            move([joint], level, np.minimum(travel, level * speeds.min(axis=0) * _LONGEST_MOVE))
            move([joint], -level, home)
    # Out together and back in turn, and then the other way round, so that an error in the flow cancels.
    for group in ([1, 2], list(range(1, len(joints)))):
        move(group, 1, travel)
        furthest = offsets.copy()
        for command, goals in ((-1, home), (1, furthest)):
            for joint in group:
                move([joint], command, goals)
        move(group, -1, home)
        for joint in group:
            move([joint], -1, home)
    start = ((low + high - travel) / 2).round(2).tolist()
    return CommandSequence(dict(zip(joints, start, strict=True)), np.concatenate([*rows, rest]))


def _room(machine: MachineConfig, joint: str) -> Range:
    """The boom stays so high that the stick and the bucket clear the ground, even when they hang straight down."""
    drive = machine.joints.by_name[joint]
    if not isinstance(drive, BoundedDrive):
        return _SWING_ROOM
    if joint != "J_BOOM":
        return drive.range
    (low, high), hanging = drive.range, (1 + _CLEARANCE) * (machine.arm_length - machine.boom.length)
    lowest = -math.asin(np.clip((hanging - machine.boom_pivot[1]) / machine.boom.length, -1, 1))
    return low, float(np.clip(lowest, low + (high - low) / 5, high))
