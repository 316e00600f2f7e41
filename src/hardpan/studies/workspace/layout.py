"""The ground and the design surface, laid out from config or from the user's files."""

import contextlib
import logging
import math
from collections.abc import Iterator
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import LOG, say
from hardpan.studies.workspace.options import Design, WorkspaceConfig
from hardpan.studies.workspace.site import Site
from hardpan.studies.workspace.survey.corridor import along_a_line
from hardpan.studies.workspace.survey.files import open_with_line, open_without_line
from hardpan.studies.workspace.survey.headings import Role
from hardpan.studies.workspace.survey.limits import warn_of_walls
from hardpan.studies.workspace.survey.one_spot import UNITS, from_one_spot
from hardpan.studies.workspace.survey.profile_csv import Profile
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
    files: dict[Role, Path | None] = {"survey": workspace.survey, "target": workspace.target}
    if workspace.line:
        return along_a_line(
            cfg, workspace, *(open_with_line(path, role) if path else None for role, path in files.items())
        )
    survey, target = (open_without_line(path, role) if path else None for role, path in files.items())
    if workspace.design.length:
        return along_a_line(cfg, workspace, survey, None)
    try:
        with _quiet_unless_it_succeeds():
            site = from_one_spot(cfg, workspace, survey, target)
            if workspace.finish_policy:  # with which the machine moves
                warn_of_walls(
                    site, workspace, f"workspace.target: {workspace.target}" if target else "workspace.design"
                )
            return site
    except HardpanError as refusal:
        if not target or not (target.in_stations or target.distance[-1] > cfg.task.rules.max_reach):
            raise
        site = along_a_line(cfg, workspace, survey, target)
        source = f"workspace.target: {workspace.target}"
        if not target.in_stations:
            _refuse_one_spot_design(cfg, site, target, source, refusal)
    first, last = target.distance[[0, -1]]
    say(f"{source} is read as stations from {first:g} to {last:g} m. The machine moves along these {last - first:g} m.")
    return site


def _refuse_one_spot_design(cfg: Config, site: Site, target: Profile, source: str, refusal: HardpanError) -> None:
    """Distances that fit the machine's reach, as they are or in a smaller unit, were not meant as stations."""
    rules, dug = cfg.task.rules, site.x[(site.target < site.ground).any(axis=0)]
    far, near = site.frame.station(dug[[0, -1]]) if site.frame else dug[[-1, 0]]
    if near >= rules.min_reach and far <= rules.max_reach:
        raise refusal
    for unit, size in () if target.has_unit else (("cm", 0.01), ("mm", 0.001)):
        if near * size >= rules.min_reach and far * size <= rules.max_reach and (far - near) * size > cfg.machine.size:
            raise HardpanError(
                f"{source} asks for digging from {near:.0f} to {far:.0f}, which looks like {unit} from the turn axis. "
                f"{UNITS} If these are metres along a line, call the column 'station'."
            )


@contextlib.contextmanager
def _quiet_unless_it_succeeds() -> Iterator[None]:
    """The warnings of a reading that is given up would mislead."""
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        held.append(record)
        return False

    LOG.addFilter(hold)
    try:
        yield
    finally:
        LOG.removeFilter(hold)
    for record in held:
        LOG.handle(record)
