"""The machine's constants as kernels read them."""

from typing import Any

import warp as wp

from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import Link as LinkConfig
from hardpan.config.schema.machine import MachineConfig

GRAVITY = 9.81

JointVector: Any = wp.types.vector(len(JOINTS), float)
TURN, BOOM, STICK, TELE, PITCH = range(len(JOINTS))


@wp.struct
class Link:
    length: float  # [m]
    mass: float  # [kg]
    centre: float  # [m] of mass, along the link
    inertia: float  # [kg·m²] about that centre


@wp.struct
class Machine:
    """A `wp.vec4` holds the four arm joints, which move in one vertical plane."""

    boom_pivot: wp.vec2
    boom: Link
    stick: Link
    telescope: Link
    bucket: Link
    base_mass: float
    base_centre: float  # [m] outward of the turn axis
    turn_inertia: float

    width: float
    capacity: float
    load_centre: float  # [m] from the bucket's pivot
    plate_angle: float
    plate_turn: wp.vec2  # its cosine and sine
    plate_length: float
    teeth_area: float
    surcharge_share: float
    spill_rake: float
    spill_time: float

    speed: JointVector
    effort: JointVector
    servo_gain: JointVector  # [N·m·s/rad or N·s/m]
    lower: wp.vec4
    upper: wp.vec4
    compensate_before_clip: int
    delay: wp.vec2  # [s] the range that episodes draw from, like lag
    lag: wp.vec2


@wp.func
def arm_part(joints: JointVector) -> wp.vec4:
    return wp.vec4(joints[BOOM], joints[STICK], joints[TELE], joints[PITCH])


@wp.func
def with_turn(turn: float, arm: wp.vec4) -> JointVector:
    return JointVector(turn, arm[0], arm[1], arm[2], arm[3])


def _rod(cfg: LinkConfig) -> Link:
    link = Link()
    link.length, link.mass, link.centre = cfg.length, cfg.mass, cfg.centre * cfg.length
    link.inertia = cfg.mass * cfg.length**2 / 12
    return link


def build_machine(cfg: MachineConfig) -> Machine:
    machine, bucket = Machine(), cfg.bucket
    machine.boom_pivot = wp.vec2(*cfg.boom_pivot)
    machine.boom, machine.stick = _rod(cfg.boom), _rod(cfg.stick)
    machine.telescope, machine.bucket = _rod(cfg.telescope), _rod(bucket)
    machine.base_mass, machine.base_centre = cfg.base.mass, -cfg.base.centre_behind_axis
    machine.turn_inertia = cfg.base.turn_inertia

    machine.width, machine.capacity = bucket.width, bucket.capacity
    machine.load_centre = bucket.load_centre * bucket.length
    machine.plate_angle, machine.plate_length = bucket.plate_angle, bucket.plate_length
    machine.plate_turn = wp.vec2(wp.cos(bucket.plate_angle), wp.sin(bucket.plate_angle))
    machine.teeth_area, machine.surcharge_share = bucket.teeth_area, bucket.surcharge_share
    machine.spill_rake, machine.spill_time = bucket.spill_rake, bucket.spill_time

    drives = (cfg.joints.J_TURN, *cfg.joints.arm)
    machine.speed = JointVector(*(drive.speed for drive in drives))
    machine.effort = JointVector(*(drive.effort for drive in drives))
    machine.servo_gain = JointVector(*(drive.effort / (cfg.hydraulics.servo_droop * drive.speed) for drive in drives))
    machine.lower = wp.vec4(*(drive.range[0] for drive in cfg.joints.arm))
    machine.upper = wp.vec4(*(drive.range[1] for drive in cfg.joints.arm))
    machine.compensate_before_clip = int(cfg.compensation == "before_clip")
    machine.delay, machine.lag = wp.vec2(*cfg.hydraulics.delay), wp.vec2(*cfg.hydraulics.lag)
    return machine
