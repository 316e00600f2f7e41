"""From a URDF to a machine file."""

import math
import sys

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.studies.machine.working_range import WorkingRange
from tests.builders import urdfs
from tests.builders.urdfs import NAMES, NUMBERED, excavator, joint

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Gimbal lock")]
UP, RIGHT = (0, 0, 1), math.pi / 2


def clutter(names, word):
    """A blade, legs with wheels, cylinders and the bucket's linkage. `word` names each."""
    swing, boom, stick, bucket = names.values()
    text = joint(word("blade"), "base", xyz=(1.5, 0, 0.4), mass=100)
    for side in (-1, 1):
        hip, leg, knee, wheel = (word(f"{part}{side + 1}") for part in ("hip", "leg", "knee", "wheel"))
        text += joint(hip, "base", xyz=(1, side, 0.8), axis=UP, mass=20) + joint(leg, hip, xyz=(0.2, 0, 0), mass=20)
        text += joint(knee, leg, xyz=(1.5, 0, 0), mass=20) + joint(wheel, knee, "continuous", (1, 0, 0), mass=20)
    for parent in (swing, boom, stick):
        barrel = word(f"{parent}_cylinder")
        text += joint(barrel, parent, xyz=(0.5, 0, 0.4), mass=30)
        text += joint(word(f"{parent}_rod"), barrel, "prismatic", axis=(1, 0, 0), mass=10)
    mimic = f'<mimic joint="{bucket}" multiplier="0.7"/>'
    text += joint(word("bucket_a"), bucket, "continuous", (0, 0, 0.45), mass=25, inside=mimic)
    return text + joint(word("bucket_b"), stick, "continuous", (2.1, 0, 0), mass=25)


def boom_swing(parent, offset, _):
    return joint("boom_swing", parent, xyz=offset, axis=UP, mass=50), "boom_swing"


def second_boom(parent, offset, _):
    text = joint("boom2", parent, xyz=offset / 2, mass=300) + joint("weld", "boom2", "fixed", offset / 2)
    return text, "weld"


def telescope(parent, offset, frame):
    """Its zero is 0.4 m out, and it counts inward."""
    along = frame.apply([1, 0, 0])
    slide = {"limits": (-0.8, 0.4), "mass": 200, "effort": 90e3, "speed": 0.3}
    return joint("slide", parent, "prismatic", offset + 0.4 * along, -along, **slide), "slide"


TILTROTATOR = (
    joint("tilt", "bucket_joint", xyz=(0.2, 0, 0), axis=UP, mass=40)
    + joint("rotator", "tilt", "continuous", (0.2, 0, 0), (1, 0, 0), mass=60)
    + joint("tip", "rotator", "fixed", (0.8, 0, 0))
)
ALONG_Z = dict.fromkeys(("boom", "stick", "bucket"), (0, RIGHT, 0))
ASKEW = {"swing": (0.3, -1, 2), "boom": (RIGHT, 0, 0), "stick": (-2, 0.4, 1), "bucket": (1, 1, -3)}
CONVENTIONS = {
    "along x": {},
    "along z, upright at zero": {"frames": ALONG_Z, "zeros": (-RIGHT, 0, 0), "signs": (2, 1, 1, 1)},
    "bent boom, other zeros": {"frames": {"boom": (0, 0.4, 0)}, "zeros": (-0.4, 1.8, 2.9), "edge": "revolute"},
    "rotated and reversed": {"frames": ASKEW, "zeros": (0.2, -3, 1), "signs": (-2, -1, 3, -1), "heading": 2.5},
    "among other joints": {"extra": clutter(NAMES, str), "before_boom": boom_swing},
    "no name tells": {
        "names": NUMBERED,
        "extra": clutter(NUMBERED, lambda name: f"n{name.encode().hex().translate(str.maketrans('abcdef', '012345'))}"),
        "edge": "revolute",
    },
    "tiltrotator": {"edge": None, "extra": TILTROTATOR},
    "telescope": {"before_bucket": telescope, "frames": ASKEW, "zeros": (0, 1, 0)},
    "placeholders": {"placeholders": True, "signs": (1, -1, -1, -1)},
}


