import numpy as np
import pytest
from scipy import stats

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.task.env import ExcavationEnv
from tests.builders.rig import HARD_PRESETS, config

pytestmark = pytest.mark.slow

RANDOM = {
    "cohesion": (0, 105e3),
    "friction_angle": (0.3, 0.8),
    "tool_friction_angle": (0.2, 0.4),
    "unit_weight": (17e3, 22e3),
    "cavity_factor": (0, 300),
}
HARD_CAP = {name: high for name, (_, high) in RANDOM.items()} | {"adhesion": 105e3}


def drawn(*overrides, envs=4096):
    return ExcavationEnv(config(*overrides, envs=envs)).signals.numpy()["soil"]


def is_uniform(values, low, high):
    return low <= values.min() and values.max() <= high and stats.kstest(values, "uniform", (low, high - low))[1] > 1e-3


@pytest.mark.parametrize(("preset", "cohesion"), [("random", (0, 105e3)), ("soft", (0, 30e3))])
def test_a_random_preset_draws_each_parameter_uniformly_and_on_its_own(preset, cohesion):
    soil = drawn(f"soil={preset}")
    for name, ends in (RANDOM | {"cohesion": cohesion}).items():
        assert is_uniform(soil[name].astype(float), *ends), name
    stickiness = soil["adhesion"] / soil["cohesion"]
    assert is_uniform(stickiness, 0, 1)
    correlations = np.corrcoef([stickiness, *(soil[name] for name in RANDOM)])
    assert np.abs(correlations - np.eye(6)).max() < 0.06


@pytest.mark.parametrize(("preset", "share"), list(zip(HARD_PRESETS, (0, 0.25, 0.5, 0.75, 1), strict=True)))
def test_a_fixed_preset_lies_its_share_of_the_way_from_the_hard_cap_to_asphalt(preset, share):
    soil = drawn(f"soil={preset}", envs=8)
    for name, value in (HARD_CAP | {"cohesion": 105e3 + share * (500e3 - 105e3)}).items():
        np.testing.assert_allclose(soil[name], value, rtol=1e-6)
    assert config(f"soil={preset}").soil.out_of_distribution == (share > 0)


def test_the_hard_mix_puts_the_whole_hard_cap_in_one_episode_of_ten():
    soil = drawn("soil=default_hard_soil_mix")
    capped = np.all([soil[name] == np.float32(HARD_CAP[name]) for name in SOIL_PARAMETERS], axis=0)
    assert capped.mean() == pytest.approx(0.1, abs=0.015)
    assert is_uniform(soil["cohesion"][~capped], *RANDOM["cohesion"])
    assert not config("soil=default_hard_soil_mix").soil.out_of_distribution


@pytest.mark.parametrize("asphalt", [0.25, 0.9])
def test_each_soil_of_a_mixture_is_drawn_with_its_probability(asphalt):
    overrides = ("soil=default_hard_soil_mix", f"soil.mixture.asphalt_like.probability={asphalt}", "soil.cohesion=5000")
    values, counts = np.unique(drawn(*overrides)["cohesion"], return_counts=True)
    expected = {5e3: 0.9 - asphalt, 105e3: 0.1, 500e3: asphalt}
    shares = dict(zip(values.tolist(), counts / counts.sum(), strict=True))
    assert shares == pytest.approx({value: share for value, share in expected.items() if share}, abs=0.025)
    assert config(*overrides).soil.out_of_distribution


@pytest.mark.parametrize(
    ("overrides", "marked"),
    [
        (["soil=field"], False),
        (["soil=layered", "soil.layers.hardpan.added_cohesion=151e3"], True),
        (["soil=layered", "soil.cohesion=31e3"], True),
        (["soil=layered", "soil.layers.hardpan.added_cohesion=2e6", "soil.layers.hardpan.probability=0"], False),
        (["soil=field", "soil.mixture.hard_spots.hard_spots.added_cohesion=301e3"], True),
    ],
)
def test_a_layer_or_spot_that_is_harder_than_any_in_field_soil_is_out_of_distribution(overrides, marked):
    assert config("soil_model=field", *overrides).soil.out_of_distribution == marked


def test_a_number_fixes_a_parameter_and_a_pair_narrows_it():
    soil = drawn("soil.cohesion=20000", "soil.friction_angle=[0.5,0.625]", "soil.adhesion=50000", envs=512)
    assert set(soil["cohesion"]) == set(soil["adhesion"]) == {20e3}
    assert is_uniform(soil["friction_angle"], 0.5, 0.625)
