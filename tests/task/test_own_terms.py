"""A user edits a term and runs again. The kernel that Warp cached for the old code must not be taken for it."""

import importlib
import itertools

import pytest
import torch

import hardpan
from hardpan.task.kernel import task_kernel
from hardpan.task.terms import resolve_terms
from tests.builders.envs import small_config

pytestmark = pytest.mark.slow

SOURCE = """
import warp as wp
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals

PRICE = 1.0

@wp.func
def _doubled(value: float) -> float:
    return 2.0 * value

@wp.func
def fee(s: Signals, rules: Rules) -> float:
    return _doubled(PRICE) + 3.0

@wp.func
def clock(s: Signals) -> float:
    return s.time

@wp.func
def late(s: Signals, rules: Rules) -> bool:
    return s.steps > 99
"""
_modules = itertools.count()


@pytest.fixture
def config_for(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def build(source, reward="fee"):
        module = f"edited_terms_{next(_modules)}"
        (tmp_path / f"{module}.py").write_text(source)
        importlib.invalidate_caches()
        return small_config(
            f"+task.rewards.fee={{func:{module}:{reward},kind:dense,weight:1}}",
            f"+task.observations.policy.clock={{func:{module}:clock,scale:1}}",
            f"task.terminations=[invalid_state,{module}:late,time_out]",
        )

    return build


def cache_entry(cfg):
    return task_kernel(resolve_terms(cfg.task), planar=True).module.get_module_identifier()


def test_every_edit_gets_a_cache_entry_of_its_own_and_unchanged_code_keeps_one(config_for):
    edits = [("+ 3.0", "+ 4.0"), ("2.0 *", "5.0 *"), ("PRICE = 1.0", "PRICE = 7.0"), ("s.time", "s.rake"), ("99", "9")]
    entries = [cache_entry(config_for(SOURCE.replace(*edit))) for edit in edits]
    assert len({cache_entry(config_for(SOURCE)), *entries}) == 1 + len(edits)
    assert cache_entry(config_for(SOURCE.replace(*edits[0]))) == entries[0]


def test_built_in_terms_in_another_order_get_another_entry():
    orders = ("[invalid_state,torque_limits,side_load,time_out]", "[invalid_state,side_load,torque_limits,time_out]")
    assert len({cache_entry(small_config(f"task.terminations={order}")) for order in orders}) == 2


def test_an_edited_reward_pays_what_it_now_says(config_for):
    paid = []
    for source in (SOURCE, SOURCE.replace("+ 3.0", "+ 4.0")):
        env = hardpan.make_env(config_for(source))
        env.step(torch.zeros(env.num_envs, env.num_actions))
        paid.append(float(env.term_rewards[0, env.terms.reward_names.index("fee")]))
    assert paid == [5, 6]


def test_a_module_of_terms_may_import_warps_built_ins_by_name(config_for):
    source = "from warp import tanh" + SOURCE.replace("+ 3.0", "+ tanh(3.0)")
    terms = resolve_terms(config_for(source).task)
    assert terms.rewards[terms.reward_names.index("fee")].func.func.__name__ == "fee"
    with pytest.raises(hardpan.HardpanError, match=r"has no @wp\.func 'tanh'"):
        resolve_terms(config_for(source, reward="tanh").task)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s.time", "s.soil_forces", r"edited_terms_\d+\.py:18.*soil_forces.*Did you mean 'soil_force'"),
        ("+ 3.0", "+ undefined", r"edited_terms_\d+\.py:14.*undefined"),
        ("PRICE = 1.0", "PRICE = = 1.0", r"cannot import 'edited_terms_\d+'.*line 6"),
    ],
)
def test_a_slip_in_a_term_is_refused_with_its_line(config_for, old, new, message):
    with pytest.raises(hardpan.HardpanError, match=f"(?s){message}") as refused:
        hardpan.make_env(config_for(SOURCE.replace(old, new)))
    assert len(str(refused.value).splitlines()) <= 3
