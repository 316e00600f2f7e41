"""The fundamental earthmoving equation in Warp. docs/physics.md states the force P(β), whose minimum is found here.

Divide P above and below by sin β, and write t = cot β and θ = ρ + δ + φ. The numerator becomes a quadratic
N(t) = a t² + b t + c, and the denominator sin θ · (t − t₀), with the pole t₀ = −cot θ. With s = t − t₀,

    P · sin θ = a s + N′(t₀) + N(t₀) / s,   least at s = √(N(t₀) / a),   where P = (N′(t₀) + 2 √(a N(t₀))) / sin θ

so nothing is searched.
"""

import warp as wp

from hardpan.sim.primitives import arctangent, at_least, cosine_and_sine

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
    """Nothing in the physics depends on the failure angle, so it is left at 0 unless it is asked for."""
    phi = wedge.friction_angle
    cos_phi, sin_phi = cosine_and_sine(phi)
    cos_rake, sin_rake = cosine_and_sine(wedge.rake)
    cos_face, sin_face = cosine_and_sine(wedge.rake + wedge.tool_friction_angle)
    cos_lean, sin_lean = cosine_and_sine(wedge.slope + phi)
    cot_rake = cos_rake / sin_rake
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
    over_sin_theta = 1.0 / sin_theta
    pole = -cos_theta * over_sin_theta
    root_a, root_at_pole = wp.sqrt(at_least(a, 0.0)), wp.sqrt(at_least((a * pole + b) * pole + c, 0.0))
    blade = (2.0 * a * pole + b + 2.0 * root_a * root_at_pole) * over_sin_theta

    failure_angle = float(0.0)
    if with_angle and root_a > 0.0:
        failure_angle = wp.half_pi - arctangent(pole + root_at_pole / root_a)
    return WedgeForce(blade * sin_face + sticking * cot_rake, blade * cos_face - sticking, failure_angle)


@wp.kernel
def wedge_forces(wedges: wp.array[Wedge], forces: wp.array[WedgeForce]) -> None:
    index = wp.tid()
    forces[index] = wedge_force(wedges[index], True)
