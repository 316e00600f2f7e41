"""The controller node without its transport: messages in, messages out. A bag's replay runs the same code."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from hardpan.config import Config
from hardpan.deploy.command import Command
from hardpan.deploy.controller import Controller
from hardpan.deploy.export import export_policy
from hardpan.deploy.manifest import ONNX_FILE
from hardpan.deploy.ros import messages
from hardpan.deploy.ros.maps import read_ground
from hardpan.deploy.ros.messages import SECOND, JointValues, Make, Message, Publish, Status, stamp_of
from hardpan.deploy.ros.options import ControlOptions
from hardpan.errors import HardpanError
from hardpan.policies.loading import load_policy
from hardpan.policies.trained import TrainedPolicy

SILENCE = 1.5  # periods without a joint state, after which the command is zero
WATCH_INTERVAL = 0.1  # periods between two calls of `watch`, at most
_CLOSEST = 0.1  # periods between two commands, however fast the joint states come
_OLDEST_FILL = SECOND  # a payload scale may be slower than the joints' sensors


def exported(cfg: Config, reference: str, folder: Path) -> Path:
    """The .onnx file that the reference names, or else one that is made in this folder."""
    if reference.endswith(".onnx"):
        return Path(reference).expanduser().absolute()
    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    if not isinstance(policy, TrainedPolicy):
        raise HardpanError(f"policy: {reference} cannot be exported. Give an .onnx file, a run or bundled:NAME.")
    return export_policy(policy, cfg, folder).folder / ONNX_FILE


def load_controller(cfg: Config, options: ControlOptions) -> Controller:
    assert options.policy is not None
    with TemporaryDirectory() as folder:
        return Controller(exported(cfg, options.policy, Path(folder)), options.depth_margin, options.timeout)


class ControlLoop:
    """Each joint state is answered by a command and a status that carry its stamp.

    In lockstep, the answer waits for the ground of the same stamp. `steady` is a clock [s] that never stands still.
    """

    def __init__(
        self,
        controller: Controller,
        options: ControlOptions,
        make: Make,
        publish: Publish,
        lockstep: bool = False,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self.controller, self._names, self._bearing = controller, options.ros, options.bearing
        self._make, self._publish, self._lockstep, self._steady = make, publish, lockstep, steady
        self._renamed = messages.names_on_topics(controller.conventions, options.ros)
        self._joints, self._stamps = JointValues({}, {}, {}), dict[str, int]()
        self._others: list[str] = []  # the names in the latest message without any of ours
        self._ground: Message = None
        self._is_read, self._ground_problem = True, ""
        self._stamp, self._steps = 0, 0
        self._time: int | None = None  # of the latest answer
        self._answer: tuple[Command, Status] | None = None
        self._unanswered = 0  # the stamp that waits for its ground
        self._heard = self._warned = steady()

    def start(self) -> None:
        if self.controller.command.state != "digging":
            self._steps = 0
        self.controller.start()

    def stop(self) -> None:
        command = self.controller.stop()
        self._answer = command, self._status(command)
        self._send(*self._answer)

    def on_ground(self, message: Message) -> None:
        self._ground, self._is_read = message, False
        if self._unanswered and self._unanswered == stamp_of(message):
            self._reply(self._unanswered, self._unanswered)

    def on_joints(self, message: Message, now: int) -> None:
        """`now` [ns] is on the clock of the stamps. A simulator's `/clock` may come after the joints that it times."""
        stamp = stamp_of(message) or now
        if not self.take_joints(message, stamp):
            return
        if not self._lockstep:
            self._reply(max(now, stamp), stamp)
        elif self._answer and stamp == self._time:  # the sim asks again
            self._send(*self._answer)
        elif self._ground is not None and stamp_of(self._ground) == stamp:
            self._reply(stamp, stamp)
        else:
            self._unanswered = stamp

    def take_joints(self, message: Message, stamp: int) -> bool:
        """Whether it holds any of the machine's joints. Several publishers may share the topic, each with some."""
        fill = self._names.fill
        given = messages.read_joint_state(message, self._renamed | {fill: fill})
        for joint in given.position:
            self._stamps[joint] = stamp
            for held, values in zip(self._joints, given, strict=True):
                held[joint] = values.get(joint, math.nan)
        if not (ours := bool(given.position.keys() - {fill})):
            self._others = list(message.name)
        return ours

    def step(self, now: int) -> tuple[Command, Status]:
        """On the newest of everything that has come."""
        controller, before = self.controller, self.controller.command
        if before.state == "digging":
            self._read_ground()
        joints = [joint for joint in controller.joints if joint in self._stamps]
        positions, velocities, efforts = ({joint: held[joint] for joint in joints} for held in self._joints)
        has_fill = now - self._stamps.get(self._names.fill, -math.inf) <= _OLDEST_FILL
        measured = {
            # ros2_control publishes NaN for what a joint has no sensor for.
            "velocities": velocities if all(map(math.isfinite, velocities.values())) else None,
            "efforts": efforts if all(map(math.isfinite, efforts.values())) else None,
        }
        fill = self._joints.position[self._names.fill] if has_fill else None
        oldest = min((self._stamps[joint] for joint in joints), default=now)
        command = controller.step(now / SECOND, positions, **measured, fill=fill, stamp=oldest / SECOND)

        status = self._status(command) | {"time": str(now), "joints_stamp": str(oldest)}
        status["estimated"] = " ".join(name for name, value in (measured | {"fill": fill}).items() if value is None)
        if self._ground is not None:
            status["ground_stamp"] = str(stamp_of(self._ground))
        if command.reason == "joint_out_of_range" and before.state == "digging":  # there is no observation to show it
            status["positions"] = " ".join(map(str, controller.conventions.positions_from_robot(positions)))
        if command is not before and command.observation is not None:
            action = () if command.action is None else command.action
            status |= {"step": str(self._steps)} | messages.policy_values(controller.terms, command.observation, action)
            self._steps += 1
        return command, status

    def watch(self) -> None:
        """Command zero when the joint states have stopped, and go on saying so once in each period."""
        now, period = self._steady(), self.controller.period
        if now - self._heard < SILENCE * period or now - self._warned < period:
            return
        self._warned, topic = now, self._names.topic("joint_states")
        sentence = f"No joint state on {topic} for {now - self._heard:.2f} s."
        if not self._stamps:
            sentence = f"No joint state on {topic} has named any of {', '.join(self._renamed.values())}."
            sentence += f" The last one has {', '.join(self._others)}. See ros.joints." if self._others else ""
        if self._lockstep:  # the sim's time stands still, so the scoop can go on when it does
            command = self.controller.command
            status = {"state": "paused", "reason": "silent_input", "sentence": sentence}
        else:
            command = self.controller.fail("silent_input", sentence)
            status = self._status(command) | ({} if command.state == "fault" else {"sentence": sentence})
        self._send(Command(dict.fromkeys(command.velocities, 0.0), command.state, command.reason), status)

    def _read_ground(self) -> None:
        if not self._is_read:
            self._is_read, self._ground_problem = True, ""
            try:
                self.controller.set_ground(read_ground(self._ground, self._names), self._bearing)
            except HardpanError as error:
                self._ground_problem = str(error)
        if self._ground_problem:
            self.controller.fail("bad_ground", self._ground_problem)

    def _reply(self, now: int, stamp: int) -> None:
        if self._time is not None and 0 <= now - self._time < _CLOSEST * self.controller.period * SECOND:
            return
        self._time, self._stamp, self._unanswered = now, stamp, 0
        self._answer = self.step(now)
        self._send(*self._answer)
        self._heard = self._steady()

    @staticmethod
    def _status(command: Command) -> Status:
        return {"state": command.state, "reason": str(command.reason), "sentence": command.reason.sentence}

    def _send(self, command: Command, status: Status) -> None:
        if self._time is not None:  # until then there is no robot to command
            values = JointValues({}, command.velocities, {})
            self._publish("commands", messages.joint_state(self._make, self._stamp, values, self._renamed))
        self._publish("status", messages.status_message(self._make, self._stamp, "hardpan_controller", status))
