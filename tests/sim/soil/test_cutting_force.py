import csv
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hardpan.errors import HardpanError
from hardpan.soil import cutting_force
from tests.builders.wedge_search import searched_force

pytestmark = pytest.mark.slow

backends = pytest.mark.parametrize("backend", ["torch", "warp"])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

CLAY = {
    "depth": 0.2,
    "width": 1.4,
    "rake": 0.52,
    "slope": 0.0,
    "cohesion": 2e4,
    "adhesion": 0.0,
    "friction_angle": 0.5,
    "tool_friction_angle": 0.3,
    "unit_weight": 18e3,
    "surcharge": 0.0,
}
WALL = CLAY | {"width": 1.0, "rake": math.pi / 2}

cuts = st.fixed_dictionaries(
    {
        "depth": st.floats(0.01, 1),
        "width": st.floats(0.2, 3),
        "rake": st.floats(0.35, 1.4),
        "slope": st.floats(-0.25, 0.5),
        "cohesion": st.floats(0, 5e5),
        "adhesion": st.floats(0, 1e5),
        "friction_angle": st.floats(0.3, 0.8),
        "tool_friction_angle": st.floats(0.2, 0.4),
        "unit_weight": st.floats(17e3, 22e3),
        "surcharge": st.floats(0, 1e4),
    }
)


def miedema_rows():
    lines = (Path(__file__).parents[2] / "samples" / "reference" / "miedema.csv").read_text().splitlines()
    return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(lines[2:])]


@backends
def test_matches_miedemas_tables(backend):
    rows = miedema_rows()
    assert len(rows) == 12
    for row in rows:
        phi, delta = math.radians(row["phi_deg"]), math.radians(row["delta_deg"])
        force = cutting_force(
            depth=1,
            width=1,
            rake=math.radians(row["rake_deg"]),
            cohesion=math.tan(phi),
            adhesion=math.tan(delta),
            friction_angle=phi,
            tool_friction_angle=delta,
            unit_weight=0,
            backend=backend,
        )
        resultant = math.hypot(row["horizontal"], row["vertical"])
        assert float(force.horizontal) == pytest.approx(row["horizontal"], rel=0.004)
        assert float(force.vertical) == pytest.approx(row["vertical"], abs=0.001 * resultant)
        assert math.degrees(force.failure_angle) == pytest.approx(row["beta_deg"], abs=0.05)


@backends
@pytest.mark.parametrize(("phi", "delta", "coefficient"), [(30, 0, 3.0), (30, 20, 6.1054), (40, 20, 11.7715)])
def test_a_wall_in_sand_meets_coulombs_passive_pressure(backend, phi, delta, coefficient):
    sand = {"cohesion": 0, "friction_angle": math.radians(phi), "tool_friction_angle": math.radians(delta)}
    force = cutting_force(**WALL | sand, backend=backend)
    thrust = math.hypot(force.horizontal, force.vertical)
    assert thrust / (0.5 * 18e3 * 0.2**2) == pytest.approx(coefficient, abs=1e-4)


@backends
def test_a_smooth_wall_in_clay_meets_rankine_bell(backend):
    force = cutting_force(
        **WALL | {"depth": 0.5, "friction_angle": math.pi / 6, "tool_friction_angle": 0}, backend=backend
    )
    assert float(force.horizontal) == pytest.approx(41_391, abs=0.5)
    assert float(force.vertical) == pytest.approx(0, abs=0.01)
    assert math.degrees(force.failure_angle) == pytest.approx(45 - 30 / 2, abs=1e-3)


