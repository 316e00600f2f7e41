from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hardpan
from hardpan.task import start_table
from hardpan.task.start_table import load_starts, starts_key
from tests.builders.envs import SHARED_TURN, small_config, small_env

pytestmark = pytest.mark.slow


def cached(folder, *overrides):
    return small_config("task.starts.cache=true", f"output_root={folder}", *overrides)


@pytest.mark.parametrize("task", ["task=fee_excavation", SHARED_TURN])
def test_episodes_start_just_above_the_ground_or_mid_cut(task):
    env = small_env(task, "num_envs=1000", "task.starts.count=1000")
    env.reset(start_rows=np.arange(1000) % len(env.starts))
    signals = env.signals.numpy()
    partial = env.starts.partial[signals["start"]]
    fresh, mid_cut = signals[~partial], signals[partial]
    assert 0.06 < partial.mean() < 0.14
    assert (fresh["edge"][:, 0] > 5.199).all() and (fresh["edge"][:, 0] < 6.401).all()
    assert (fresh["depth"] < -0.04).all() and (fresh["depth"] > -0.31).all()
    assert not fresh["fill_ratio"].any() and not fresh["ever_in_soil"].any()
    assert (mid_cut["depth"] > 0).all() and (mid_cut["target_error"] > -0.05).all()
    assert (mid_cut["fill_ratio"] > 0).all() and (mid_cut["fill_ratio"] <= 0.25).all()
    if env.cfg.task.turn:
        assert (np.abs(fresh["bearing_error"]) > 0.149).all() and not mid_cut["bearing_error"].any()
        assert 0.4 < (fresh["bearing_error"] > 0).mean() < 0.6


def test_the_default_table_has_enough_valid_starts():
    assert 8000 <= len(load_starts(small_config("task.starts.count=10000"), held_out=False)) <= 10000


def test_too_few_valid_starts_is_an_error_that_says_what_rejected_them():
    with pytest.raises(hardpan.HardpanError, match=r"only \d+ of 128 .* 103 are needed.* no posture"):
        small_env("task.starts.reach=[6.5,9]")


@pytest.mark.parametrize(
    "change",
    ["seed=5", "soil=soft", "sim.decimation=3", "task.rewards.fill.weight=1", "num_envs=8", "machine.boom.mass=900"],
)
def test_compatible_runs_share_a_table(change):
    assert starts_key(small_config(change), False) == starts_key(small_config(), False)


@pytest.mark.parametrize(
    "change", ["terrain=rbf", "terrain.target_depth=0.2", "task.starts.rake=0.6", "machine.boom.length=3", SHARED_TURN]
)
def test_what_shapes_the_table_changes_its_key(change):
    assert starts_key(small_config(change), False) != starts_key(small_config(), False)


def test_a_cached_table_is_read_and_not_made_again(tmp_path, monkeypatch):
    first = load_starts(cached(tmp_path), False)
    monkeypatch.delattr(start_table, "starts_with_bank")
    again = load_starts(cached(tmp_path), False)
    assert all(np.array_equal(array, again.arrays()[name]) for name, array in first.arrays().items())


def test_the_shared_turn_table_takes_no_room_on_disk(tmp_path):
    assert len(load_starts(cached(tmp_path, SHARED_TURN, "task.starts.count=10000"), False)) > 8000
    assert not list(tmp_path.iterdir())


def test_a_table_depends_on_neither_threads_nor_batches(monkeypatch):
    tables = []
    for threads, batch in ((1, 1000), (3, 7)):
        monkeypatch.setattr("hardpan.sim.terrain.maps._BATCH", batch)
        tables.append(load_starts(small_config(SHARED_TURN, f"threads={threads}"), False).arrays())
    np.testing.assert_equal(*tables)


def test_a_damaged_cache_is_made_again(tmp_path):
    identity = load_starts(cached(tmp_path), False).identity
    (path,) = tmp_path.rglob("*.npz")
    whole = path.read_bytes()
    path.write_bytes(whole[:5000])
    assert load_starts(cached(tmp_path), False).identity == identity
    assert path.read_bytes() == whole


def test_jobs_that_start_together_get_the_same_table(tmp_path):
    cfg = cached(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        identities = set(pool.map(lambda _: load_starts(cfg, False).identity, range(16)))
    assert identities == {load_starts(small_config(), False).identity}
    assert len(list(tmp_path.rglob("*.npz"))) == 1


def test_a_cache_that_is_switched_off_or_cannot_be_written_stops_nothing(tmp_path):
    assert len(load_starts(small_config(f"output_root={tmp_path}"), False))
    assert not list(tmp_path.iterdir())
    (tmp_path / "cache").write_text("in the way")
    assert len(load_starts(cached(tmp_path), False))
