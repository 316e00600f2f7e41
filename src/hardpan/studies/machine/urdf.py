"""Reads a URDF or xacro file into a checked tree of joints. It opens no mesh."""

import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np
from scipy.spatial.transform import Rotation

from hardpan.config.arm import Values
from hardpan.config.files import decoded, read_limited
from hardpan.errors import HardpanError, import_extra, nearest_choice

HINGES = ("revolute", "continuous")
_TYPES = (*HINGES, "prismatic", "fixed", "floating", "planar")
_MAX_MEGABYTES, _MAX_JOINTS = 10, 1000
# All that is read of a link or a joint: these elements, and how many numbers each attribute holds.
_NUMBERS: dict[str, dict[str, int]] = {
    "origin": {"xyz": 3, "rpy": 3},
    "axis": {"xyz": 3},
    "limit": dict.fromkeys(("lower", "upper", "effort", "velocity"), 1),
    "mass": {"value": 1},
    **{tag: {} for tag in ("parent", "child", "inertial", "mimic")},
}


@dataclass(frozen=True, eq=False)
class Joint:
    """With the link that it carries. Vectors are in the root's frame, with each joint above it at rest."""

    name: str
    label: str  # for a message: the name, with its line
    type: str
    above: tuple["Joint", ...]  # from the root down
    follows_another: bool
    position: Values
    axis: Values
    limits: tuple[float, float] | None
    rest: float  # zero, or the limit that is nearest to it
    effort: float | None
    speed: float | None
    link: str
    mass: float
    centre_of_mass: Values

    @property
    def is_driven(self) -> bool:
        return self.type in (*HINGES, "prismatic") and not self.follows_another

    @property
    def travel(self) -> float:
        return self.limits[1] - self.limits[0] if self.limits else math.inf


@dataclass(frozen=True)
class Robot:
    path: Path
    joints: list[Joint]
    root_mass: float
    root_centre_of_mass: Values

    def below(self, joint: Joint) -> list[Joint]:
        return [other for other in self.joints if joint in other.above]

    def refuse(self, cause: str) -> NoReturn:
        raise HardpanError(f"{self.path}: {cause}")


def read_urdf(path: Path) -> Robot:
    yourdfpy, etree = import_extra("yourdfpy", "urdf"), import_extra("lxml.etree", "urdf")
    text = decoded(read_limited(path, "URDF", _MAX_MEGABYTES))
    document = _parsed(etree, text, path)
    if is_xacro := _has_macros(document):
        document = _parsed(etree, _expanded(text, path), path)
    # yourdfpy reads on past broken XML, and its errors name no place. So it gets only what has been checked.
    labels = _check(document, path, with_lines=not is_xacro)
    document.set("name", "robot")
    model = yourdfpy.URDF.load(io.BytesIO(etree.tostring(document)), build_scene_graph=False, load_meshes=False)
    return _tree(model, labels, path)


def _parsed(etree: Any, text: str, path: Path) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        document = etree.fromstring(_undeclared(text), parser)
    except etree.XMLSyntaxError as error:
        raise HardpanError(f"{path}, line {error.lineno}: not valid XML ({error.msg.split(', line')[0]}).") from None
    for element in document.iterfind(".//{*}*"):
        if not element.prefix:  # a default namespace
            element.tag = etree.QName(element).localname
    if (tag := etree.QName(document).localname) != "robot":
        raise HardpanError(f"{path}, line {document.sourceline}: a URDF holds <robot>, and this file holds <{tag}>.")
    return document


def _undeclared(text: str) -> str:
    """The text is decoded already, so the encoding that it declares no longer holds."""
    return re.sub(r"<\?xml .*?\?>", "", text, count=1)


def _has_macros(document: Any) -> bool:
    values = document.xpath("joint/descendant-or-self::*/@* | link/@name | link/inertial//@*")
    return any(element.prefix == "xacro" for element in document.iter("{*}*")) or bool(
        re.search(r"\$[{(]", str(values))
    )


def _expanded(text: str, path: Path) -> str:
    xacro, substitutions = import_extra("xacro", "urdf"), import_extra("xacro.substitution_args", "urdf")
    ask_ros = substitutions._eval_find

    def find(package: str) -> str:
        """`$(find package)` needs no ROS for a package that lies around the file."""
        around = (folder / package for folder in path.absolute().parents)
        try:
            return str(next(filter(Path.is_dir, around), None) or ask_ros(package))
        except ImportError:
            raise LookupError(f"there is no package '{package}' around the file, and no ROS to ask") from None

    try:
        with patch.object(substitutions, "_eval_find", find):
            xacro.init_stacks(str(path.absolute()))
            document = xacro.parse(_undeclared(text))
            xacro.process_doc(document)
    except Exception as error:  # Its expressions are Python, and may raise anything.
        cause = " ".join(str(error).split())
        raise HardpanError(
            f"{path}: xacro cannot expand it ({cause}). Where its packages and arguments are known, run "
            f"'xacro {path.name} > robot.urdf', and give that file."
        ) from None
    return str(document.toxml())


