"""Time to a good policy: how long an experiment trains until a checkpoint passes its benchmark."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import torch

from hardpan.config import Config
from hardpan.evaluation.rollout import env_of, roll_out, side_effects_undone
from hardpan.evaluation.scenario import build_scenario
from hardpan.evaluation.setting import settled
from hardpan.learning.trainer import Trainer
from hardpan.policies.base import Policy
from hardpan.policies.checkpoints import write_checkpoint
from hardpan.policies.trained import TrainedPolicy
from hardpan.studies.speed.measures import figure, torch_threads

EXPERIMENTS = ("hard_soil", "field")
GOOD_SUCCESS = 0.95
CASE = "default"
CHECK_INTERVAL = 5  # iterations

_PLACE = ("device", "threads", "output_root")


def experiment_config(cfg: Config, name: str) -> Config:
    """The experiment as shipped, but for an agent, a curriculum or a number of envs that `cfg` chose."""
    shipped = cfg.compose([f"+experiment={name}", f"smoke={cfg.smoke}"])
    return shipped.with_pins_of(cfg, (*_PLACE, "agent", "curriculum", "num_envs"))


def policy_of(trainer: Trainer) -> TrainedPolicy:
    with tempfile.TemporaryDirectory(prefix="hardpan-speed-") as folder, side_effects_undone():
        path = Path(folder) / "model.pt"
        write_checkpoint(path, dataclasses.replace(trainer.checkpoint("speed"), training=None))
        return TrainedPolicy(path)


class SuccessCheck:
    """The episodes on which `mode=benchmark` would test policies like this one, without their other metrics."""

    def __init__(self, policy: TrainedPolicy) -> None:
        trained = policy.config
        usual = trained.compose(["mode=benchmark", f"smoke={trained.smoke}"]).with_pins_of(trained, _PLACE)
        scenario = build_scenario(settled(usual, trained), CASE, policy)
        self.contract, self._env = scenario.config.contract, env_of(scenario)

    def success_rate(self, policy: Policy) -> float:
        with side_effects_undone():
            kinds = [
                played.outcome_kind
                for index in range(self.contract.episodes)
                for played in roll_out(self._env, policy, index).values()
            ]
        return kinds.count("success") / len(kinds)


def train_until_good(trainer: Trainer, check: SuccessCheck) -> dict[str, Any]:
    """Stops at the first checkpoint that passes, or at the end of the budget. Only the iterations are on the clock."""
    progress, success = trainer.progress, 0.0
    while success < GOOD_SUCCESS and trainer.budget_used < 1:
        trainer.iterate()
        if progress.iteration % CHECK_INTERVAL == 0 or trainer.budget_used >= 1:
            success = check.success_rate(policy_of(trainer))
    spent = {"seconds": progress.seconds, "samples": progress.samples, "iterations": progress.iteration}
    return {"seed": trainer.cfg.seed, "passed": success >= GOOD_SUCCESS, "success_rate": success, **spent}


def time_to_good_policy(cfg: Config, seeds: tuple[int, ...]) -> dict[str, Any]:
    """`seconds` and `samples` are None unless every seed passed, since a median of the lucky ones would flatter."""
    runs, check = [], None
    for seed in seeds:
        with torch_threads(torch.get_num_threads()):
            trainer = Trainer(cfg.updated({"seed": seed}))
            check = check or SuccessCheck(policy_of(trainer))
            runs.append(train_until_good(trainer, check))
    assert check is not None
    passed = all(run["passed"] for run in runs)
    return {
        "agent": cfg.agent.name,
        "curriculum": cfg.curriculum.model_dump(mode="json"),
        "num_envs": cfg.num_envs,
        "contract": check.contract.name,
        "case": CASE,
        "episodes": check.contract.num_envs * check.contract.episodes,
        "goal": GOOD_SUCCESS,
        "runs": runs,
        **{key: figure(run[key] for run in runs) if passed else None for key in ("seconds", "samples")},
    }
