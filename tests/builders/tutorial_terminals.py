"""The tutorial's terminals, each a process. Run it through `run_with_ros`, with their commands as JSON."""

import json
import multiprocessing
import os
import signal
import sys
import time

import rclpy
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

import hardpan.deploy.ros.nodes  # noqa: F401 - once, for all terminals
from hardpan.cli.main import main

sim, controller, call, parity = json.loads(sys.argv[1])
context = multiprocessing.get_context("fork")  # before this process has any of DDS's threads
terminals = [context.Process(target=lambda words=words: sys.exit(main(words))) for words in (sim, controller, parity)]
nodes = terminals[:2]
for terminal in terminals:
    terminal.start()

# The tests' ROS has no `ros2` program, so rclpy makes its call.
assert [*call[:3], call[4]] == ["ros2", "service", "call", "std_srvs/srv/Trigger"], call
rclpy.init()
witness, moves = rclpy.create_node("witness"), []
witness.create_subscription(JointState, "/hardpan/commands", lambda one: moves.append(any(one.velocity)), 100)
service, asked, deadline = witness.create_client(Trigger, call[3]), 0.0, time.monotonic() + 600
while sum(moves) < 3:  # A busy computer can make the controller fault, so ask again.
    assert time.monotonic() < deadline and all(node.is_alive() for node in nodes)
    if moves and not moves[-1] and time.monotonic() - asked > 0.5 and service.service_is_ready():
        service.call_async(Trigger.Request())
        asked = time.monotonic()
    rclpy.spin_once(witness, timeout_sec=0.05)

for node in nodes:
    os.kill(node.pid, signal.SIGINT)
for terminal in terminals:
    terminal.join()
assert [terminal.exitcode for terminal in terminals] == [0, 0, 0], [terminal.exitcode for terminal in terminals]
