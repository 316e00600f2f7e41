"""What the controller answers at each step."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

State = Literal["disabled", "digging", "done", "fault"]


class Reason(str):
    """A stable short name, such as `stale_input`, which compares as that string. `sentence` is for people."""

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
