"""Joint positions that put the edge at a given place and rake."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardpan.config.schema.machine import MachineConfig


def arm_postures(
    machine: MachineConfig, reach: ArrayLike, height: ArrayLike, rake: ArrayLike, extensions: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The telescope makes the arm redundant, so solve for evenly spaced extensions.

    Returns the arm joints, shape (..., extensions, 4), and whether each posture exists within the joints' ranges.
    """
    reach, height, rake = (np.asarray(value, dtype=float)[..., None] for value in (reach, height, rake))
    lower, upper = np.transpose([joint.range for joint in machine.joints.arm])
    extension = np.linspace(*machine.joints.J_TELE.range, 2 * extensions + 1)[1::2]

    bucket_angle = np.pi - rake - machine.bucket.plate_angle
    outward = reach - machine.bucket.length * np.cos(bucket_angle) - machine.boom_pivot[0]
    down = machine.boom_pivot[1] - height - machine.bucket.length * np.sin(bucket_angle)
    boom, stick = machine.boom.length, machine.stick.length + extension

    elbow_cosine = (outward**2 + down**2 - boom**2 - stick**2) / (2 * boom * stick)
    elbow = np.arccos(np.clip(elbow_cosine, -1, 1))
    shoulder = np.arctan2(down, outward) - np.arctan2(stick * np.sin(elbow), boom + stick * np.cos(elbow))
    q = np.stack(np.broadcast_arrays(shoulder, elbow, extension, bucket_angle - shoulder - elbow), axis=-1)
    return q, (np.abs(elbow_cosine) <= 1) & np.all((q >= lower) & (q <= upper), axis=-1)
