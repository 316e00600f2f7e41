"""Whatever goes wrong, the commands are zero and the reason has a name."""

import math
import pickle

import numpy as np
import pytest

import hardpan

pytestmark = pytest.mark.slow

X, Y = np.arange(1, 9, 0.1), np.arange(-2, 2, 0.1)
POSITIONS = {"J_TURN": 0.0, "J_BOOM": -0.6, "J_STICK": 1.0, "J_TELE": 0.5, "J_EE_PITCH": 1.0}  # the edge is 5.6 m out
STILL = dict.fromkeys(POSITIONS, 0.0)
GOOD = {"positions": POSITIONS, "velocities": STILL, "efforts": STILL, "fill": 0.0}


def level(x=X, elevation=0.0, target=-0.3):
    return hardpan.HeightMap(x, Y, *(np.broadcast_to(one, (len(x), len(Y))) for one in (elevation, target)))


def with_hole(first, last, height):
    return np.where((first < X) & (last > X), np.nan, height)[:, None]


def moves(command):
    return any(command.velocities.values())


@pytest.fixture(scope="module")
def loaded(exports):
    return hardpan.Controller(exports["planar"][1])


@pytest.fixture
def controller(loaded):
    """One step into a scoop, at 100 s."""
    loaded.stop()
    loaded.set_ground(level())
    loaded.start()
    assert moves(loaded.step(100.0, **GOOD))
    return loaded


@pytest.mark.parametrize(
    ("wrong", "reason", "named"),
    [
        ({"stamp": 99.9}, "stale_input", "0.250 s old"),
        ({"stamp": 1.7e9}, "clock_jump", "future"),
        ({"time": 99.0}, "clock_jump", "-1.000"),
        ({"time": 100.5}, "clock_jump", "+0.500"),
        ({"time": 100.0}, "clock_stopped", "100.000"),
        ({"time": math.nan}, "non_finite_input", "time"),
        ({"stamp": math.nan}, "non_finite_input", "stamp"),
        ({"positions": {"boom": 0.0}}, "missing_input", "only for: boom"),
        ({"positions": None}, "missing_input", "no joint"),
        ({"velocities": {"J_TURN": 0.0}}, "missing_input", "velocity is given for J_BOOM"),
        ({"efforts": None}, "missing_input", "efforts"),
        ({"fill": None}, "missing_input", "fill"),
        ({"positions": POSITIONS | {"J_STICK": math.nan}}, "non_finite_input", "position of J_STICK"),
        ({"velocities": STILL | {"J_TELE": 1e30}}, "non_finite_input", "velocity of J_TELE"),
        ({"efforts": STILL | {"J_BOOM": None}}, "non_finite_input", "effort of J_BOOM"),
        ({"fill": math.inf}, "non_finite_input", "fill"),
        ({"fill": 80}, "fill_out_of_range", "80"),
        ({"positions": POSITIONS | {"J_BOOM": 0.6}}, "joint_out_of_range", "J_BOOM is at 0.600"),
        ({"positions": POSITIONS | {"J_BOOM": -1.3, "J_STICK": 0.6}}, "out_of_workspace", "negative"),
        ({"ground": level(elevation=with_hole(5, 6, 0.0))}, "unknown_ground", "no elevation"),
        ({"ground": level(target=with_hole(5, 6, -0.3))}, "unknown_ground", "no desired_elevation"),
        ({"ground": level(x=X[:30])}, "unknown_ground", "x = 5."),
        ({"positions": POSITIONS | {"J_TURN": 1.0}}, "unknown_ground", "y = 4."),
    ],
)
def test_a_fault_gives_zeros_and_a_reason_and_holds_until_the_next_start(controller, wrong, reason, named):
    readings = {"time": 100.15} | GOOD | wrong
    controller.set_ground(readings.pop("ground", level()))
    command = controller.step(**readings)
    assert (command.state, command.reason, command.velocities) == ("fault", reason, STILL)
    assert named in command.reason.sentence
    controller.set_ground(level())
    assert controller.step(100.3, **GOOD) == command
    controller.start()
    assert moves(controller.step(0.0, **GOOD))


