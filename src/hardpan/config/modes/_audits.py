"""What the audits of rewards and signals share."""

from typing import Annotated

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.curriculum import TOP_LEVEL

MAX_EPISODES = 10_000
AUDIT_KEYS = ("task", "soil", "terrain", "machine", "sim", "experiment", "seed", "device", "threads", "smoke")


class AuditOptions(ModeOptions):
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES, description="how many episodes a policy plays")]
    level: Annotated[int, Field(ge=0, le=TOP_LEVEL, description="the curriculum level whose rules apply")]
