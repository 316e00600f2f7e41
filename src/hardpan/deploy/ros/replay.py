"""A bag as a stream of steps: what the controller was given, and what it and the simulator said."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hardpan.deploy.controller import Controller
from hardpan.deploy.ros.bags import Record, make_for_bag, read_bag
from hardpan.deploy.ros.loop import ControlLoop
from hardpan.deploy.ros.messages import SECOND, Status, names_on_topics, read_joint_state, read_status, stamp_of
from hardpan.deploy.ros.options import ParityOptions
from hardpan.errors import HardpanError
from hardpan.output import warn

_NEEDED, _OPTIONAL = ("joint_states", "ground", "commands"), ("status", "sim_status")
_WINDOW = SECOND  # within which the recorder has received all that belongs to a command
_DISORDER = 0.5  # periods by which a recorder may receive a command before its cause


@dataclass(frozen=True)
class Step:
    """One command. Velocities are by the robot's joint names, and a status that the bag lacks is empty."""

    stamp: int
    velocities: dict[str, float]
    status: Status
    sim_status: Status
    inputs: list[Record]  # joint states and ground that had arrived since the command before
    digging: bool  # without a status: whether it moves a joint
    begins: bool  # to dig


def _stamp(record: Record) -> int:
    return stamp_of(record.message) or record.logged


def recorded_steps(path: Path, controller: Controller, options: ParityOptions) -> Iterator[Step]:
    """It holds only the last second or two of messages, however long the bag is."""
    renamed = names_on_topics(controller.conventions, options.ros)
    queues = {key: deque[Record]() for key in (*_NEEDED, *_OPTIONAL)}
    commands, previous = queues["commands"], None
    was_digging = False

    def status_at(key: str, stamp: int) -> Status:
        return next((read_status(one.message) for one in queues[key] if _stamp(one) == stamp), {})

    def arrived(key: str, used: int, by: float) -> Iterator[Record]:
        """Up to the message with the stamp `used`. Where there is none, up to the last one before it."""
        queue = queues[key]
        in_time = [_stamp(one) for one in queue if one.logged <= by]
        earlier = max((place + 1 for place, stamp in enumerate(in_time) if stamp < used), default=0)
        return (queue.popleft() for _ in range(in_time.index(used) + 1 if used in in_time else earlier))

    def steps_until(logged: float) -> Iterator[Step]:
        nonlocal previous, was_digging
        while commands and commands[0].logged <= logged:
            command = commands.popleft()
            if (stamp := _stamp(command)) == previous:  # a watchdog's zero, or an answer that was asked for again
                continue
            previous, status = stamp, status_at("status", stamp)
            velocities = read_joint_state(command.message, renamed).velocity
            if not velocities:
                raise HardpanError(
                    f"{path}: a command has no velocity for any of {', '.join(renamed.values())}. It names "
                    f"{', '.join(command.message.name) or 'no joint'}. See ros.joints."
                )
            by = command.logged + _DISORDER * controller.period * SECOND
            ground = arrived("ground", int(status.get("ground_stamp", 0)) or stamp, by)
            inputs = [*ground, *arrived("joint_states", stamp, by)]
            digging = status["state"] == "digging" if "state" in status else any(velocities.values())
            begins, was_digging = digging and (not was_digging or status.get("step") == "0"), digging
            velocities = dict.fromkeys(renamed, 0.0) | velocities
            yield Step(stamp, velocities, status, status_at("sim_status", stamp), inputs, digging, begins)

    for record in read_bag(path, options.ros, _NEEDED, _OPTIONAL):
        yield from steps_until(record.logged - _WINDOW)
        (queue := queues[record.key]).append(record)
        # The newest of the old stays: a latched map may be hours old.
        while record.key != "commands" and len(queue) > 1 and queue[1].logged < record.logged - 2 * _WINDOW:
            queue.popleft()
    yield from steps_until(float("inf"))


def replayed(steps: Iterator[Step], controller: Controller, options: ParityOptions) -> Iterator[tuple[Step, Step]]:
    """Each recorded step in which the controller dug, and what this controller makes of its inputs."""
    loop, follows = ControlLoop(controller, options, make_for_bag, lambda key, message: None), False
    for step in steps:
        for record in step.inputs:
            if record.key == "ground":
                loop.on_ground(record.message)
            else:
                loop.take_joints(record.message, _stamp(record))
        begins = step.begins and (bool(step.status) or not follows)
        if begins:
            if not (follows := not step.status or step.status.get("step") == "0"):
                warn(f"The scoop at {step.stamp / SECOND:.3f} s began before the recording, so it is left out.")
            controller.stop()
            loop.start()
        if follows and (step.digging or not step.status):
            command, status = loop.step(int(step.status.get("time", step.stamp)))
            # Without a status, zeros end the scoop, unless the shield holds this controller still as well.
            follows = step.digging or (command.state == "digging" and not any(command.velocities.values()))
            if follows:
                yield step, replace(step, velocities=command.velocities, status=status, begins=begins)
