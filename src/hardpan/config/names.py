"""Names that configs, kernels and stored files share."""

from typing import Literal

JOINTS = ("J_TURN", "J_BOOM", "J_STICK", "J_TELE", "J_EE_PITCH")

PLANAR_TASK = "fee_excavation"
TURN_TASK = "m445_excavation_shared_turn_w_cabin"
GRADING_TASK = "grading"
GRADING_TERMS = "hardpan.task.grading"  # named as a user's module is, but it ships

OutcomeKind = Literal["success", "partial", "negative", "truncation"]
FINISHING_KINDS = ("success", "partial")
TIME_OUT = "time_out"
# A task that can end in one of these is a scoop, and is also measured by its buckets.
SCOOP_OUTCOMES: dict[str, OutcomeKind] = {
    "desired_full": "success",
    "desired_close": "success",
    "desired_partial": "partial",
}

SOIL_PARAMETERS = ("cohesion", "adhesion", "friction_angle", "tool_friction_angle", "unit_weight", "cavity_factor")
TARGET_KINDS = ("rbf", "profile")
TRENCH_PARTS = ("continuing", "entry", "exit")

# The config keys that decide what a run learns in a given number of iterations.
RECIPE = (
    *("seed", "num_envs", "sim", "machine", "task", "sensors"),
    *("soil_model", "soil", "terrain", "curriculum", "agent"),
)

# The groups that a contract may choose, each with the option that has none of its effects.
PLAIN_WORLD = {"sensors": "ideal", "soil_model": "basic"}

# The keys that belong to a checkpoint wherever it plays.
POLICY_KEYS = ("task.observations", "task.lookout", "sim.decimation", "machine.compensation")

# Rises whenever a change to the simulator, the start states or the task's rules would change benchmark results.
PHYSICS_VERSION = 1


def usual_kind(outcome: str) -> OutcomeKind:
    """The kind of an outcome whose task declares none, as in all that release 1 stored."""
    return "truncation" if outcome == TIME_OUT else SCOOP_OUTCOMES.get(outcome, "negative")
