"""Playing a case's first episodes again, with one factor at a time set to each value of a fixed ladder."""

from functools import cache
from typing import Any

from hardpan.config import Config
from hardpan.config.composing import shipped_composer
from hardpan.config.keys import get_key, leaves
from hardpan.config.overrides import Override
from hardpan.config.schema.base import Range
from hardpan.evaluation.metrics.statistics import wilson_interval
from hardpan.evaluation.rollout import roll_out, side_effects_undone
from hardpan.evaluation.scenario import Scenario, every_delay
from hardpan.task.env import make_env
from hardpan.task.start_table import load_starts

_EPISODES = 128  # at each point
# All policies climb the same ladders, so that their curves can be laid over each other.
_DELAYS = (0.1, 0.2, 0.35, 0.5, 0.7, 1.0)  # [s]
_NOISES = (0.5, 1.0, 2.0, 3.0, 5.0)  # times the errors of sensors=field
_COHESIONS = (50e3, 105e3, 200e3, 400e3, 800e3)  # [Pa]
_ERRORS = (".noise", ".bias", ".gain_error")


def episodes_in_curves(scenario: Scenario) -> int:
    return min(scenario.config.num_envs, _EPISODES) * len((*_DELAYS, *_NOISES, *_COHESIONS))


def measure_robustness(scenario: Scenario) -> dict[str, Any]:
    """A result's `robustness`."""
    cfg = scenario.config.with_defaults({"num_envs": min(scenario.config.num_envs, _EPISODES)})
    starts = load_starts(cfg, held_out=True)  # no factor shapes the table

    def point(value: float, changes: dict[str, Any]) -> dict[str, Any]:
        with side_effects_undone():
            env = make_env(cfg.with_defaults(changes), cfg.contract.level, starts, held_out=True)
            kinds = [played.outcome_kind for played in roll_out(env, scenario.policy, 0).values()]
        return {
            "value": value,
            "success_rate": kinds.count("success") / len(kinds),
            "success_interval": list(wilson_interval(kinds.count("success"), len(kinds))),
            "negative_rate": kinds.count("negative") / len(kinds),
        }

    ladders = {
        "delay": {delay: every_delay(cfg.machine, (delay, delay)) for delay in _DELAYS},
        "noise": {factor: {key: factor * error for key, error in _field_errors().items()} for factor in _NOISES},
        "cohesion": {cohesion: _every_cohesion(cfg, cohesion) for cohesion in _COHESIONS},
    }
    trained = _ranges(scenario.policy.config) if scenario.policy.config else {}
    return {
        name: {
            "episodes": cfg.num_envs,
            "trained": trained.get(name),
            "points": [point(value, changes) for value, changes in ladder.items()],
        }
        for name, ladder in ladders.items()
    }


@cache
def _field_errors() -> dict[str, float]:
    """Each noise, bias and gain error of the shipped `sensors=field`, by its key. Latencies are no part of it."""
    sensors = shipped_composer().load([Override("", "sensors", "field")]).to_dict()["sensors"]
    return {key: value for key, value in leaves(sensors, "sensors.") if key.endswith(_ERRORS)}


def _every_cohesion(cfg: Config, cohesion: float) -> dict[str, Any]:
    return dict.fromkeys(["soil.cohesion", *(f"soil.mixture.{name}.cohesion" for name in cfg.soil.mixture)], cohesion)


def _ranges(trained: Config) -> dict[str, list[float]]:
    def span(ranges: list[Range]) -> list[float]:
        return [min(low for low, _ in ranges), max(high for _, high in ranges)]

    data = trained.to_dict()
    return {
        # The highest factor at which no error is larger than it was in training.
        "noise": [0.0, min(round(get_key(data, key) / error, 6) for key, error in _field_errors().items() if error)],
        "delay": span([valve["delay"] for valve in trained.machine.valves()]),
        "cohesion": span([component.ranges.cohesion for component in trained.soil.components()]),
    }
