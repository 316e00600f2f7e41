"""What a soil model gives in a test, and how far that is from what it should give."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardpan.config.arm import Values
from hardpan.sim.soil.cutting import cutting_force
from hardpan.sim.soil_bin import blade_test, plate_test
from hardpan.studies.validate.measurements import BinTest

# A cut of a bucket's size, where nothing was measured.
_BLADE = {"depth": 0.25, "width": 1.0, "rake": math.radians(60), "tool_friction_angle": math.radians(20)}
_BLADE_HEIGHT = 0.8
_TRAVEL = (0.1, 0.25, 0.5, 0.75, 1.0)
_SOILS = {
    "sand": {"cohesion": 0.0, "adhesion": 0.0, "friction_angle": math.radians(35), "unit_weight": 17e3},
    "clay": {"cohesion": 30e3, "adhesion": 0.0, "friction_angle": math.radians(20), "unit_weight": 19e3},
}


@dataclass(frozen=True)
class Comparison:
    """Of one quantity, at the points for which the test has it."""

    name: str
    test: BinTest
    quantity: str
    model: str
    distance: Values
    expected: Values
    simulated: Values

    @property
    def ratios(self) -> Values:
        """Simulated over expected, wherever that is not 0."""
        held = np.flatnonzero(self.expected)
        return self.simulated[held] / self.expected[held]

    @property
    def errors(self) -> Values:
        return np.abs(self.ratios - 1)

    def document(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "model": self.model,
            "error": self.errors.max(),
            "mean_error": self.errors.mean(),
            "ratio": [self.ratios.min(), self.ratios.max()],
            "reference": self.test.reference,
            "setup": self.test.setup,
            "distance": self.distance,
            "expected": self.expected,
            "simulated": self.simulated,
        }


def compare(test: BinTest, model: str) -> list[Comparison]:
    distinct, places = np.unique(test.distance, return_inverse=True)
    if test.tool == "blade":
        blade = blade_test(travel=distinct, model=model, **test.setup)
        simulated = {"draft": blade.horizontal, "vertical": blade.vertical}
    else:
        simulated = {"pressure": plate_test(sinkage=distinct, model=model, **test.setup).pressure}
    comparisons = []
    for quantity, expected in test.expected.items():
        name = f"{test.name}_{quantity}" if test.tool == "blade" else test.name
        points = np.compress(np.isfinite(expected), [test.distance, expected, simulated[quantity][places]], axis=1)
        comparisons.append(Comparison(name, test, quantity, model, *points))
    return comparisons


def force_law_tests() -> list[BinTest]:
    """For particles, which know nothing of the law, and are its only check in clay.

    They lie above it. About half of the gap is the heap, which in a slice cannot spill sideways.
    """
    source = (
        "No measurement: the reference is the bare force law, cutting_force. It leaves out the heap that grows before "
        "the blade, so a model with a heap should meet it early in the cut, and then rise above it."
    )
    tests = []
    for name, soil in _SOILS.items():
        law: dict[str, Any] = _BLADE | soil
        draft = {"draft": np.full(len(_TRAVEL), float(cutting_force(**law).horizontal))}
        setup = law | {"height": _BLADE_HEIGHT}
        tests.append(BinTest(f"law_{name}", "blade", setup, np.array(_TRAVEL), draft, source, "force law"))
    return tests
