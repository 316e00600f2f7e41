"""Bags without ROS: of both nodes wired together in this process, and copies of one with something changed."""

from contextlib import closing
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from hardpan.deploy.ros.bags import make_for_bag, type_store
from hardpan.deploy.ros.loop import ControlLoop
from hardpan.deploy.ros.messages import JOINT_STATE, SECOND, stamp_of, topic_types
from hardpan.deploy.ros.robot import SimulatedRobot

FORMATS = ("mcap", "sqlite", "ros1")


class Wired:
    """The sim and the controller in lockstep. Each message goes through its serialized form, and into `records`."""

    def __init__(self, cfg, policy, controller):
        self.names, self.records = cfg.options.ros, []
        self.robot = SimulatedRobot(cfg, policy, self.names, make_for_bag, self._deliver)
        self.loop = ControlLoop(controller, cfg.options, make_for_bag, self._deliver, lockstep=True)

    def tamper(self, key, message):
        """A test may change a message on its way."""

    def _deliver(self, key, message):
        kind, store = topic_types(self.names)[key], type_store()
        message = store.deserialize_cdr(store.serialize_cdr(message, kind), kind)
        self.tamper(key, message)
        self.records.append((key, stamp_of(message), message))
        if key == "joint_states":
            self.loop.on_joints(message, 0)
        elif key == "ground":
            self.loop.on_ground(message)
        elif key == "commands":
            self.robot.on_command(message)

    def tick(self):
        self.robot.show()
        self.robot.advance()

    def dig(self, episodes):
        for _ in range(episodes):
            self.tick()
            self.loop.start()
            self.tick()
            while self.robot.state != "waiting":
                self.tick()
        return self.records


def write_bag(path: Path, names, records, kind="mcap") -> Path:
    """`records` are (key, time of recording, message). ROS 1 takes joint states alone."""
    store, connections = type_store(), {}
    if kind == "ros1":
        path, store = path.with_suffix(".bag"), get_typestore(Stores.ROS1_NOETIC)
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
    writer.open()
    with closing(writer):
        for key, logged, message in records:
            if key not in connections:
                connections[key] = writer.add_connection(names.topic(key), message.__msgtype__, typestore=store)
            if kind == "ros1":
                header = store.types["std_msgs/msg/Header"](0, message.header.stamp, "")
                fields = message.name, message.position, message.velocity, message.effort
                data = store.serialize_ros1(store.types[JOINT_STATE](header, *fields), JOINT_STATE)
            else:
                data = store.serialize_cdr(message, message.__msgtype__)
            writer.write(connections[key], logged, data)
    return path


def joints(seconds, name, position=(), velocity=(), effort=()):
    stamp = round(seconds * SECOND)
    time = make_for_bag("builtin_interfaces/msg/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)
    arrays = {"position": position, "velocity": velocity, "effort": effort}
    header = make_for_bag("std_msgs/msg/Header", stamp=time, frame_id="")
    return make_for_bag(
        JOINT_STATE, header=header, name=list(name), **{key: np.array(one, float) for key, one in arrays.items()}
    )
