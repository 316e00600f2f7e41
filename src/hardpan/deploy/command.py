"""What the controller answers at each step."""

from dataclasses import dataclass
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
    observation: NDArray[np.float32] | None = None  # what the policy last saw in this scoop, if it still runs
    action: NDArray[np.float32] | None = None  # its answer, before the shield and the stops limited it


class Fault(Exception):
    """Ends the scoop with zero commands."""

    def __init__(self, name: str, sentence: str) -> None:
        super().__init__(sentence)
        self.reason = Reason(name, sentence)
