"""The tests that a staged reward's gates are made of."""

import warp as wp

from hardpan.task.signals import Signals


@wp.func
def depth_above(s: Signals, metres: float) -> bool:
    return s.depth > metres


@wp.func
def fill_above(s: Signals, ratio: float) -> bool:
    return s.fill_ratio > ratio


@wp.func
def height_above(s: Signals, metres: float) -> bool:
    return s.height > metres


@wp.func
def height_below(s: Signals, metres: float) -> bool:
    return s.height < metres


@wp.func
def curl_above(s: Signals, radians: float) -> bool:
    return -s.rake > radians


@wp.func
def reach_below(s: Signals, metres: float) -> bool:
    return s.edge.x < metres


@wp.func
def target_error_below(s: Signals, metres: float) -> bool:
    return wp.abs(s.target_error) < metres


@wp.func
def time_above(s: Signals, seconds: float) -> bool:
    return s.time > seconds
