"""Finds the arm among a URDF's joints: by their axes first, and by their names only where that leaves a choice."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hardpan.errors import nearest_choice
from hardpan.studies.machine.urdf import HINGES, Joint, Robot

_ALIGNED = 0.02  # [rad] between axes that count as parallel or square; 1.57 is written for a right angle
_MOST_HINGES, _MOST_LISTED = 16, 6  # in one chain; in one message
_USUAL_WORDS = {
    "swing": {"swing", "slew", "slewing", "turn", "cab", "cabin", "house", "upper", "body"},
    "boom": {"boom"},
    "stick": {"stick", "arm", "dipper"},
    "bucket": {"bucket", "shovel", "pitch"},
}
_EDGE_WORDS = {"edge", "tip", "tooth", "teeth", "lip", "end", "tcp", "contact"}
_OTHER_WORDS = {
    *("cylinder", "cyl", "rod", "piston", "linkage", "rocker", "thumb", "wheel", "leg", "outrigger", "dozer"),
    *("imu", "camera", "lidar", "sensor", "marker", "cog", "com"),
}


class Arm(NamedTuple):
    swing: Joint
    boom: Joint
    stick: Joint
    bucket: Joint

    @property
    def length(self) -> float:
        """[m] of boom and stick, in their plane."""
        return distance(self.boom, self.stick) + distance(self.stick, self.bucket)


def distance(hinge: Joint, other: Joint) -> float:
    """[m] from a hinge's axis."""
    return float(np.linalg.norm(np.cross(other.position - hinge.position, hinge.axis)))


def find_arm(robot: Robot, names: Mapping[str, str]) -> Arm:
    """`names` are the joints that the user has named, by their part in `Arm`."""
    by_name = {joint.name: joint for joint in robot.joints}
    for part, name in names.items():
        if name not in by_name:
            robot.refuse(f"urdf_joints.{part}={name}: there is no such joint. {nearest_choice(name, by_name)}")
        if by_name[name].type not in HINGES or by_name[name].follows_another:
            kind = "mimics another" if by_name[name].follows_another else f"is {by_name[name].type}"
            robot.refuse(
                f"urdf_joints.{part}: joint {by_name[name].label} {kind}, and the {part} needs a driven hinge."
            )
    named = {part: by_name[name] for part, name in names.items()}
    hinges = [joint for joint in robot.joints if joint.type in HINGES and joint.is_driven]
    hinges = [joint for joint in hinges if joint in named.values() or not _is_accessory(robot, joint)]
    arms = [arm for arm in _arms(hinges) if all(getattr(arm, part) is named[part] for part in named)]
    if not arms:
        found = "; ".join(f"{joint.label} {_described(joint)}" for joint in list(filter(_matters, robot.joints))[:20])
        robot.refuse(
            f"found no arm{' with the joints that were named' if names else ''}: a swing about the vertical z axis "
            f"that carries boom, stick and bucket on parallel, level hinges. The joints are: {found or 'all fixed'}. "
            "To name one that was passed over, add urdf_joints.boom=NAME, or .swing, .stick or .bucket."
        )
    longest = max(arm.length for arm in arms)
    merits: list[Callable[[Arm], float]] = [
        lambda arm: sum(map(_sounds_like, arm._fields, arm)),
        lambda arm: arm.length > longest / 2,  # not a leg
        lambda arm: sum(joint.type == "revolute" for joint in arm[1:]),  # wheels and linkages turn freely
        lambda arm: arm.swing.travel > math.pi,  # not the boom's own swing
    ]
    for merit in merits:
        best = max(map(merit, arms))
        arms = [arm for arm in arms if merit(arm) == best]
    if len(arms) > 1:
        open_parts = [part for part in Arm._fields if len({getattr(arm, part) for arm in arms}) > 1]
        choices = [" ".join(f"urdf_joints.{part}={getattr(arm, part).name}" for part in open_parts) for arm in arms]
        more = f"\n  ... and {len(arms) - _MOST_LISTED} more" if len(arms) > _MOST_LISTED else ""
        robot.refuse("the arm is ambiguous. Add one of:\n  " + "\n  ".join(choices[:_MOST_LISTED]) + more)
    return arms[0]


