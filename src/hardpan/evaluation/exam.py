"""An exam: the env in which one policy sits one case.

The contract and the case decide it. A checkpoint brings only its observation layout, control period and torque
compensation, so a policy that was trained on easier gates sits the same exam as any other.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hardpan.config import Config, differences, load_config
from hardpan.config.keys import get_key
from hardpan.config.own_modules import require_allowed
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import (
    PLANAR_TASK,
    TURN_TASK,
    describe_case,
    describe_contract,
    with_task_contract,
)
from hardpan.evaluation.judge import Rubric
from hardpan.formats.result import Result
from hardpan.terrain.bank import open_bank

if TYPE_CHECKING:
    from hardpan.learning.policies import Policy

# The parts of a config that a result keeps, so that its episodes can be played again.
ENV_SECTIONS = ("contract", "machine", "task", "soil", "terrain", "sim")
# Runs that agree in these are seeds of one recipe.
_RECIPE = ("machine", "task", "soil", "terrain", "curriculum", "agent", "sim", "num_envs", "init_from")


@dataclass(frozen=True)
class Exam:
    config: Config  # what the env is built from
    contract: dict[str, Any]
    case: dict[str, Any]
    out_of_distribution: bool


def build_exam(cfg: Config, case_name: str, policy: "Policy") -> Exam:
    cfg = settle_task(cfg, [policy])
    case, described = cfg.suite.cases[case_name], describe_case(cfg, case_name)
    changes = {"soil": case.soil, "terrain": case.terrain, "task.starts.partial_share": described["partial_share"]}
    changes |= {"num_envs": cfg.contract.num_envs, "seed": cfg.contract.seed} | policy_settings(cfg, policy)
    open_bank(config := cfg.updated(changes))  # one that does not suit the task is refused before anything runs
    return Exam(config, describe_contract(cfg), described, case.is_out_of_distribution)


def settle_task(cfg: Config, policies: Iterable["Policy"]) -> Config:
    """A shared-turn checkpoint brings its task unless one was named, and that task brings its contract."""
    turns = any(policy.config is not None and policy.config.task.turn for policy in policies)
    if turns and cfg.task.name == PLANAR_TASK and not cfg.typed("task"):
        task = load_config([f"task={TURN_TASK}", f"smoke={cfg.smoke}"]).task
        cfg = cfg.updated({"task": task, "task.starts.cache": cfg.task.starts.cache, "choices.task": TURN_TASK})
    return with_task_contract(cfg)


def policy_settings(cfg: Config, policy: "Policy") -> dict[str, Any]:
    """The config keys that a checkpoint decides. One that cannot sit this exam is refused."""
    trained = policy.config
    if trained is None:
        return {}
    if trained.task.turn != cfg.task.turn:
        raise HardpanError(
            f"{policy.name} does not fit the task {cfg.task.name}: it drives {len(trained.task.joints)} joints, and "
            f"the task has {len(cfg.task.joints)}. It was trained on task={trained.task.name}."
        )
    substeps = trained.sim.policy_dt / cfg.sim.substep
    if not math.isclose(substeps, round(substeps), abs_tol=1e-6):
        raise HardpanError(
            f"{policy.name} acts every {trained.sim.policy_dt:g} s, which is no whole number of {cfg.sim.substep:g} s "
            f"substeps. Add sim.substep={trained.sim.substep:g}; that changes the contract's hash."
        )
    observations = trained.task.observations
    for term in (*observations.policy.values(), *observations.privileged.values()):
        if term.func:
            require_allowed(term.func.partition(":")[0])
    settings = {
        "task.observations": observations.model_dump(mode="json"),
        "task.lookout": list(trained.task.lookout),
        "sim.decimation": round(substeps),
        "machine.compensation": trained.machine.compensation,
    }
    for key, value in settings.items():
        if cfg.typed(key) and get_key(cfg.to_dict(), key) != value:
            raise HardpanError(f"{key}: a benchmark takes this from the checkpoint, and {policy.name} has another.")
    return settings


def machine_warning(cfg: Config, policy: "Policy") -> str | None:
    changed = differences(policy.config.machine, cfg.machine) if policy.config else {}
    keys = [f"machine.{key}" for key in changed if key not in ("name", "compensation")]
    if not keys:
        return None
    return f"{policy.name} was trained on another machine than this contract's: {', '.join(keys[:4])} differ."


def result_header(exam: Exam, policy: "Policy", name: str, rubric: Rubric) -> Result:
    """All of a result that is known before the first episode. `name` is what the policy is listed as."""
    cfg, trained = exam.config, policy.config
    own = {
        "name": name,
        "policy_dt": cfg.sim.policy_dt,
        "compensation": cfg.machine.compensation,
        "trained_out_of_distribution": trained and trained.soil.out_of_distribution,
    }
    return {
        "policy": policy.describe() | own,
        "contract": exam.contract,
        "case": exam.case,
        "out_of_distribution": exam.out_of_distribution,
        "suite": cfg.suite.name,
        "smoke": cfg.smoke,
        "rubric": rubric.describe(),
        "training": trained and {"seed": trained.seed, "recipe": _sections(trained, _RECIPE)},
        "config": _sections(cfg, ENV_SECTIONS),
    }


def _sections(cfg: Config, names: Iterable[str]) -> dict[str, Any]:
    data = cfg.to_dict()
    return {name: data.get(name) for name in names}
