"""The options of `mode=identify`."""

from typing import Any

from pydantic import Field, field_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath
from hardpan.deploy.ros.options import RosNames


class IdentifyOptions(ModeOptions):
    """Fit a machine's hydraulics to logs, or write a sequence of commands that is worth logging."""

    uses = ("machine",)
    required = ("output",)
    example = "logs=[monday.csv,friday.csv] machine=tracked_22t output=mine/machine/fitted.yaml"

    logs: tuple[UserPath, ...] | None = Field(description="CSV files or bags of commands and positions, one a run")
    output: UserPath | None = Field(description="the new machine file; without logs, a .csv file for the commands")
    ros: RosNames = Field(description="the names in a bag: ros.topics.joint_states, ros.topics.commands, ros.joints")

    @field_validator("logs", mode="before")
    @classmethod
    def _one_log_needs_no_brackets(cls, logs: Any) -> Any:
        return [logs] if isinstance(logs, str) else logs

    def missing(self) -> str | None:
        if not self.logs and self.output and self.output.suffix.lower() != ".csv":
            return "logs=[...] to fit, or output=F.csv for the commands to log"
        return super().missing()
