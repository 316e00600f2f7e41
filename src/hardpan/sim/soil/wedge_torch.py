"""The fundamental earthmoving equation in torch: the place to try another force law.

`sim.soil_backend=torch` calls `wedge_force` between the simulator's kernels, once in each substep.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class CuttingForce(NamedTuple):
    horizontal: Tensor  # [N] against the cut
    vertical: Tensor  # [N] pulling the bucket in
    failure_angle: Tensor  # [rad]


def wedge_force(
    depth: Tensor,
    width: Tensor,
    rake: Tensor,
    slope: Tensor,
    cohesion: Tensor,
    adhesion: Tensor,
    friction_angle: Tensor,
    tool_friction_angle: Tensor,
    unit_weight: Tensor,
    surcharge: Tensor,
) -> CuttingForce:
    face, lean = rake + tool_friction_angle, slope + friction_angle
    theta = face + friction_angle
    cot_rake = rake.cos() / rake.sin()

    area = width * depth
    weight = 0.5 * unit_weight * area * depth
    shear = cohesion * area * friction_angle.cos()
    sticking = adhesion * area
    resting = weight * cot_rake + surcharge

    # With t = cot β, the force on the blade is (a t² + b t + c) / (sin θ · (t − pole)).
    a = weight * lean.sin() + shear
    b = weight * lean.cos() + resting * lean.sin() - sticking * (rake + friction_angle).cos() / rake.sin()
    c = resting * lean.cos() + shear + sticking * (rake + friction_angle).sin() / rake.sin()
    pole = -theta.cos() / theta.sin()
    root_a, root_at_pole = a.clamp(min=0).sqrt(), ((a * pole + b) * pole + c).clamp(min=0).sqrt()
    blade = (2 * a * pole + b + 2 * root_a * root_at_pole) / theta.sin()

    failure_angle = torch.atan2(root_a, pole * root_a + root_at_pole)
    return CuttingForce(blade * face.sin() + sticking * cot_rake, blade * face.cos() - sticking, failure_angle)
