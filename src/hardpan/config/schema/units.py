"""The unit and the plausible range of a physical key, declared beside its type: `Annotated[Positive, METRE(0.1, 3)]`.

A type's own bounds hold for every config, also for a stored one, so they can never be narrowed. What is declared here
is judged only when a user composes a config. The ranges suit machines from 1 t to 50 t.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    slips: Mapping[str, float]  # the size of each unit that is often written instead, the likeliest first

    def __call__(self, low: float, high: float, **more: Any) -> "Quantity":
        return Quantity(self, (low, high), **more)


@dataclass(frozen=True, eq=False)
class Quantity:
    unit: Unit
    plausible: Interval  # beyond it, a value gets a warning
    possible: Interval = (-math.inf, math.inf)  # beyond it, a value is refused
    for_machine: Callable[[Any], Interval] | None = None  # what is plausible for a machine of this size

    def __str__(self) -> str:
        return f"{_rounded(self.plausible[0])} to {_rounded(self.plausible[1])}"

    def admits(self, *values: float) -> bool:
        """Zero is the same in every unit."""
        return all(value == 0 or self.plausible[0] <= value <= self.plausible[1] for value in values)

    def advice(self, *values: float) -> str:
        """Names the units in which the values would be plausible."""
        converted = {name: [value * size for value in values] for name, size in self.unit.slips.items()}
        meant = [name for name in converted if self.admits(*converted[name]) and not self.admits(*values)]
        if not meant:
            return f"The unit is {self.unit.name}."
        right = written([float(_rounded(value)) for value in converted[meant[0]]])
        return f"The unit is {self.unit.name} (not {' or '.join(meant)}). If you meant {meant[0]}, write {right}."


@dataclass(frozen=True, eq=False)
class ByName:
    """For a value whose quantity depends on its name, or on the term that it belongs to."""

    quantities: Mapping[str, Quantity]


def written(values: Sequence[float]) -> str:
    """As on the command line."""
    text = ",".join(f"{value:.10g}" for value in values)
    return text if len(values) == 1 else f"[{text}]"


def _rounded(value: float) -> str:
    return written([float(f"{value:.4g}")])


_DEGREE, _G = math.pi / 180, 9.81

METRE = Unit("m", {"cm": 0.01, "mm": 0.001})
SQUARE_METRE = Unit("m²", {"cm²": 1e-4, "mm²": 1e-6})
CUBIC_METRE = Unit("m³", {"litres": 0.001})
RADIAN = Unit("rad", {"degrees": _DEGREE})
SECOND = Unit("s", {"ms": 0.001, "minutes": 60})
MINUTE = Unit("minutes", {"s": 1 / 60})
METRE_PER_SECOND = Unit("m/s", {"cm/s": 0.01, "mm/s": 0.001})
RADIAN_PER_SECOND = Unit("rad/s", {"deg/s": _DEGREE, "rpm": 6 * _DEGREE})
KILOGRAM = Unit("kg", {"t": 1000})
INERTIA = Unit("kg·m²", {"t·m²": 1000})
NEWTON = Unit("N", {"kN": 1000, "t": 1000 * _G})
NEWTON_METRE = Unit("N·m", {"kN·m": 1000, "t·m": 1000 * _G})
WATT = Unit("W", {"kW": 1000, "hp": 745.7})
PASCAL = Unit("Pa", {"kPa": 1e3, "MPa": 1e6})
UNIT_WEIGHT = Unit("N/m³", {"kN/m³": 1000, "kg/m³": _G, "g/cm³": 1000 * _G})
FRACTION = Unit("a ratio", {"percent": 0.01})
GIGABYTE = Unit("GB", {"MB": 1 / 1024})
