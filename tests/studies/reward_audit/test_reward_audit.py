import numpy as np
import pytest

import hardpan
from hardpan.config.names import usual_kind
from hardpan.studies.reward_audit.audit import Earnings, earnings_of, scripted_policies, shortcut_warning
from tests.builders.cli import Cli
from tests.builders.envs import SHARED_TURN, first_episodes, small_config

pytestmark = pytest.mark.slow

SMALL = ("mode=reward_audit", "episodes=16", "task.starts.count=128", "threads=1")
DIG = hardpan.load_policy("scripted:dig")


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("audit")).json(*SMALL)


def test_the_shipped_rewards_pay_no_shortcut(shipped):
    assert shipped["warnings"] == []
    assert list(shipped["policies"]["scripted:dig"]["terms"]) == list(hardpan.load_config([]).task.rewards)


@pytest.mark.parametrize("choice", ["+experiment=staged", SHARED_TURN])
def test_nor_do_the_staged_and_the_shared_turn_rewards(cli, choice):
    audit = cli.json(*SMALL, choice)
    assert audit["warnings"] == []
    assert {"stage_bonus", "alignment"} & audit["policies"]["scripted:dig"]["terms"].keys()


def test_each_shortcut_does_what_its_name_says(shipped):
    policies = shipped["policies"]
    assert policies["scripted:idle"]["outcomes"] == {"time_out": 16}
    for name in ("early:crash", "early:abandon"):
        assert set(map(usual_kind, policies[name]["outcomes"])) == {"negative"}
    assert policies["early:crash"]["seconds"] < 1.5
    assert policies["early:abandon"]["terms"]["fill"] > 0.8 * policies["scripted:dig"]["terms"]["fill"]
    assert next(iter(policies["early:token"]["outcomes"])) == "desired_partial"
    assert policies["early:token"]["seconds"] < policies["scripted:dig"]["seconds"]


def test_each_terms_return_is_the_sum_over_one_whole_episode(shipped):
    env = hardpan.make_env(small_config("num_envs=16"), level=100, held_out=True)
    _, returns = first_episodes(env)
    audited = shipped["policies"]["scripted:dig"]
    assert audited["terms"] == pytest.approx({name: one.mean() for name, one in returns.items()}, abs=1e-4)
    assert audited["total"] == pytest.approx(sum(audited["terms"].values()))


def test_the_discount_keeps_its_horizon_in_seconds_at_any_control_period():
    cfg = small_config("agent.gamma=0.98")
    usual, fast = (earnings_of(DIG, cfg.updated({"sim.decimation": n}), episodes=16, level=100) for n in (6, 3))
    assert usual.discounted.mean() < 0.7 * usual.total.mean()
    assert fast.discounted.mean() == pytest.approx(usual.discounted.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("weight", "rival", "shortcut"),
    [
        ("action_rate.weight=-30", "scripted:idle", "Idling"),
        ("tracking.weight=1000", "scripted:spill", "Spilling"),
        ("desired_partial.weight=20", "early:token", "Ending early, with a token scoop"),
    ],
)
def test_a_reward_that_pays_a_shortcut_gets_a_warning(weight, rival, shortcut):
    cfg = small_config(f"task.rewards.{weight}", "task.episode_seconds=15")
    policy = next(policy for policy in scripted_policies() if policy.name == rival)
    earned = [earnings_of(one, cfg, episodes=8, level=100) for one in (policy, DIG)]
    assert shortcut_warning(*earned, margin=0.1).startswith(shortcut)


def test_a_warning_needs_a_lead_under_the_margin_in_either_return_and_names_the_term():
    def earned(policy, discounted, **terms):
        arrays = {name: np.array([value]) for name, value in terms.items()}
        return Earnings(policy, arrays, np.array([discounted]), np.ones(1), np.array(["time_out"]), 0.0)

    digger = earned("scripted:dig", 5, fill=12, elapsed=-2)
    assert shortcut_warning(earned("early:crash", 4.4, fill=8.9, elapsed=0), digger, 0.1) is None
    assert shortcut_warning(earned("early:crash", 4.6, fill=1, elapsed=0), digger, 0.1).endswith(
        "almost as well as digging: a discounted return of 4.60 against 5.00. It gains most from 'elapsed' (+2.00)."
    )
    assert "pays as well as digging: a return" in shortcut_warning(
        earned("scripted:idle", 0, fill=11, elapsed=0), digger, 0
    )
    in_debt = earned("scripted:dig", -5, fill=0, elapsed=-10)
    assert shortcut_warning(earned("early:crash", -5.2, fill=0, elapsed=-20), in_debt, 0.1)
