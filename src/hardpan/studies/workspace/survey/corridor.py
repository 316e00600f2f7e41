"""A job along a line, over which the machine backs."""

import math

import numpy as np

from hardpan.config import Config
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.site import Frame, Site
from hardpan.studies.workspace.survey.section import NEGLIGIBLE, lanes_of, trench

_LEAD = 2.0  # [m] times the machine's size: ground before the line's start, where a first stroke may begin


def along_a_line(cfg: Config, workspace: WorkspaceConfig) -> Site:
    grid, design = Grid.of(cfg.task.map, cfg.machine), workspace.design
    frame = Frame(start=design.far, length=design.length or 0)
    end = frame.start - frame.length
    first = math.floor((end - cfg.task.rules.max_reach - cfg.machine.footing - grid.near) / grid.cell)
    last = math.ceil((frame.start + _LEAD * cfg.machine.size - grid.near) / grid.cell)
    x = grid.near + grid.cell * (np.arange(first, last) + 0.5)
    ground = np.zeros((grid.lanes, len(x)), np.float32)
    target, line = ground.copy(), trench(design, x, end, frame.start)
    target[lanes_of(design, grid, cfg.machine.bucket.width)] = np.where(line < -NEGLIGIBLE, line, 0)
    return Site(x, grid.y, grid.cell_area, ground, target, frame)
