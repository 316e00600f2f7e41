import numpy as np
import pytest

from tests.builders.rig import DIRECT, Rig, config, posture

pytestmark = pytest.mark.slow


def loaded(rake, fill, height=0.5, changes=None):
    return Rig(
        posture(config().machine, 4.6 - 0.8 * (np.array(rake) < 0), height, rake), fill=fill, changes=changes or {}
    )


def test_a_curled_bucket_keeps_a_full_load():
    rig = loaded([-0.5, -0.01], fill=0.6)
    rig.step(0, times=40)
    np.testing.assert_allclose(rig["fill"], 0.6)


def test_a_tilted_bucket_spills_down_to_what_it_can_hold():
    rig = loaded([0.175, 0.35, 0.7, 1.2], fill=0.4)
    rig.step(0, times=100)
    np.testing.assert_allclose(rig["fill"], [0.4, 0.3, 0, 0], atol=1e-5)
    np.testing.assert_allclose(rig["spilled_volume"], 0.4 - rig["fill"], atol=1e-5)


@pytest.mark.parametrize("substep", [0.025, 0.0125])
def test_spill_follows_its_time_constant(substep):
    rig = loaded(1.0, fill=0.5, changes={"sim.substep": substep, "sim.decimation": round(1 / substep)})
    rig.step(0)
    assert rig["fill"][0] == pytest.approx(0.5 / np.e, rel=0.015)


def test_the_soil_face_holds_the_load_in_and_only_the_overflow_is_lost():
    rig = loaded(0.9, fill=0.55, height=-0.15, changes=DIRECT)
    rig.cut_level(speed=0.3, seconds=2)
    assert rig["fill"][0] == pytest.approx(0.6)
    assert rig["spilled_volume"][0] == pytest.approx(rig["cut_volume"][0] - 0.05, abs=1e-6)
    assert rig["cut_volume"][0] > 0.1
