import numpy as np
import pytest
import torch

import hardpan
from hardpan.task.kernel import task_kernel
from tests.builders.configs import refusal, write_config
from tests.builders.envs import first_episodes, outcomes_of, small_env

pytestmark = pytest.mark.slow


def test_a_potential_term_pays_its_change_over_the_episode():
    env = small_env()
    first_fill = env.signals.numpy()["fill_ratio"]
    last, returns = first_episodes(env)
    assert first_fill.max() > 0
    assert returns["fill"] == pytest.approx(
        env.cfg.task.rewards["fill"].weight * (last["fill_ratio"] - first_fill), abs=1e-4
    )


def test_a_terminal_term_pays_once_for_its_outcome():
    env = small_env()
    last, returns = first_episodes(env)
    full = np.array(outcomes_of(env, last)) == "desired_full"
    assert 0 < full.sum() < 32
    assert returns["desired_full"] == pytest.approx(env.cfg.task.rewards["desired_full"].weight * full)


def test_returns_and_durations_hold_across_control_periods():
    (slow_last, slow), (fast_last, fast) = (first_episodes(small_env(f"sim.decimation={n}")) for n in (6, 2))
    assert fast_last["steps"].mean() > 2.5 * slow_last["steps"].mean()
    assert fast_last["time"].mean() == pytest.approx(slow_last["time"].mean(), rel=0.1)
    for term in ("tracking", "off_target", "fill", "lift_when_ready"):
        assert fast[term].mean() == pytest.approx(slow[term].mean(), rel=0.15), term


def test_a_dense_term_scales_with_the_control_period():
    # A threshold of -1 makes the overload term a constant while the arm is idle.
    paid = {}
    for decimation in (3, 6):
        env = small_env(f"sim.decimation={decimation}", "task.rewards.overload.threshold=-1")
        env.step(torch.zeros(32, 4))
        paid[decimation] = env.term_rewards[:, env.terms.reward_names.index("overload")].numpy()
    assert (paid[6] < 0).all() and paid[3] == pytest.approx(paid[6] / 2, rel=1e-3)


def test_weights_thresholds_and_levels_share_one_kernel():
    swept = small_env(
        "task.rewards.tracking.weight=9", "task.rewards.tracking.threshold=1", "task.rules.high=1", level=7
    )
    assert task_kernel(swept.terms, planar=True) is task_kernel(small_env().terms, planar=True)


def test_terms_can_come_from_a_users_own_package(tmp_path, monkeypatch):
    (tmp_path / "late_terms.py").write_text(
        "import warp as wp\n"
        "from hardpan.task.rules import Rules\n"
        "from hardpan.task.signals import Signals\n"
        "@wp.func\n"
        "def overdue(s: Signals, rules: Rules, seconds: float) -> float:\n"
        "    return float(s.time > seconds)\n"
        "@wp.func\n"
        "def clock(s: Signals) -> wp.vec2:\n"
        "    return wp.vec2(s.time, float(s.steps))\n"
        "@wp.func\n"
        "def dawdling(s: Signals, rules: Rules) -> bool:\n"
        "    return s.steps == 4\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    experiment = """
        task:
          rewards: {overdue: {func: "late_terms:overdue", kind: dense, weight: -1.5, threshold: 0.2}}
          observations: {policy: {clock: {func: "late_terms:clock", scale: 2.0}}}
          terminations: [invalid_state, "late_terms:dawdling", time_out]
    """
    env = small_env("+experiment=mine", config_dirs=[write_config(tmp_path, "experiment/mine.yaml", experiment)])
    assert env.step(torch.zeros(32, 4))[0]["policy"][0, -2:].tolist() == pytest.approx([0.3, 2])
    env.reset()
    last, returns = first_episodes(env, "scripted:idle")
    assert set(outcomes_of(env, last)) == {"dawdling"}
    assert returns["overdue"] == pytest.approx(3 * -1.5)
    assert returns["negative"] == pytest.approx(env.cfg.task.rewards["negative"].weight)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+task.rewards.fil={kind:dense,weight:1}", "task.rewards.fil.*Did you mean 'fill'"),
        ("+task.rewards.fill.threshold=1", "task.rewards.fill: this term takes no threshold"),
        ("task.rewards.tracking.threshold=null", "task.rewards.tracking: this term needs a threshold"),
        ("+task.rewards.fill.func=nowhere:fill", "cannot import 'nowhere'"),
    ],
)
def test_a_term_that_cannot_be_built_is_named(override, message):
    with pytest.raises(hardpan.HardpanError, match=message):
        small_env(override)


class TestStagedReward:
    def test_stages_only_move_forward_and_clear_on_reset(self):
        env = small_env("+experiment=staged", "soil=soft")
        act, obs = hardpan.load_policy("scripted:dig").for_env(env), env.get_observations()
        reached = 0
        for _ in range(80):
            before = env.signals["stage"].clone()
            obs, _, done, _ = env.step(act(obs))
            act.reset(done)
            after = env.signals["stage"]
            assert (after[done] == 0).all()
            assert set((after - before)[~done].tolist()) <= {0, 1}
            for column, term in enumerate(env.terms.rewards):
                assert term.stage < 0 or (env.term_rewards[before != term.stage, column] == 0).all()
            reached = max(reached, len(after.unique()))
        assert reached >= 3

    def test_each_bonus_is_paid_once(self):
        env = small_env("+experiment=staged", "soil=soft")
        last, returns = first_episodes(env)
        assert (last["stage"] == 3).mean() > 0.9
        assert returns["stage_bonus"] == pytest.approx(np.cumsum([0, 0.2, 0.5, 0.5])[last["stage"]])

    def test_a_gate_needs_all_predicates_of_one_alternative(self):
        env = small_env("+experiment=staged", "soil=soft", "task.starts.partial_share=0")
        last, _ = first_episodes(env, "scripted:scrape")
        never_held_enough = last["cut_volume"] < 0.35 * 0.6
        assert never_held_enough.any() and (last["edge"][:, 0] < 3.7).all()
        assert (last["stage"][never_held_enough] == 1).all()

    @pytest.mark.parametrize(
        ("stages", "words"),
        [
            ("[]", ["stages"]),
            ("[{name: a, rewards: {}, bonsu: 1}]", ["bonsu"]),
            ("[{name: a, rewards: {}, gate: {fill_abve: 1}}]", ["fill_abve", "fill_above"]),
            ("[{name: a, rewards: {}}, {name: b, rewards: {}}]", ["'a' needs a gate"]),
            ("[{name: a, rewards: {}, gate: {fill_above: 1}, bonus: lots}]", ["bonus"]),
            ("[{name: a, rewards: {}, gate: {fill_above: 1}, bonus: true}]", ["bonus"]),
        ],
    )
    def test_a_malformed_machine_is_refused_at_load(self, tmp_path, stages, words):
        write_config(tmp_path, "experiment/mine.yaml", f"task:\n  staged_reward:\n    stages: {stages}\n")
        message = refusal(["+experiment=mine"], [tmp_path])
        assert all(word in message for word in words), message

    def test_the_schema_lists_exactly_the_predicates_that_exist(self):
        from hardpan.config.schema.task import PREDICATES
        from hardpan.task import predicates

        assert set(PREDICATES) == {name for name, value in vars(predicates).items() if hasattr(value, "input_types")}
