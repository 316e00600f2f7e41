"""Both nodes wired together in this process, without ROS, and `mode=parity` on the bags of that."""

import copy
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

import hardpan
from hardpan.deploy.controller import Controller
from hardpan.deploy.ros.bags import make_for_bag
from hardpan.deploy.ros.loop import WATCH_INTERVAL, ControlLoop, exported
from hardpan.deploy.ros.messages import SECOND, read_status, stamp_of
from hardpan.deploy.ros.options import Topics
from hardpan.deploy.ros.parity import against_the_env
from hardpan.deploy.ros.recording import local_environment, set_apart
from tests.builders.bags import Wired, joints, write_bag

pytestmark = pytest.mark.slow

POLICY, PERIOD = "bundled:shared_turn", 0.15
NAMES = ["ros.ground=grid_map", "ros.joints.J_BOOM=boom_joint", "ros.namespace=digger"]
FROM_STEP = 10  # of the first episode, at which faults are planted
FROM = round((FROM_STEP + 2) * PERIOD * SECOND)


@pytest.fixture(scope="module")
def cfg():
    return hardpan.load_config(["mode=parity", "threads=1", *NAMES])


@pytest.fixture(scope="module")
def export(cfg, tmp_path_factory):
    return exported(cfg, POLICY, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module")
def controller(export):
    return Controller(export)


@pytest.fixture(scope="module")
def wired(cfg, controller):
    return Wired(cfg, hardpan.load_policy(POLICY), controller)


@pytest.fixture(scope="module")
def records(wired):
    return list(wired.dig(episodes=2))


@pytest.fixture
def replay(cli, cfg, export, controller, tmp_path, monkeypatch):
    monkeypatch.setattr("hardpan.deploy.ros.parity.load_controller", lambda *_: controller)  # loaded once for all

    def run(records, *arguments, kind="mcap"):
        bag = write_bag(tmp_path / "bag", cfg.options.ros, sorted(records, key=lambda record: record[1]), kind)
        return cli("mode=parity", f"policy={export}", f"bag={bag}", "json=true", *NAMES, *arguments)

    return run


def changed(records, topic, change):
    """`change` edits a copy of each of the topic's messages from `FROM` on."""
    records = [(key, logged, copy.deepcopy(message) if key == topic else message) for key, logged, message in records]
    for key, logged, message in records:
        if key == topic and logged >= FROM:
            change(message)
    return records


def without(records, *topics):
    return [record for record in records if record[0] not in topics]


def flip(joint):
    def change(message):
        signs = np.where(np.array(message.name) == joint, -1, 1)
        for field in ("position", "velocity", "effort"):
            setattr(message, field, getattr(message, field) * signs[: len(getattr(message, field))])

    return change


def swap(first, second):
    def change(message):
        message.name = [{first: second, second: first}.get(name, name) for name in message.name]

    return change


def shift(message):
    message.info.pose.position.x += 0.2


def one_late(records):
    return [
        (key, logged + SECOND // 5 * ((key, logged) == ("joint_states", FROM)), one) for key, logged, one in records
    ]


def all_late_under_fresh_stamps(records):
    states = {logged: message for key, logged, message in records if key == "joint_states"}

    def change(message):
        earlier = states.get(stamp_of(message) - round(PERIOD * SECOND), message)
        message.position, message.velocity, message.effort = earlier.position, earlier.velocity, earlier.effort

    return changed(records, "joint_states", change)


@pytest.mark.parametrize("kind", ["mcap", "sqlite"])
def test_a_dig_over_grid_maps_replays_as_the_env_saw_it(kind, records, wired, replay):
    result = replay(records, kind=kind).json
    assert wired.robot.outcomes.keys() <= set(wired.robot.env.cfg.task.successes)
    assert (result["episodes"], result["first_difference"]) == (2, None) and result["steps"] > 60
    assert result["max_observation_error"] < 1e-3 and result["max_action_error"] < 1e-3


@pytest.mark.parametrize(
    ("plant", "term", "cause"),
    [
        (lambda bag: changed(bag, "joint_states", flip("J_EE_PITCH")), "arm_joint_pos", "a flipped sign of J_EE_PITCH"),
        (lambda bag: changed(bag, "joint_states", flip("J_STICK")), "arm_joint_pos", "a flipped sign of J_STICK"),
        (lambda bag: changed(bag, "joint_states", flip("J_TURN")), None, "a flipped sign of J_TURN"),
        (
            lambda bag: changed(bag, "joint_states", swap("J_STICK", "J_EE_PITCH")),
            "arm_joint_pos",
            "J_STICK and J_EE_PITCH swapped",
        ),
        (lambda bag: changed(bag, "ground", shift), "surface_ahead", "a map that is shifted"),
        (one_late, "arm_joint_pos", "a late message: the newest joint state was 0.150 s old"),
        (all_late_under_fresh_stamps, "arm_joint_pos", "a late message: the joints read as they did a step before"),
        (lambda bag: changed(bag, "commands", flip("J_STICK")), "command", "a flipped sign of J_STICK"),
        (lambda bag: changed(bag, "commands", swap("J_TELE", "J_STICK")), "command", "J_STICK and J_TELE swapped"),
    ],
    ids=["sign", "sign past a stop", "turn's sign", "swap", "map", "late", "restamped", "command sign", "command swap"],
)
def test_a_planted_fault_is_caught_at_its_first_term_and_step_and_named(plant, term, cause, records, replay):
    outcome = replay(plant([record for record in records if record[1] < 2 * FROM]))
    first = outcome.json["first_difference"]
    assert outcome.code == 1 and (first["episode"], first["step"]) == (0, FROM_STEP)
    assert first["term"] == term or term is None
    assert f"{first['term']} is the first to differ, at step {FROM_STEP}" in outcome.err and cause in outcome.err


@pytest.mark.parametrize(
    ("topic", "change", "named"),
    [
        ("joint_states", flip("J_EE_PITCH"), "arm_joint_pos is the first .* a flipped sign of J_EE_PITCH"),
        ("ground", lambda message: setattr(message.header, "frame_id", "map"), "state is the first .* bad_ground"),
    ],
    ids=["sign", "frame"],
)
def test_a_fault_between_the_nodes_is_caught_in_closed_loop(topic, change, named, cfg, controller, tmp_path):
    controller.stop()
    wired = Wired(cfg, hardpan.load_policy(POLICY), controller)
    wired.tamper = lambda key, message: key == topic and stamp_of(message) >= FROM and change(message)
    bag = write_bag(tmp_path / "bag", cfg.options.ros, wired.dig(episodes=1))
    first = against_the_env(bag, controller, cfg.options).first
    assert first.step == FROM_STEP and re.search(named, str(first))


def test_a_bag_of_another_controller_needs_no_status(records, replay):
    result = replay(without(records, "status", "sim_status", "clock")).json
    assert (result["episodes"], result["max_observation_error"]) == (2, None) and result["max_action_error"] < 1e-3


def test_a_recorder_may_receive_a_command_before_its_cause(records, replay):
    jitter = np.random.default_rng(0).integers(0, SECOND // 20, len(records))
    outcome = replay([(key, logged + int(late), one) for (key, logged, one), late in zip(records, jitter, strict=True)])
    assert outcome.code == 0, outcome.err


def test_a_scoop_that_began_before_the_recording_is_left_out(records, replay):
    outcome = replay([record for record in records if record[1] >= FROM])
    assert (outcome.code, outcome.json["episodes"]) == (0, 1) and "began before the recording" in outcome.err


def test_a_bag_in_which_nobody_digs_does_not_pass(records, replay):
    outcome = replay([record for record in records if record[1] == records[0][1]])
    assert outcome.code == 1 and "nothing was compared" in outcome.err


def test_a_bag_that_lacks_a_topic_is_refused_with_those_it_holds(records, replay):
    error = replay(without(records[:60], "ground")).err
    assert "on /digger/ground" in error and "ros.topics.ground=" in error
    assert "/digger/joint_states (sensor_msgs/msg/JointState, 10 messages)" in error


class Bench:
    """The controller node in real time, on a steady clock that the test moves, before a machine that stands still."""

    def __init__(self, cfg, controller, records):
        self.steady, self.time, self.commands, self.statuses = 0.0, 100.0, [], []
        controller.stop()
        self.loop = ControlLoop(controller, cfg.options, make_for_bag, self._note, steady=lambda: self.steady)
        self.ground, self.state = (next(one for key, _, one in records if key == t) for t in ("ground", "joint_states"))
        self.loop.on_ground(self.ground)
        self.records = [("ground", 0, self.ground)]

    def _note(self, key, message):
        self.records.append((key, round(self.time * SECOND), message))
        self.commands.append(message) if key == "commands" else self.statuses.append(read_status(message))

    def measure(self, after=PERIOD, joint_slice=slice(None), age=0.0, **fields):
        self.steady, self.time = self.steady + after, self.time + after
        fields = {name: getattr(self.state, name) for name in ("name", "position", "velocity", "effort")} | fields
        message = joints(self.time - age, **{name: values[joint_slice] for name, values in fields.items()})
        self.records.append(("joint_states", round(self.time * SECOND), message))
        self.loop.on_joints(message, round(self.time * SECOND))

    @property
    def moves(self):
        return self.commands[-1].velocity.any()


@pytest.fixture
def bench(cfg, controller, records):
    return Bench(cfg, controller, records)


def test_the_controller_moves_only_between_start_and_stop(bench):
    bench.measure()
    assert not bench.moves and bench.statuses[-1]["state"] == "disabled"
    bench.loop.start()
    bench.measure()
    assert bench.moves and "boom_joint" in bench.commands[-1].name
    bench.loop.stop()
    assert not bench.moves


def test_silence_brings_zero_within_two_periods_and_nothing_moves_again_by_itself(bench):
    bench.loop.start()
    bench.measure()
    last_heard = bench.steady
    while bench.moves and bench.steady < last_heard + 1:
        bench.steady += WATCH_INTERVAL * PERIOD
        bench.loop.watch()
    assert PERIOD < bench.steady - last_heard <= 2 * PERIOD and bench.statuses[-1]["reason"] == "silent_input"
    bench.measure()
    assert not bench.moves


def test_joint_states_at_100_hz_from_two_publishers_make_one_step_in_each_period(bench):
    for tick in range(152):
        bench.measure(0.01, slice(0, 2))
        bench.measure(0.0, slice(2, None))
        if tick == 1:
            bench.loop.start()
    assert bench.moves and sum("step" in status for status in bench.statuses) in (10, 11)


def test_a_robots_bag_with_a_latched_map_and_late_uneven_joint_states_replays_exactly(bench, replay):
    rng = np.random.default_rng(0)
    for tick in range(200):
        position = bench.state.position - 2e-4 * tick  # the arm rises
        bench.measure(rng.uniform(0.005, 0.015), slice(5), age=rng.uniform(0.02, 0.024), position=position, velocity=[])
        if tick == 20:
            bench.loop.start()
    result = replay(bench.records).json
    assert result["steps"] >= 11 and result["max_observation_error"] == result["max_action_error"] == 0


def test_what_a_robot_leaves_empty_or_nan_is_estimated_and_the_status_says_so(bench):
    bench.loop.start()
    bench.measure(joint_slice=slice(0, 5), velocity=[], effort=np.full(5, np.nan))
    assert bench.moves and bench.statuses[-1]["estimated"] == "velocities efforts fill"


def test_an_old_joint_state_or_a_map_in_another_frame_is_a_named_fault(bench):
    bench.loop.start()
    bench.measure(age=0.2)
    assert not bench.moves and bench.statuses[-1]["reason"] == "stale_input"
    bench.loop.on_ground(replace(bench.ground, header=replace(bench.ground.header, frame_id="map")))
    bench.loop.start()
    bench.measure()
    assert not bench.moves and bench.statuses[-1]["reason"] == "bad_ground"


def test_joints_under_other_names_are_listed_in_the_status(bench):
    bench.measure(2 * PERIOD, name=list("abcdef"))
    bench.loop.watch()
    assert not bench.commands and "The last one has a, b, c, d, e, f" in bench.statuses[-1]["sentence"]


def test_the_sim_obeys_another_controllers_unstamped_command_for_two_steps(wired, records):
    robot, applied = wired.robot, []
    robot.on_command(joints(0, ["wiper", "boom_joint"], velocity=[9, -0.05]))
    for _ in range(4):
        robot.advance()
        applied.append(robot.env.signals["action"][0].numpy().copy())
    share = -0.05 / robot.env.cfg.machine.top_speed("J_BOOM", "negative")
    np.testing.assert_allclose(applied, [[0, share, 0, 0, 0]] * 2 + [[0] * 5] * 2, atol=1e-6)


def test_parity_shares_no_topic_and_no_discovery_with_a_robot(cfg, tmp_path):
    names = cfg.updated({"ros.topics.commands": "/arm/commands"}).options.ros
    apart, again = set_apart(names), set_apart(names)
    assert all(apart.topic(key).startswith(apart.namespace) for key in Topics.model_fields)
    assert len({names.namespace, apart.namespace, again.namespace}) == 3
    users = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_DOMAIN_ID": "7", "ROS_DISTRO": "humble"}
    users |= dict.fromkeys(("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI"), "the robot")
    local = local_environment(users, tmp_path)
    assert (local["ROS_AUTOMATIC_DISCOVERY_RANGE"], local["ROS_LOCALHOST_ONLY"]) == ("LOCALHOST", "1")
    assert local["ROS_DOMAIN_ID"] != "7" and "the robot" not in local.values()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mode=ros", "needs role="),
        ("mode=ros role=controller", "needs policy="),
        ("mode=ros role=controller policy=P soil=soft", "does not use 'soil'"),
        ("mode=ros role=sim ros.topics.ground=joint_states", "both /joint_states"),
        ("mode=ros role=sim ros.topics.ground=my-map", "must be a ROS name"),
        ("mode=ros role=sim", "needs ROS 2's 'rclpy'"),
        (f"mode=parity policy={POLICY}", "Only mode=parity bag=PATH works without"),
        ("mode=parity policy=scripted:dig bag=B", "cannot be exported"),
    ],
)
def test_a_command_that_cannot_run_says_why(arguments, message, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert message in cli.refusal(*arguments.split())
