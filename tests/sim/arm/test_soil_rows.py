import numpy as np
import pytest
import warp as wp
from scipy.optimize import lsq_linear

from hardpan.sim.arm.soil_rows import Rows, resist
from hardpan.sim.runtime import start_warp

pytestmark = pytest.mark.slow


@wp.kernel(enable_backward=False)
def resist_each(
    rows: wp.array[Rows],
    least: wp.array[wp.vec4],
    most: wp.array[wp.vec4],
    mobility: wp.array[wp.mat22],
    free: wp.array[wp.vec2],
    impulses: wp.array[wp.vec2],
):
    i = wp.tid()
    impulses[i] = resist(rows[i], least[i], most[i], mobility[i], free[i]).total


def test_the_rows_leave_the_velocity_that_a_bounded_least_squares_solver_finds():
    rng, count = np.random.default_rng(0), 1500
    # A fifth of the rakes make rows parallel, and a fifth of the bounds are zero.
    rake = np.where(rng.random(count) < 0.2, 0.0, rng.uniform(-1, 2, count))
    cos, sin, zero, one = np.cos(rake), np.sin(rake), np.zeros(count), np.ones(count)
    rows = np.array([[one, zero], [-sin, cos], [cos, sin], [zero, rng.choice([-1, 1], count)]]).transpose(2, 0, 1)
    most = 10 ** rng.uniform(1, 4, (count, 4)) * (rng.random((count, 4)) > 0.2)
    least = -(10 ** rng.uniform(1, 4, (count, 4))) * [1, 0, 0, 0]
    roots = np.linalg.qr(rng.normal(size=(count, 2, 2)))[0] * 10 ** rng.uniform(-2.5, -1.5, (count, 1, 2))
    mobility, free = roots @ roots.transpose(0, 2, 1), rng.normal(0, 0.3, (count, 2))

    start_warp()
    given = zip((rows, least, most, mobility, free), (Rows, wp.vec4, wp.vec4, wp.mat22, wp.vec2), strict=True)
    impulses = wp.full(count, wp.vec2(np.inf), device="cpu")
    wp.launch(resist_each, count, [*(wp.array(a, dtype=t, device="cpu") for a, t in given), impulses], device="cpu")
    velocities = free + np.einsum("rij,rj->ri", mobility, impulses.numpy())

    for i in range(count):
        # The kinetic energy is |root⁻¹ · velocity|².
        used = most[i] > least[i]
        problem = roots[i].T @ rows[i, used].T, -np.linalg.solve(roots[i], free[i]), (least[i, used], most[i, used])
        best = lsq_linear(*problem, method="bvls", tol=1e-14, max_iter=100).x
        np.testing.assert_allclose(velocities[i], free[i] + mobility[i] @ rows[i, used].T @ best, atol=2e-4)
    assert 0.05 < np.mean(np.hypot(*velocities.T) < 1e-4) < 0.9, "both held and sliding edges should occur"
