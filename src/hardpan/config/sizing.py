"""Tasks follow the machine's size. The shipped values are generic_14t's, and each is scaled by what it depends on.

Fill ratios, angles, torque and slip ratios, the episode's length, the soil, and the depths that a suite's cases name do
not change. A reward's weight follows its unit, so that a like scoop earns a like reward.
"""

import math
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from hardpan.config.files import conf_dir, read_yaml
from hardpan.config.keys import ABSENT, get_key, merged, set_key
from hardpan.config.names import GRADING_TASK, PLANAR_TASK, TURN_TASK
from hardpan.config.schema.benchmark import REFERENCE_STEP
from hardpan.config.schema.machine import REFERENCE_FOOTING, MachineConfig
from hardpan.errors import HardpanError

Rule = Callable[[Any], Any]

# Of generic_14t.
_STROKE = (2.0, 7.1)  # [m] the reaches between which it cuts level
_BUCKET_WIDTH, _CAPACITY, _BUCKET_FORCE, _TURN_EFFORT = 1.4, 0.6, 102e3, 52e3
_DELAYED = ("arm_last_action", "arm_joint_vel", "turn_last_action", "turn_vel")


def resize(data: dict[str, Any], old: MachineConfig | None, new: MachineConfig, chosen: Collection[str]) -> None:
    """Change a config's data from `old`'s size, or from the shipped values, to `new`'s.

    A key that is `chosen`, or that holds another value than it would by default, is the user's and stays.
    """
    if not (new.is_sized or (old and old.is_sized)):
        return
    grades = get_key(data, "task.rules.stretch_end") not in (ABSENT, 0)
    before, after = _sized_values(old, grades), _sized_values(new, grades)
    cases = get_key(data, "suite.cases")
    terrains = [f"suite.cases.{name}." for name in cases] if isinstance(cases, dict) else []
    for key, value in after.items():
        for place in (key, *(case + key for case in terrains if key.startswith("terrain."))):
            present = get_key(data, place)
            if key.endswith(".history") and present is ABSENT and isinstance(get_key(data, place[:-8]), dict):
                present = 0
            if present == before[key] and not any(f"{one}.".startswith(f"{place}.") for one in chosen):
                set_key(data, place, value)


def _sized_values(machine: MachineConfig | None, grades: bool) -> dict[str, Any]:
    """A task with a stretch goes by the values of `task=grading`, and any other by the scoop's."""
    shipped = {key: value for key in _KEYS if (value := _shipped(grades)(key)) is not ABSENT}
    if machine is None or not machine.is_sized:
        return shipped
    rules = _rules(machine)
    return {key: _rounded(rules[key](value)) for key, value in shipped.items()}


def _rules(machine: MachineConfig) -> dict[str, Rule]:
    from hardpan.config.arm import level_stroke  # numpy is slow to import, and the default machine never gets here

    if (stroke := level_stroke(machine)) is None:
        raise HardpanError(
            f"machine.joints: within its joints' ranges, {machine.name} cannot draw its bucket along the ground. "
            "Angles are in rad and grow downward; mode=machine plots what it reaches."
        )
    size, bucket, tipping = machine.size, machine.bucket, machine.footing
    along = (stroke[1] - stroke[0]) / (_STROKE[1] - _STROKE[0])
    # The cut that fills the bucket within its stroke, against generic_14t's.
    thinnest = (bucket.capacity / _CAPACITY) / (bucket.width / _BUCKET_WIDTH) / along

    def reach(shipped: Any) -> Any:
        return _each(shipped, lambda x: stroke[0] + along * (x - _STROKE[0]))

    # Curling draws the edge in past the stroke's end, as far as the machine's own footing allows.
    nearest, furthest = max(stroke[0] - 0.6 * bucket.length, tipping), reach(7.5)
    waits = max(valve["delay"][1] + valve["lag"][1] / 2 for valve in machine.valves())
    factors = {
        "size": size,
        "1/size": 1 / size,
        "along": along,
        "width": bucket.width / _BUCKET_WIDTH,
        "volume": bucket.capacity / _CAPACITY,
        "1/volume": _CAPACITY / bucket.capacity,
        "1/force": _BUCKET_FORCE * bucket.length / machine.joints.J_EE_PITCH.effort,
        "side force": machine.joints.J_TURN.effort / _TURN_EFFORT / size,
        "tipping": tipping / REFERENCE_FOOTING,
        "1/tipping": REFERENCE_FOOTING / tipping,
    }
    named: dict[str, Rule] = {name: _times(factor) for name, factor in factors.items()} | {
        "reach": reach,
        "nearest": lambda _: nearest,
        "setback": lambda shipped: tipping + size * (shipped - REFERENCE_FOOTING),
        "map's start": lambda _: max(nearest - 0.4 * size, 0.0),
        "map's cell": lambda _: (furthest - nearest + 0.9 * size) / _shipped(False)("task.map.cells"),
        "depths": lambda depths: [thinnest * depths[0], max(size * depths[1], thinnest * depths[0])],
        "history": lambda _: max(math.ceil(waits / REFERENCE_STEP) - 1, 0),
    }
    return {key: named[name] for key, name in _KEYS.items()}


