"""The task's memory, as its kernel sees it."""

import warp as wp

from hardpan.machine.model import JointVector
from hardpan.soil.parameters import SoilChoice
from hardpan.task.rules import Rules
from hardpan.task.signals import Lookout, Signals


@wp.struct
class StartTable:
    """`StartStates` on the device."""

    ground: wp.array3d[float]
    surface: wp.array3d[float]
    target: wp.array3d[float]
    q: wp.array[JointVector]
    fill: wp.array[float]
    bearing: wp.array[float]
    partial: wp.array[wp.bool]


@wp.struct
class Draw:
    """An episode's random numbers follow from these alone, whichever env or thread plays it."""

    seed: int
    stream: int
    episode: int
    start: int  # a row of the start table, or -1 to draw one


@wp.struct
class TermNumbers:
    policy_scales: wp.array[float]
    privileged_scales: wp.array[float]
    weights: wp.array[float]
    thresholds: wp.array[float]
    gate_thresholds: wp.array[float]
    bonuses: wp.array[float]


@wp.struct
class Observations:
    policy: wp.array2d[float]
    privileged: wp.array2d[float]


@wp.struct
class Task:
    rules: wp.array[Rules]  # of one element
    lookout: Lookout
    soils: wp.array[SoilChoice]
    starts: StartTable
    numbers: TermNumbers

    # From here on, the first dimension is the env.
    draws: wp.array[Draw]
    signals: wp.array[Signals]
    observations: Observations
    potentials: wp.array2d[float]
    term_rewards: wp.array2d[float]  # of the latest step
    term_returns: wp.array2d[float]  # of the episode so far
    reward: wp.array[float]
    done: wp.array[wp.bool]
    timed_out: wp.array[wp.bool]

    # Of each env's last finished episode, from before its reset.
    final_signals: wp.array[Signals]
    final_observations: Observations
    final_heights: wp.array3d[float]

    # Sums over finished episodes, until they are collected.
    outcome_counts: wp.array2d[int]
    finished_returns: wp.array2d[float]
    finished_steps: wp.array[int]
