"""The sim node without its transport: one env, shown as a robot's messages and driven by its commands."""

import dataclasses
import math
from collections import Counter
from typing import Literal

import numpy as np
import torch

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.ground import HeightMap
from hardpan.deploy.ros import messages
from hardpan.deploy.ros.maps import ground_message
from hardpan.deploy.ros.messages import SECOND, JointValues, Make, Message, Publish, stamp_of
from hardpan.deploy.ros.options import RosNames
from hardpan.evaluation.setting import policy_settings, settled
from hardpan.output import say, warn
from hardpan.policies.base import Policy
from hardpan.task.env import make_env

_HELD_STEPS = 2  # for which a command drives the machine, unless another comes
_BETWEEN_EPISODES = 10 * SECOND  # by which the clock jumps, so that a controller can tell that the world is another
_STARTS = 256
_SWING_ROOM = 0.5  # [rad] beyond the furthest start, over which a map with lanes is continued


def world_for(cfg: Config, policy: Policy | None) -> Config:
    """What the policy was made for, in one env. Its machine stays as trained, whose speeds the commands are in."""
    trained = policy.config if policy else None
    cfg = settled(cfg, trained)
    if policy and trained:
        machine = {} if cfg.pins("machine") else {"machine": trained.machine}
        cfg = cfg.with_defaults(machine | policy_settings(cfg, policy))
    starts = {"task.starts.count": _STARTS, "task.starts.cache": False, "task.starts.partial_share": 0.0}
    unpinned = {key: value for key, value in starts.items() if key not in cfg.pinned}
    return cfg.with_defaults(unpinned | {"num_envs": 1, "device": "cpu"})


class SimulatedRobot:
    """It is `waiting` in an episode's start until a command moves it, then `digging`, and for one step `ended`.

    With a policy, the status also holds what that policy sees and would do in the env.
    """

    state: Literal["waiting", "digging", "ended"]
    _begun: int  # the stamp of the episode's start
    _step: int

    def __init__(self, cfg: Config, policy: Policy | None, names: RosNames, make: Make, publish: Publish) -> None:
        self._names, self._make, self._publish = names, make, publish
        self.env = env = make_env(world_for(cfg, policy), TOP_LEVEL, held_out=True)
        self._actor = policy and policy.for_env(env)
        self._terms = {term.name: slice(term.offset, term.offset + term.size) for term in env.terms.policy}
        self._conventions = Conventions(env.cfg.machine)
        self._renamed = messages.names_on_topics(self._conventions, names)
        self._driven = [JOINTS.index(joint) for joint in env.joints]
        self.period, self.outcomes = round(env.policy_dt * SECOND), Counter[str]()
        self.stamp = self.period  # a stamp of zero would mean none
        self.is_answered, self._has_warned = False, False
        self._begin()

    def on_command(self, message: Message) -> None:
        """A joint that it leaves out is commanded zero."""
        stamp = stamp_of(message) or self.stamp
        if stamp < max(self._begun, self.stamp - _HELD_STEPS * self.period):
            return
        given = messages.read_joint_state(message, self._renamed).velocity
        if not given or not all(map(math.isfinite, given.values())):
            if not self._has_warned:
                warn(f"A command needs finite velocities for {', '.join(self._renamed.values())}. It counts as zero.")
            given, self._has_warned = {}, True
        self._action = self._conventions.action_from_robot(dict.fromkeys(self._renamed, 0.0) | given)
        self._held, self.is_answered = 0, self.is_answered or stamp >= self.stamp

    @property
    def is_idle(self) -> bool:
        return self.state == "waiting" and not self._action[self._driven].any()

    def advance(self) -> None:
        """By one control period."""
        action = self._action[self._driven] * (self._held < _HELD_STEPS)
        self.stamp, self._held, self.is_answered = self.stamp + self.period, self._held + 1, False
        if self.state == "ended":
            self.stamp += _BETWEEN_EPISODES
            self._begin()
        elif self.state == "digging" or action.any():
            _, _, done, _ = self.env.step(torch.tensor(action[None], dtype=torch.float32))
            self.state, self._step = "digging", self._step + 1
            self._end() if done.item() else self._look()

    def show(self) -> None:
        make, stamp, measured, conventions = self._make, self.stamp, self._measured, self._conventions
        joints = JointValues(
            conventions.positions_to_robot(measured.q[0]) | {self._names.fill: measured.fill_ratio.item()},
            *(conventions.velocities_to_robot(values[0]) for values in (measured.qd, measured.torque)),
        )
        status = {"state": self.state, "episode": str(self._episode), "step": str(self._step)} | self._details
        self._publish("clock", make(messages.CLOCK, clock=messages.time_message(make, stamp)))
        self._publish("ground", ground_message(make, stamp, self._height_map(), self._names))
        self._publish("sim_status", messages.status_message(make, stamp, "hardpan_sim", status))
        self._publish("joint_states", messages.joint_state(make, stamp, joints, self._renamed))

    def _begin(self) -> None:
        self.state, self._episode, self._step, self._begun = "waiting", self.outcomes.total(), 0, self.stamp
        self._action, self._held = np.zeros(len(JOINTS)), 0
        if self._actor:
            self._actor.reset()
        self._look()

    def _look(self) -> None:
        self._measured, self._details = self.env.measured(), dict[str, str]()
        if self._actor:
            observations = self.env.get_observations()
            seen, action = observations["policy"][0].numpy(), self._actor(observations)[0].numpy()
            self._details = messages.policy_values(self._terms, seen, action)

    def _end(self) -> None:
        """The env has begun anew, and its sensors with it, so the last posture is shown as it truly was."""
        final = self.env.final_signals
        outcome = self.env.outcomes[int(final["outcome"][0])]
        torque = final["tau_applied"] * torch.from_numpy(self._conventions.effort_limits(final["q"][0]))
        last = {name: final[name].clone() for name in ("q", "qd", "fill_ratio")}
        self._measured = dataclasses.replace(self._measured, torque=torque, **last)
        self.state, self._details = "ended", {"outcome": outcome}
        self.outcomes[outcome] += 1
        say(f"Episode {self._episode} ended in {outcome}, after {self._step} steps.")

    def _height_map(self) -> HeightMap:
        """In the env the map's border continues for ever, so here it does as far as the bucket may come."""
        grid, task = self.env.grid, self.env.cfg.task
        square = self._names.ground == "grid_map"
        width, beyond = grid.cell if square else grid.lane_width, 0.0
        if task.turn:
            beyond = grid.x[-1] * math.sin(min(task.starts.bearing_offset[1] + _SWING_ROOM, math.pi / 2))
        half = max(beyond, grid.lanes * grid.lane_width / 2 + square * grid.lane_width)
        count = grid.lanes + 2 * math.ceil(half / width - grid.lanes / 2 - 1e-6)
        y = width * (np.arange(count) - (count - 1) / 2)
        layers = (self._measured.surface, self._measured.target, self._measured.ground)
        return HeightMap(grid.x, y, *(layer[0].numpy()[grid.lane_of(y)].T for layer in layers))
