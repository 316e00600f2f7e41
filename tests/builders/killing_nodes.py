"""Starts both nodes in real time, kills each in mid-dig, and prints what was heard. Run it through `run_with_ros`."""

import json
import multiprocessing
import os
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

import hardpan.deploy.ros.nodes  # noqa: F401 - once, for all three nodes
from hardpan.cli.main import main

context = multiprocessing.get_context("fork")


def run_node(role, released):
    released.wait()
    os.dup2(2, 1)
    sys.exit(main(["mode=ros", f"role={role}", f"policy={sys.argv[1]}", "ros.namespace=digger", "threads=1"]))


# They are forked before this process has any of DDS's threads.
waiting = []
for role in ("sim", "controller", "controller"):
    released = context.Event()
    waiting.append((context.Process(target=run_node, args=(role, released), daemon=True), released))
    waiting[-1][0].start()

rclpy.init()
node = rclpy.create_node("witness")
commands, joint_states, statuses, sim_statuses, running = [], [], [], [], []


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def status_of(message):
    (status,) = message.status
    return {"stamp": seconds(message), "sentence": status.message} | {pair.key: pair.value for pair in status.values}


def note_command(message):
    commands.append({"stamp": seconds(message), "heard": time.monotonic(), "moves": any(message.velocity)})


node.create_subscription(JointState, "/digger/hardpan/commands", note_command, 1000)
node.create_subscription(JointState, "/digger/joint_states", joint_states.append, 1000)
node.create_subscription(DiagnosticArray, "/digger/hardpan/status", lambda m: statuses.append(status_of(m)), 1000)
node.create_subscription(
    DiagnosticArray, "/digger/hardpan/sim/status", lambda m: sim_statuses.append(status_of(m)), 1000
)
start = node.create_client(Trigger, "/digger/hardpan/start")


def launch():
    process, released = waiting.pop(0)
    released.set()
    running.append(process)
    return process


def until(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline and all(process.is_alive() for process in running), statuses[-1:]
        meanwhile()
        rclpy.spin_once(node, timeout_sec=0.02)


def dig(meanwhile=lambda: None, ready=lambda: True):
    """Until three commands in a row move the machine. A busy computer can make the controller fault, so start again."""
    commands.clear()
    asked = 0.0

    def keep_starting():
        nonlocal asked
        meanwhile()
        if commands and not commands[-1]["moves"] and time.monotonic() - asked > 0.5 and start.service_is_ready():
            start.call_async(Trigger.Request())
            asked = time.monotonic()

    until(lambda: [command["moves"] for command in commands[-3:]] == [True] * 3 and ready(), keep_starting)


def end(process, how):
    running.remove(process)
    how()
    return time.monotonic()


def sim_moves(status):
    return "action" in status and any(map(float, status["observation.arm_last_action"].split()))


def kill_the_controller(controller):
    # DDS matches each pair of ends in its own time, so the sim may hear, or be heard, later than the controller.
    dig(ready=lambda: sim_statuses and sim_moves(sim_statuses[-1]))
    end(controller, controller.kill)
    until(lambda: sim_statuses and sim_statuses[-1]["stamp"] > commands[-1]["stamp"] + 3)
    last = commands[-1]
    applied = {
        round((status["stamp"] - last["stamp"]) / 0.15): sim_moves(status)
        for status in sim_statuses
        if "action" in status and status["stamp"] > last["stamp"]
    }
    speed = max(map(abs, joint_states[-1].velocity))
    return {"last_moves": last["moves"], "moved_by_step": list(applied.items()), "final_speed": speed}


def kill_the_sim(sim):
    dig()
    killed, before = end(sim, sim.kill), len(commands)
    until(lambda: sum(not command["moves"] for command in commands[before:]) >= 3 and statuses[-1]["state"] == "fault")
    zero = next(command for command in commands[before:] if not command["moves"])
    fault = next(status for status in reversed(statuses) if status["state"] == "fault")
    return {"moves": [one["moves"] for one in commands[before:]], "seconds": zero["heard"] - killed, "status": fault}


def stop_the_controller(controller):
    """On a robot that stands still and publishes as sensors do: best effort."""
    sensor = node.create_publisher(JointState, "/digger/joint_states", qos_profile_sensor_data)
    clock, message = node.create_publisher(Clock, "/clock", 1), joint_states[0]
    origin = time.monotonic() - seconds(joint_states[-1])

    def publish():
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(int(1e9 * (time.monotonic() - origin)), 10**9)
        clock.publish(Clock(clock=message.header.stamp))
        sensor.publish(message)
        time.sleep(0.005)

    dig(publish)
    end(controller, controller.terminate)
    until(lambda: not controller.is_alive() and statuses[-1]["reason"] == "stopped" and not commands[-1]["moves"])
    return {"code": controller.exitcode, "last_moves": commands[-1]["moves"], "status": statuses[-1]}


sim = launch()
heard = {"controller_killed": kill_the_controller(launch())}
controller = launch()
heard |= {"sim_killed": kill_the_sim(sim), "controller_stopped": stop_the_controller(controller)}
print(json.dumps(heard))
