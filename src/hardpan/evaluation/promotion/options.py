"""The options of `mode=promote`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath

Reason = Annotated[str, Field(max_length=10_000)]


class PromoteOptions(ModeOptions):
    """Make a checkpoint the team's best for a condition, if its benchmark beats the champion's."""

    uses = ("dry_run",)
    example = "policy=RUN condition=hard_soil"

    policy: str | None = Field(description="the checkpoint")
    condition: str | None = Field(description="by default, the first that the checkpoint has been benchmarked for")
    results: UserPath | None = Field(description="a batch to look in, besides those under output_root")
    overrule: Reason | None = Field(description="your reason for promoting it although the rule says no")
    retract: Reason | None = Field(description="your reason for withdrawing the condition's champion")

    @model_validator(mode="after")
    def _reasons_are_reasons(self) -> Self:
        for name, reason in (("overrule", self.overrule), ("retract", self.retract)):
            if reason is not None and reason.strip().lower() in ("", "true", "false", "yes", "no", "1", "0"):
                raise ValueError(f'{name} takes the reason, which goes into the ledger: {name}="..."')
        if self.retract and self.overrule:
            raise ValueError("overrule promotes and retract withdraws; give only one of them")
        return self
