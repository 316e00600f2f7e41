"""What an arm can reach and hold, from its config alone. It needs neither torch nor Warp.

Points are (outward from the turn axis, up) in the arm's plane, and angles grow downward.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardpan.config.schema.machine import MachineConfig

GRAVITY = 9.81
CUTTING_RAKE = 0.5  # [rad] near where the cutting force is least

Values = NDArray[np.float64]


def arm_postures(
    machine: MachineConfig, reach: ArrayLike, height: ArrayLike, rake: ArrayLike, extensions: int
) -> tuple[Values, NDArray[np.bool_]]:
    """A telescope makes the arm redundant, so solve for evenly spaced extensions. Without one, all are alike.

    Returns the arm joints, shape (..., extensions, 4), and whether each posture exists within the joints' ranges.
    """
    reach, height, rake = (np.asarray(value, dtype=float)[..., None] for value in (reach, height, rake))
    lower, upper = np.transpose(machine.joints.arm_ranges)
    extension = np.linspace(lower[2], upper[2], 2 * extensions + 1)[1::2]
    bucket_angle = np.pi - rake - machine.bucket.plate_angle
    outward = reach - machine.bucket.length * np.cos(bucket_angle) - machine.boom_pivot[0]
    down = machine.boom_pivot[1] - height - machine.bucket.length * np.sin(bucket_angle)
    boom, stick = machine.boom.length, machine.stick.length + extension
    elbow_cosine = (outward**2 + down**2 - boom**2 - stick**2) / (2 * boom * stick)
    elbow = np.arccos(np.clip(elbow_cosine, -1, 1))
    shoulder = np.arctan2(down, outward) - np.arctan2(stick * np.sin(elbow), boom + stick * np.cos(elbow))
    q = np.stack(np.broadcast_arrays(shoulder, elbow, extension, bucket_angle - shoulder - elbow), axis=-1)
    return q, (np.abs(elbow_cosine) <= 1) & np.all((q >= lower) & (q <= upper), axis=-1)


def level_stroke(machine: MachineConfig) -> tuple[float, float] | None:
    """[m] the nearest and furthest reach of the longest unbroken cut at ground level, if the arm can make one."""
    reach = np.linspace(0, machine.boom_pivot[0] + machine.arm_length, 1001)
    possible = arm_postures(machine, reach, 0.0, CUTTING_RAKE, 6)[1].any(axis=-1)
    firsts, ends = np.flatnonzero(np.diff(possible, prepend=False, append=False)).reshape(-1, 2).T
    if not (ends - firsts > 1).any():
        return None
    longest = np.argmax(ends - firsts)
    return float(reach[firsts[longest]]), float(reach[ends[longest] - 1])


def holding_loads(machine: MachineConfig, q: Values, payload: float) -> tuple[dict[str, Values], Values]:
    """To hold these postures with a payload [kg]: each hinge's torque as a share of its effort there.

    Also returns how far [m] in front of the turn axis the whole machine's weight then rests.
    """
    boom, stick, bucket = (np.cos(angle) for angle in np.moveaxis(np.cumsum(q[..., [0, 1, 3]], axis=-1), -1, 0))
    stick_length = machine.stick.length + q[..., 2]
    tip = machine.boom_pivot[0] + machine.boom.length * boom
    pivot = tip + stick_length * stick
    tele = machine.telescope
    carried = {  # masses, and how far out they lie, by the hinge that they hang on
        "J_EE_PITCH": [
            (payload, pivot + machine.bucket.load_centre * machine.bucket.length * bucket),
            (machine.bucket.mass, pivot + machine.bucket.centre * machine.bucket.length * bucket),
        ],
        "J_STICK": [
            (machine.stick.mass, tip + machine.stick.centre * machine.stick.length * stick),
            *([(tele.mass, pivot - (1 - tele.centre) * tele.length * stick)] if tele else []),
        ],
        "J_BOOM": [(machine.boom.mass, tip - (1 - machine.boom.centre) * machine.boom.length * boom)],
    }
    hinges = {"J_EE_PITCH": (pivot, 3), "J_STICK": (tip, 1), "J_BOOM": (machine.boom_pivot[0], 0)}
    shares, mass, moment = {}, 0.0, np.zeros_like(tip)
    for name, (place, slot) in hinges.items():
        mass += sum(part for part, _ in carried[name])
        moment = moment + sum(part * out for part, out in carried[name])
        shares[name] = GRAVITY * np.abs(moment - mass * place) / getattr(machine.joints, name).effort_at(q[..., slot])
    return shares, (moment - machine.base.mass * machine.base.centre_behind_axis) / (mass + machine.base.mass)