def test_it_starts_disabled_needs_a_map_and_sends_zeros_when_it_exits(exports):
    sent = []
    with pytest.raises(KeyboardInterrupt), hardpan.Controller(exports["planar"][1], send=sent.append) as controller:
        controller.step(0.0, **GOOD)
        controller.start()
        controller.step(0.15, **GOOD)
        controller.set_ground(level())
        controller.start()
        controller.step(0.3, **GOOD)
        raise KeyboardInterrupt
    assert [(command.state, command.reason, moves(command)) for command in sent] == [
        ("disabled", "not_started", False),
        ("fault", "missing_input", False),
        ("digging", "digging", True),
        ("disabled", "stopped", False),
    ]
    assert pickle.loads(pickle.dumps(sent[1])).reason.sentence == "No map of the ground has been given."


def test_a_network_that_fails_ends_the_scoop(controller, monkeypatch):
    monkeypatch.setattr(controller.policy, "network", lambda _, memory: (np.full((1, 4), np.nan), memory))
    assert controller.step(100.15, **GOOD).reason == "non_finite_action"
    monkeypatch.setattr(controller.policy, "network", None)
    controller.start()
    with pytest.raises(TypeError):
        controller.step(100.3, **GOOD)
    assert (controller.command.state, controller.command.velocities) == ("fault", STILL)


@pytest.mark.parametrize(("push", "reason", "speed"), [(-0.5, "joint_at_stop", 0.0), (0.5, "digging", 0.2)])
def test_a_joint_at_its_stop_may_only_leave_it_while_the_others_dig_on(controller, monkeypatch, push, reason, speed):
    monkeypatch.setattr(controller.policy, "network", lambda _, memory: (np.float32([[-0.5, 0, push, 0]]), memory))
    command = controller.step(100.15, **GOOD | {"positions": POSITIONS | {"J_TELE": 0.001}})
    assert (command.state, command.reason) == ("digging", reason)
    assert command.velocities == pytest.approx(STILL | {"J_BOOM": -0.15, "J_TELE": speed})


def test_a_scoop_that_gets_nowhere_times_out_after_as_many_steps_however_often_it_is_called(controller):
    commands = [controller.command]
    while commands[-1].state == "digging":
        commands.append(controller.step(100 + 0.05 * len(commands), **GOOD))
    assert (commands[-1].state, commands[-1].reason, moves(commands[-1])) == ("done", "time_out", False)
    assert len({id(command) for command in commands}) == 151
    assert 0.05 * (len(commands) - 1) == pytest.approx(controller.config.task.episode_seconds)


def test_holes_ahead_of_the_bucket_are_bridged_and_other_joints_are_ignored(controller):
    whole = controller.command.observation
    controller.stop()
    controller.set_ground(level(elevation=with_hole(4.5, 5.2, 0.0), target=with_hole(0, 5.2, -0.3)))
    controller.start()
    command = controller.step(0.0, **GOOD | {"positions": {"left_track": math.nan} | POSITIONS})
    np.testing.assert_allclose(command.observation, whole, atol=1e-5)


def test_a_map_may_run_backwards_and_is_a_copy():
    heights = np.add.outer(X, 2 * Y)
    ground = hardpan.HeightMap(X[::-1], Y[::-1], heights[::-1, ::-1], np.ma.masked_greater(heights, 0))
    heights[:] = 0
    elevation, target = ground.at(np.array([3.33 + 1.01j, 3.33 + 2.5j]), ground.elevation, ground.desired_elevation)
    np.testing.assert_allclose([*elevation, target[0]], [5.35, np.nan, np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, np.zeros((len(Y), len(X))), 0), r"elevation must have the shape \(len\(x\), len\(y\)\) = \(80, 40\)"),
        (([1, 2, 4], [0], 0, 0), "x must be evenly spaced"),
        ((X, [1, 1], 0, 0), "y must be evenly spaced"),
        (([[1, 2]], Y, 0, 0), "x must list 2 or more"),
        ((X, Y, "high", 0), "elevation must be an array of numbers"),
    ],
)
def test_a_malformed_map_is_refused(arguments, message):
    with pytest.raises(hardpan.HardpanError, match=message):
        hardpan.HeightMap(*arguments)


def test_what_is_no_export_is_refused_with_the_way_to_make_one():
    with pytest.raises(hardpan.HardpanError, match="mode=export"):
        hardpan.Controller("bundled:fee_excavation")


@pytest.mark.parametrize("wrong", [{"depth_margin": -0.1}, {"depth_margin": math.nan}, {"timeout": 0}])
def test_a_limit_that_cannot_work_is_refused(exports, wrong):
    with pytest.raises(hardpan.HardpanError, match=f"{next(iter(wrong))}: must be"):
        hardpan.Controller(exports["planar"][1], **wrong)
