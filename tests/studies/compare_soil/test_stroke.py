from dataclasses import replace

import numpy as np
import pytest

from hardpan.studies.compare_soil.stroke import Stroke, soil_figures, without_frames
from tests.builders.posed_dig import posed_dig

RESISTANCE = 40e3  # [Pa] over the cut's section


@pytest.fixture(scope="module")
def dig():
    """Its cut has a section of 0.391 m²: a ramp in of 0.028, 1.4 m at a depth of 0.25, and 0.013 out."""
    posed = posed_dig()
    depth = np.convolve(posed["depth"], [0.5, 0.5])[:-1]
    force = np.outer(RESISTANCE * depth * posed.setting.machine.bucket.width, [1, 0, -0.25])
    return replace(posed, channels={**posed.channels, "soil_force": force, "finite": np.ones(25)})


def test_draft_over_the_section_is_the_soils_own_resistance(dig):
    figures, width = soil_figures(dig, dig), dig.setting.machine.bucket.width
    assert figures["swept_m3"] == pytest.approx((0.028 + 0.35 + 0.013) * width, rel=0.01)
    assert figures["lowered_m3"] == pytest.approx(figures["swept_m3"], rel=0.02)
    assert figures["draft_work_j"] / figures["swept_m3"] == pytest.approx(RESISTANCE)
    depth, draft, upward = Stroke.of(dig).means_where("depth", 0.2, 0.3)
    assert (draft, upward) == pytest.approx(RESISTANCE * width * depth * np.array([1, -0.25]))
    assert np.isnan(Stroke.of(dig).means_where("depth", 0.3, 0.4)).all()
    assert Stroke.of(dig).means_where("fill", 0.25, 0.5)[0] == pytest.approx(0.25)


def test_ground_that_the_edge_passes_again_is_not_swept_twice(dig):
    frames = [*range(13), 11, 10, 11, *range(12, 25)]
    back_and_forth = replace(dig, channels={name: values[frames] for name, values in dig.channels.items()})
    assert Stroke.of(back_and_forth).advance.sum() == pytest.approx(Stroke.of(dig).advance.sum())


def test_the_ground_is_compared_where_either_model_moved_it(dig):
    heights = dig.terrain.heights.copy()
    cut = heights[-1] < -0.01
    heights[-1, 0, : cut.sum()] += 0.1
    heaped = without_frames(replace(dig, terrain=replace(dig.terrain, heights=heights)))
    figures, cell = soil_figures(heaped, dig), np.diff(dig.terrain.x)[0] * dig.setting.machine.bucket.width
    assert figures["raised_m3"] == pytest.approx(0.1 * cut.sum() * cell)
    assert figures["ground_apart_m"] == pytest.approx(0.1 / np.sqrt(2))