def find_edge(robot: Robot, arm: Arm, link: str | None) -> Joint | None:
    """The joint that carries the frame at the cutting edge, if there is one."""
    below = {joint.link: joint for joint in robot.below(arm.bucket)}
    if link is not None:
        if link not in below:
            advice = nearest_choice(link, below) if below else "It carries none: give bucket_length instead."
            robot.refuse(f"urdf_edge={link}: joint {arm.bucket.label} carries no such link. {advice}")
        return below[link]
    frames = [
        joint
        for joint in below.values()
        if distance(arm.bucket, joint) > 0.05 * arm.length
        and not any(one.follows_another or _is_other(robot, one) for one in (*joint.above, joint) if one.link in below)
    ]
    # A last link that outweighs all before it is the bucket itself, behind a tiltrotator.
    edges = [joint for joint in frames if _words(joint) & _EDGE_WORDS] or [
        joint
        for joint in frames
        if not robot.below(joint) and joint.mass <= max(one.mass for one in joint.above[len(arm.bucket.above) :])
    ]
    # A row of teeth is one edge.
    if any(np.linalg.norm(np.cross(one.position - edges[0].position, arm.bucket.axis)) > 0.02 for one in edges):
        robot.refuse(f"the bucket's edge is ambiguous. Add one of: {', '.join(f'urdf_edge={e.link}' for e in edges)}")
    return min(edges, key=lambda one: abs((one.position - arm.bucket.position) @ arm.bucket.axis), default=None)


def _arms(hinges: list[Joint]) -> Iterator[Arm]:
    for bucket in filter(_is_level, hinges):
        chain = [joint for joint in bucket.above if joint in hinges]
        if len(chain) > _MOST_HINGES:  # the shoes of a track
            continue
        parallel = [joint for joint in chain if np.linalg.norm(np.cross(joint.axis, bucket.axis)) < _ALIGNED]
        for boom, stick in itertools.combinations(parallel, 2):
            if min(distance(boom, stick), distance(stick, bucket)) > 0.01:
                swings = [joint for joint in chain if joint in boom.above and _is_upright(joint)]
                yield from (Arm(swing, boom, stick, bucket) for swing in swings)


def _is_accessory(robot: Robot, joint: Joint) -> bool:
    """Its name says so, or it carries only a cylinder's rod, or only a frame that weighs next to nothing."""
    below = robot.below(joint)
    moving = [other.type for other in below if other.type != "fixed"]
    is_cylinder = moving == ["prismatic"] and not any(_words(other) & _EDGE_WORDS for other in below)
    is_dummy = not below and bool(joint.above) and joint.mass < 0.05 * joint.above[-1].mass
    return _is_other(robot, joint) or is_cylinder or is_dummy


def _is_other(robot: Robot, joint: Joint) -> bool:
    """A word that all joints share is the robot's name."""
    return any(not all(word in _words(other) for other in robot.joints) for word in _words(joint) & _OTHER_WORDS)


def _sounds_like(part: str, joint: Joint) -> bool:
    words = _words(joint)
    return (
        bool(words & _USUAL_WORDS[part]) and not (part == "swing" and "boom" in words) and not words & {"tip", "edge"}
    )


def _words(joint: Joint) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", f"{joint.name} {joint.link}")}


def _is_level(joint: Joint) -> bool:
    return bool(abs(joint.axis[2]) < _ALIGNED)


def _is_upright(joint: Joint) -> bool:
    return math.hypot(*joint.axis[:2]) < _ALIGNED


def _matters(joint: Joint) -> bool:
    return joint.is_driven or (joint.type == "fixed" and any(_sounds_like(part, joint) for part in Arm._fields))


def _described(joint: Joint) -> str:
    axis = " ".join(f"{value + 0:g}" for value in joint.axis.round(2))
    return f"about {axis}" if joint.type in HINGES else joint.type
