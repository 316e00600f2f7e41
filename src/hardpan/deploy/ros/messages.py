"""Joint states, commands and statuses as standard messages. The same functions serve rclpy's classes and a bag's.

A status has a sentence as its `message`, and values as text. The controller's are `state`, `reason`, `estimated` (the
quantities that were not measured), and `time`, `joints_stamp` and `ground_stamp` [ns]. The simulator's are `state`,
`episode`, `step` and `outcome`. Where a policy has run, both have `step`, `action` and `observation.TERM`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from hardpan.deploy.conventions import Conventions
from hardpan.deploy.ros.options import RosNames
from hardpan.errors import HardpanError

JOINT_STATE = "sensor_msgs/msg/JointState"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
CLOCK = "rosgraph_msgs/msg/Clock"
GROUND_TYPES = {"point_cloud": "sensor_msgs/msg/PointCloud2", "grid_map": "grid_map_msgs/msg/GridMap"}
OBSERVATION = "observation."  # before each term's name in a status
SECOND = 10**9  # stamps are whole nanoseconds, so that equal ones compare equal

Message = Any
Status = dict[str, str]  # a DiagnosticStatus's values, and its message as `sentence`
Publish = Callable[[str, Message], object]  # given a key under `ros.topics`


class Make(Protocol):
    """Builds a message from its type's name and all of its fields. Arrays of numbers are given as NumPy's."""

    def __call__(self, kind: str, /, **fields: Any) -> Message: ...


def topic_types(names: RosNames) -> dict[str, str]:
    """By their keys under `ros.topics`."""
    statuses = dict.fromkeys(("status", "sim_status"), DIAGNOSTICS)
    joints = dict.fromkeys(("joint_states", "commands"), JOINT_STATE)
    return {"clock": CLOCK, "ground": GROUND_TYPES[names.ground]} | joints | statuses


def time_message(make: Make, stamp: int) -> Message:
    return make("builtin_interfaces/msg/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)


def header(make: Make, stamp: int, frame: str = "") -> Message:
    return make("std_msgs/msg/Header", stamp=time_message(make, stamp), frame_id=frame)


def header_of(message: Message) -> Message:
    """ROS 1's GridMap keeps it under `info`."""
    return message.header if hasattr(message, "header") else message.info.header


def stamp_of(message: Message) -> int:
    """Zero for a message that its publisher did not stamp."""
    time = message.clock if hasattr(message, "clock") else header_of(message).stamp
    return int(time.sec) * SECOND + int(time.nanosec)


def names_on_topics(conventions: Conventions, names: RosNames) -> dict[str, str]:
    """From the names that `conventions` knows."""
    renamed = {joint.name: getattr(names.joints, ours) or joint.name for ours, joint in conventions.joints.items()}
    if len({*renamed.values(), names.fill}) <= len(renamed):
        raise HardpanError(f"ros.joints: two have the same name, among {', '.join([*renamed.values(), names.fill])}.")
    return renamed


class JointValues(NamedTuple):
    """Each by name. A JointState may leave any of them empty."""

    position: dict[str, float]
    velocity: dict[str, float]
    effort: dict[str, float]


def joint_state(make: Make, stamp: int, values: JointValues, renamed: Mapping[str, str]) -> Message:
    joints = list(values.position or values.velocity)
    arrays = {
        field: np.array([given.get(joint, 0.0) for joint in joints if given], np.float64)
        for field, given in values._asdict().items()
    }
    return make(JOINT_STATE, header=header(make, stamp), name=[renamed.get(one, one) for one in joints], **arrays)


def read_joint_state(message: Message, renamed: Mapping[str, str]) -> JointValues:
    """Of the joints in `renamed`, by its keys. An array that does not pair up with the names counts as empty."""
    listed = list(message.name)
    places = {joint: listed.index(name) for joint, name in renamed.items() if name in listed}
    return JointValues(
        *(
            {joint: float(array[place]) for joint, place in places.items()} if len(array) == len(listed) else {}
            for array in (message.position, message.velocity, message.effort)
        )
    )


def status_message(make: Make, stamp: int, node: str, values: Status) -> Message:
    sentence = (values := dict(values)).pop("sentence", "")
    pairs = [make("diagnostic_msgs/msg/KeyValue", key=key, value=value) for key, value in values.items()]
    level = 2 if values["state"] == "fault" else 0  # ERROR or OK
    status = make(
        "diagnostic_msgs/msg/DiagnosticStatus", level=level, name=node, message=sentence, hardware_id="", values=pairs
    )
    return make(DIAGNOSTICS, header=header(make, stamp), status=[status])


def read_status(message: Message) -> Status:
    return {
        key: value
        for status in message.status
        for key, value in [("sentence", status.message), *((pair.key, pair.value) for pair in status.values)]
    }


def policy_values(terms: Mapping[str, slice], observation: Iterable[float], action: Iterable[float]) -> Status:
    """What a policy saw and answered, for a status. A float32's shortest text reads back exactly."""
    seen = np.asarray(observation, np.float32).astype(str)
    values = {OBSERVATION + name: " ".join(seen[columns]) for name, columns in terms.items()}
    return values | {"action": " ".join(np.asarray(action, np.float32).astype(str))}
