"""Measures a URDF's arm in Hardpan's terms: in its plane, from pivot to pivot, with angles that grow downward."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hardpan.config.arm import Values
from hardpan.config.schema.units import METRE
from hardpan.output import say, warn
from hardpan.studies.machine.urdf import Joint, Robot
from hardpan.studies.machine.urdf_search import Arm

_UP = np.array([0.0, 0.0, 1.0])
_LINK = METRE(0.2, 20)
_WIDEST_TRAVEL = 4.5  # [rad] no cylinder turns a link further, and ±π is a placeholder
_NOTICEABLE = 0.01  # [m]


@dataclass
class Measured:
    joints: dict[str, Joint]
    """By Hardpan's name."""
    exact: dict[str, Any] = field(default_factory=dict)
    """The geometry, by a machine file's dotted keys."""
    claimed: dict[str, float] = field(default_factory=dict)
    """Likewise the masses, centres, efforts and speeds, which are often placeholders."""


def measure(robot: Robot, arm: Arm, edge: Joint | None) -> Measured:
    swing, boom, stick, bucket = arm
    slides = [one for one in bucket.above if stick in one.above and one.type == "prismatic" and one.is_driven]
    telescope = max(slides, key=lambda joint: joint.travel, default=None)
    parts = {"J_TURN": swing, "J_BOOM": boom, "J_STICK": stick, "J_TELE": telescope, "J_EE_PITCH": bucket}
    found = Measured({name: joint for name, joint in parts.items() if joint})
    _tell_of_joints(robot, found, edge)
    outward = _outward(arm)
    left = np.cross(_UP, outward)

    def flat(vector: Values) -> complex:
        """Its phase grows downward."""
        return complex(vector @ outward, -vector[2])

    links = {"boom": flat(stick.position - boom.position), "stick": flat(bucket.position - stick.position)}
    links |= {"bucket": flat(edge.position - bucket.position)} if edge else {}
    if telescope:
        links["stick"] = _retracted(robot, telescope, flat(telescope.axis), links["stick"], found)
    for (name, link), hinge in zip(links.items(), arm[1:], strict=False):
        if not _LINK.plausible[0] <= abs(link) <= _LINK.plausible[1]:
            robot.refuse(f"the {name} on joint {hinge.label} is {abs(link):g} m long. {_LINK.advice(abs(link))}")
        found.exact[f"{name}.length"] = abs(link)
    pivot = boom.position - swing.position
    found.exact["boom_pivot"] = [flat(pivot).real, boom.position[2]]

    _record(found, "J_TURN", np.sign(swing.axis[2]), math.atan2(outward[1], outward[0]))
    angles = np.diff(np.angle(list(links.values())), prepend=0.0)
    travels = [_limits(robot, hinge) for hinge in arm[1:]]
    for index, name in enumerate(("J_BOOM", "J_STICK", "J_EE_PITCH")):
        limits = travels[index] if len(set(travels)) > 1 else None  # One range for all is a placeholder too.
        sign = math.copysign(1, found.joints[name].axis @ left)
        _record(found, name, sign, angles[index] if index < len(angles) else 0.0, limits)
    if abs(aside := ((edge or bucket).position - swing.position) @ left) > _NOTICEABLE:
        side = "left" if aside > 0 else "right"
        warn(f"The URDF's bucket runs {abs(aside):.2f} m {side} of the turn axis. Hardpan's runs in line with it.")

    for name, joint in found.joints.items():
        values = {f"joints.{name}.effort": joint.effort, f"joints.{name}.speed": joint.speed}
        found.claimed |= {key: value for key, value in values.items() if value is not None}
    for name, (mass, centre) in _weights(robot, found).items():
        found.claimed[f"{name}.mass"] = mass
        if name == "base":
            found.claimed["base.centre_behind_axis"] = -flat(centre - swing.position).real
        elif name in links:
            found.claimed[f"{name}.centre"] = (flat(centre - getattr(arm, name).position) / links[name]).real
    return found