def _under(section: str, **keys_by_rule: str) -> dict[str, str]:
    return {f"{section}.{key}": rule for key, rule in keys_by_rule.items()}


_GATES = {
    **dict.fromkeys(("high", "max_soil_speed", "max_plate_speed", "max_overshoot"), "size"),
    **{"close": "reach", "max_pressure_centre": "tipping", "max_side_force": "side force", "strip_half_width": "width"},
}
_SEEN_IN_METRES = (
    "edge_position",
    "edge_velocity",
    "edge_height",
    "surface_ahead",
    "target_ahead",
    "target_error_near",
)
# Each key that follows the machine, with its rule.
_KEYS = {
    "task.lookout": "size",
    **_under("task.map", near="map's start", cell="map's cell"),
    **_under("task.starts", reach="reach", clearance="size", partial_depth="size", partial_travel="along"),
    **_under("task.rules", **_GATES, contact_margin="size", min_reach="nearest", max_reach="reach", max_height="size"),
    **_under("task.rules", stretch_lead_in="size", stretch_end="reach", stretch_setback="setback"),
    **_under("task.easiest_rules", **_GATES),
    **{f"task.observations.policy.{name}.scale": "1/size" for name in _SEEN_IN_METRES},
    **{f"task.observations.policy.{name}.history": "history" for name in _DELAYED},
    "task.observations.privileged.soil_force.scale": "1/force",
    "task.observations.privileged.pressure_centre.scale": "1/tipping",
    **{f"task.rewards.{name}.threshold": "size" for name in ("tracking", "off_target", "too_deep", "crowding")},
    **{f"task.rewards.{name}.weight": "1/size" for name in ("approach", "tracking", "too_deep")},
    "task.rewards.spill.weight": "1/volume",
    **_under("terrain", target_depth="depths", entry_rim="along", exit_foot="along"),
    **_under("terrain.ground", bump_width="size", relief="size", level="size"),
    **_under("terrain.design", depth="size", run="size", margin="size"),
    **_under("workspace", margin="size"),
    **_under("workspace.design", depth="size", near="reach", far="reach"),
    **_under("workspace.planner", reach="reach", spacing="size", stroke="along", lead_in="size"),
    "workspace.planner.min_progress_m3": "volume",
    "min_moved_m3": "volume",
}


@cache
def _shipped(grades: bool) -> Callable[[str], Any]:
    planar, variant = (
        read_yaml(conf_dir() / "task" / f"{name}.yaml") for name in (PLANAR_TASK, GRADING_TASK if grades else TURN_TASK)
    )
    mixed, designs = (read_yaml(conf_dir() / "terrain" / f"{name}.yaml") for name in ("mixed", GRADING_TASK))
    data = {"task": merged(planar, variant), "terrain": merged(mixed, designs)}
    data |= read_yaml(conf_dir() / "mode" / "workspace.yaml") | read_yaml(conf_dir() / "mode" / "bank.yaml")
    return lambda key: 0 if key.endswith(".history") else get_key(data, key)


def _times(factor: float) -> Rule:
    return lambda shipped: _each(shipped, lambda value: factor * value)


def _each(shipped: Any, change: Callable[[float], float]) -> Any:
    return [change(value) for value in shipped] if isinstance(shipped, list) else change(shipped)


def _rounded(value: Any) -> Any:
    """To three digits, so that a config reads well and hashes alike on every processor."""
    return value if isinstance(value, int) else _each(value, lambda number: float(f"{number:.3g}"))