@pytest.fixture
def convert(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(WorkingRange, "plot", lambda *_: None)

    def run(text, *arguments):
        (tmp_path / "robot.urdf").write_text(text)
        return cli("mode=machine", f"urdf={tmp_path / 'robot.urdf'}", f"output={tmp_path / 'ours.yaml'}", *arguments)

    return run


@pytest.fixture
def machine_from(convert, tmp_path):
    def run(text, *arguments):
        outcome = convert(text, *arguments, "json=true")
        assert outcome.code == 0 and outcome.json["feasible"] and "implausible" not in outcome.err, outcome.err
        return load_config([f"machine={tmp_path / 'ours.yaml'}"]).machine, outcome.err

    return run


def assert_same_edge(machine, path):
    """yourdfpy's own forward kinematics, which the product does not use, against Hardpan's through sign and zero."""
    import yourdfpy

    robot, drives = yourdfpy.URDF.load(str(path), load_meshes=False), machine.joints.by_name
    for values in np.random.default_rng(0).uniform(-2, 2, (10, len(drives))):
        robot.update_cfg({drive.urdf.name: value for drive, value in zip(drives.values(), values, strict=True)})
        q = {name: d.urdf.zero + d.urdf.sign * value for (name, d), value in zip(drives.items(), values, strict=True)}
        angles = np.cumsum([q["J_BOOM"], q["J_STICK"], q["J_EE_PITCH"]])
        lengths = np.array([machine.boom.length, machine.stick.length + q.get("J_TELE", 0), machine.bucket.length])
        out, up = machine.boom_pivot[0] + lengths @ np.cos(angles), machine.boom_pivot[1] - lengths @ np.sin(angles)
        ours = (0.1 + out * math.cos(q["J_TURN"]), out * math.sin(q["J_TURN"]), up)
        assert robot.get_transform("tip_link", "base_link")[:3, 3] == pytest.approx(ours, abs=1e-4)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_edge_is_where_the_urdf_has_it(convention, machine_from, tmp_path):
    machine, _ = machine_from(excavator(**CONVENTIONS[convention]))
    assert_same_edge(machine, tmp_path / "robot.urdf")
    assert (machine.boom.length, machine.stick.length, machine.bucket.length) == pytest.approx((4.6, 2.5, 1.2))
    expected = [*urdfs.RANGES.values()]
    expected.insert(2, (0, 1.2 if convention == "telescope" else 0))
    assert np.array(machine.joints.arm_ranges) == pytest.approx(np.array(expected), abs=1e-5)
    assert machine.is_sized


def test_real_masses_efforts_and_speeds_are_kept(machine_from, tmp_path):
    machine, said = machine_from(excavator(frames=ASKEW))
    assert [part.mass for part in (machine.base, machine.boom, machine.stick, machine.bucket)] == [10300, 990, 400, 380]
    assert machine.stick.centre == pytest.approx(0.45)
    assert machine.base.centre_behind_axis == pytest.approx((0.8 * 6500 + 0.1 * 3800) / 10300)
    assert [drive.effort for drive in machine.joints.arm] == [*urdfs.EFFORTS.values()]
    assert machine.top_speed("J_BOOM", "positive") == machine.top_speed("J_BOOM", "negative") == 0.33
    assert "placeholders" not in said
    assert "mass: 990 # from the URDF" in (tmp_path / "ours.yaml").read_text()


@pytest.mark.parametrize("bucket_effort", [1000, 30_000])
def test_placeholders_are_named_and_replaced(bucket_effort, machine_from):
    before, _, after = excavator(placeholders=True).rpartition('effort="1000"')
    machine, said = machine_from(f'{before}effort="{bucket_effort}"{after}')
    assert all(name in said for name in ("boom_joint effort 1000", "arm_joint speed 10", "boom mass 1", "mass=14000"))
    assert machine.boom.mass > 500 and machine.joints.J_EE_PITCH.effort > 80e3 and machine.joints.J_STICK.speed < 1


def test_placeholder_limits_give_way_to_a_usual_range(machine_from):
    machine, said = machine_from(excavator().replace('lower="0.55" upper="2.6"', 'lower="-3.14" upper="3.14"'))
    assert 0 < machine.joints.J_STICK.range[0] < machine.joints.J_STICK.range[1] < 3
    assert "'arm_joint' (line 12) has no limits, or placeholders" in said


def test_the_sheet_fills_in_and_overrules(convert):
    figures = ["mass=13000", "stick_length=3", "bucket_capacity=0.45", "bucket_force=99000"]
    outcome = convert(excavator(), *figures, "json=true")
    keys = ("mass_kg", "boom_length_m", "stick_length_m", "bucket_capacity_m3", "bucket_force_n")
    assert [outcome.json[key] for key in keys] == pytest.approx([13000, 4.6, 3, 0.45, 99000])
    assert "stick_length=3 overrules the URDF's 2.500 m" in outcome.err


def test_an_ambiguous_arm_is_refused_until_it_is_named(convert, machine_from, tmp_path):
    text = excavator(before_stick=second_boom)
    refusal = convert(text).err
    assert "urdf_joints.boom=boom_joint" in refusal and "urdf_joints.boom=boom2" in refusal
    assert "Did you mean 'boom_joint'" in convert(text, "urdf_joints.boom=boom_jont").err
    machine, said = machine_from(text, "urdf_joints.boom=boom_joint")
    assert_same_edge(machine, tmp_path / "robot.urdf")
    assert "no joint like boom2" in said


def test_an_ambiguous_edge_is_refused_until_it_is_named(convert, machine_from):
    text = excavator(extra=joint("rear_edge", "bucket_joint", "fixed", (0.5, 0, 0.6)))
    assert "urdf_edge=tip_link, urdf_edge=rear_edge_link" in convert(text).err
    assert machine_from(text, "urdf_edge=tip_link")[0].bucket.length == 1.2


def test_without_an_edge_the_buckets_zero_is_marked_as_an_estimate(machine_from, tmp_path):
    machine, said = machine_from(excavator(edge=None, zeros=(0, 0, 2.0)), "bucket_length=1.2")
    zero = machine.joints.J_EE_PITCH.urdf.zero
    assert zero == pytest.approx(2.0, abs=0.1) and "No link marks the cutting edge" in said
    assert f"zero: {zero:g} # estimate" in (tmp_path / "ours.yaml").read_text()


def test_xacro_is_expanded_with_the_packages_around_it(machine_from, tmp_path):
    robot = '<robot name="digger" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "sizes.xacro").write_text(f'{robot}<xacro:property name="half" value="2.4"/></robot>')
    text = excavator().replace('<robot name="digger">', f'{robot}<xacro:include filename="$(find parts)/sizes.xacro"/>')
    assert machine_from(text.replace("4.600000000", "${2 * half}"))[0].boom.length == 4.8


BROKEN = {
    "line 13: not valid XML": ('<origin xyz="4.6', "<origin xyz=4.6"),
    "line 13: joint 'arm_joint' has <origin xyz=\"4,6": ("4.600000000", "4,6"),
    "line 13: joint 'arm_joint' has <origin xyz=\"nan": ("4.600000000", "nan"),
    "'boom_joint' (line 8) is 4600 m long. The unit is m (not mm)": ("4.600000000", "4600"),
    "xacro cannot expand it (name 'boom' is not defined": ("4.600000000", "${boom}"),
    "'arm_joint' (line 12) has the limits 30 to 150. The unit is rad": ('"0.55" upper="2.6"', '"30" upper="150"'),
    "'arm_joint' (line 12) has the limits 2.6 to 0.55": ('"0.55" upper="2.6"', '"2.6" upper="0.55"'),
    "cannot cut along the ground": ('"0.55" upper="2.6"', '"-2.6" upper="-0.55"'),
    "'arm_joint' has the parent link 'bom_joint_link'": ('<parent link="boom', '<parent link="bom'),
    "'arm_joint' has the type 'hinge'": ('"arm_joint" type="revolute"', '"arm_joint" type="hinge"'),
    "'arm_joint' (line 12) fixed": ('"arm_joint" type="revolute"', '"arm_joint" type="fixed"'),
    "'boom_joint' needs a name of its own": ('<joint name="arm_joint"', '<joint name="boom_joint"'),
    "'swing_joint' (line 4) has the axis 0 0 0": ('0.000000000 1.000000000"/>\n</j', '0 0"/>\n</j'),
    "is in a loop of joints": ('<parent link="base_link"', '<parent link="tip_link"'),
    "and so has joint 'arm_joint'": ('<child link="tip_link"', '<child link="arm_joint_link"'),
    "link 'boom_joint_link' has a negative mass": ('value="990"', 'value="-990"'),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_bad_urdf_is_refused_with_its_place_and_nothing_is_written(message, convert, tmp_path):
    outcome = convert(excavator().replace(*BROKEN[message]))
    assert outcome.code != 0 and message in outcome.err, outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["robot.urdf"]


def test_the_missing_extra_is_named(convert, monkeypatch):
    monkeypatch.setitem(sys.modules, "yourdfpy", None)
    assert "'urdf' extra" in convert(excavator()).err
