"""Where a command runs, and what it asks of Slurm."""

from typing import Literal

from hardpan.config.schema.base import Section


class ClusterConfig(Section):
    scheduler: Literal["none", "slurm"]
