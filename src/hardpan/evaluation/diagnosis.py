"""Why a policy fails: each failed episode gets a cause, and the commonest cause becomes the verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from hardpan.config.names import TIME_OUT
from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.statistics import unpaired_means
from hardpan.evaluation.metrics.summary import METRICS
from hardpan.evaluation.results import Episode, Result, kind_of, scoops

PHASES = ("pre_entry", "entry_instability", "in_soil_pre_finish", "late_finish_or_lift")
# Each bin with the most in-soil steps that it holds.
STEP_BINS = {"0": 0, "1-3": 3, "4-10": 10, "11+": float("inf")}
GATE_UNITS = {"high": "m", "curl": "rad", "close": "m"}

_ENTRY_NEGATIVES = ("bucket_velocity", "bucket_angle_of_attack")
_NEARLY_EMPTY = 0.1
# The servos trail their command a little, so an edge this close to the asked speed was not thrown.
_FOLLOWING = 0.8

VERDICTS = {
    "none": "No episode failed.",
    "never_enters": "It never enters the soil, and time runs out. Look at the approach and its reward.",
    "entry": "It fails early, on the way into the soil. Look at entry control.",
    "hardness": "It fails early, and more so in harder soil. Look at entry control and at sensing hardness.",
    "progress": "It enters, but fails mid-cut or takes too little. Look at its progress in the soil.",
    "curl_and_lift": "It fails late, with the cut behind it. Look at curl and lift.",
    "never_finishes": "It cuts well until time runs out. It has not learned to finish.",
    "machine_limit": "It cuts about as deep as the machine can sustain. The target is impossible here, not failed.",
    "thin_target": "It finishes, but the target holds too little soil for a success. Judge it by tracking.",
    # A task that is no scoop has no phases that we know of, so its failures go by their kind.
    "negative": "It breaks a limit before it succeeds. Look at the commonest negative, and at what it costs.",
    "partial": "It settles for a partial finish. Look at what that pays beside a success.",
    "truncation": "Its episodes end before it succeeds. Look at the reward that leads to a success.",
}

_CAUSE_OF_PHASE = dict(zip(PHASES, ("entry", "entry", "progress", "curl_and_lift"), strict=True))
_RARE = 0.05  # of episodes; a verdict on fewer failures says that they are the exception
_SPILLED = 0.5  # of the best fill, left at the end
_TRACKING_WELL = 0.5  # dwell
_NEAR_THE_MACHINE_LIMIT = 0.7  # of the sustainable depth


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


@dataclass(frozen=True)
class Diagnosis:
    episodes: int
    phases: dict[str, int]  # negatives by phase
    in_soil_steps: dict[str, dict[str, int]]  # negatives by bin of in-soil steps, then by outcome
    profiles: dict[str, dict[str, Any]]  # for each phase with negatives, and for time-outs and partial finishes
    bucket_velocity: dict[str, int]  # by who made the speed
    causes: dict[str, int]  # of every episode that was no success
    cause: str
    verdict: str
    evidence: list[str]


def diagnose(results: Sequence[Result]) -> Diagnosis:
    """Diagnose the episodes of one or more results together."""
    try:
        return _diagnose(
            [(episode, result["contract"]["gates"]) for result in results for episode in result["episodes"]]
        )
    except (KeyError, TypeError) as error:
        raise HardpanError(f"This result lacks a field that a diagnosis needs ({error}). Benchmark again.") from error


def _cause(episode: Episode, gates: Mapping[str, float]) -> str:
    """Why an episode was no success. `gates` are its contract's."""
    if not scoops(episode):
        return kind_of(episode)
    if kind_of(episode) == "negative":
        return _CAUSE_OF_PHASE[phase(episode)]
    if episode["in_soil_step_count"] == 0:
        return "never_enters"
    best = episode["episode_best_fill_ratio"]
    dwell = episode["in_soil_dwell_sized" if "in_soil_dwell_sized" in episode else "in_soil_dwell_5cm"]
    loaded, tracking = best >= gates["close_fill"], dwell >= _TRACKING_WELL
    if loaded and episode["fill_ratio"] < max(_SPILLED * best, gates["close_fill"]):
        return "curl_and_lift"
    if kind_of(episode) == "truncation" and (loaded or (tracking and best >= gates["partial_fill"])):
        return "never_finishes"
    if episode["target_beyond_machine"] and (episode["cut_depth_share_of_sustainable"] or 0) >= _NEAR_THE_MACHINE_LIMIT:
        return "machine_limit"
    if kind_of(episode) == "partial" and tracking and episode["offered_fill_ratio"] < gates["close_fill"]:
        return "thin_target"
    return "progress"


