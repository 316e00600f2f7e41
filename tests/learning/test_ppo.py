import contextlib
import io

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from hardpan.learning.ppo import build_runner, runner_config
from hardpan.learning.trainer import Diverged, Trainer
from tests.builders.envs import small_config, small_env


def weights_of(runner):
    return torch.nn.utils.parameters_to_vector([*runner.alg.actor.parameters(), *runner.alg.critic.parameters()])


@pytest.mark.parametrize("overrides", [(), ("agent.normalize_observations=true", "agent.minibatches=5", "threads=2")])
def test_the_fast_path_learns_what_stock_ppo_learns(overrides):
    env = small_env(*overrides)
    config = runner_config(env.cfg.agent, env.time_scale)
    config["algorithm"]["class_name"] = "PPO"
    with contextlib.redirect_stdout(io.StringIO()):
        torch.manual_seed(0)
        stock = OnPolicyRunner(env, config)
    torch.manual_seed(0)
    fast = build_runner(small_env(*overrides))
    start = weights_of(fast).clone()
    for runner in (stock, fast):
        torch.manual_seed(1)
        runner.learn(1)
    assert torch.allclose(fast.alg.storage.returns, stock.alg.storage.returns, atol=1e-4)
    assert fast.alg.learning_rate == stock.alg.learning_rate
    assert (weights_of(fast) - weights_of(stock)).norm() < 1e-2 * (weights_of(fast) - start).norm()
    assert fast.alg.actor.state_dict().keys() == stock.alg.actor.state_dict().keys()


@pytest.mark.parametrize("agent", ["default", "recurrent"])
def test_a_time_out_is_bootstrapped_from_the_terminal_observation(agent):
    env = small_env(f"agent={agent}", "task.episode_seconds=0.15", "task.starts.partial_share=0")
    algorithm, before = build_runner(env).alg, env.get_observations()
    with torch.inference_mode():
        obs, reward, done, extras = env.step(algorithm.act(before))
        algorithm.process_env_step(obs, reward, done, extras)
        terminal, stale = (reward + 0.99 * algorithm.critic(seen)[:, 0] for seen in (extras["final_obs"], before))
    assert extras["time_outs"].all()
    assert torch.allclose(algorithm.storage.rewards[0, :, 0], terminal, atol=1e-6)
    assert not torch.allclose(terminal, stale, atol=1e-4)


def test_the_discount_keeps_its_horizon_in_seconds():
    slow, fast = (build_runner(small_env(f"sim.decimation={decimation}")).alg for decimation in (6, 2))
    assert (fast.gamma**3, fast.lam**3) == pytest.approx((slow.gamma, slow.lam))


def test_a_stray_world_size_is_ignored(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert Trainer(small_config()).iterate()["Progress/samples"] == 32 * 24


def test_two_threads_learn_the_same_weights_as_one():
    learned = []
    for threads in (1, 2):
        trainer = Trainer(small_config("num_envs=256", f"threads={threads}"))
        trainer.iterate()
        learned.append(weights_of(trainer.runner))
    assert torch.equal(*learned)


def test_a_diverged_update_is_undone():
    trainer = Trainer(small_config())
    trainer.iterate()
    good = weights_of(trainer.runner).clone()
    trainer.runner.alg.entropy_coef = float("nan")
    with pytest.raises(Diverged, match="iteration 2"):
        trainer.iterate()
    assert torch.equal(weights_of(trainer.runner), good)


@pytest.mark.parametrize("experiment", ["hard_soil", "staged"])
def test_a_short_seeded_run_learns_to_finish_scoops(experiment):
    trainer = Trainer(small_config(f"+experiment={experiment}", "num_envs=512", "task.starts.count=1000"))
    rows = [trainer.iterate() for _ in range(45)]
    first, last = (1 - row["Episode Termination/last_total_negative"] for row in (rows[0], rows[-1]))
    assert first < 0.1 and last > 0.5
    assert rows[-1]["Curriculum/level"] > 20
    assert rows[-1]["Episode Termination/last_full"] + rows[-1]["Episode Termination/last_close"] > 0.4
