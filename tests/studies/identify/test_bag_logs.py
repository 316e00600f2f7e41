"""Logs that are bags: MCAP, SQLite and ROS 1."""

import numpy as np
import pytest

import hardpan
from hardpan.deploy.ros.messages import SECOND
from hardpan.errors import HardpanError
from hardpan.studies.identify.bag_log import read_bag_log
from tests.builders.bags import FORMATS, joints, write_bag
from tests.builders.plant import Axis, noisy_run

TIME = np.arange(300) / 100
COMMAND = np.where(TIME > 1, 0.5, -0.25)
POSITION = 0.3 * TIME - 0.4
EPOCH = 1.7e9
URDF = "machine.joints.J_BOOM.urdf={name: boom_joint, sign: -1, zero: 0.2}"


@pytest.fixture(scope="module")
def cfg():
    return hardpan.load_config(["mode=identify", "machine=tracked_22t", URDF])


def run_of(cfg, time=TIME, command=COMMAND, position=POSITION, command_clock=lambda time: time + EPOCH):
    """In the robot's own name, sign and zero."""
    speeds = np.where(command > 0, *(cfg.machine.top_speed("J_BOOM", way) for way in ("positive", "negative")))
    for now, velocity, q in zip(time, -command * speeds, 0.2 - position, strict=True):
        logged = round((now + EPOCH) * SECOND)
        yield "commands", logged, joints(command_clock(now), ["boom_joint"], velocity=[velocity])
        yield "joint_states", logged, joints(now + EPOCH, ["track", "boom_joint"], position=[9, q])


def read(cfg, path):
    return read_bag_log(path, cfg.machine, cfg.options.ros)


def assert_is_the_boom(log):
    np.testing.assert_allclose(log.commands["J_BOOM"], [TIME, COMMAND], atol=1e-5)
    np.testing.assert_allclose(log.positions["J_BOOM"], [TIME, POSITION], atol=1e-5)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_bag_is_read_in_hardpans_conventions_by_its_folder_or_any_of_its_files(kind, cfg, tmp_path):
    bag = write_bag(tmp_path / "run", cfg.options.ros, run_of(cfg), kind)
    for path in [bag, *bag.glob("*")]:
        assert_is_the_boom(read(cfg, path))
    if bag.is_dir():  # as a recorder leaves it that was killed just before its last file
        (bag / "metadata.yaml").unlink()
        assert_is_the_boom(read(cfg, bag))


@pytest.mark.parametrize("clock", [lambda time: 0, lambda time: time + 5], ids=["unstamped", "another clock"])
def test_stamps_that_cannot_be_compared_give_way_to_the_times_of_recording(clock, cfg, tmp_path, caplog):
    assert_is_the_boom(read(cfg, write_bag(tmp_path / "run", cfg.options.ros, run_of(cfg, command_clock=clock))))
    assert "times of recording" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"command": 100 * COMMAND}, "Commands must be in rad/s"),
        ({"position": np.degrees(POSITION)}, "Positions must be in rad"),
        ({"time": 100 * TIME}, "too few messages"),
        ({"command_clock": lambda time: EPOCH + time - 0.5 * (time > 2)}, "stamps that go back"),
    ],
)
def test_a_bad_bag_is_refused_with_its_joint_and_topic(changes, message, cfg, tmp_path):
    with pytest.raises(HardpanError, match=f"'boom_joint' on /.*{message}"):
        read(cfg, write_bag(tmp_path / "run", cfg.options.ros, run_of(cfg, **changes)))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_bag_is_refused_with_what_it_still_holds(kind, cfg, tmp_path):
    bag = write_bag(tmp_path / "run", cfg.options.ros, run_of(cfg), kind)
    file = next(bag.glob("run.*"), bag)
    file.write_bytes(file.read_bytes()[: int(0.6 * file.stat().st_size)])
    for path in {bag, file}:
        with pytest.raises(HardpanError, match=r"cut short(.|\n)*/hardpan/commands \(sensor.*\n.*/joint_states \("):
            read(cfg, path)


def test_other_names_are_refused_with_the_bags_own_and_can_be_configured(cfg, cli, tmp_path):
    axis = Axis(delay=0.3, lag=0.25, dead_band=0.15)
    run = noisy_run({"boom": axis}, seconds=40)
    bag = write_bag(tmp_path / "run", cfg.options.ros, run_of(cfg, *run.values()))
    command = "mode=identify", f"logs=[{bag}]", "machine=tracked_22t", f"output={tmp_path / 'fitted.yaml'}"
    assert "/joint_states (sensor_msgs/msg/JointState, 4000 messages)" in cli.refusal(*command, "ros.namespace=arm")
    assert "/joint_states has a position for: track, boom_joint." in cli.refusal(*command)
    fitted = cli.json(*command, URDF.replace("boom_joint", "other"), "ros.joints.J_BOOM=boom_joint")["joints"]["J_BOOM"]
    assert (fitted["delay"], fitted["dead_band"]) == pytest.approx((axis.delay, axis.dead_band), abs=0.03)
    assert (fitted["speed_positive"], fitted["speed_negative"]) == pytest.approx((axis.up, axis.down), rel=0.05)


def test_a_folder_that_is_no_bag_is_refused(cfg, tmp_path):
    with pytest.raises(HardpanError, match="is no bag"):
        read(cfg, tmp_path)
