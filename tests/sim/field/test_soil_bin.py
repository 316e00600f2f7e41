"""`blade_test` and `plate_test`. The measurements and their sources are in docs/validation.md."""

import numpy as np
import pytest

from hardpan.errors import HardpanError
from hardpan.soil import blade_test, cutting_force, plate_test
from tests.builders.rig import DIRECT, FIELD, GENERIC, SWELL, Rig, machine_of, posture

pytestmark = pytest.mark.slow

SAND = {"cohesion": 0.0, "friction_angle": np.radians(35), "tool_friction_angle": np.radians(20), "unit_weight": 16971}
BLADE = {"depth": 0.05, "width": 0.457, "height": 0.305, "rake": np.radians(86.2), **SAND}
PLATE = {"diameter": 0.1016, "cohesion": 0.0, "friction_angle": np.radians(40), "unit_weight": 6503}


def test_the_draft_is_within_15_percent_of_the_measured_blade():
    draft = blade_test(**BLADE, travel=[0.1, 0.2, 0.4, 0.6, 0.7]).horizontal
    np.testing.assert_allclose(draft, [105.0, 142.3, 200.2, 266.8, 286.5], rtol=0.15)


def test_the_pressure_is_within_a_factor_of_one_and_a_half_of_the_loose_plate():
    pressure = plate_test(**PLATE, sinkage=[0.026, 0.051, 0.077, 0.102, 0.128, 0.153, 0.177]).pressure
    ratios = pressure / np.array([29.0, 45.6, 65.8, 88.2, 111.8, 137.6, 164.0]) / 1e3
    assert np.all((ratios > 1 / 1.5) & (ratios < 1.5))


def test_bearing_follows_the_tabulated_factors():
    """At 30°, Nc = 30.14, Nq = 18.40 and Nγ = 22.40. With no friction, Nc = π + 2."""
    given = {"diameter": 0.5, "sinkage": 0.2, "cohesion": 1e4, "unit_weight": 2e4}
    expected = 1e4 * (30.14 + 18.40) + 2e4 * 0.2 * 18.40 * (1 + np.tan(np.pi / 6)) + 0.3 * 2e4 * 0.5 * 22.40
    assert plate_test(**given, friction_angle=np.pi / 6).pressure == pytest.approx(expected, rel=1e-3)
    assert plate_test(**given, friction_angle=0).pressure == pytest.approx(1e4 * (np.pi + 3) + 4e3, rel=0.04)


def test_basic_soil_gives_the_bare_law_at_any_travel_and_field_soil_at_none():
    bare = cutting_force(**{key: value for key, value in BLADE.items() if key != "height"})
    basic, field = blade_test(**BLADE, travel=[0, 0.7], model="basic"), blade_test(**BLADE, travel=0)
    np.testing.assert_allclose([*basic.horizontal, field.horizontal], float(bare.horizontal), rtol=1e-4)
    np.testing.assert_allclose(basic.vertical, float(bare.vertical), rtol=1e-4)


def test_the_draft_levels_off_once_the_heap_tops_the_blade():
    draft = blade_test(**BLADE, travel=[1, 5, 50]).horizontal
    assert draft[0] < draft[1] == draft[2]


def test_a_bucket_that_holds_nothing_more_meets_the_blades_force():
    machine, changes = machine_of(GENERIC), {"machine.bucket.teeth_area": 0, "machine.bucket.surcharge_share": 0}
    rig = Rig(posture(machine, 5.5, -0.15, 0.9), SAND, changes=DIRECT | FIELD | changes, fill=machine.bucket.capacity)
    rig.sim.heights[..., rig.sim.grid.x > 5.55] = rig.sim.firm[..., rig.sim.grid.x > 5.55] = -0.15
    rig.cut_level(0.4, 3.0)
    blade = {"depth": 0.15, "width": machine.bucket.width, "height": machine.bucket.length, "rake": 0.9}
    expected = blade_test(**blade, **SAND, swell=SWELL, travel=5.5 - rig.edge[0, 0]).horizontal
    assert rig.mean("soil_force")[0, 0] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"friction_angle": 35}, "radians"),
        ({"rake": 86.2}, "radians"),
        ({"travel": [0.1, -1]}, "travel must be finite and at least 0"),
        ({"width": 0}, "width"),
        ({"depth": [0.1, 0.2]}, "one number"),
        ({"depth": 5}, "height"),
        ({"travel": "far"}, "numbers"),
        ({"model": "feild"}, "Did you mean 'field'"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(HardpanError, match=cause):
        blade_test(**(BLADE | {"travel": 0.1} | change))
