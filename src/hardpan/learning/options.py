"""The options of `mode=train`."""

import math
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hardpan.config import Config
from hardpan.config.modes import ModeOptions
from hardpan.errors import HardpanError
from hardpan.learning.distributed.launchers import launched_place

MAX_ROLLOUT = 50_000_000  # samples that one iteration holds in memory


def _fits_a_folder_and_a_job(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError("must start with a letter, and hold at most 64 letters, digits, dots, dashes or underscores")
    return name


SweepName = Annotated[str, AfterValidator(_fits_a_folder_and_a_job)]


class TrainOptions(ModeOptions):
    """Train a policy, then benchmark its last checkpoint. This is the default mode."""

    uses = (
        *("experiment", "machine", "task", "sensors", "soil_model", "soil", "terrain", "curriculum", "agent", "sim"),
        *("seed", "device", "threads", "processes", "num_envs", "max_iterations", "max_minutes", "save_interval"),
        *("label", "smoke", "dry_run", "contract", "suite", "logger", "cluster"),
    )
    example = "+experiment=hard_soil seed=1"

    resume: str | None = Field(description="a run to continue; a larger budget extends it")
    init_from: str | None = Field(description="a policy whose weights a new run starts from")
    sweep: SweepName | None = Field(description="the name of this sweep, for other modes to select it by")
    purpose: str | None = Field(description="why this run exists, for the ledger")

    @model_validator(mode="after")
    def _one_starting_point(self) -> Self:
        if self.resume and self.init_from:
            raise ValueError("resume continues a run and init_from starts a new one; give only one of them")
        return self

    def check(self, cfg: Config) -> None:
        from hardpan.evaluation.contracts import contract_world  # numpy is slow to import
        from hardpan.task.feasibility import refuse_impossible_task

        refuse_impossible_task(cfg)
        cfg.require_modelled_ground()
        tested_in = contract_world(cfg) if cfg.pins("contract") else {}  # by the closing benchmark
        for case in cfg.suite.cases.values():
            case.soil.require_modelled_by(tested_in.get("soil_model", cfg.soil_model))
        if cfg.num_envs < cfg.agent.minibatches:
            raise HardpanError(f"num_envs={cfg.num_envs} is fewer than agent.minibatches={cfg.agent.minibatches}.")
        if (samples := cfg.num_envs * cfg.agent.steps_per_env) > MAX_ROLLOUT:
            raise HardpanError(f"num_envs × agent.steps_per_env is {samples:,} samples; the limit is {MAX_ROLLOUT:,}.")
        if cfg.cluster.scheduler != "none" and (place := launched_place(cfg)):
            raise HardpanError(f"Each process of {place.launcher} would submit this run. Give only processes=.")
        if not self.resume:  # whose own config is not known yet
            check_processes(cfg)


def check_processes(cfg: Config) -> None:
    if cfg.cluster.scheduler != "none" or cfg.pins("cluster.nodes"):
        cfg.cluster.for_processes(cfg.processes, cfg.smoke)
    if cfg.processes == 1:
        return
    # An actor with a memory learns from whole envs, and any other from single steps.
    each = math.ceil(cfg.agent.minibatches / (1 if cfg.agent.memory else cfg.agent.steps_per_env))
    if cfg.num_envs < cfg.processes * each:
        raise HardpanError(
            f"processes={cfg.processes} share num_envs={cfg.num_envs}, and each needs at least {each} of them. "
            "Give fewer processes or more envs."
        )
    if cfg.device.startswith("cuda:"):
        raise HardpanError(
            f"device={cfg.device} is one GPU, and processes={cfg.processes} take one each. "
            "Give device=cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