def _diagnose(entries: Sequence[tuple[Episode, Mapping[str, float]]]) -> Diagnosis:
    episodes = [episode for episode, _ in entries]
    reasons = [None if kind_of(episode) == "success" else _cause(episode, gates) for episode, gates in entries]
    failures = list(filter(None, reasons))
    negatives = [episode for episode in episodes if kind_of(episode) == "negative"]
    scooped = list(filter(scoops, episodes))
    groups = {name: [e for e in negatives if scoops(e) and phase(e) == name] for name in PHASES}
    groups |= {name: [e for e in scooped if e["outcome"] == name] for name in (TIME_OUT, "desired_partial")}
    origins = Counter(speed_origin(episode, gates["max_soil_speed"]) for episode, gates in entries)
    causes = dict(Counter(failures).most_common())

    cause = next(iter(causes), "none")
    blamed = [episode for episode, reason in zip(episodes, reasons, strict=True) if reason == cause]
    evidence = [f"{len(episodes) - len(failures)} of {len(episodes)} episodes succeeded."]
    if blamed:
        evidence += [*_evidence(blamed, len(failures)), *_speed_evidence(origins["commanded"], origins["contact"])]
    others = [episode for episode, reason in zip(episodes, reasons, strict=True) if reason != cause]
    if cause == "entry" and (hardness := _hardness_evidence(blamed, others)):
        cause = "hardness"
        evidence.append(hardness)
    rare = (
        "It rarely fails; what follows is about the exceptions. " if 0 < len(failures) < _RARE * len(episodes) else ""
    )
    return Diagnosis(
        episodes=len(episodes),
        phases={name: len(groups[name]) for name in PHASES if scooped},
        in_soil_steps={
            name: dict(Counter(e["outcome"] for e in negatives if step_bin(e) == name).most_common())
            for name in STEP_BINS
        },
        profiles={name: profile(group) for name, group in groups.items() if group},
        bucket_velocity={origin: origins[origin] for origin in ("commanded", "contact")},
        causes=causes,
        cause=cause,
        verdict=rare + VERDICTS[cause],
        evidence=evidence,
    )


def _evidence(blamed: Sequence[Episode], failures: int) -> Iterator[str]:
    group, length = profile(blamed), METRICS["target_depth_m"].show
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in group["outcomes"].items())
    yield f"The verdict fits {len(blamed)} of the {failures} that did not: {outcomes}."

    def middle(key: str) -> float | None:
        return typical(episode.get(key) for episode in blamed)

    if not scoops(blamed[0]):
        yield f"They typically lasted {middle('steps'):g} steps, {middle('in_soil_step_count'):g} of them in the soil."
        return
    if not any(episode["in_soil_step_count"] for episode in blamed):
        closest = length(middle("closest_approach_m"))
        yield f"They never touched the soil, and typically came within {closest} of the target."
        return
    yield (
        f"They typically spent {middle('in_soil_step_count'):g} steps in the soil, reached a fill of "
        f"{group['best_fill_median']:.2f} and ended with {middle('fill_ratio'):.2f}."
    )
    misses = [
        f"{gate} in {found['missed']} (typically by {found['miss_median']:.2f} {GATE_UNITS[gate]})"
        for gate, found in group["gates"].items()
        if found["miss_median"] is not None
    ]
    if misses:
        yield f"Gates missed: {', '.join(misses)}."
    if beyond := [episode for episode in blamed if episode.get("target_beyond_machine")]:
        sustainable = length(typical(episode["sustainable_depth_m"] for episode in beyond))
        cut = length(typical(episode["in_soil_cut_depth_mean_m"] for episode in beyond))
        yield f"In {len(beyond)} the target lay below the {sustainable} that the machine can sustain; it cut {cut}."


def _speed_evidence(commanded: int, contact: int) -> Iterator[str]:
    if commanded or contact:
        reading = "The policy asked for that speed" if commanded >= contact else "Contact threw the arm"
        yield f"{reading} in {max(commanded, contact)} of {commanded + contact} bucket_velocity negatives."


def _hardness_evidence(blamed: Sequence[Episode], others: Sequence[Episode]) -> str | None:
    if not others:
        return None
    failed, rest = ([episode["soil"]["cohesion"] for episode in group] for group in (blamed, others))
    harder = unpaired_means(rest, failed)
    if not (harder.excludes_zero and harder.value > 0):
        return None
    return f"Their soil's cohesion was on average {harder.value / 1000:.0f} kPa above that of the other episodes."
