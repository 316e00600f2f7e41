import numpy as np
import pytest
import torch

import hardpan
from hardpan.config.names import usual_kind
from hardpan.evaluation.rollout import roll_out, side_effects_undone
from hardpan.policies.scripted import Operator, Style
from hardpan.studies import audits
from hardpan.studies.readiness.audit import audit_readiness
from hardpan.studies.readiness.oracles import attempt_gains
from tests.builders.envs import SHARED_TURN, small_config
from tests.builders.recurrent import SHORT_EPISODES, recurrent_checkpoint

pytestmark = pytest.mark.slow

AUDIT = ("mode=readiness", "episodes=2", "show=[0,1]", "task.episode_seconds=18")
DIG = hardpan.load_policy("scripted:dig")
CUT_STEPS = 10  # 1.5 s


@pytest.fixture(scope="module", params=["task=fee_excavation", SHARED_TURN])
def audit(request):
    cfg = small_config(*AUDIT, request.param)
    return audit_readiness(cfg, cfg.options, DIG)


def replay(cfg, episode, step, cut_steps, hold_steps, limit, gains):
    """Without any snapshot: each env plays its episode from the reset, and the operator takes over at `step`."""
    env = hardpan.make_env(cfg.updated({"num_envs": len(step)}), level=100, held_out=True)
    observations = env.reset(streams=episode)
    act, operator = DIG.for_env(env), Operator(env, Style())
    ends, cut_before = {}, np.zeros(len(step))
    for now in range(env.max_episode_length):
        age = now - step
        cut_before[age == 0] = env.signals["cut_volume"][age == 0]
        motion = torch.where(torch.tensor(age < cut_steps)[:, None], operator.cut(), operator.lift())
        moving = (age < cut_steps) | (age >= cut_steps + hold_steps)
        scripted = operator.actions(motion) * torch.tensor(gains * moving[:, None])
        observations, _, done, _ = env.step(torch.where(torch.tensor(age < 0)[:, None], act(observations), scripted))
        for row in set(np.flatnonzero(done.numpy() | (age + 1 == limit))) - ends.keys():
            last = env.final_signals if done[row] else env.signals
            outcome = env.outcomes[last["outcome"][row]] if done[row] else ""
            cut = (float(last["cut_volume"][row]) - cut_before[row]) / cfg.machine.bucket.capacity
            ends[row] = outcome, age[row] + 1, float(last["fill_ratio"][row]), cut
    return [np.array(column) for column in zip(*(ends[row] for row in range(len(step))), strict=True)]


def test_the_labels_equal_those_from_replaying_every_attempt_from_the_reset(audit):
    steps, cfg = audit.tables.steps, audit.config
    lengths = audit.tables.episodes["steps"]
    gains = np.concatenate([attempt_gains(0, n, length, len(cfg.joints), 0.05) for n, length in enumerate(lengths)])
    row, entering, _ = np.indices(gains.shape[:3]).reshape(3, -1)
    cut_steps = CUT_STEPS * entering
    script = (cut_steps, 0, np.where(entering, CUT_STEPS, np.inf), gains.reshape(len(row), -1))
    outcomes, taken, _, cuts = replay(cfg, steps["episode"][row], steps["step"][row], *script)

    unharmed = np.array([not outcome or usual_kind(outcome) != "negative" for outcome in outcomes])
    succeeded = np.where(entering, unharmed & (cuts >= 0.02), np.isin(outcomes, ("desired_full", "desired_close")))
    y_ext, y_pre = succeeded.reshape(-1, 2, 2).all(axis=2).T
    y_ready = [y_ext[n:][steps["episode"][n:] == episode].all() for n, episode in enumerate(steps["episode"])]
    for label, replayed in {"y_pre": y_pre, "y_ext": y_ext, "y_ready": y_ready}.items():
        assert steps[label].tolist() == list(replayed)
        assert 0 < steps[label].mean() < 1
    assert audit.attempts["outcome"].tolist() == outcomes.tolist()
    assert audit.attempts["steps"].tolist() == taken.tolist()


def test_the_two_attempts_differ_slightly(audit):
    gains, fills = audit.attempts["gains"], audit.attempts["final_fill"].reshape(-1, 2)
    assert 0.04 < np.abs(gains - 1).max() <= 0.05
    assert 0 < np.median(np.abs(np.diff(fills))[fills[:, 0] < 0.9]) < 0.02


def test_the_interventions_equal_those_replayed_from_the_reset(audit):
    tried, steps = audit.tables.interventions, audit.tables.steps
    for episode, length in enumerate(audit.tables.episodes["steps"]):
        ready = steps["y_ready"][steps["episode"] == episode].argmax()
        possible = [ready + offset for offset in (-20, -10, 0, 10, 20) if 0 <= ready + offset < length]
        assert tried["step"][tried["episode"] == episode].tolist() == np.repeat(possible, 3).tolist()
    delays = (CUT_STEPS * (tried["intervention"] == name) for name in ("dig_more", "hold"))
    gains = np.ones((len(tried["step"]), len(audit.config.joints)), np.float32)
    outcomes, taken, fills, _ = replay(audit.config, tried["episode"], tried["step"], *delays, np.inf, gains)
    assert tried["outcome"].tolist() == outcomes.tolist()
    np.testing.assert_allclose(tried["seconds"], 0.15 * taken)
    np.testing.assert_allclose(tried["final_fill"], fills, atol=1e-4)


def test_the_audited_episodes_are_bit_for_bit_those_without_an_audit(audit):
    with side_effects_undone():
        plain = roll_out(hardpan.make_env(audit.config, level=100, held_out=True), DIG, 0, heights=True)
    for number, played in audit.shown.items():
        assert np.array_equal(played.terrain.heights, plain[number].terrain.heights)
        assert all(np.array_equal(played[name], values) for name, values in plain[number].channels.items())


def test_later_waves_bring_new_episodes_with_the_critics_values_and_their_own_rewards(tmp_path, monkeypatch):
    monkeypatch.setattr(audits, "_WAVE", 2)
    policy = hardpan.load_policy(recurrent_checkpoint(tmp_path))
    cfg = small_config("mode=readiness", "episodes=3", "show=2", *SHORT_EPISODES)
    audit = audit_readiness(cfg, cfg.options, policy)
    assert audit.tables.episodes["episode"].tolist() == [0, 1, 2]

    env = hardpan.make_env(audit.config, level=100, held_out=True)
    observations, act, critic = env.reset(episodes=1), policy.for_env(env), policy.critic()
    steps = audit.tables.steps
    for row in np.flatnonzero(steps["episode"] == 2):
        assert steps["value"][row] == pytest.approx(float(critic(observations)[0]), abs=1e-5)
        observations, rewards, done, _ = env.step(act(observations))
        assert steps["reward"][row] == pytest.approx(float(rewards[0]), abs=1e-5)
    assert done[0]