def _tell_of_joints(robot: Robot, found: Measured, edge: Joint | None) -> None:
    names = ", ".join(f"{name} is {joint.name}" for name, joint in found.joints.items())
    say(f"In {robot.path.name}, {names}" + (f", and the edge is the link {edge.link}." if edge else "."))
    last = edge or found.joints["J_EE_PITCH"]
    for joint in last.above:
        if joint.type == "fixed" or joint in found.joints.values() or found.joints["J_TURN"] not in joint.above:
            continue
        if joint.follows_another:
            robot.refuse(f"joint {joint.label} lies within the arm and mimics another. Hardpan's links are rigid.")
        warn(f"Hardpan has no joint like {joint.name}. On the robot, hold it at {joint.rest:g}.")


def _outward(arm: Arm) -> Values:
    """The side on which the boom's tip lies, halfway through its travel."""
    boom = arm.boom
    halfway = sum(boom.limits) / 2 - boom.rest if boom.limits else 0.0
    tip = boom.position + Rotation.from_rotvec(halfway * boom.axis).apply(arm.stick.position - boom.position)
    along = np.cross(boom.axis, _UP)
    # If the tip is right above the turn axis, x is forward.
    side = math.copysign(1, (tip - arm.swing.position + [_NOTICEABLE, 0, 0]) @ along)
    return np.asarray(side * along / np.linalg.norm(along))


def _limits(robot: Robot, joint: Joint) -> tuple[float, float] | None:
    """None for a placeholder."""
    if joint.limits is None:
        return None
    lower, upper = joint.limits
    written = f"joint {joint.label} has the limits {lower:g} to {upper:g}"
    if lower >= upper:
        robot.refuse(f"{written}, and the lower must be less than the upper.")
    if joint.type == "revolute" and max(-lower, upper) > 7 and lower != -upper:
        robot.refuse(f"{written}. The unit is rad, not degrees.")
    return joint.limits if joint.travel <= _WIDEST_TRAVEL else None


def _record(found: Measured, name: str, sign: float, at_rest: float, limits: tuple[float, float] | None = None) -> None:
    """`at_rest` is Hardpan's position with the robot's joint at rest."""
    joint = found.joints[name]
    zero = at_rest - sign * joint.rest
    if name != "J_TELE":  # Of the zeros that are whole turns apart, take that which centres the range.
        zero -= math.tau * round((zero + sign * sum(limits or ()) / 2) / math.tau)
    found.exact[f"joints.{name}.urdf"] = {"name": joint.name, "sign": int(sign), "zero": zero}
    if limits:
        found.exact[f"joints.{name}.range"] = sorted(zero + sign * limit for limit in limits)


def _retracted(robot: Robot, telescope: Joint, slide: complex, stick: complex, found: Measured) -> complex:
    """The stick with the telescope drawn in, where Hardpan's is at zero. It is exact halfway out."""
    if not (limits := _limits(robot, telescope)):
        robot.refuse(f"joint {telescope.label} is a telescope, and needs its real limits in m.")
    halfway = stick + (sum(limits) / 2 - telescope.rest) * slide
    direction = halfway / abs(halfway)
    if abs((slide / direction).real) < 0.9:
        robot.refuse(f"joint {telescope.label} slides across the stick. A telescope slides along it.")
    sign = math.copysign(1, (slide / direction).real)
    _record(found, "J_TELE", sign, telescope.travel / 2 + sign * (telescope.rest - sum(limits) / 2), limits)
    if (error := abs(sign * slide - direction) * telescope.travel / 2) > _NOTICEABLE:
        warn(f"{telescope.name} slides beside the line between the pivots. Hardpan's edge is up to {error:.2f} m off.")
    return halfway - direction * telescope.travel / 2


def _weights(robot: Robot, found: Measured) -> dict[str, tuple[float, Values]]:
    """Each part's mass and centre of mass, with the cylinders and all else that hangs on it."""
    links = {"J_BOOM": "boom", "J_STICK": "stick", "J_TELE": "telescope", "J_EE_PITCH": "bucket"}
    part_of = {joint: links[name] for name, joint in found.joints.items() if name in links}
    bodies = {"base": [(robot.root_mass, robot.root_centre_of_mass)]}
    for joint in robot.joints:
        part = next((part_of[one] for one in (joint, *reversed(joint.above)) if one in part_of), "base")
        bodies.setdefault(part, []).append((joint.mass, joint.centre_of_mass))
    return {
        part: (total, np.sum([mass * centre for mass, centre in pieces], axis=0) / total)
        for part, pieces in bodies.items()
        if (total := sum(mass for mass, _ in pieces))
    }
