"""The machine's constants as kernels read them."""

import math
from typing import Any

import warp as wp

from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import Link as LinkConfig
from hardpan.config.schema.machine import MachineConfig

JointVector: Any = wp.types.vector(len(JOINTS), float)
_EffortTerms: Any = wp.types.matrix((3, 4), float)
_RIGID = 1e14  # the servo's gain that holds an absent joint, without a branch in the solver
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
    track_aspect: float  # the tracks' length over their width; 0 for a base that stands on a circle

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
    moves: wp.vec4  # 0 for a joint that the machine lacks
    compensate_before_clip: int
    has_effort_curves: int
    effort_terms: _EffortTerms  # the rows multiply 1, q and q²
    delay: wp.vec2  # [s] the range that episodes draw from, like lag
    lag: wp.vec2


@wp.func
def arm_part(joints: JointVector) -> wp.vec4:
    return wp.vec4(joints[BOOM], joints[STICK], joints[TELE], joints[PITCH])


@wp.func
def with_turn(turn: float, arm: wp.vec4) -> JointVector:
    return JointVector(turn, arm[0], arm[1], arm[2], arm[3])


@wp.func
def effort_at(machine: Machine, q: JointVector) -> JointVector:
    """[N·m or N] the most that each joint gives in this posture."""
    if machine.has_effort_curves == 0:
        return machine.effort
    arm, terms = arm_part(q), machine.effort_terms
    return with_turn(machine.effort[TURN], terms[0] + wp.cw_mul(arm, terms[1] + wp.cw_mul(arm, terms[2])))


def _rod(cfg: LinkConfig | None) -> Link:
    link = Link()
    if cfg is None:
        return link
    link.length, link.mass, link.centre = cfg.length, cfg.mass, cfg.centre * cfg.length
    link.inertia = cfg.mass * cfg.length**2 / 12
    return link


def build_machine(cfg: MachineConfig) -> Machine:
    machine, bucket = Machine(), cfg.bucket
    machine.boom_pivot = wp.vec2(*cfg.boom_pivot)
    machine.boom, machine.stick = _rod(cfg.boom), _rod(cfg.stick)
    machine.telescope, machine.bucket = _rod(cfg.telescope), _rod(bucket)
    machine.base_mass, machine.base_centre = cfg.base.mass, -cfg.base.centre_behind_axis
    machine.turn_inertia, tracks = cfg.base.turn_inertia, cfg.base.tracks
    machine.track_aspect = tracks.length / tracks.width if tracks else 0.0

    machine.width, machine.capacity = bucket.width, bucket.capacity
    machine.load_centre = bucket.load_centre * bucket.length
    machine.plate_angle, machine.plate_length = bucket.plate_angle, bucket.plate_length
    machine.plate_turn = wp.vec2(wp.cos(bucket.plate_angle), wp.sin(bucket.plate_angle))
    machine.teeth_area, machine.surcharge_share = bucket.teeth_area, bucket.surcharge_share
    machine.spill_rake, machine.spill_time = bucket.spill_rake, bucket.spill_time

    drives, droop = [getattr(cfg.joints, name) for name in JOINTS], cfg.hydraulics.servo_droop
    machine.speed = JointVector(*(drive.speed if drive else 0.0 for drive in drives))
    machine.effort = JointVector(*(drive.effort if drive else math.inf for drive in drives))
    machine.servo_gain = JointVector(*(drive.effort / (droop * drive.speed) if drive else _RIGID for drive in drives))
    machine.lower, machine.upper = (wp.vec4(*ends) for ends in zip(*cfg.joints.arm_ranges, strict=True))
    machine.moves = wp.vec4(*(float(drive is not None) for drive in drives[1:]))
    machine.has_effort_curves = int(any(drive.effort_curve for drive in cfg.joints.arm))
    terms = [drive.effort_polynomial() if drive else (math.inf, 0.0, 0.0) for drive in drives[1:]]
    machine.effort_terms = _EffortTerms(*(term for row in zip(*terms, strict=True) for term in row))
    machine.compensate_before_clip = int(cfg.compensation == "before_clip")
    machine.delay, machine.lag = wp.vec2(*cfg.hydraulics.delay), wp.vec2(*cfg.hydraulics.lag)
    return machine
