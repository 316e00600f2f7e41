"""Every Python name that release 1's manual and examples show. Later releases may add to them."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest

import hardpan

pytestmark = pytest.mark.slow

PINNED = json.loads((Path(__file__).parent / "samples" / "python_names.json").read_text())


def assert_accepts(function, pinned):
    """Release 1's calls still bind: by position, by keyword, and without what was optional."""
    signature = inspect.signature(function)
    by_position, required = pinned["positional"], pinned["required"]
    assert list(signature.parameters)[: len(by_position)] == by_position
    signature.bind(*by_position, **dict.fromkeys(pinned["keyword_only"]))
    signature.bind(**dict.fromkeys(by_position + pinned["keyword_only"]))
    signature.bind(**dict.fromkeys(required))


def fields_of(kind):
    kind = getattr(kind, "cls", kind)  # a Warp struct wraps its class
    return {name for base in kind.__mro__ for name in inspect.get_annotations(base)}


@pytest.fixture(scope="module")
def objects():
    cfg = hardpan.load_config(["smoke=true", "num_envs=2", "task.starts.cache=false"])
    env, policy = hardpan.make_env(cfg, level=100), hardpan.load_policy("scripted:dig")
    return {"config": cfg, "env": env, "policy": policy, "actor": policy.for_env(env)}


@pytest.mark.parametrize("name", PINNED["callables"])
def test_a_name_imports_and_takes_its_parameters(name):
    assert_accepts(pkgutil.resolve_name(name), PINNED["callables"][name])


@pytest.mark.parametrize("name", PINNED["methods"])
def test_a_method_takes_its_parameters(objects, name):
    owner, method = name.split(".")
    assert_accepts(getattr(objects[owner], method), PINNED["methods"][name])


@pytest.mark.parametrize("name", PINNED["fields"])
def test_a_record_keeps_its_fields(name):
    assert set(PINNED["fields"][name]) - fields_of(pkgutil.resolve_name(name)) == set()


def test_an_env_and_a_policy_keep_their_attributes(objects):
    for name in ("num_envs", "num_actions", "max_episode_length", "episode_length_buf", "device", "cfg"):
        assert hasattr(objects["env"], name), name
    assert objects["policy"].config is None


def test_a_refusal_is_a_hardpan_error():
    with pytest.raises(hardpan.HardpanError):
        hardpan.load_config(["soil=no_such_soil"])


@pytest.mark.parametrize(("name", "joints"), [("FeeExcavation", 4), ("SharedTurn", 5), ("SharedTurnNoAoaActor", 5)])
def test_a_gymnasium_id_makes_a_single_and_a_vector_env(name, joints, tmp_path):
    gymnasium = pytest.importorskip("gymnasium")
    name, overrides = f"hardpan.gym:{name}-v0", ["smoke=true", f"output_root={tmp_path}"]
    env = gymnasium.make(name, overrides=overrides, level=50, render_mode="rgb_array")
    env.unwrapped.set_level(100)
    assert env.action_space.shape == (joints,) and env.unwrapped.native.num_envs == 1
    envs = gymnasium.make_vec(name, num_envs=2, overrides=overrides, autoreset_mode="NextStep")
    assert envs.action_space.shape == (2, joints)
    if joints == 4:
        assert gymnasium.make(name, config=hardpan.load_config(overrides)).action_space.shape == (4,)
