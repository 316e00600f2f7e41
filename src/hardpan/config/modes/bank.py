"""The options of `mode=bank`."""

from typing import Literal

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.modes._exams import EXAM_KEYS
from hardpan.config.schema.base import UserPath


class Options(ModeOptions):
    """Collect partly dug ground into a bank, verify it, or study how a policy copes with it."""

    uses = (*(key for key in EXAM_KEYS if key != "suite"), "num_envs", "seed", "label")
    required = ("action",)
    example = "action=study policy=scripted:dig"

    action: Literal["collect", "verify", "study"] | None = Field(description="collect, verify or study")
    policy: str | None = Field(description="the policy that digs, for collect and study")
    bank: UserPath | None = Field(description="the bank's file; study collects it unless it exists")
    batch: UserPath | None = Field(description="a folder for the study's results; what it already holds is skipped")
    scoring_share: float = Field(gt=0, lt=1, description="of the source episodes whose entries are kept for scoring")
    min_moved_m3: float = Field(gt=0, description="that an episode must take from the map to be collected")
    tolerated_loss: float = Field(ge=0, le=1, description="of success rate, below which the study advises nothing")
