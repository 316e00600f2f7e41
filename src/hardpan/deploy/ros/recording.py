"""Both nodes as processes of their own, in lockstep and apart from any robot, and a bag of all that they say."""

import functools
import json
import os
import secrets
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hardpan.config import Config
from hardpan.config.keys import ABSENT
from hardpan.deploy.ros.bags import BagWriter, new_bag, type_store
from hardpan.deploy.ros.messages import read_status, stamp_of, topic_types
from hardpan.deploy.ros.options import ParityOptions, RosNames, Topics
from hardpan.deploy.ros.session import TRIGGER, Session, ros_session, ros_type
from hardpan.errors import HardpanError
from hardpan.output import say

# Each of these could lead discovery to another computer.
_REACHING_OUT = (
    *("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "ROS2_EASY_MODE", "CYCLONEDDS_URI"),
    *("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_ENVIRONMENT_FILE"),
)
_DOMAINS = range(1, 101)  # whose ports lie below those that Linux hands out
_PATIENCE = 600  # [s] without a step. A cold start compiles kernels
_MOST_IDLE_STEPS = 30  # after a start, in which the machine has not moved
_GRACE = 10  # [s] for a node to exit


def local_environment(environment: Mapping[str, str], logs: Path) -> dict[str, str]:
    """Discovery stays on this computer, and in another domain than the user's. Humble knows only the second key."""
    domain = secrets.choice([str(one) for one in _DOMAINS if str(one) != environment.get("ROS_DOMAIN_ID")])
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": domain, "ROS_LOG_DIR": str(logs)}
    local |= {"ROS_LOCALHOST_ONLY": "1"} if environment.get("ROS_DISTRO") in ("foxy", "galactic", "humble") else {}
    return {name: value for name, value in environment.items() if name not in _REACHING_OUT} | local


def set_apart(names: RosNames) -> RosNames:
    """With every topic in a namespace that nobody can have subscribed to, such as a driver on this computer."""
    topics = Topics(**{key: key for key in Topics.model_fields})
    return names.model_copy(update={"namespace": f"/hardpan_parity_{secrets.token_hex(8)}", "topics": topics})


def record_closed_loop(cfg: Config, options: ParityOptions, export: Path, bag: Path) -> Counter[str]:
    """Returns the episodes' outcomes. The bag has the configured names, and the nodes' logs lie beside it."""
    names, folder = set_apart(options.ros), bag.parent
    shared = {"mode": "ros", "ros": names, "lockstep": True, "episodes": None, "bag": ABSENT, "tolerance": ABSENT}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, local_environment(os.environ, folder / "ros_logs"), clear=True))
        nodes = {
            log: stack.enter_context(_node(cfg.with_defaults(shared | own), log))
            for log, own in (
                (folder / "sim.log", {"role": "sim"}),
                (folder / "controller.log", {"role": "controller", "policy": str(export)}),
            )
        }
        session = stack.enter_context(ros_session("hardpan_recorder", names))
        recorder = _Recorder(session, names, stack.enter_context(new_bag(bag, options.ros)))
        while not recorder.has_finished(options.episodes):
            session.spin(0.2)
            for log in (log for log, node in nodes.items() if node.poll() is not None):
                raise HardpanError(f"The {log.stem} node has exited. {log} ends with:\n{log.read_text()[-1000:]}")
            if time.monotonic() - recorder.heard > _PATIENCE:
                raise HardpanError(f"The nodes have made no step for {_PATIENCE} s. Their logs are in {folder}.")
    return recorder.outcomes


@contextmanager
def _node(cfg: Config, log: Path) -> Iterator["subprocess.Popen[str]"]:
    command = [sys.executable, "-m", "hardpan.deploy.ros.nodes"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True) as node,
    ):
        try:
            print(json.dumps(cfg.to_dict()), file=node.stdin, flush=True)
            yield node
        finally:
            node.terminate()
            try:
                node.wait(_GRACE)
            finally:
                node.kill()


class _Recorder:
    """It logs each message at its stamp, and starts the controller in each episode."""

    def __init__(self, session: Session, names: RosNames, bag: BagWriter) -> None:
        self._bag, self._kinds, self._start = bag, topic_types(names), session.client("start")
        self._latest = dict.fromkeys(self._kinds, 0)
        self._waiting_since, self._started, self._idle_steps = 0, -1, 0
        self._call: Any = None
        self.outcomes, self.heard = Counter[str](), time.monotonic()
        for key in self._kinds:
            session.subscribe(key, functools.partial(self._take, key), "every", raw=True)

    def _take(self, key: str, data: bytes) -> None:
        message = type_store().deserialize_cdr(data, self._kinds[key])
        if (stamp := stamp_of(message)) <= self._latest[key]:  # said again, by a node that waits for the other
            return
        self._latest[key], self.heard = stamp, time.monotonic()
        self._bag.write(key, stamp, data)
        if key == "sim_status":
            status = read_status(message)
            self._waiting_since = (self._waiting_since or stamp) if status["state"] == "waiting" else 0
            if status["state"] == "ended":
                self.outcomes[status["outcome"]] += 1
                say(f"Episode {status['episode']} ended in {status['outcome']}, after {status['step']} steps.")
        elif key == "status" and self._waiting_since and self._started == self.outcomes.total() and self._call.done():
            self._idle_steps += 1
            if self._idle_steps > _MOST_IDLE_STEPS:
                sentence = read_status(message)["sentence"]
                raise HardpanError(f"The controller does not move in episode {self._started}: {sentence}")

    def has_finished(self, episodes: int) -> bool:
        """Once every topic has been heard in a waiting episode, nothing of the earlier ones is still under way."""
        if not 0 < self._waiting_since <= min(self._latest.values()):
            return False
        if (episode := self.outcomes.total()) == episodes:
            return True
        if self._started < episode and self._start.service_is_ready():
            self._started, self._call = episode, self._start.call_async(ros_type(TRIGGER).Request())
            self._idle_steps = 0
        return False
