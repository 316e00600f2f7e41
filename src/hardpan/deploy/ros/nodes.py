"""`mode=ros`: the simulator as a robot, and a policy as its controller."""

import json
import os
import signal
import sys
import threading
import time
from typing import Any

from hardpan.config import Config, stored_config
from hardpan.deploy.ros.loop import WATCH_INTERVAL, ControlLoop, load_controller
from hardpan.deploy.ros.messages import SECOND, Message, read_status, stamp_of
from hardpan.deploy.ros.options import RosOptions
from hardpan.deploy.ros.robot import SimulatedRobot
from hardpan.deploy.ros.session import Session, make_for_ros, require_ros, ros_session
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.policies.loading import load_policy
from hardpan.runs.tracking import StopRequest

_ASK_AGAIN = 0.5  # [s] after which a sim in lockstep repeats its messages, for a controller that has only just come


def run_ros(cfg: Config, options: RosOptions) -> dict[str, Any]:
    require_ros(options.ros)
    return _run_sim(cfg, options) if options.role == "sim" else _run_controller(cfg, options)


def _run_controller(cfg: Config, options: RosOptions) -> dict[str, Any]:
    controller, names, stop = load_controller(cfg, options), options.ros, StopRequest()
    sim_time, state = 0, ""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # a lost ssh connection must end in a zero command too
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with stop.listening(), ros_session("hardpan_controller", names) as session:

        def on_clock(message: Message) -> None:
            nonlocal sim_time
            sim_time = stamp_of(message)

        def publish(key: str, message: Message) -> None:
            nonlocal state
            session.publish(key, message)
            if key == "status" and (status := read_status(message))["state"] not in (state, "paused"):
                state = status["state"]
                say(f"{state}: {status['sentence']}")

        loop = ControlLoop(controller, options, make_for_ros, publish, options.lockstep)
        for key in ("commands", "status"):
            session.advertise(key)
        session.subscribe("clock", on_clock, "best_effort")
        session.subscribe("ground", loop.on_ground, "latched")
        if not options.lockstep:  # No one subscription hears both a map that was latched and a sensor's.
            session.subscribe("ground", loop.on_ground, "best_effort")
        session.subscribe("joint_states", lambda one: loop.on_joints(one, sim_time or time.time_ns()), "best_effort")
        session.serve("start", loop.start)
        session.serve("stop", loop.stop)
        say(f"To dig a scoop: ros2 service call {names.topic('start')} std_srvs/srv/Trigger")
        try:
            while not stop.requested:
                session.spin(WATCH_INTERVAL * controller.period)
                loop.watch()
        finally:
            loop.stop()
    return {}


def _run_sim(cfg: Config, options: RosOptions) -> dict[str, Any]:
    policy = load_policy(options.policy, cfg.output_root, cfg.ledger_dir) if options.policy else None
    stop = StopRequest()
    with ros_session("hardpan_sim", options.ros) as session:
        robot = SimulatedRobot(cfg, policy, options.ros, make_for_ros, session.publish)
        for key in ("clock", "joint_states", "sim_status"):
            session.advertise(key)
        session.advertise("ground", "latched")
        session.subscribe("commands", robot.on_command, "reliable" if options.lockstep else "best_effort")
        world = robot.env.cfg
        say(
            f"Simulating {world.machine.name} in the task {world.task.name}, with sensors={world.sensors.name} and "
            f"soil_model={world.soil_model.name}. It waits for a command on {options.ros.topic('commands')}."
        )
        with stop.listening():
            due = time.monotonic()
            while not stop.requested and (robot.state != "waiting" or robot.outcomes.total() != options.episodes):
                robot.show()
                if options.lockstep:
                    _await_answer(session, robot, stop)
                # Lockstep is as fast as the two nodes can go, except while there is nothing to do.
                pace = robot.period / SECOND if not options.lockstep or robot.is_idle else 0.0
                due = max(due + pace, time.monotonic() + pace / 2)  # a sim that falls behind must still listen
                while (left := due - time.monotonic()) > 0:
                    session.spin(left)
                robot.advance()
    return {"episodes": robot.outcomes.total(), "outcomes": dict(robot.outcomes)}


def _await_answer(session: Session, robot: SimulatedRobot, stop: StopRequest) -> None:
    asked = time.monotonic()
    while not robot.is_answered and not stop.requested:
        session.spin(_ASK_AGAIN)
        if not robot.is_answered and time.monotonic() - asked >= _ASK_AGAIN:
            robot.show()
            asked = time.monotonic()


def _serve_parity() -> None:
    """A node of `mode=parity`. Its config comes on stdin, whose end then tells that the parent has gone."""
    cfg = stored_config(json.loads(sys.stdin.readline()), "mode=parity")
    assert isinstance(cfg.options, RosOptions)

    def follow_parent() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, daemon=True).start()
    try:
        run_ros(cfg, cfg.options)
    except HardpanError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve_parity()
