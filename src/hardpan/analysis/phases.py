"""Where in an episode a policy failed, from its record alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

from hardpan.formats.result import Episode

PHASES = ("pre_entry", "entry_instability", "in_soil_pre_finish", "late_finish_or_lift")
# Each bin with the most in-soil steps that it holds.
STEP_BINS = {"0": 0, "1-3": 3, "4-10": 10, "11+": float("inf")}
GATE_UNITS = {"high": "m", "curl": "rad", "close": "m"}

_ENTRY_NEGATIVES = ("bucket_velocity", "bucket_angle_of_attack")
_NEARLY_EMPTY = 0.1
# The servos trail their command a little, so an edge this close to the asked speed was not thrown.
_FOLLOWING = 0.8


def phase(episode: Episode) -> str:
    steps = episode["in_soil_step_count"]
    if steps == 0:
        return "pre_entry"
    nearly_empty = episode["episode_best_fill_ratio"] < _NEARLY_EMPTY
    if episode["outcome"] in _ENTRY_NEGATIVES and steps <= STEP_BINS["1-3"] and nearly_empty:
        return "entry_instability"
    if any(episode[f"episode_ever_{gate}_gate"] for gate in GATE_UNITS):
        return "late_finish_or_lift"
    return "in_soil_pre_finish"


def step_bin(episode: Episode) -> str:
    return next(name for name, most in STEP_BINS.items() if episode["in_soil_step_count"] <= most)


def speed_origin(episode: Episode, speed_limit: float) -> str | None:
    """For a `bucket_velocity`: "commanded" if the policy asked for the speed, "contact" if the soil threw the arm."""
    last = episode.get("last_steps")
    if not last or not last["peak_soil_speed"]:
        return None
    # The peak fell somewhere within the last step, which the last two commands enclose.
    asked = max(last["asked_edge_speed"][-2:])
    return "commanded" if asked >= min(speed_limit, _FOLLOWING * last["peak_soil_speed"][-1]) else "contact"


def profile(episodes: Sequence[Episode]) -> dict[str, Any]:
    """How a group of failed episodes ended, and how far the typical one got."""
    return {
        "episodes": len(episodes),
        "outcomes": dict(Counter(episode["outcome"] for episode in episodes).most_common()),
        "best_fill_median": typical(episode["episode_best_fill_ratio"] for episode in episodes),
        "gates": {gate: _gate_profile(episodes, gate) for gate in GATE_UNITS},
    }


def typical(values: Iterable[float | None]) -> float | None:
    """The median of those that were measured."""
    measured = [value for value in values if value is not None]
    return median(measured) if measured else None


def _gate_profile(episodes: Sequence[Episode], gate: str) -> dict[str, Any]:
    """Gates count only once the edge has been in the soil, so an episode that never was has missed none."""
    missed = [e for e in episodes if e["in_soil_step_count"] and not e[f"episode_ever_{gate}_gate"]]
    misses = (episode.get(f"{gate}_gate_miss_{GATE_UNITS[gate]}") for episode in missed)
    return {"missed": len(missed), "miss_median": typical(misses)}
