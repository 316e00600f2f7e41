"""One run of a machine, from a bag of its joint states and velocity commands."""

from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.schema.machine import MachineConfig
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.ros.bags import read_bag
from hardpan.deploy.ros.messages import SECOND, names_on_topics, read_joint_state, stamp_of
from hardpan.deploy.ros.options import RosNames
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.studies.identify.logs import FASTEST_JOINT, JITTER, NAMES, SLOWEST_RATE, Log, Series, brisk_speed

_FIELDS = {"commands": "velocity", "joint_states": "position"}
_SAME_CLOCK = 1.0  # [s] by which two topics' stamps may differ in how far they lie behind the recorder's time
_FAR_BEYOND = 1.5  # of the top speed, which is itself only a guess until it is fitted

Columns = dict[tuple[str, str], Values]  # by topic key and joint: a row for each of stamp, recorder's time and value


def read_bag_log(path: Path, machine: MachineConfig, names: RosNames) -> Log:
    conventions = Conventions(machine)
    renamed = names_on_topics(conventions, names)
    on_topics = {ours: renamed[joint.name] for ours, joint in conventions.joints.items()}
    columns, listed = _columns(path, names, on_topics)
    joints = [joint for joint in on_topics if all((key, joint) in columns for key in _FIELDS)]
    if not joints:
        held = (f"{names.topic(key)} has a {_FIELDS[key]} for: {', '.join(listed[key]) or 'none'}." for key in _FIELDS)
        raise HardpanError(
            f"{path}: none of {', '.join(on_topics.values())} has both commands and positions. {' '.join(held)} "
            "Name the joints as in ros.joints.J_BOOM=NAME."
        )
    for joint in (joint for joint in on_topics if joint not in joints):
        warn(f"{path}: '{on_topics[joint]}' lacks commands or positions, so the {NAMES[joint]} is not read.")
    columns = {(key, joint): rows for (key, joint), rows in columns.items() if joint in joints}

    log, clock = Log(path, {}, {}), _clock(path, columns)
    origin = min(rows[clock].min() for rows in columns.values())
    for (key, joint), rows in columns.items():
        where, robots = f"{path}: '{on_topics[joint]}' on {names.topic(key)}", conventions.joints[joint]
        if np.diff(rows[clock]).min() < -JITTER:
            raise HardpanError(f"{where} has stamps that go back. Keep each run in a bag of its own.")
        time, kept = np.unique(rows[clock] - origin, return_index=True)
        if len(time) < 10 or np.median(np.diff(time)) > 1 / SLOWEST_RATE:
            raise HardpanError(f"{where} has too few messages: a log needs {SLOWEST_RATE} a second, and 10 in all.")
        values = robots.sign * rows[2, kept]
        if key == "commands":
            log.commands[joint] = Series(time, _shares(values, machine, joint, where))
        else:
            log.positions[joint] = Series(time, robots.zero + _unwrapped(time, values, joint, where))
    return log


def _columns(path: Path, names: RosNames, on_topics: dict[str, str]) -> tuple[Columns, dict[str, dict[str, None]]]:
    """Also the names that each topic gives values for."""
    found: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
    listed: dict[str, dict[str, None]] = {key: {} for key in _FIELDS}
    for key, logged, message in read_bag(path, names, _FIELDS):
        listed[key] |= dict.fromkeys(message.name if len(getattr(message, _FIELDS[key])) else ())
        for joint, value in getattr(read_joint_state(message, on_topics), _FIELDS[key]).items():
            if np.isfinite(value):
                found[key, joint].extend([stamp_of(message) / SECOND, logged / SECOND, value])
    return {key: np.reshape(values, (-1, 3)).T for key, values in found.items() if len(values) > 3}, listed


def _clock(path: Path, columns: Columns) -> int:
    """The row of times to go by. Stamps are exact, but a delay between two clocks would be fitted as the valves'."""
    behind = [np.median(logged - stamps) for stamps, logged, _ in columns.values()]
    if all(rows[0].any() for rows in columns.values()) and np.ptp(behind) < _SAME_CLOCK:
        return 0
    warn(f"{path}: the stamps are missing or on different clocks, so the times of recording are used instead.")
    return 1


def _shares(velocities: Values, machine: MachineConfig, joint: str, where: str) -> Values:
    speeds = np.where(velocities > 0, machine.top_speed(joint, "positive"), machine.top_speed(joint, "negative"))
    shares: Values = velocities / speeds
    if (most := np.abs(shares).max()) > 1.05:
        text = f"{where} is commanded {most:.3g} times the top speed of {machine.name}"
        if most > _FAR_BEYOND:
            raise HardpanError(f"{text}. Commands must be in rad/s or m/s. If they are, raise the machine's speed.")
        warn(f"{text}. All beyond it counts as a full command.")
    return shares.clip(-1, 1)


def _unwrapped(time: Values, positions: Values, joint: str, where: str) -> Values:
    if joint != "J_TELE" and np.abs(positions).max() < 7:
        positions = np.unwrap(positions)
    if (speed := brisk_speed(time, positions)) > FASTEST_JOINT:
        raise HardpanError(f"{where} moves by up to {speed:.3g} a second. Positions must be in rad or m.")
    return positions
