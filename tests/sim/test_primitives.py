import numpy as np
import pytest
import warp as wp

from hardpan.sim.primitives import arctangent, on_circle, within
from hardpan.sim.runtime import STEP_OPTIONS, start_warp

pytestmark = pytest.mark.slow


@wp.kernel(module="unique", module_options=STEP_OPTIONS)
def evaluate(values: wp.array[float], results: wp.array[wp.vec4]):
    x = values[wp.tid()]
    results[wp.tid()] = wp.vec4(on_circle(x).x, on_circle(x).y, arctangent(x), within(x, -1.0, 2.0))


def in_a_kernel(values):
    start_warp()
    results = wp.zeros(len(values), dtype=wp.vec4, device="cpu")
    wp.launch(evaluate, len(values), [wp.array(values, dtype=float, device="cpu"), results], device="cpu")
    return results.numpy().T


def test_sines_and_cosines_are_good_to_a_millionth_over_a_turn_each_way():
    angles = np.linspace(-2 * np.pi, 2 * np.pi, 100_001, dtype=np.float32)
    cosine, sine, *_ = in_a_kernel(angles)
    assert np.abs(cosine - np.cos(angles.astype(float))).max() < 1e-6
    assert np.abs(sine - np.sin(angles.astype(float))).max() < 1e-6


def test_the_arctangent_is_good_to_a_millionth_everywhere():
    values = np.append(np.tan(np.linspace(-1.5707, 1.5707, 100_001)), [-np.inf, np.inf]).astype(np.float32)
    assert np.abs(in_a_kernel(values)[2] - np.arctan(values.astype(float))).max() < 1e-6


def test_zero_is_exact_so_that_a_locked_cabin_stays_on_its_lane():
    assert in_a_kernel([0.0])[:3, 0].tolist() == [1, 0, 0]


@pytest.mark.parametrize(("value", "bounded"), [(-3, -1), (0.5, 0.5), (np.inf, 2), (np.nan, -1)])
def test_a_bounded_value_lies_within_its_bounds_even_if_it_was_nan(value, bounded):
    assert in_a_kernel([value])[3, 0] == bounded
