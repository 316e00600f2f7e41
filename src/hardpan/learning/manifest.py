"""Describes a trained policy's inputs and outputs, and records its golden episode."""

from collections import defaultdict

import torch

from hardpan.config import Config
from hardpan.config.names import JOINTS, SUCCESSES
from hardpan.config.schema.curriculum import TOP_LEVEL
from hardpan.formats.export import Golden, JointAction, Manifest, ObservationColumns
from hardpan.learning.trained import TrainedPolicy
from hardpan.task.env import ExcavationEnv

_TOLERANCE = 1e-4  # float32 runtimes differ by about 1e-6; a column out of place differs by far more
_CANDIDATES = 16  # episodes, of which the most telling becomes the golden one
_SOURCE = ("name", "run_id", "iteration", "samples", "sha256", "level", "soil_mixture")


def describe_policy(policy: TrainedPolicy, cfg: Config) -> Manifest:
    """`cfg` gives the soil and terrain of the golden episode. All else is the policy's own."""
    trained = policy.config
    ground = {"soil": cfg.soil, "terrain": cfg.terrain, "seed": cfg.seed, "task.starts.cache": False}
    size = {"num_envs": _CANDIDATES, "task.starts.count": min(trained.task.starts.count, 256)}
    env = ExcavationEnv(trained.updated(ground | size | {"device": "cpu"}), TOP_LEVEL, held_out=True)

    actions = tuple(
        JointAction(
            joint=joint,
            scale=getattr(trained.machine.joints, joint).speed,
            unit="m/s" if joint == "J_TELE" else "rad/s",
        )
        for joint in env.joints
    )
    memory, described = policy.network.memory_size, policy.describe()
    return Manifest(
        source={key: described[key] for key in _SOURCE},
        task=trained.task.name,
        physics_version=policy.checkpoint.physics_version,
        control_period=round(env.policy_dt, 9),
        compensation=trained.machine.compensation,
        lookout=trained.task.lookout,
        joint_names=env.joints,
        inputs={"observations": sum(term.size for term in env.terms.policy)} | ({"memory": memory} if memory else {}),
        outputs={"actions": env.num_actions} | ({"next_memory": memory} if memory else {}),
        normalizer_inside=trained.agent.normalize_observations,
        observations=tuple(ObservationColumns.model_validate(vars(term)) for term in env.terms.policy),
        actions=actions,
        golden=_golden_episode(env, policy, [action.scale for action in actions]),
    )


def _golden_episode(env: ExcavationEnv, policy: TrainedPolicy, speeds: list[float]) -> Golden:
    """The longest success, or failing that the longest episode."""
    act, observations = policy.for_env(env), env.get_observations()
    driven = [JOINTS.index(joint) for joint in env.joints]
    tapes: dict[str, list[torch.Tensor]] = defaultdict(list)
    endings: dict[int, tuple[bool, int, str]] = {}
    while len(endings) < env.num_envs:
        actions = act(observations)
        tapes["observations"].append(observations["policy"])
        tapes["actions"].append(actions)
        tapes["next_memory"].append(act.snapshot())
        tapes["joint_positions"].append(env.signals["q"][:, driven])
        tapes["velocity_commands"].append(actions * torch.tensor(speeds))
        observations, _, done, _ = env.step(actions)
        for index in done.nonzero()[:, 0].tolist():
            outcome = env.outcomes[int(env.final_signals["outcome"][index])]
            endings.setdefault(index, (outcome in SUCCESSES, len(tapes["actions"]), outcome))

    best = max(endings, key=endings.__getitem__)
    _, steps, outcome = endings[best]
    # A float32's shortest text reads back exactly, at half the length of the double's.
    rows = {name: torch.stack(tape[:steps])[:, best].numpy().astype(str).astype(float) for name, tape in tapes.items()}
    columns = {name: values.tolist() if values.size else None for name, values in rows.items()}
    return Golden.model_validate({"outcome": outcome, "tolerance": _TOLERANCE, **columns})
