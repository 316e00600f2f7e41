"""A scenario: one policy on one case. The contract and the case decide the env, and the policy only how it is seen."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config, fingerprint
from hardpan.config.names import RECIPE
from hardpan.config.schema.base import Range
from hardpan.config.schema.machine import MachineConfig
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import describe_case, describe_contract
from hardpan.evaluation.metrics.summary import ABOUT_BUCKETS, ABOUT_THE_STRETCH
from hardpan.evaluation.results import Result
from hardpan.evaluation.rubrics import Rubric, default_rubric
from hardpan.evaluation.setting import policy_settings, set_aside
from hardpan.runs.folder import Run
from hardpan.runs.references import split_pin
from hardpan.sim.terrain.bank import open_bank

if TYPE_CHECKING:
    from hardpan.policies.loading import Policy

# The parts of a config that a result keeps, so that its episodes can be played again.
ENV_SECTIONS = ("contract", "machine", "task", "sensors", "soil_model", "soil", "terrain", "sim")
# Runs that agree in these are seeds of one recipe.
_RECIPE = (*(key for key in RECIPE if key != "seed"), "init_from")


@dataclass(frozen=True)
class Scenario:
    config: Config  # what the env is built from
    contract: dict[str, Any]
    case: dict[str, Any]
    out_of_distribution: bool
    policy: "Policy"
    name: str  # what the policy is listed as
    rubric: Rubric
    robustness: bool = False  # whether its result holds curves of success against delay, noise and cohesion

    def header(self) -> Result:
        """All of its result that is known before the first episode."""
        from hardpan.sim.runtime import resolve_device

        cfg, trained, described = self.config, self.policy.config, self.policy.describe()
        own = {
            "name": self.name,
            "policy_dt": cfg.sim.policy_dt,
            "compensation": cfg.machine.compensation,
            "trained_out_of_distribution": trained and trained.soil.out_of_distribution,
        }
        return {
            "policy": described | own,
            "contract": self.contract,
            "case": self.case,
            "out_of_distribution": self.out_of_distribution,
            "suite": cfg.suite.name,
            "smoke": cfg.smoke,
            "device": resolve_device(cfg),
            "rubric": self.rubric.describe(),
            "training": trained and _training(trained, described.get("path")),
            "set_aside": set_aside(cfg, trained) if trained else {},
            "config": _sections(cfg, ENV_SECTIONS),
        }


def build_scenario(
    cfg: Config, case_name: str, policy: "Policy", name: str | None = None, rubric: Rubric | None = None
) -> Scenario:
    """`cfg` has been through `for_policy`."""
    case, described = cfg.suite.cases[case_name], describe_case(cfg, case_name)
    if described["headline"] in ABOUT_BUCKETS and not cfg.task.is_scoop:
        raise HardpanError(
            f"suite.cases.{case_name}.headline: {described['headline']} measures buckets, and the task "
            f"{cfg.task.name} lifts none. Choose another, such as success_rate."
        )
    if described["headline"] in ABOUT_THE_STRETCH and not cfg.task.has_stretch:
        raise HardpanError(
            f"suite.cases.{case_name}.headline: {described['headline']} measures a stretch of finished ground, and the "
            f"task {cfg.task.name} has none. Add task=grading, or choose another suite."
        )
    changes = {"soil": case.soil, "terrain": case.terrain, "task.starts.partial_share": described["partial_share"]}
    changes |= {"num_envs": cfg.contract.num_envs, "seed": cfg.contract.seed} | policy_settings(cfg, policy)
    changes |= {} if case.delay is None else every_delay(cfg.machine, case.delay)
    open_bank(config := cfg.with_defaults(changes))  # one that does not suit the task is refused before anything runs
    rubric = rubric or default_rubric(cfg.task)
    return Scenario(
        config, describe_contract(cfg), described, case.is_out_of_distribution, policy, name or policy.name, rubric
    )


def every_delay(machine: MachineConfig, delay: Range) -> dict[str, Any]:
    """The keys to replace so that each valve draws its delay from this range, also one that has its own."""
    return dict.fromkeys(["machine.hydraulics.delay", *machine.keys_that_win_over("hydraulics.delay")], delay)


def _training(trained: Config, checkpoint: str | None) -> dict[str, Any]:
    parent = _parent(Run(Path(checkpoint).parent)) if checkpoint else None
    return {"seed": trained.seed, "recipe": _sections(trained, _RECIPE), "parent": parent}


def _parent(run: Run) -> dict[str, str] | None:
    """The checkpoint that a run was tuned from. Its `recipe` is a hash that the parent's other seeds share."""
    try:
        if (name := run.info().parent) is None:
            return None
        given = getattr(run.config().options, "init_from", None) or ""
    except HardpanError:  # the checkpoint lies outside a run's folder
        return None
    (run_id, iteration), path = split_pin(name), Path(split_pin(given)[0]).expanduser()
    for parent in (Run(folder) for folder in (path, path.parent, run.path.parent / run_id) if folder.name == run_id):
        with suppress(HardpanError):
            stored, earlier = parent.config().to_dict(), _parent(parent) or {}
            recipe = [stored[key] for key in _RECIPE if key != "init_from"]
            return {"name": name, "recipe": fingerprint(recipe, iteration, earlier.get("recipe"))}
    return {"name": name, "recipe": name}


def _sections(cfg: Config, names: Iterable[str]) -> dict[str, Any]:
    data = cfg.to_dict()
    return {name: data.get(name) for name in names}