@pytest.mark.parametrize(("backend", "tolerance"), [("torch", 1e-6), ("warp", 2e-5)])
def test_the_closed_form_is_the_minimum_that_a_search_finds(backend, tolerance):
    def draw(low, high, rng=np.random.default_rng(0)):  # noqa: B008
        return rng.uniform(low, high, 3000)

    cut = {
        "depth": draw(0.005, 1),
        "width": draw(0.3, 2),
        "rake": draw(0.2, 1.6),
        "cohesion": draw(0, 5e5) * (draw(0, 1) > 0.2),
        "adhesion": draw(0, 1e5) * (draw(0, 1) > 0.2),
        "friction_angle": draw(0.05, 0.8),
        "tool_friction_angle": draw(0, 0.5),
        "unit_weight": draw(15e3, 24e3),
        "surcharge": draw(0, 2e4) * (draw(0, 1) > 0.5),
    }
    cut["slope"] = draw(-0.98 * cut["friction_angle"], 0.98 * (cut["rake"] + cut["tool_friction_angle"]))
    horizontal, vertical, angle = searched_force(**cut)
    force = cutting_force(**cut, backend=backend)
    misses = np.hypot(force.horizontal.numpy() - horizontal, force.vertical.numpy() - vertical)
    assert np.max(misses / np.hypot(horizontal, vertical)) < tolerance
    np.testing.assert_allclose(force.failure_angle, angle, atol=1e-3)


@backends
@seeded
@given(cut=cuts, name=st.sampled_from(["depth", "width", "cohesion", "adhesion", "unit_weight", "surcharge"]))
def test_more_or_stronger_soil_never_takes_less_force(backend, cut, name):
    less, more = cutting_force(**cut | {name: [cut[name], 1.5 * cut[name]]}, backend=backend).horizontal
    assert more >= less * (1 - 1e-5) > 0


@backends
@seeded
@given(cut=cuts, scale=st.floats(0.1, 10))
def test_a_scale_model_fails_alike(backend, cut, scale):
    powers = {"depth": 1, "width": 1, "cohesion": 1, "adhesion": 1, "surcharge": 3}
    force = cutting_force(**cut, backend=backend)
    model = cutting_force(**cut | {name: cut[name] * scale**power for name, power in powers.items()}, backend=backend)
    assert float(model.horizontal) == pytest.approx(scale**3 * float(force.horizontal), rel=1e-4)
    assert float(model.failure_angle) == pytest.approx(float(force.failure_angle), abs=1e-4)


@seeded
@given(cut=cuts)
def test_cutting_costs_at_least_059_of_cohesion_times_area(cut):
    assert cutting_force(**cut).horizontal >= 0.59 * cut["cohesion"] * cut["depth"] * cut["width"]


@backends
def test_no_depth_takes_no_force(backend):
    assert [float(part) for part in cutting_force(**CLAY | {"depth": 0}, backend=backend)] == [0, 0, 0]


@backends
@pytest.mark.parametrize("rows", [3, 0])
def test_arguments_broadcast(backend, rows):
    shaped = {"depth": torch.full((rows, 1), 0.2), "cohesion": np.array([1e4, 2e4])}
    force = cutting_force(**CLAY | shaped, backend=backend)
    assert force.horizontal.shape == force.failure_angle.shape == (rows, 2)
    assert force.horizontal[:, 1].tolist() == pytest.approx([float(cutting_force(**CLAY).horizontal)] * rows, rel=1e-5)


def test_the_torch_backend_is_differentiable():
    inputs = [torch.tensor(value + 0.01, dtype=torch.float64, requires_grad=True) for value in CLAY.values()]
    assert torch.autograd.gradcheck(lambda *values: cutting_force(**dict(zip(CLAY, values, strict=True))), inputs)


@backends
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth": -0.1}, "depth must not be negative"),
        ({"cohesion": [1e4, math.nan]}, "cohesion must be finite"),
        ({"surcharge": math.inf}, "surcharge must be finite"),
        ({"rake": 0}, "rake must be above 0"),
        ({"rake": 30}, "radians"),
        ({"friction_angle": 35}, "radians"),
        ({"rake": 2.4}, "must be below π"),
        ({"slope": 0.9}, "slope must not exceed"),
        ({"slope": -0.6}, "slope must not fall"),
        ({"depth": [0.1, 0.2], "width": [1, 2, 3]}, "broadcast"),
        ({"depth": "deep"}, "takes numbers"),
    ],
)
def test_inputs_without_a_wedge_are_refused(backend, change, message):
    with pytest.raises(HardpanError, match=message):
        cutting_force(**CLAY | change, backend=backend)


def test_an_unknown_backend_gets_the_nearest_name():
    with pytest.raises(HardpanError, match="Did you mean 'warp'"):
        cutting_force(**CLAY, backend="wrap")
