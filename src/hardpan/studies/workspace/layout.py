"""The ground and the design surface, laid out from config or from the user's files."""

import math

from hardpan.config import Config
from hardpan.studies.workspace.options import Design, WorkspaceConfig
from hardpan.studies.workspace.site import Site
from hardpan.studies.workspace.survey.corridor import along_a_line
from hardpan.studies.workspace.survey.one_spot import from_one_spot
from hardpan.studies.workspace.survey.section import NEGLIGIBLE

_PIT_LANES_PER_BUCKET = 4


def with_map_for(cfg: Config, design: Design) -> Config:
    """A pit needs a 2-D map that is wider than itself. A map that the user laid out stays as it is."""
    bucket, layout = cfg.machine.bucket.width, cfg.task.map
    if design.width is None or design.width <= bucket or cfg.pins("task.map"):
        return cfg
    per_bucket = layout.lanes_per_bucket if layout.lanes > 1 else _PIT_LANES_PER_BUCKET
    beside_bucket = math.ceil((design.width - bucket - NEGLIGIBLE) / 2 / (bucket / per_bucket)) + 1
    lanes = max(layout.lanes, per_bucket + 2 * beside_bucket)
    return cfg.updated({"task.map.lanes": lanes, "task.map.lanes_per_bucket": per_bucket})


def lay_out_site(cfg: Config, workspace: WorkspaceConfig) -> Site:
    """A site along a line has a `frame`. Any other is dug from one spot."""
    return along_a_line(cfg, workspace) if workspace.design.length else from_one_spot(cfg, workspace)
