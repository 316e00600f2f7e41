"""The task's thresholds as terms read them. They sit in an array, so that changing one recompiles nothing."""

import warp as wp


@wp.struct
class Rules:
    """`hardpan.config.schema.task.Rules` at the current level, and the task's timing."""

    high: float
    curl: float
    close: float
    full_fill: float
    close_fill: float
    partial_fill: float
    max_soil_speed: float
    max_plate_speed: float
    contact_margin: float
    max_torque_ratio: float
    max_overshoot: float
    max_pressure_centre: float
    max_slip_ratio: float
    max_side_force: float
    grace_time: float
    min_reach: float
    max_reach: float
    max_height: float
    strip_half_width: float
    stretch_lead_in: float
    stretch_end: float
    stretch_setback: float

    size: float  # of the machine: the factor on lengths that were chosen for generic_14t
    max_steps: int
    policy_dt: float  # [s]
    time_scale: float  # policy_dt over the reference step
