"""Finds the physical values of a config that are probably in the wrong unit."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

from hardpan.config.keys import all_values, get_key, numbers_in, place_of
from hardpan.config.root import Config, schema_of
from hardpan.config.schema.units import Quantity, written
from hardpan.errors import HardpanError

_MACHINE_SIZE = ("machine.base.mass", "machine.boom.length", "machine.stick.length")


def quantities(cfg: Config) -> dict[str, tuple[Quantity, list[float]]]:
    """Every physical key that is set, with its declared quantity and its numbers."""
    data, schema = cfg.to_dict(), schema_of(cfg.mode)
    keys = dict.fromkeys(re.sub(r"\.\d+$", "", key) for key, value in all_values(data) if isinstance(value, float))
    return {key: (quantity, numbers_in(get_key(data, key))) for key in keys if (quantity := schema.quantity(key, data))}


def implausible_values(cfg: Config, files: Mapping[str, Path]) -> dict[str, str]:
    """A warning by key. An impossible value is refused. `files` names the file that set each dotted key."""
    found, warnings = quantities(cfg), {}
    # A machine whose own size is in doubt is no measure for anything else.
    size_is_known = all(found[key][0].admits(*found[key][1]) for key in _MACHINE_SIZE)
    for key, (quantity, values) in found.items():
        if quantity.for_machine and size_is_known:
            quantity = dataclasses.replace(quantity, plausible=quantity.for_machine(cfg.machine))
        # suite=single repeats the command's own soil and terrain.
        original = re.sub(r"^suite\.cases\.[^.]+\.", "", key)
        if quantity.admits(*values) or (original in warnings and found[original][1] == values):
            continue
        setting = f"{key}={written(values)}"
        advice = f"{quantity.advice(*values)}{place_of(key, files)}"
        if min(values) < quantity.possible[0] or max(values) > quantity.possible[1]:
            raise HardpanError(f"{setting}: this is impossible. {advice}")
        whose = " for a machine of this size" if quantity.for_machine and size_is_known else ""
        warnings[key] = f"{setting} is implausible: expected {quantity}{whose}. {advice}"
    return warnings
