"""A whole tracked machine, estimated from five figures of its maker's sheet.

The shares of mass are the Hitachi ZX120's, as PWRI's OperaSim-PhysX gives them, and so, roughly, is the stick's effort.
The turn follows the Cat 323's sheet (24.6 t, 8.6 m of boom and stick, 82 kN·m, 11.25 rpm), and the pump has about three
quarters of its 117 kW for each kg. Joint ranges, speeds and hydraulics are the presets', at any size. All else is an
estimate. A real mini excavator is quicker than this, and has its boom's pivot further forward.
"""

from typing import Any

from hardpan.config.arm import GRAVITY

_SOIL_DENSITY = 2200.0  # [kg/m³] the heaviest that the soil presets draw
_MASS_SHARES = {"base": 0.854, "boom": 0.082, "stick": 0.032, "bucket": 0.032}  # the ZX120's
_LIFT_RESERVE = 1.6  # the boom's effort over what a full bucket takes at full stretch
_LEVERAGE = [0.7, 1.0, 0.7]


def estimate_machine(
    mass: float,
    boom_length: float,
    stick_length: float,
    bucket_capacity: float,
    bucket_force: float,
    bucket_length: float | None = None,
) -> dict[str, Any]:
    """A machine file's content, but for its name. The arguments are in kg, m, m³ and N."""
    arm, side = boom_length + stick_length, bucket_capacity ** (1 / 3)
    masses, bucket_length = {part: share * mass for part, share in _MASS_SHARES.items()}, bucket_length or 1.4 * side
    loaded = masses["bucket"] + _SOIL_DENSITY * bucket_capacity
    stretched = masses["boom"] * boom_length / 2 + masses["stick"] * (arm - stick_length / 2) + loaded * arm
    return {
        "compensation": "before_clip",
        "boom_pivot": [0.02 * arm, 0.22 * arm],
        "base": {
            "mass": masses["base"],
            "centre_behind_axis": 0.07 * arm,
            "turn_inertia": 0.02 * mass * arm**2,
            "tracks": {"length": 0.425 * arm, "width": 0.35 * arm},
        },
        "boom": {"length": boom_length, "mass": masses["boom"], "centre": 0.5},
        "stick": {"length": stick_length, "mass": masses["stick"], "centre": 0.4},
        "bucket": {
            "length": bucket_length,
            "mass": masses["bucket"],
            "centre": 0.5,
            "width": 1.15 * side,
            "capacity": bucket_capacity,
            "load_centre": 0.65,
            "plate_angle": 0.9,
            "plate_length": 0.56 * bucket_length,
            "teeth_area": 0.0045 * side**2,
            "surcharge_share": 0.25,
            "spill_rake": 0.7,
            "spill_time": 1.0,
        },
        "joints": {
            "J_TURN": {"speed": 1.18, "effort": 0.388 * mass * arm},
            "J_BOOM": {
                "speed": 0.3,
                "effort": _LIFT_RESERVE * GRAVITY * stretched,
                "range": [-1.05, 0.8],
                "effort_curve": _LEVERAGE,
                "positive": {"speed": [0.34, 0.44]},
                "negative": {"speed": [0.23, 0.27]},
            },
            "J_STICK": {
                "speed": 0.55,
                "effort": 0.7 * bucket_force * (stick_length + bucket_length),
                "range": [0.52, 2.65],
                "effort_curve": _LEVERAGE,
            },
            "J_EE_PITCH": {
                "speed": 0.8,
                "effort": bucket_force * bucket_length,
                "range": [-0.6, 2.5],
                "effort_curve": _LEVERAGE,
            },
        },
        "hydraulics": {
            "delay": [0.1, 0.35],
            "lag": [0.15, 0.35],
            "servo_droop": 0.1,
            "dead_band": [0.0, 0.08],
            "gain": [0.85, 1.15],
            "independent": True,
            "pump": {"flow": [1.0, 2.0], "power": [3.0 * mass, 4.0 * mass]},
        },
    }
