"""Observation terms. Each docstring is the term's unit, before its scale in the config is applied.

A term subtracts a typical value where its signal lies far from zero.
"""

import warp as wp

from hardpan.sim.machine.model import TURN, arm_part
from hardpan.task.rules import Rules
from hardpan.task.signals import Lookout, Signals

_NEAR_TARGET = 0.2  # [m]


@wp.func
def arm_joint_pos(s: Signals) -> wp.vec4:
    """rad or m, less (-0.5, 1.5, 0.9, 1.0)"""
    return arm_part(s.q) - wp.vec4(-0.5, 1.5, 0.9, 1.0)


@wp.func
def arm_joint_vel(s: Signals) -> wp.vec4:
    """rad/s or m/s"""
    return arm_part(s.qd)


@wp.func
def arm_joint_torque(s: Signals) -> wp.vec4:
    """applied torque over the effort limit"""
    return arm_part(s.tau_applied)


@wp.func
def arm_last_action(s: Signals) -> wp.vec4:
    """share of top speed"""
    return arm_part(s.action)


@wp.func
def edge_position(s: Signals, rules: Rules) -> wp.vec2:
    """m outward and up, less (4.5, 0) × the machine's size"""
    return s.edge - wp.vec2(4.5 * rules.size, 0.0)


@wp.func
def edge_velocity(s: Signals) -> wp.vec2:
    """m/s outward and up"""
    return wp.vec2(s.edge_velocity.x, s.edge_velocity.z)


@wp.func
def rake(s: Signals) -> float:
    """rad, less 0.3"""
    return s.rake - 0.3


@wp.func
def angle_of_attack(s: Signals) -> float:
    """rad"""
    return s.angle_of_attack


@wp.func
def fill_ratio(s: Signals) -> float:
    """share of the bucket's capacity"""
    return s.fill_ratio


@wp.func
def edge_height(s: Signals) -> float:
    """m above the undisturbed ground"""
    return s.height


@wp.func
def surface_ahead(s: Signals) -> Lookout:
    """m above the edge, at each lookout distance"""
    return s.surface_ahead


@wp.func
def target_ahead(s: Signals) -> Lookout:
    """m above the edge, at each lookout distance"""
    return s.target_ahead


@wp.func
def target_error_near(s: Signals, rules: Rules) -> float:
    """m above the target, clipped to ±0.2 × the machine's size"""
    return wp.clamp(s.target_error, -_NEAR_TARGET * rules.size, _NEAR_TARGET * rules.size)


@wp.func
def bearing_error(s: Signals) -> float:
    """rad from the target strip"""
    return s.bearing_error


@wp.func
def turn_vel(s: Signals) -> float:
    """rad/s"""
    return s.qd[TURN]


@wp.func
def turn_torque(s: Signals) -> float:
    """applied torque over the effort limit"""
    return s.tau_applied[TURN]


@wp.func
def turn_last_action(s: Signals) -> float:
    """share of top speed"""
    return s.action[TURN]


# A real machine measures none of the terms below. They are for the critic.


@wp.func
def soil_strength(s: Signals) -> wp.vec2:
    """Pa of cohesion and adhesion"""
    return wp.vec2(s.soil.cohesion, s.soil.adhesion)


@wp.func
def soil_friction(s: Signals) -> wp.vec2:
    """rad within the soil and against the tool, less (0.55, 0.3)"""
    return wp.vec2(s.soil.friction_angle - 0.55, s.soil.tool_friction_angle - 0.3)


@wp.func
def soil_force(s: Signals) -> wp.vec2:
    """N outward and up"""
    return wp.vec2(s.soil_force.x, s.soil_force.z)


@wp.func
def arm_desired_vel(s: Signals) -> wp.vec4:
    """rad/s or m/s, after delay and lag"""
    return arm_part(s.qd_desired)


@wp.func
def pressure_centre(s: Signals) -> float:
    """m from the turn axis, clipped at 5"""
    return wp.min(s.pressure_centre, 5.0)
