from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hardpan.errors import HardpanError
from hardpan.storage.documents import FormatError
from hardpan.viewing.trajectory import read_trajectory, split_channels, write_trajectory
from tests.builders.episodes import record, trajectory

SAMPLE = Path(__file__).parents[1] / "samples" / "trajectory_v1.npz"


def test_a_saved_trajectory_gives_the_same_record(tmp_path):
    played = trajectory(2, "bucket_velocity", also_fired=["time_out"], in_soil=[0, 1, 1], target_error=[1, 0.2, 0])
    played = replace(played, terrain=replace(played.terrain, heights=np.ones((3, 1, 128))))
    write_trajectory(tmp_path / "t.npz", played)
    loaded = read_trajectory(tmp_path / "t.npz")
    assert record(loaded) == record(played)
    assert (loaded.masks, loaded.terrain.heights.shape) == (["bucket_velocity", "time_out"], (3, 1, 128))


def test_nested_signals_become_dotted_channels():
    signals = np.zeros(4, dtype=[("edge", "f4", (2,)), ("soil", [("cohesion", "f4")])])
    assert {name: values.shape for name, values in split_channels(signals).items()} == {
        "edge": (4, 2),
        "soil.cohesion": (4,),
    }


def test_channels_of_unequal_length_are_refused(tmp_path):
    write_trajectory(tmp_path / "t.npz", trajectory(3, depth=[0, 1]))
    with pytest.raises(FormatError, match="'depth' is not as long"):
        read_trajectory(tmp_path / "t.npz")


@pytest.mark.parametrize(
    ("surfaces", "cause"),
    [({"ground": np.zeros((1, 5))}, "does not fit its grid"), ({"heights": np.zeros((2, 1, 128))}, "each frame")],
)
def test_maps_that_do_not_fit_are_refused(tmp_path, surfaces, cause):
    played = trajectory(3)
    write_trajectory(tmp_path / "t.npz", replace(played, terrain=replace(played.terrain, **surfaces)))
    with pytest.raises(FormatError, match=cause):
        read_trajectory(tmp_path / "t.npz")


def test_a_channel_that_is_not_there_is_named_with_the_nearest():
    with pytest.raises(HardpanError, match=r"no channel 'fill_ration'\. Did you mean 'fill_ratio'"):
        trajectory(3)["fill_ration"]


def test_the_stored_sample_opens_and_can_be_measured():
    sample = read_trajectory(SAMPLE)
    assert record(sample)["steps"] == len(sample.terrain.heights) - 1 > 0
