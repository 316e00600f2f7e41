"""The fundamental earthmoving equation in Warp. docs/physics.md derives its closed-form minimum."""

import warp as wp

from hardpan.trigonometry import on_circle

wp.set_module_options({"enable_backward": False})


@wp.struct
class Wedge:
    depth: float  # [m]
    width: float  # [m]
    rake: float  # [rad]
    slope: float  # [rad] of the surface, rising ahead of the edge
    cohesion: float  # [Pa]
    adhesion: float  # [Pa]
    friction_angle: float  # [rad]
    tool_friction_angle: float  # [rad]
    unit_weight: float  # [N/m³]
    surcharge: float  # [N]


@wp.struct
class WedgeForce:
    horizontal: float  # [N] against the cut
    vertical: float  # [N] pulling the bucket in
    failure_angle: float  # [rad]


@wp.func
def wedge_force(wedge: Wedge, with_angle: bool) -> WedgeForce:
    """The failure angle costs as much as the rest, and is left at 0 unless it is asked for."""
    phi = wedge.friction_angle
    circle = on_circle(wp.vec4(phi, wedge.rake, wedge.rake + wedge.tool_friction_angle, wedge.slope + phi))
    sin_phi, cos_phi, cot_rake = circle.sin[0], circle.cos[0], circle.cos[1] / circle.sin[1]
    sin_face, cos_face, sin_lean, cos_lean = circle.sin[2], circle.cos[2], circle.sin[3], circle.cos[3]
    sin_theta, cos_theta = sin_face * cos_phi + cos_face * sin_phi, cos_face * cos_phi - sin_face * sin_phi

    area = wedge.width * wedge.depth
    weight = 0.5 * wedge.unit_weight * area * wedge.depth
    shear = wedge.cohesion * area * cos_phi
    sticking = wedge.adhesion * area
    resting = weight * cot_rake + wedge.surcharge

    # With t = cot β, the force on the blade is (a t² + b t + c) / (sin θ · (t − pole)).
    a = weight * sin_lean + shear
    b = weight * cos_lean + resting * sin_lean - sticking * (cot_rake * cos_phi - sin_phi)
    c = resting * cos_lean + shear + sticking * (cos_phi + cot_rake * sin_phi)
    pole = -cos_theta / sin_theta
    root_a, root_at_pole = wp.sqrt(wp.max(a, 0.0)), wp.sqrt(wp.max((a * pole + b) * pole + c, 0.0))
    blade = (2.0 * a * pole + b + 2.0 * root_a * root_at_pole) / sin_theta

    failure_angle = float(0.0)
    if with_angle:
        failure_angle = wp.atan2(root_a, pole * root_a + root_at_pole)
    return WedgeForce(blade * sin_face + sticking * cot_rake, blade * cos_face - sticking, failure_angle)


@wp.kernel
def wedge_forces(wedges: wp.array[Wedge], forces: wp.array[WedgeForce]) -> None:
    index = wp.tid()
    forces[index] = wedge_force(wedges[index], True)
