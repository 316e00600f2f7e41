"""The golden episode of an export: recording it in the simulator, and checking a controller's terms against it."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from hardpan.config.names import JOINTS
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.manifest import Golden, RawEpisode
from hardpan.deploy.perceiver import Joints, Perceiver
from hardpan.errors import HardpanError
from hardpan.policies.trained import TrainedPolicy
from hardpan.task.env import ExcavationEnv

_TOLERANCE = 1e-4  # float32 runtimes differ by about 1e-6; a column out of place differs by far more
_RAW_TOLERANCE = 1e-3  # a port computes in doubles, and some terms magnify the difference
_ODD_STEPS = 0.1  # the share that may differ, since on a cell's border rounding decides which height is read


def record_golden(env: ExcavationEnv, policy: TrainedPolicy) -> Golden:
    """The longest success, or failing that the longest episode."""
    act, observations = policy.for_env(env), env.get_observations()
    tapes: dict[str, list[torch.Tensor]] = defaultdict(list)
    endings: dict[int, tuple[bool, int, str]] = {}
    while len(endings) < env.num_envs:
        actions = act(observations)
        step = {"observations": observations["policy"], "actions": actions, "next_memory": act.snapshot()}
        for name, tensor in (step | vars(env.measured())).items():
            tapes[name].append(tensor)
        observations, _, done, _ = env.step(actions)
        for index in done.nonzero()[:, 0].tolist():
            outcome = env.outcomes[int(env.final_signals["outcome"][index])]
            endings.setdefault(index, (outcome in env.cfg.task.successes, len(tapes["actions"]), outcome))

    best = max(endings, key=endings.__getitem__)
    _, steps, outcome = endings[best]
    rows = {name: np.stack([tensor[best].numpy() for tensor in tape[:steps]]) for name, tape in tapes.items()}
    conventions, driven = Conventions(env.cfg.machine), [JOINTS.index(joint) for joint in env.joints]
    shares = np.zeros((steps, len(JOINTS)))
    shares[:, driven] = rows["actions"]
    commands = [conventions.action_to_robot(share) for share in shares]
    return Golden(
        outcome=outcome,
        tolerance=_TOLERANCE,
        observations=_short(rows["observations"]),
        actions=_short(rows["actions"]),
        next_memory=_short(rows["next_memory"]) if rows["next_memory"].size else None,
        joint_positions=_short(rows["q"][:, driven]),
        velocity_commands=_short([conventions.velocities_from_robot(command)[driven] for command in commands]),
        raw=_raw_episode(rows, commands, conventions),
    )


def _raw_episode(rows: dict[str, Any], commands: list[dict[str, float]], conventions: Conventions) -> RawEpisode:
    joints = {
        "positions": map(conventions.positions_to_robot, rows["q"]),
        "velocities": map(conventions.velocities_to_robot, rows["qd"]),
        "efforts": map(conventions.velocities_to_robot, rows["torque"]),
        "commands": commands,
    }
    surfaces = rows["surface"].transpose(0, 2, 1)
    changed = np.diff(surfaces, axis=0, prepend=surfaces[:1]) != 0
    return RawEpisode(
        tolerance=_RAW_TOLERANCE,
        **{name: _short([list(step.values()) for step in steps]) for name, steps in joints.items()},
        fill=_short(rows["fill_ratio"]),
        elevation=_short(surfaces[0]),
        original_elevation=_short(rows["ground"][0].T),
        desired_elevation=_short(rows["target"][0].T),
        elevation_changes=[
            list(zip(*np.transpose(np.argwhere(cells)).tolist(), _short(surface[cells]), strict=True))
            for surface, cells in zip(surfaces, changed, strict=True)
        ],
    )


def _short(values: ArrayLike) -> Any:
    """Nested lists. A float32's shortest text reads back exactly, at half the length of the double's."""
    return np.asarray(values, np.float32).astype(str).astype(float).tolist()


def require_golden_terms(perceiver: Perceiver, conventions: Conventions, golden: Golden) -> None:
    """Refuse a term that no longer computes what the policy was trained on. Older exports hold nothing to check."""
    if (raw := golden.raw) is None:
        return
    perceiver.surface[:], perceiver.ground[:], perceiver.target[:] = (
        np.transpose(layer) for layer in (raw.elevation, raw.original_elevation, raw.desired_elevation)
    )
    perceiver.begin(0.0)
    action, observations = np.zeros(len(JOINTS)), []
    for step, changes in enumerate(raw.elevation_changes):
        for cell, lane, height in changes:
            perceiver.surface[lane, cell] = height
        positions, velocities, efforts, commands = (
            dict(zip(conventions.names, rows[step], strict=True))
            for rows in (raw.positions, raw.velocities, raw.efforts, raw.commands)
        )
        qd, torque = map(conventions.velocities_from_robot, (velocities, efforts))
        joints = Joints(conventions.positions_from_robot(positions), qd, torque, raw.fill[step])
        observations.append(perceiver.observe(joints, action))
        action = conventions.action_from_robot(commands)

    if np.shape(observations) != np.shape(golden.observations):
        raise HardpanError("task.observations.policy: a term has another size than when the policy was exported.")
    errors = np.abs(np.subtract(observations, golden.observations))
    for term in perceiver.terms:
        present = errors[:, term.offset : term.offset + term.size // (1 + term.history)].max(axis=1)
        if (present > raw.tolerance).sum() > max(_ODD_STEPS * len(present), 1):
            raise HardpanError(
                f"task.observations.policy.{term.name} is up to {present.max():.2g} off the export's golden episode. "
                "Its function has changed since the policy was exported."
            )
