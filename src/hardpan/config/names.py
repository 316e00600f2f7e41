"""Names that configs, kernels and stored files share."""

JOINTS = ("J_TURN", "J_BOOM", "J_STICK", "J_TELE", "J_EE_PITCH")

# Every other termination, a user's own included, is a negative.
FINISHES = ("desired_full", "desired_close", "desired_partial")
SUCCESSES = ("desired_full", "desired_close")
TIME_OUT = "time_out"

SOIL_PARAMETERS = ("cohesion", "adhesion", "friction_angle", "tool_friction_angle", "unit_weight", "cavity_factor")
TARGET_KINDS = ("rbf", "profile")
TRENCH_PARTS = ("continuing", "entry", "exit")

# The config keys that decide what a run learns in a given number of iterations.
RECIPE = ("seed", "num_envs", "sim", "machine", "task", "soil", "terrain", "curriculum", "agent")

# Rises whenever a change to the simulator, the start states or the task's rules would change benchmark results.
PHYSICS_VERSION = 1


def is_negative(outcome: str) -> bool:
    return outcome not in FINISHES and outcome != TIME_OUT
