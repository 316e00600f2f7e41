"""What reward, observation and termination terms can see of one env at the end of a step."""

from typing import Any

import warp as wp

from hardpan.sim.machine.model import JointVector
from hardpan.sim.soil.parameters import Soil

LOOKOUT_POINTS = 5
Lookout: Any = wp.types.vector(LOOKOUT_POINTS, float)

# How an episode ended, whatever the terminations are called.
RUNNING, NEGATIVE, FULL, CLOSE, PARTIAL, TIMED_OUT, SUCCESS = range(7)


@wp.struct
class Signals:
    """Joint vectors follow `JOINTS`. Vectors in the arm's frame are (outward, leftward, up)."""

    time: float  # [s] since the episode began
    steps: int

    q: JointVector  # [rad or m]
    qd: JointVector  # [rad/s or m/s]
    qd_desired: JointVector  # the command after delay and lag
    action: JointVector  # clipped to ±1; zero for a locked joint
    previous_action: JointVector
    tau_preclip: JointVector  # the three torque stages: signed step means, as shares of the effort limits
    tau_clipped: JointVector
    tau_applied: JointVector

    boom_tip: wp.vec2  # [m] (outward from the turn axis, up), like the next two
    bucket_pivot: wp.vec2
    edge: wp.vec2
    edge_velocity: wp.vec3  # [m/s] in the arm's frame
    rake: float  # [rad] how far the bottom plate points down; negative once it is tipped up
    angle_of_attack: float  # [rad] from the bottom plate to the edge's path; negative pushes the plate into the soil
    bearing_error: float  # [rad] from the target strip to the cabin's heading

    depth: float  # [m] of the edge below the present surface, at its deepest across the width
    height: float  # [m] of the edge above the undisturbed ground
    target_error: float  # [m] of the edge above the target
    target_depth: float  # [m] from the undisturbed ground down to the target, at the edge
    surface_ahead: Lookout  # [m] above the edge, at the task's lookout distances towards the machine
    target_ahead: Lookout
    in_soil: int  # at any substep of this step
    ever_in_soil: int
    off_strip: int  # in the soil beside the target strip

    peak_soil_speed: float  # [m/s] of the edge while in the soil, over the step's substeps
    peak_plate_speed: float  # [m/s] of the bottom plate into the soil, likewise
    soil_force: wp.vec3  # [N] on the bucket, in the arm's frame; step mean
    soil_power: float  # [W] done on the soil; step mean
    failure_angle: float  # [rad] of the soil wedge; zero out of the soil
    cutting_speed: float  # [m/s] towards the machine while cutting; step mean
    pressure_centre: float  # [m] of the base's ground reaction, from the turn axis
    slip_ratio: float  # horizontal force over the base's normal load

    fill_ratio: float
    cut_volume: float  # [m³] taken from the map in this episode
    spilled_volume: float  # [m³] in this episode
    soil_work: float  # [J] done on the soil in this episode
    joint_work: float  # [J] positive work of the applied torques in this episode

    overload_time: float  # [s] for which each of these three limits has been passed without a break
    unstable_time: float
    side_load_time: float
    high: int  # the three gates
    curl: int
    close: int
    finite: int

    soil: Soil
    start: int  # the episode's row in the table of start states
    stage: int  # of a staged reward
    masks: int  # bit i is set when termination i fired
    outcome: int  # the first of them, or -1 while the episode runs
    ending: int  # RUNNING, NEGATIVE, PARTIAL, TIMED_OUT or SUCCESS; for a scoop's successes, FULL or CLOSE

    # Of the ground as it lies now, over the stretch that the episode is to finish. All are zero in a task without one.
    stretch: wp.vec2  # [m] the reaches at which it begins and ends
    finished_rmse: float  # [m] of the surface against the target
    left_over: float  # [m] the mean thickness of the soil above the target
    over_dug: float  # [m] and of that which is missing below it
