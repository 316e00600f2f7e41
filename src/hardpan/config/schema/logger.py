"""Where training scalars go, beside `metrics.jsonl`."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import Positive, Section

_WandbName = Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$", coerce_numbers_to_str=True)]


class LoggerConfig(Section):
    name: Literal["auto", "wandb", "tensorboard", "none"]
    entity: _WandbName | None
    project: _WandbName
    group: Annotated[str, Field(coerce_numbers_to_str=True)] | None
    timeout: Positive = Field(description="Longest wait for W&B, when it starts and when it finishes [s]")

    @property
    def tensorboard(self) -> bool:
        return self.name != "none"
