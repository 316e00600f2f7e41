"""What the controller answers at each step."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

State = Literal["disabled", "digging", "done", "fault"]


class Reason(str):
    """A stable short name, such as `stale_input`, which compares as that string. `sentence` is for people.

    disabled  `not_started`, `stopped`.
    digging   `starting`, `digging`; `joint_at_stop` or `depth_limit` when the action was limited.
    done      A success or partial outcome of the task, or `time_out`, judged on what is measured at the top level.
    fault     `stale_input`: the measurement is older than the timeout.
              `missing_input`: no map, a joint is missing, or a quantity that this scoop began with has ceased.
              `non_finite_input`, `non_finite_action`: a value is NaN, infinite or no number.
              `unknown_ground`: the latest map lacks the elevation or the target under the edge.
              `joint_out_of_range`, `fill_out_of_range`: these point to a wrong sign, zero or unit.
              `clock_jump`, `clock_stopped`: the time went back, skipped a step or stood still, or a stamp lies ahead.
              `out_of_workspace`, or a negative outcome of the user's own. The task's other negatives stop nothing.
              `error`: the step raised an exception, which is passed on.
              On ROS, `silent_input`: the joint states have ceased. `bad_ground`: the latest map cannot be used.
    """

    sentence: str

    def __new__(cls, name: str, sentence: str = "") -> "Reason":
        reason = super().__new__(cls, name)
        reason.sentence = sentence
        return reason


@dataclass(frozen=True)
class Command:
    """Outside the state `digging`, every velocity is zero."""

    velocities: dict[str, float]  # [rad/s or m/s] for every joint of the robot, in its own names and signs
    state: State
    reason: Reason
    # What the policy saw, and its answer before any limit. None where it did not run.
    observation: NDArray[np.float32] | None = field(default=None, compare=False)
    action: NDArray[np.float32] | None = field(default=None, compare=False)


class Fault(Exception):
    """Ends the scoop with zero commands."""

    def __init__(self, name: str, sentence: str) -> None:
        super().__init__(sentence)
        self.reason = Reason(name, sentence)
