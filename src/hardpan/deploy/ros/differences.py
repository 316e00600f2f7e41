"""How far a controller is from its reference, where it first departs, and what that looks like."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.names import JOINTS
from hardpan.deploy.controller import Controller
from hardpan.deploy.ros.messages import OBSERVATION, SECOND, Status
from hardpan.deploy.ros.replay import Step

# The terms that hold the joints' own readings, with the joint of each column.
_JOINT_TERMS = {
    **dict.fromkeys(("arm_joint_pos", "arm_joint_vel", "arm_joint_torque"), JOINTS[1:]),
    **dict.fromkeys(("bearing_error", "turn_vel", "turn_torque"), JOINTS[:1]),
}
_GROUND_TERMS = ("edge_height", "surface_ahead", "target_ahead", "target_error_near")
_OUTPUTS = ("action", "command")

Terms = dict[str, Values]


@dataclass(frozen=True)
class Difference:
    term: str  # an observation term, or `action`, `command` or `state`
    episode: int
    step: int
    time: float  # [s] the stamp
    detail: str
    cause: str | None

    def __str__(self) -> str:
        where = f"{self.term} is the first to differ, at step {self.step} of episode {self.episode} ({self.time:.3f} s)"
        return f"{where}: {self.detail}" + (f" It looks like {self.cause}." if self.cause else "")


def _terms(status: Status) -> Terms:
    return {
        key.removeprefix(OBSERVATION): np.array(text.split(), float)
        for key, text in status.items()
        if text and (key.startswith(OBSERVATION) or key == "action")
    }


def _gap(given: Values, expected: Values) -> float:
    if given.shape != expected.shape:
        return np.inf
    return float(np.nan_to_num(np.abs(given - expected), nan=np.inf).max())


class Differences:
    """It keeps the largest of each term and the first of all, and nothing that grows."""

    def __init__(self, controller: Controller, tolerance: float) -> None:
        self._controller, self._tolerance = controller, tolerance
        self._largest: dict[str, float] = {}
        self.first: Difference | None = None
        self.steps, self._episodes, self._step = 0, 0, 0
        self._before: Terms = {}
        self._positions = next((one for one in controller.manifest.observations if one.name == "arm_joint_pos"), None)

    def add(self, given: Step, reference: Status, velocities: dict[str, float] | None = None) -> None:
        """`reference` holds the right observation and action, if any are known, and `velocities` the command."""
        status, seen, expected = given.status, _terms(given.status), _terms(reference)
        self._episodes += given.begins
        self._step = int(status.get("step", 0 if given.begins else self._step + (status["state"] != "digging")))
        self.steps += "step" in status
        if "positions" in status and "arm_joint_pos" in expected and self._positions and self._positions.subtract:
            present = self._as_observed(np.array(status["positions"].split(), float)[1:])
            seen["arm_joint_pos"] = np.append(present, expected["arm_joint_pos"][len(present) :])
        if velocities is not None:
            shares = self._controller.conventions.action_from_robot
            seen["command"], expected["command"] = shares(given.velocities), shares(velocities)
        errors = {name: _gap(seen[name], expected[name]) for name in seen if name in expected}
        self._largest |= {name: max(error, self._largest.get(name, 0.0)) for name, error in errors.items()}

        differing = [name for name, error in errors.items() if error > self._tolerance]
        if not self.first and (differing or status["state"] != "digging"):
            term, cause = differing[0] if differing else "command", self._lateness(given)
            if term == "command" and status["state"] != "digging":
                term = "state"
                detail = f"the controller is in '{status['state']}', for {status['reason']}. {status['sentence']}"
            elif term == "command" and velocities is not None:
                detail = f"the controller gives {_shown(given.velocities)}, and the bag has {_shown(velocities)}."
                ours, theirs = np.transpose([(given.velocities[name], velocities[name]) for name in velocities])
                cause = cause or self._mix_up(list(velocities), ours, theirs, np.zeros(len(ours)))
            else:
                shown = (np.array2string(terms[term], precision=4, threshold=12) for terms in (seen, expected))
                detail = "the controller has {}, and should have {}.".format(*shown)
                cause = cause or self._cause(differing, seen, expected)
            self.first = Difference(term, self._episodes - 1, self._step, given.stamp / SECOND, detail, cause)
        self._before = expected or self._before

    def _as_observed(self, arm: Values) -> Values:
        """The term `arm_joint_pos` at these positions. An older export does not say what it subtracts."""
        assert self._positions
        return np.asarray(self._positions.scale * (arm - np.array(self._positions.subtract or np.nan)))

    def _lateness(self, given: Step) -> str | None:
        age = (given.stamp - int(given.status.get("joints_stamp", given.stamp))) / SECOND
        late = age > self._controller.period / 2
        return f"a late message: the newest joint state was {age:.3f} s old" if late else None

    def _cause(self, differing: list[str], seen: Terms, expected: Terms) -> str | None:
        if differing[0] == "action" or any(seen[name].shape != expected[name].shape for name in differing):
            return "another policy than the one that was recorded"
        term = next((name for name in _JOINT_TERMS if name in differing), None)
        if term is None:
            of_ground = all(name in (*_GROUND_TERMS, *_OUTPUTS) for name in differing)
            return "a map that is shifted, late or of other ground, since the joints agree" if of_ground else None
        width = len(_JOINT_TERMS[term])  # the rest is history
        given, right = seen[term][:width], expected[term][:width]
        if self._step and _gap(given, self._before.get(term, right)[:width]) <= self._tolerance:
            return "a late message: the joints read as they did a step before"
        joints = [self._controller.conventions.joints.get(joint) for joint in _JOINT_TERMS[term]]
        zeros = np.array([joint.zero if joint else 0.0 for joint in joints])
        zeros = self._as_observed(zeros) if term == "arm_joint_pos" else np.zeros(width)
        return self._mix_up([joint.name if joint else "" for joint in joints], given, right, zeros)

    def _mix_up(self, joints: list[str], given: Values, right: Values, zeros: Values) -> str | None:
        """`zeros` are the values at which the robot's own readings are zero."""
        wrong, off = np.flatnonzero(np.abs(given - right) > self._tolerance), np.abs(given - right)
        names = " and ".join(joints[place] for place in wrong)
        if not len(wrong):
            return None
        if (np.abs(given + right - 2 * zeros)[wrong] <= self._tolerance).all():
            return f"a flipped sign of {names}"
        if len(wrong) == 2 and np.ptp(off[wrong]) <= self._tolerance:
            return f"{names} swapped"
        return None

    def document(self) -> dict[str, Any]:
        terms = {name: error for name, error in self._largest.items() if name not in _OUTPUTS}
        return {
            "max_observation_error": max(terms.values(), default=None),
            "max_action_error": max((self._largest[name] for name in _OUTPUTS if name in self._largest), default=None),
            "steps": self.steps,
            "episodes": self._episodes,
            "terms": terms,
            "first_difference": self.first and asdict(self.first),
        }


def _shown(velocities: dict[str, float]) -> str:
    return ", ".join(f"{joint} {velocity:.4f}" for joint, velocity in velocities.items())
