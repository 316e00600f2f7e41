"""The options of `mode=bank`."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.modes import ALWAYS_USED, ModeOptions
from hardpan.config.schema.base import Positive, Share, UserPath
from hardpan.config.schema.units import CUBIC_METRE
from hardpan.evaluation.options import BENCHMARK_KEYS


class BankOptions(ModeOptions):
    """Collect partly dug ground into a bank, verify it, or study how a policy copes with it."""

    uses = (*(key for key in BENCHMARK_KEYS if key != "suite"), "num_envs", "seed", "label")
    required = ("action",)
    example = "action=study policy=scripted:dig"

    action: Literal["collect", "verify", "study"] | None = Field(description="collect, verify or study")
    policy: str | None = Field(description="the policy that digs, for collect and study")
    bank: UserPath | None = Field(description="the bank's file; study collects it unless it exists")
    batch: UserPath | None = Field(description="a folder for the study's results; what it already holds is skipped")
    scoring_share: Share = Field(gt=0, lt=1, description="of the source episodes whose entries are kept for scoring")
    min_moved_m3: Annotated[Positive, CUBIC_METRE(0, 3)] = Field(description="that an episode must dig to be collected")
    tolerated_loss: Share = Field(description="of success rate, below which the study advises nothing")

    def why_unused(self, key: str) -> str | None:
        verifying = self.action == "verify" and key not in (*ALWAYS_USED, "action", "bank", "device", "threads")
        if verifying or (self.action == "collect" and key in ("batch", "tolerated_loss", "label")):
            return f"mode=bank action={self.action} does not use '{key}'."
        if self.action == "study" and key in ("scoring_share", "min_moved_m3") and self.bank and self.bank.exists():
            return f"{key} has no effect: bank={self.bank} exists, so nothing is collected."
        return None

    def missing(self) -> str | None:
        if self.action == "verify":
            return None if self.bank else "bank=PATH to verify"
        return super().missing() or (None if self.policy else "policy=...")
