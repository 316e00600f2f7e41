"""The options of `mode=compare_soil`."""

from typing import Self

from pydantic import Field, model_validator

from hardpan.config import Config
from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath
from hardpan.errors import HardpanError
from hardpan.evaluation.options import Names
from hardpan.evaluation.setting import name_of
from hardpan.studies.audits import AUDIT_KEYS
from hardpan.viewing.palette import CURVES


class CompareSoilOptions(ModeOptions):
    """Play a policy on the same episodes in several soil models, and compare force, fill, outcome and ground."""

    uses = tuple(key for key in AUDIT_KEYS if key != "smoke")
    required = ("policy",)
    example = "policy=scripted:dig models=[basic,field]"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or scripted:, bundled: or promoted:NAME")
    models: Names | None = Field(description="as in models=[basic,field]; by default the policy's own and particles")
    episodes: int = Field(ge=1, le=256, description="how many are played in each model")
    show: int | None = Field(ge=0, description="the episode to picture; by default the first with a fresh start")
    batch: UserPath | None = Field(description="the folder to write to; episodes that it holds are not played again")

    @model_validator(mode="after")
    def _can_be_compared(self) -> Self:
        if self.models and not 2 <= len(set(self.models)) == len(self.models) <= len(CURVES):
            raise ValueError(f"models needs 2 to {len(CURVES)} different soil models, as in models=[basic,field]")
        if self.show is not None and self.show >= self.episodes:
            raise ValueError(f"show names episode {self.show}, and the comparison has 0 to {self.episodes - 1}")
        return self

    def check(self, cfg: Config) -> None:
        if self.models and "soil_model" in cfg.typed_keys and (name := name_of(cfg, "soil_model")) not in self.models:
            raise HardpanError(f"soil_model={name} would have no effect, since it is not among the models. Add it.")
