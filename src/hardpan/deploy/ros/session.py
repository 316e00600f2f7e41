"""One rclpy node in a context of its own. This file holds all that Hardpan knows of rclpy."""

import array
import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any, Literal

import numpy as np

from hardpan.deploy.ros.messages import Message, topic_types
from hardpan.deploy.ros.options import RosNames
from hardpan.errors import HardpanError

Delivery = Literal["reliable", "best_effort", "latched", "every"]

TRIGGER = "std_srvs/srv/Trigger"
_LAST_WORDS = 1.0  # [s] that a closing node waits for its last messages to arrive


def import_ros(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HardpanError(
            f"This needs ROS 2's '{module.partition('.')[0]}' ({error}). Source your ROS 2 installation's setup.bash, "
            "and run Hardpan on the Python that it was built for. Only mode=parity bag=PATH works without."
        ) from error


@functools.cache
def ros_type(kind: str) -> Any:
    module, _, name = kind.replace("/", ".").rpartition(".")
    return getattr(import_ros(module), name)


def require_ros(names: RosNames) -> None:
    """Before anything that takes time."""
    import_ros("rclpy")
    for kind in (*topic_types(names).values(), TRIGGER):
        ros_type(kind)


def make_for_ros(kind: str, /, **fields: Any) -> Message:
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = array.array(value.dtype.char, value.tobytes())
    if "level" in fields:  # a `byte`, which rclpy alone holds as bytes
        fields["level"] = bytes([fields["level"]])
    return ros_type(kind)(**fields)


class Session:
    """Topics and services go by their keys under `ros.topics`. Callbacks run inside `spin`."""

    def __init__(self, node: Any, executor: Any, names: RosNames) -> None:
        self.node, self._executor, self._names = node, executor, names
        self.publishers: dict[str, Any] = {}

    def advertise(self, key: str, delivery: Delivery = "reliable") -> None:
        self.publishers[key] = self.node.create_publisher(*self._topic(key), _quality(delivery))

    def publish(self, key: str, message: Message) -> None:
        self.publishers[key].publish(message)

    def subscribe(self, key: str, take: Callable[[Any], object], delivery: Delivery, raw: bool = False) -> None:
        self.node.create_subscription(*self._topic(key), take, _quality(delivery), raw=raw)

    def serve(self, key: str, do: Callable[[], object]) -> None:
        def respond(_: Message, response: Message) -> Message:
            do()
            response.success, response.message = True, f"{self._names.topic('status')} tells what comes of it."
            return response

        self.node.create_service(ros_type(TRIGGER), self._names.topic(key), respond)

    def client(self, key: str) -> Any:
        return self.node.create_client(ros_type(TRIGGER), self._names.topic(key))

    def spin(self, seconds: float) -> None:
        """Until one callback has run, or this time has passed."""
        self._executor.spin_once(timeout_sec=max(seconds, 0.0))

    def _topic(self, key: str) -> tuple[Any, str]:
        return ros_type(topic_types(self._names)[key]), self._names.topic(key)


def _quality(delivery: Delivery) -> Any:
    qos = import_ros("rclpy.qos")
    if delivery == "best_effort":
        return qos.qos_profile_sensor_data
    if delivery == "latched":
        return qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
    return qos.QoSProfile(depth=10_000 if delivery == "every" else 100)


@contextmanager
def ros_session(name: str, names: RosNames) -> Iterator[Session]:
    """Signals are left to the caller: rclpy's own handler would shut down before a last command could be sent."""
    rclpy, context = import_ros("rclpy"), import_ros("rclpy.context").Context()
    rclpy.init(args=[], context=context, signal_handler_options=import_ros("rclpy.signals").SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(context.shutdown)
        node = rclpy.create_node(name, context=context, namespace=names.namespace, start_parameter_services=False)
        stack.callback(node.destroy_node)
        executor = import_ros("rclpy.executors").SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        session = Session(node, executor, names)
        try:
            yield session
        finally:
            if commands := session.publishers.get("commands"):
                commands.wait_for_all_acked(import_ros("rclpy.duration").Duration(seconds=_LAST_WORDS))
