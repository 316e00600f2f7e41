"""Cases and contracts in words: what each is, and how it differs from the one that it could be taken for."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import ValidationError

from hardpan.config import Config, differences
from hardpan.config.composing import shipped_composer
from hardpan.config.files import shipped_options
from hardpan.config.names import PLAIN_WORLD, PLANAR_TASK
from hardpan.config.overrides import Override
from hardpan.config.root import with_added_keys
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.sensors import IDEAL_SENSORS
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import describe_suite
from hardpan.evaluation.results import UNHASHED, Result, case_key

_SINGLE = "single"
_CHANGES_NAMED = 3
_STRATA = {"layers": "harder layers", "hard_spots": "hard spots", "loose_cover": "a loose cover"}


def name_cases(results: Sequence[Result]) -> list[tuple[str, bool]]:
    """For each result of one contract, oldest first: its case's name, and whether its suite defines the case so.

    A shipped suite means what Hardpan ships, and a user's own what it was when first played. All else is a variant.
    """
    references: dict[tuple[str, str], dict[str, Any]] = {}
    claims, tasks = [], shipped_options("task")

    @cache
    def standard_cases(suite: str, task: str, **presets: str) -> dict[str, dict[str, Any]]:
        return _sized_cases(shipped_config(suite, task, **presets), results[0]["contract"]["machine"])

    for result in results:
        suite, case = str(result.get("suite")), result["case"]
        played = case | {"out_of_distribution": result["out_of_distribution"]}
        single = suite == case["name"] == _SINGLE
        presets = {group: case[group]["name"] for group in ("soil", "terrain") if single}
        name = " ".join(f"{group}={preset}" for group, preset in presets.items()) or case["name"]
        task = result["contract"]["task"]
        own_task = task not in tasks
        standard = standard_cases(suite, PLANAR_TASK if own_task else task, **presets)
        shipped = standard.get(case["name"])
        if shipped and own_task:
            shipped = shipped | {key: case[key] for key in ("partial_share", "headline")}  # a task has its say in these
        reference = references.setdefault((suite, name), shipped or played)
        changes = "" if reference == played else _case_changes(reference, played)
        apart = bool(changes or single or (standard and not shipped))
        claims.append((apart, not shipped, f"{name} with {changes}" if changes else name))
    names: dict[tuple[str, str, bool], str] = {}
    for (_, _, name), result in sorted(zip(claims, results, strict=True), key=lambda pair: pair[0][:2]):
        unique = f"{name} ({result.get('suite')}, {result['case']['hash'][:6]})" if name in names.values() else name
        names.setdefault(case_key(result), unique)
    return [(names[case_key(result)], not apart) for (apart, _, _), result in zip(claims, results, strict=True)]


@cache
def shipped_config(suite: str, task: str, **presets: str) -> Config | None:
    """None if the suite or a preset is a user's own."""
    choices = {"suite": suite, "task": task, **presets}
    if any(name not in shipped_options(group) for group, name in choices.items()):
        return None
    try:
        return shipped_composer().load([Override("", group, name) for group, name in choices.items()])
    except HardpanError:
        return None


def _sized_cases(cfg: Config | None, pinned: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Its cases for the machine that a contract pins, whose size their terrain follows. Empty if they need a bank."""
    if cfg is None:
        return {}
    stored = with_added_keys({"machine": {**pinned, "compensation": cfg.machine.compensation}})
    try:
        machine = MachineConfig.model_validate(stored["machine"])
        return describe_suite(cfg.for_machine(machine) if machine.is_sized else cfg)
    except (HardpanError, ValidationError):
        return {}


def _case_changes(reference: Mapping[str, Any], case: Mapping[str, Any]) -> str:
    changed = {key: new for key, (_, new) in _changed(reference, case).items()}
    # These two follow from the ground, unless they alone were set.
    changed.pop("out_of_distribution", None)
    changed = changed or {key: case[key] for key in ("headline", "out_of_distribution") if case[key] != reference[key]}
    listed = [f"{key}={_shown(value)}" for key, value in changed.items()]
    more = len(listed) - _CHANGES_NAMED
    return ", ".join(listed[:_CHANGES_NAMED]) + (f" and {more} more" if more > 0 else "")


def contract_changes(there: Mapping[str, Any], here: Mapping[str, Any]) -> list[str]:
    """What differs, the broadest terms first."""
    sides = [
        {end["name"] if isinstance(end, dict) else end: end for end in one.get("terminations", ())}
        for one in (there, here)
    ]
    shared = sides[0].keys() & sides[1].keys()
    old, new = (
        {**contract, "terminations": {name: end for name, end in ends.items() if name in shared}}
        for contract, ends in zip((there, here), sides, strict=True)
    )
    for group, plain in PLAIN_WORLD.items():
        parts = [side.get(group, {"name": plain}) for side in (old, new)]
        names = [part.get("name") or part["model"] for part in parts]
        if parts[0] != parts[1] and names[0] != names[1]:  # the name then says more than all of its keys
            old[group], new[group] = names
        elif (group in old) != (group in new):  # ideal sensors that were given an error
            old[group], new[group] = (side.get(group, IDEAL_SENSORS) for side in (old, new))
    changed = sorted(_changed(old, new).items(), key=lambda item: item[0].count("."))
    listed = [f"{key} is {_shown(now)}, not {_shown(was)}" for key, (was, now) in changed]
    for verb, ends in zip(("cannot", "can also"), sides, strict=True):
        if only := [name for name in ends if name not in shared]:
            listed.append(f"it {verb} end in {', '.join(only)}")
    return listed


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {
        key: pair
        for key, pair in differences(old, new).items()
        if key.rpartition(".")[2] not in UNHASHED and any(value not in (None, {}) for value in pair)
    }


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return _shown(value[0]) if len(value) == 2 and value[0] == value[1] else f"[{','.join(map(_shown, value))}]"
    return f"{value:.10g}" if isinstance(value, float) else "unset" if value is None else str(value)


def case_in_words(case: Mapping[str, Any]) -> str:
    def span(pair: Sequence[float], factor: float, unit: str) -> str:
        return "–".join(dict.fromkeys(f"{round(value * factor, 1):g}" for value in pair)) + unit

    soil, terrain = case["soil"], case["terrain"]
    cohesions = [span(soil["cohesion"], 1e-3, " kPa")]
    cohesions += [
        f"{span(one['cohesion'], 1e-3, ' kPa')} in {one['probability']:.0%}" for one in soil["mixture"].values()
    ]
    soils = [soil, *soil["mixture"].values()]
    strata = [words for key, words in _STRATA.items() if any(one.get(key) for one in soils)]
    ground = "uneven" if terrain["ground"]["relief"][1] else "level"
    target = f"Target {span(terrain['target_depth'], 100, ' cm')} deep in {ground} ground"
    ramps = [part for part in ("entry", "exit") if terrain["profile_share"] and terrain["parts"][part]]
    ramps = [f"{part} ramps of {span(terrain[f'{part}_angle'], math.degrees(1), '°')}" for part in ramps]
    sentences = [
        f"Cohesion {', or '.join(cohesions)}",
        strata and f"With {', '.join(strata)}",
        terrain.get("bank_share") != 1 and ", ".join([target, *ramps]),
        terrain.get("bank_share") and f"{terrain['bank_share']:.0%} start on dug ground from a bank",
        case["partial_share"] and f"{case['partial_share']:.0%} start mid-cut",
        "delay" in case and f"Valves answer after {span(case['delay'], 1000, ' ms')}",
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)
