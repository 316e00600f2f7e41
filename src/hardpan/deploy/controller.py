"""An exported policy on a machine: raw measurements in, joint velocity commands out. It is no safety system."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from hardpan.config.files import with_home
from hardpan.config.names import JOINTS
from hardpan.deploy.command import Command, Fault, Reason, State
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.golden import require_golden_terms
from hardpan.deploy.ground import HeightMap, on_strip
from hardpan.deploy.inputs import ByJoint, Inputs, wrapped
from hardpan.deploy.manifest import ONNX_FILE
from hardpan.deploy.onnx_policy import OnnxPolicy
from hardpan.deploy.perceiver import Joints, Perceiver
from hardpan.deploy.shield import Shield
from hardpan.errors import HardpanError
from hardpan.output import warn

_EARLY = 0.25  # of a period, by which a call may come too soon and still be the next step
_SAME_HEADING = 0.01  # [rad] a sensor's error does not move the strip of a planar task
# Depth is the shield's to limit, and effort the relief valves'. A sensor's error alone would pass the latter.
_NOT_FAULTS = ("depth_overshoot", "torque_limits")


class Controller:
    """Digs one scoop for each `start`. A fault holds until the next one: nothing moves again by itself.

    `depth_margin` [m] is how far the edge may go below the target; by default the task's `max_overshoot`.
    `timeout` [s] is how old a measurement may be; by default one period.
    `send` is given every command, and so the zeros on `stop` and on leaving a `with` block.
    """

    def __init__(
        self,
        export: str | Path,
        depth_margin: float | None = None,
        timeout: float | None = None,
        send: Callable[[Command], object] | None = None,
    ) -> None:
        path = with_home(str(export)).absolute()
        if (path := path / ONNX_FILE if path.is_dir() else path).suffix != ".onnx":
            raise HardpanError(f"{export} is no export. Give the {ONNX_FILE} that mode=export writes, or its folder.")
        self.policy = OnnxPolicy(path)
        self.config, self.manifest, self._send = self.policy.config, self.policy.manifest, send
        cfg, self.period = self.config, self.manifest.control_period
        self.depth_margin = cfg.task.rules.max_overshoot if depth_margin is None else depth_margin
        self.timeout = self.period if timeout is None else timeout
        if not self.depth_margin >= 0:
            raise HardpanError(f"depth_margin: must be 0 m or more, not {depth_margin}. inf turns the shield off.")
        if not 0 < self.timeout <= 10:
            raise HardpanError(f"timeout: must be above 0 and at most 10 s, not {timeout}.")

        self.conventions = Conventions(cfg.machine)
        self.joints = self.conventions.names  # all of them: a planar task reads the turn too, and holds it still
        self._driven = [JOINTS.index(joint) for joint in cfg.joints]
        self._perceiver = Perceiver(cfg)
        require_golden_terms(self._perceiver, self.conventions, self.manifest.golden)
        self.terms = {term.name: slice(term.offset, term.offset + term.size) for term in self._perceiver.terms}
        self._ground: HeightMap | None = None
        self._wants_efforts = any(name.endswith("_torque") for name in self.terms)
        self.command = self._zero("disabled", Reason("not_started", "The controller has not been started."))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def fill(self) -> float:
        """The share of the bucket's capacity that the latest step measured or estimated."""
        return float(self._perceiver.signals["fill_ratio"])

    def set_ground(self, ground: HeightMap, bearing: float = 0.0) -> None:
        """`bearing` [rad] is the direction of the strip to dig, in the base frame. A scoop keeps the one it began with.

        A planar task digs wherever the cabin points. A policy that was trained on one scan keeps the scoop's first
        surface, and takes only the target from later maps.
        """
        if not isinstance(ground, HeightMap) or not math.isfinite(bearing):
            raise HardpanError("set_ground takes a hardpan.HeightMap and a finite bearing.")
        self._ground, self._bearing = ground, bearing

    def start(self, fill: float = 0.0) -> None:
        """Begin a scoop at the next step, unless one is under way. `fill` is where an estimate of it begins."""
        if not 0 <= fill <= 1:
            raise HardpanError(f"fill: must be a share of the bucket's capacity, from 0 to 1, not {fill}.")
        if self.command.state == "digging":
            return
        self._inputs = Inputs(self.config.machine, self.conventions, self.period, self.timeout)
        self._memory = np.zeros((1, self.manifest.inputs.get("memory", 0)), np.float32)
        self._first_fill = fill
        self._due: float | None = None
        self._shield = Shield(self.config, self.depth_margin, self.timeout)
        self.command = self._zero("digging", Reason("starting", "Waiting for the first measurement."))

    def stop(self) -> Command:
        return self._issue(self._zero("disabled", Reason("stopped", "The controller was stopped.")))

    def fail(self, name: str, sentence: str) -> Command:
        """End a scoop for a fault that only the caller can see, such as a link that has gone silent."""
        digging = self.command.state == "digging"
        return self._issue(self._zero("fault", Reason(name, sentence)) if digging else self.command)

    def step(
        self,
        time: float,
        positions: ByJoint,
        velocities: ByJoint | None = None,
        efforts: ByJoint | None = None,
        fill: float | None = None,
        stamp: float | None = None,
    ) -> Command:
        """Call it once in each period. A call in between checks its input, and repeats the command.

        The mappings are by the robot's joint names, in its signs and zeros and in SI units, and may hold other joints.
        `time` and `stamp` [s] are on one clock: now, and when the joints were measured. What is None is estimated.

        `efforts` include the arm's weight, and are means over the step. Their estimate is that weight alone.
        `fill` is a share of the capacity. Its estimate cuts the map as the simulator does, so real soil will differ.
        """
        if self.command.state != "digging":
            return self._issue(dataclasses.replace(self.command, observation=None, action=None))
        try:
            time, age = self._inputs.check_clock(time, stamp)
            joints = self._inputs.convert(time - age, positions, velocities, efforts, fill)
            ground = self._known_ground(joints)
            is_due = self._due is None or time >= self._due - _EARLY * self.period
            command = self._act(time, age, joints, ground) if is_due else self.command
        except Fault as fault:
            command = self._zero("fault", fault.reason)
        except BaseException as error:
            self.fail("error", f"The step raised {error!r}.")
            raise
        return self._issue(command)

    def _known_ground(self, joints: Joints) -> HeightMap:
        if (ground := self._ground) is None:
            raise Fault("missing_input", "No map of the ground has been given.")
        points, layers = self._shield.edge.on_map(joints.q)[0], ("elevation", "desired_elevation")
        for name, heights in zip(layers, ground.at(points, ground.elevation, ground.desired_elevation), strict=True):
            if math.isnan(heights.sum()):
                place = f"x = {points.mean().real:.2f} m, y = {points.mean().imag:.2f} m"
                raise Fault("unknown_ground", f"The map has no {name} under the bucket, at {place}.")
        return ground

    def _act(self, time: float, age: float, joints: Joints, ground: HeightMap) -> Command:
        turn = self._lay_out_maps(ground, joints.q[0])
        if self._due is None:
            self._perceiver.begin(self._first_fill)
            if joints.torque is None and self._wants_efforts:
                self._wants_efforts = False  # once is enough
                warn(
                    "No efforts are given, so this policy cannot feel the soil. It may stall, or overload the machine."
                )
        self._due = max(time if self._due is None else self._due, time - _EARLY * self.period) + self.period
        q = np.array([turn, *joints.q[1:]])
        observation = self._perceiver.observe(joints._replace(q=q), self._shield.sent[0])
        if ended := self._ending():
            return dataclasses.replace(ended, observation=observation)

        actions, self._memory = self.policy.network(observation[None], self._memory)
        if not np.isfinite(actions).all():
            raise Fault("non_finite_action", "The policy's action is not finite.")
        action, reason = np.zeros(len(JOINTS)), Reason("digging", "The policy is in control.")
        action[self._driven] = actions[0]
        if (held := self._shield.at_stops(joints.q, action)).any():
            action[held] = 0.0
            names = ", ".join(np.array(self.joints)[held[self.conventions.slots]])
            reason = Reason("joint_at_stop", f"Held at its stop: {names}.")
        allowed = self._shield.limited(joints.q, joints.qd, age, action, ground)
        if (allowed != action).any():
            reason = Reason("depth_limit", f"Slowed, to keep the edge within {self.depth_margin:g} m below the target.")
        self._shield.record(allowed)
        return Command(self.conventions.action_to_robot(allowed), "digging", reason, observation, actions[0])

    def _lay_out_maps(self, ground: HeightMap, turn: float) -> float:
        """Put the maps along the strip, as in training, and return the turn from it."""
        perceiver, turns = self._perceiver, self.config.task.turn
        if self._due is None:
            self._scan, self._heading = ground, self._bearing
            self._laid_out: tuple[HeightMap | None, float | None] = None, None
        if not turns and abs(wrapped(turn - self._heading)) > _SAME_HEADING:
            self._heading = turn
        if self._laid_out != (ground, self._heading):
            strip, scan = (perceiver.grid, self._heading), self._scan
            surface, perceiver.target[:] = on_strip(ground, *strip, ground.elevation, ground.desired_elevation)
            if self._laid_out[1] != self._heading:
                original = scan.elevation if scan.original_elevation is None else scan.original_elevation
                perceiver.ground[:], perceiver.surface[:] = on_strip(scan, *strip, original, scan.elevation)
            if self.config.sensors.scan_interval is not None:  # else the policy has never seen its own cut
                perceiver.surface[:] = surface
            self._laid_out = ground, self._heading
        return wrapped(turn - self._heading) if turns else 0.0

    def _ending(self) -> Command | None:
        for end in (end for end in self._perceiver.endings() if end.name not in _NOT_FAULTS):
            reason = Reason(end.name, f"The scoop ended in the task's {end.kind} outcome {end.name}.")
            return self._zero("fault" if end.kind == "negative" else "done", reason)
        return None

    def _zero(self, state: State, reason: Reason) -> Command:
        return Command(dict.fromkeys(self.joints, 0.0), state, reason)

    def _issue(self, command: Command) -> Command:
        self.command = command
        if self._send:
            self._send(command)
        return command
