"""The bucket's outside, as the points at which it feels the ground."""

import numpy as np
import warp as wp

from hardpan.config.bucket import bucket_section
from hardpan.config.schema.machine import MachineConfig

SHELL_POINTS = 8
_CLEARANCE = 0.015  # of the bucket's length: the map's cells only approximate the path that the edge has cut


@wp.struct
class Shell:
    """Vectors are from the bucket's pivot: towards the edge, and across that to the outside."""

    points: wp.array[wp.vec2]  # [m] from behind the edge, along the plate and round the back
    normals: wp.array[wp.vec2]  # out of the bucket
    spacing: float  # [m] on average
    width: float
    clearance: float  # [m] that a point may sink before the ground resists


def build_shell(cfg: MachineConfig, device: str) -> Shell:
    outline = bucket_section(cfg.bucket)[1]
    sides = np.diff(outline)
    along = np.concatenate([[0], np.cumsum(np.abs(sides))])
    # Ground could rise unfelt between two points, and furthest where the outline bends most.
    turned = np.abs(np.unwrap(np.angle(sides / sides[0])))
    measure = along / along[-1] + np.concatenate([[0], turned]) / turned[-1]
    shell, spacing = Shell(), float(along[-1]) / (SHELL_POINTS + 1)
    steps = np.interp(np.linspace(0.1, 1.6, SHELL_POINTS), measure, along)
    points, ahead = np.interp(steps, along, outline), np.interp(steps + 1e-3 * spacing, along, outline)
    normals = -1j * (ahead - points) / np.abs(ahead - points)
    shell.points, shell.normals = (wp.array(np.c_[z.real, z.imag], wp.vec2, device=device) for z in (points, normals))
    shell.spacing, shell.width, shell.clearance = spacing, cfg.bucket.width, _CLEARANCE * cfg.bucket.length
    return shell
