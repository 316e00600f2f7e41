"""Playing the episodes of a result file again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardpan.config import Config, differences, load_config, stored_config
from hardpan.config.names import PHYSICS_VERSION, PLANAR_TASK, TURN_TASK
from hardpan.config.root import with_added_keys
from hardpan.config.schema.benchmark import CaseConfig
from hardpan.errors import HardpanError
from hardpan.evaluation.progress import tracking
from hardpan.evaluation.results import Episode, Result, kind_of, scoops
from hardpan.evaluation.rollout import play_episodes
from hardpan.evaluation.rubrics import default_rubric
from hardpan.evaluation.scenario import ENV_SECTIONS, Scenario
from hardpan.evaluation.setting import own_rewards_off, policy_settings
from hardpan.policies.loading import Policy, load_policy
from hardpan.sim.terrain.bank import describe_terrain
from hardpan.task.terms import resolve_terms
from hardpan.viewing.trajectory import Trajectory

# Any change of path shows in the sums at the end of this list.
_COMPARED = ("outcome", "steps", "fill_ratio", "cut_volume_m3", "soil_work_j", "joint_work_j")


@dataclass(frozen=True)
class Replayed:
    trajectory: Trajectory
    record: Episode
    faithful: bool  # the stored scenario and policy were used unchanged
    divergence: str | None  # how a faithful replay differs from its record, if it does


def replay(
    result: Result,
    entries: Sequence[int],
    *,
    output_root: Path,
    ledger_dir: Path,
    policy: Policy | None = None,
    changes: Mapping[str, Any] | None = None,
) -> list[Replayed]:
    """Play these entries of `result["episodes"]` again.

    Another `policy` meets the same starts. `changes` are dotted config keys, such as `contract.level`, `soil` or
    `device`; those that change the scenario make the replay unfaithful.
    """
    stored = result["episodes"]
    for entry in entries:
        if not 0 <= entry < len(stored):
            raise HardpanError(f"episode={entry}: this result has the entries 0 to {len(stored) - 1}.")
    player = policy or recorded_policy(result, output_root, ledger_dir)
    recorded = recorded_config(result, output_root)
    cfg = recorded.updated(changes or {})
    cfg = cfg.updated({"num_envs": cfg.contract.num_envs, "seed": cfg.contract.seed} | policy_settings(cfg, player))
    same_policy = policy is None or _is_recorded(policy, result)
    changed = any(differences(getattr(recorded, key), getattr(cfg, key)) for key in ENV_SECTIONS)
    # A bank's file may have been replaced since.
    same_bank = describe_terrain(cfg.terrain).get("bank") == result["case"]["terrain"].get("bank")
    faithful = same_policy and same_bank and not changed

    same_ground = (cfg.soil, cfg.terrain) == (recorded.soil, recorded.terrain)
    marked = same_ground and result["out_of_distribution"]
    beyond = CaseConfig(soil=cfg.soil, terrain=cfg.terrain, out_of_distribution=marked).is_out_of_distribution
    name = result["policy"]["name"] if same_policy else player.name
    scenario = Scenario(cfg, result["contract"], result["case"], beyond, player, name, default_rubric(cfg.task))
    with tracking(len(entries), [stored[n]["steps"] for n in entries] if faithful else ()):
        played = play_episodes(scenario, [(stored[n]["env"], stored[n]["index"]) for n in entries])
    return [
        Replayed(trajectory, record, faithful, _divergence(result, stored[entry], record) if faithful else None)
        for entry, (record, trajectory) in zip(entries, played, strict=True)
    ]


def recorded_config(result: Result, output_root: Path) -> Config:
    """The config of the env that made a result."""
    sections = result.get("config")
    if not isinstance(sections, dict) or not (sections := with_added_keys(sections)).keys() >= {*ENV_SECTIONS}:
        raise HardpanError("This result does not hold its config, so its episodes cannot be played again.")
    stored = {name: sections[name] for name in ENV_SECTIONS}
    shipped = load_config(["mode=benchmark", f"task={TURN_TASK if stored['task'].get('turn') else PLANAR_TASK}"])
    cfg = stored_config(shipped.to_dict() | stored | {"output_root": str(output_root)}, "this result")
    # The recorded rewards give the same kernel, and so the same bits. A user's own terms may be gone.
    cfg = cfg.with_defaults(own_rewards_off(cfg.task))
    try:
        resolve_terms(cfg.task)
    except HardpanError:  # so may a built-in one
        return cfg.with_defaults({"task.rewards": shipped.to_dict()["task"]["rewards"], "task.staged_reward": None})
    return cfg


def recorded_policy(result: Result, output_root: Path, ledger_dir: Path) -> Policy:
    """The very policy that made a result: by its reference, its file or its run, whichever still leads to it."""
    described = result["policy"]
    in_run = described.get("run_id") and f"{described['run_id']}@{described.get('iteration')}"
    references = dict.fromkeys(filter(None, (described.get("reference"), described.get("path"), in_run)))
    problems = []
    for reference in references:
        try:
            policy = load_policy(reference, output_root, ledger_dir)
        except HardpanError as error:
            problems.append(str(error))
            continue
        if _is_recorded(policy, result):
            return policy
        problems.append(f"{reference} holds other weights now.")
    cause = problems[0] if problems else "It was a Python function."
    raise HardpanError(f"The policy of this result, {described['name']}, cannot be loaded. {cause} Give policy=P.")


def worst_entry(result: Result) -> int:
    """A negative if there is one, else any other failure, else a success; among those, the lowest score.

    A good policy scores 1 nearly everywhere. Then a bucket that is not full is worse, and next a larger depth error.
    In a task that is no scoop, the longer episode is worse.
    """

    def merit(entry: int) -> tuple[bool, bool, float, bool, float]:
        episode = result["episodes"][entry]
        kind = kind_of(episode)
        flaw = episode["in_soil_abs_error_mean_m" if scoops(episode) else "steps"] or 0.0
        return kind != "negative", kind == "success", episode["score"], episode["outcome"] == "desired_full", -flaw

    return min(range(len(result["episodes"])), key=merit)


def _is_recorded(policy: Policy, result: Result) -> bool:
    described, recorded = policy.describe(), result["policy"]
    key = next((key for key in ("sha256", "reference") if recorded.get(key)), "name")
    return bool(described[key] == recorded[key])


def _divergence(result: Result, stored: Episode, played: Episode) -> str | None:
    changed = [f"{key} {stored[key]} became {played[key]}" for key in _COMPARED if stored[key] != played[key]]
    if not changed:
        return None
    version = result["contract"]["physics_version"]
    cause = (
        f"The record is of physics version {version}, and this is {PHYSICS_VERSION}."
        if version != PHYSICS_VERSION
        else "Another machine's arithmetic, or a change to the code, can do that."
    )
    return f"The replay diverges from its record: {', '.join(changed[:3])}. {cause}"