def _check(document: Any, path: Path, with_lines: bool) -> dict[str, str]:
    """Drops all that is not read, and refuses what is wrong with the rest. Returns each joint's label."""

    def refuse(element: Any, cause: str) -> NoReturn:
        line = f", line {element.sourceline}" if with_lines else ""
        raise HardpanError(f"{path}{line}: {part.tag} '{part.get('name', '')}' {cause}")

    document[:] = parts = [part for part in document if part.tag in ("link", "joint")]
    links, seen, carried = {link.get("name", "") for link in document.findall("link")}, set(), dict[str, Any]()
    for part in parts:
        if not part.get("name") or (part.tag, part.get("name")) in seen:
            refuse(part, "needs a name of its own.")
        seen.add((part.tag, part.get("name")))
        for element in (part, *part.findall("inertial")):
            element[:] = [child for child in element if child.tag in _NUMBERS]
        for element in part.iterdescendants(*_NUMBERS):
            for name, count in _NUMBERS[element.tag].items():
                if name in element.attrib and not _holds_numbers(element.get(name), count):
                    wanted = "three numbers with spaces between" if count == 3 else "a number"
                    refuse(element, f'has <{element.tag} {name}="{element.get(name)}">, which must be {wanted}.')
        if part.tag == "link":
            if float(next(iter(part.xpath("inertial/mass/@value")), 0)) < 0:
                refuse(part, "has a negative mass.")
            continue
        if part.get("type") not in _TYPES:
            refuse(part, f"has the type '{part.get('type', '')}'. {nearest_choice(part.get('type', ''), _TYPES)}")
        for end in ("parent", "child"):
            if (link := next(iter(part.xpath(f"{end}/@link")), "")) not in links:
                refuse(part, f"has the {end} link '{link}', which the file lacks. {nearest_choice(link, links)}")
        if (other := carried.setdefault(link, part)) is not part:
            refuse(part, f"has the child '{link}', and so has joint '{other.get('name')}'. A URDF is a tree.")
        for mimic in part.findall("mimic"):
            mimic.attrib.clear()
    if not 0 < len(carried) <= _MAX_JOINTS:
        raise HardpanError(f"{path} has {len(carried)} joints. An excavator has 4 at least, and {_MAX_JOINTS} at most.")
    return {
        joint.get("name"): f"'{joint.get('name')}'" + (f" (line {joint.sourceline})" if with_lines else "")
        for joint in carried.values()
    }


def _holds_numbers(text: str, count: int) -> bool:
    try:
        return [math.isfinite(float(word)) for word in text.split()] == [True] * count
    except ValueError:
        return False


def _tree(model: Any, labels: dict[str, str], path: Path) -> Robot:
    def weight(link: str, frame: Values) -> tuple[float, Values]:
        inertial = model.link_map[link].inertial
        offset = np.eye(4) if inertial is None or inertial.origin is None else inertial.origin
        return (inertial and inertial.mass) or 0.0, (frame @ offset)[:3, 3]

    parsed = model.robot.joints
    roots = sorted({joint.parent for joint in parsed} - {joint.child for joint in parsed})
    if len(roots) > 1:
        raise HardpanError(f"{path}: no joint connects the links '{roots[0]}' and '{roots[1]}'. A URDF is one tree.")
    joints: list[Joint] = []
    reached: list[tuple[str, Values, tuple[Joint, ...]]] = [(root, np.eye(4), ()) for root in roots]
    for link, parent_frame, above in reached:
        for joint in (joint for joint in parsed if joint.parent == link):
            frame, limit = parent_frame @ (np.eye(4) if joint.origin is None else joint.origin), joint.limit
            if not (length := np.linalg.norm(joint.axis)) and joint.type in (*HINGES, "prismatic"):
                raise HardpanError(f"{path}: joint {labels[joint.name]} has the axis 0 0 0.")
            axis, motion = joint.axis / (length or 1), np.eye(4)
            is_limited = limit and joint.type in ("revolute", "prismatic") and (limit.lower or limit.upper)
            limits = (limit.lower or 0.0, limit.upper or 0.0) if is_limited else None
            rest = min(max(0.0, limits[0]), limits[1]) if limits else 0.0
            if joint.type == "prismatic":
                motion[:3, 3] = rest * axis
            else:
                motion[:3, :3] = Rotation.from_rotvec(rest * axis).as_matrix()
            mass, centre = weight(joint.child, frame @ motion)
            joints.append(
                Joint(
                    name=joint.name,
                    label=labels[joint.name],
                    type=joint.type,
                    above=above,
                    follows_another=joint.mimic is not None,
                    position=(frame @ motion)[:3, 3],
                    axis=frame[:3, :3] @ axis,
                    limits=limits,
                    rest=rest,
                    effort=limit and limit.effort,
                    speed=limit and limit.velocity,
                    link=joint.child,
                    mass=mass,
                    centre_of_mass=centre,
                )
            )
            reached.append((joint.child, frame @ motion, (*above, joints[-1])))
    if lost := sorted(labels.keys() - {joint.name for joint in joints}):
        raise HardpanError(
            f"{path}: joint {labels[lost[0]]} is in a loop of joints, or hangs on one. A URDF is a tree."
        )
    return Robot(path, joints, *weight(roots[0], np.eye(4)))
