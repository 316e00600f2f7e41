"""The options of `mode=train`."""

from typing import Self

from pydantic import Field, model_validator

from hardpan.config.modes import ModeOptions


class Options(ModeOptions):
    """Train a policy, then benchmark its last checkpoint. This is the default mode."""

    uses = (
        *("experiment", "machine", "task", "soil", "terrain", "curriculum", "agent", "sim", "logger", "cluster"),
        *("seed", "device", "threads", "num_envs", "max_iterations", "max_minutes", "save_interval"),
        *("label", "smoke", "dry_run", "contract", "suite"),
    )
    example = "+experiment=hard_soil seed=1"

    resume: str | None = Field(description="a run to continue; a larger budget extends it")
    init_from: str | None = Field(description="a policy whose weights a new run starts from")
    sweep: str | None = Field(description="the name of this sweep, for other modes to select it by")
    purpose: str | None = Field(description="why this run exists, for the ledger")

    @model_validator(mode="after")
    def _one_starting_point(self) -> Self:
        if self.resume and self.init_from:
            raise ValueError("resume continues a run and init_from starts a new one; give only one of them")
        return self
