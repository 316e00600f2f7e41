import shutil

import numpy as np
import pytest

import hardpan
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import describe_case
from hardpan.task.start_table import load_starts
from tests.builders.banks import change_one_cell, entries_in, made_up_bank
from tests.builders.envs import SHARED_TURN, small_config

pytestmark = pytest.mark.slow


@pytest.fixture
def bank(tmp_path):
    return made_up_bank(tmp_path / "dug ground=é.npz", small_config())


def on(bank, *overrides, terrain="terrain_bank"):
    return small_config(f"terrain={terrain}", f"terrain.bank={bank}", *overrides)


@pytest.mark.parametrize("terrain", ["terrain_bank", "bank_mix"])
def test_training_never_gets_the_entries_that_benchmarks_score(bank, terrain):
    trained, scored = (set(entries_in(load_starts(on(bank, terrain=terrain), held))) - {-1} for held in (False, True))
    assert (scored, trained) == ({0, 2, 4, 6}, {1, 3, 5, 7})


@pytest.mark.parametrize("share", [0.25, 0.5, 1.0])
def test_the_mix_has_the_share_of_bank_starts_that_was_asked_for(bank, share):
    starts = load_starts(on(bank, f"terrain.bank_share={share}", terrain="bank_mix"), False)
    assert np.mean(entries_in(starts) >= 0) == pytest.approx(share, abs=0.03)


def test_an_env_starts_just_above_the_ground_as_dug_and_measures_height_from_the_undug(bank):
    env = hardpan.make_env(
        on(bank, "task.starts.partial_share=0", "task.starts.reach=4.5", "task.starts.clearance=0.1")
    )
    hole = 0.01 * (entries_in(env.starts)[env.signals["start"].numpy()] + 1)
    np.testing.assert_allclose(env.heights[:, 0, 58], -hole, atol=1e-6)
    np.testing.assert_allclose(env.signals["depth"], -0.1, atol=1e-4)
    np.testing.assert_allclose(env.signals["height"], 0.1 - hole, atol=1e-4)


def test_entries_with_too_little_left_to_dig_give_no_starts(tmp_path):
    # The deeper holes reach this target over 2 m of the stroke, which leaves less than a success takes.
    shallow = made_up_bank(tmp_path / "shallow.npz", small_config(), target=-0.07)
    assert set(entries_in(load_starts(on(shallow, "task.starts.reach=5.2"), False))) == {1, 3}
    finished = made_up_bank(tmp_path / "finished.npz", small_config(), target=-0.02)
    with pytest.raises(HardpanError, match="none of the 4 training entries"):
        load_starts(on(finished), False)


def test_the_cache_and_the_case_hash_follow_a_banks_content_and_not_its_path(bank, tmp_path):
    def look(path):
        cfg = on(path, "suite=single", "task.starts.cache=true", f"output_root={tmp_path}")
        return load_starts(cfg, False).target.min(), describe_case(cfg, "single")["hash"]

    depth, case = look(bank)
    assert look(shutil.copy(bank, tmp_path / "copy.npz")) == (depth, case)
    assert len(list(tmp_path.glob("cache/start_states/*.npz"))) == 1
    new_depth, new_case = look(made_up_bank(bank, small_config(), target=-0.7))
    assert new_depth == pytest.approx(-0.7)
    assert new_case != case


@pytest.mark.parametrize("name", ["surface", "target", "ground", "source_last"])
def test_a_bank_with_one_changed_cell_is_refused_even_when_its_starts_are_cached(bank, tmp_path, name):
    cfg = on(bank, "task.starts.cache=true", f"output_root={tmp_path}")
    load_starts(cfg, False)
    change_one_cell(bank, name)
    with pytest.raises(HardpanError, match="altered"):
        load_starts(cfg, False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([SHARED_TURN], "another grid .*lanes is 1 there and 8 here"),
        (["task.map.near=1.5"], "another grid .*near is 1.6 there and 1.5 here"),
        (["machine.bucket.width=1.2"], "another grid"),
        (["terrain.target_depth=0.3"], "shapes fresh ground"),
    ],
)
def test_a_bank_is_refused_under_settings_that_it_cannot_follow(bank, overrides, message):
    with pytest.raises(HardpanError, match=message):
        load_starts(on(bank, *overrides), False)


def test_a_bank_needs_a_terrain_that_reads_it_and_such_a_terrain_needs_a_bank(bank):
    with pytest.raises(HardpanError, match="terrain=mixed reads no bank"):
        on(bank, terrain="mixed")
    with pytest.raises(HardpanError, match=r"needs terrain\.bank=PATH"):
        load_starts(small_config("terrain=bank_mix"), False)
