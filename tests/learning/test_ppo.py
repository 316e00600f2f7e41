import copy

import pytest
import torch
from rsl_rl.algorithms import PPO

import hardpan
from hardpan.learning.ppo import build_runner
from hardpan.learning.trainer import Diverged, Trainer
from tests.builders.envs import small_config, small_env

pytestmark = pytest.mark.slow


def weights_of(runner):
    return torch.nn.utils.parameters_to_vector([*runner.alg.actor.parameters(), *runner.alg.critic.parameters()])


@pytest.mark.parametrize(
    "overrides",
    [(), ("agent.normalize_observations=true", "agent.minibatches=5", "threads=2"), ("agent=recurrent",)],
    ids=["default", "normalized", "recurrent"],
)
def test_both_algorithms_make_the_same_update_from_the_same_batch(overrides):
    runners, losses = [], []
    for algorithm in ("rsl_rl", "hardpan"):
        torch.manual_seed(0)
        runners.append(build_runner(small_env(*overrides, f"agent.algorithm={algorithm}")))
    stock, own = (runner.alg for runner in runners)
    assert type(stock) is PPO and type(own) is not PPO
    start, env = weights_of(runners[0]).clone(), runners[0].env

    with torch.inference_mode():
        observations = env.get_observations()
        for step in range(24):
            actions = []
            for algorithm in (stock, own):
                torch.manual_seed(step)
                actions.append(algorithm.act(observations))
            torch.testing.assert_close(*actions)
            observations, *outcome = env.step(actions[0])
            assert not outcome[2]["time_outs"].any()  # which the two bootstrap differently
            for algorithm in (stock, own):
                algorithm.process_env_step(observations, *outcome)
        for algorithm in (stock, own):
            algorithm.compute_returns(observations)
    assert stock.storage.dones.any()
    torch.testing.assert_close(own.storage.advantages, stock.storage.advantages, atol=1e-4, rtol=0)

    for algorithm in (stock, own):
        torch.manual_seed(1)
        losses.append(algorithm.update()[0])
    assert losses[1] == pytest.approx(losses[0], abs=1e-4)
    assert own.learning_rate == stock.learning_rate
    stock_step, own_step = (weights_of(runner) - start for runner in runners)
    assert (own_step - stock_step).norm() < 1e-3 * stock_step.norm()
    assert own.actor.state_dict().keys() == stock.actor.state_dict().keys()


def test_rsl_rls_own_ppo_trains_resumes_exactly_and_exports(cli):
    small = ("agent=rsl_rl", "num_envs=16", "task.starts.count=64", "contract.num_envs=2", "logger=none", "threads=1")
    whole, half = (cli.json(*small, "device=cpu", f"max_iterations={count}")["run_id"] for count in (2, 1))
    cli.json(f"resume={half}", "max_iterations=2")
    first, second = (hardpan.load_policy(f"{run}@2", cli.output_root, cli.ledger_dir) for run in (whole, half))
    assert second.config.agent.algorithm == "rsl_rl"
    torch.testing.assert_close(first.checkpoint.actor, second.checkpoint.actor, atol=0, rtol=0)
    cli.json("mode=export", f"policy={half}")
    assert list(cli.output_root.rglob("policy.onnx"))


@pytest.mark.parametrize("agent", ["default", "recurrent", "rsl_rl"])
def test_a_time_out_is_bootstrapped_from_the_terminal_observation_except_by_rsl_rl(agent):
    env = small_env(f"agent={agent}", "task.episode_seconds=0.15", "task.starts.partial_share=0")
    algorithm, before = build_runner(env).alg, env.get_observations()
    with torch.inference_mode():
        obs, reward, done, extras = env.step(algorithm.act(before))
        algorithm.process_env_step(obs, reward, done, extras)
        terminal, stale = (reward + 0.99 * algorithm.critic(seen)[:, 0] for seen in (extras["final_obs"], before))
    assert extras["time_outs"].all()
    assert torch.allclose(algorithm.storage.rewards[0, :, 0], stale if agent == "rsl_rl" else terminal, atol=1e-6)
    assert not torch.allclose(terminal, stale, atol=1e-4)


def test_the_discount_keeps_its_horizon_in_seconds():
    slow, fast = (build_runner(small_env(f"sim.decimation={decimation}")).alg for decimation in (6, 2))
    assert (fast.gamma**3, fast.lam**3) == pytest.approx((slow.gamma, slow.lam))


@pytest.mark.parametrize("agent", ["default", "recurrent", "rsl_rl"])
def test_a_linear_schedule_falls_with_the_budget_and_resumes_exactly(agent):
    cfg = small_config(f"agent={agent}", "agent.schedule=linear", "agent.learning_rate=0.004", "max_iterations=4")
    whole, resumed, rates = Trainer(cfg), Trainer(cfg), []
    for iteration in range(4):
        saved = copy.deepcopy(whole.checkpoint("run")) if iteration == 3 else None
        rates.append(whole.iterate()["Optimizer/learning_rate"])
        assert whole.runner.alg.optimizer.param_groups[0]["lr"] == rates[-1]
    assert rates == pytest.approx([0.004, 0.003, 0.002, 0.001])
    resumed.resume(saved)
    resumed.iterate()
    assert torch.equal(weights_of(resumed.runner), weights_of(whole.runner))


def test_a_linear_schedule_follows_the_clock_when_minutes_run_out_first():
    trainer = Trainer(small_config("agent.schedule=linear", "agent.learning_rate=0.004", "max_minutes=2"))
    trainer.progress.seconds = 90
    assert trainer.iterate()["Optimizer/learning_rate"] == pytest.approx(0.001)


def test_the_field_recipe_gives_way_to_another_agent_or_curriculum():
    chosen = ["agent=recurrent", "curriculum=fixed"]
    field, plain = hardpan.load_config(["+experiment=field", *chosen]), hardpan.load_config(chosen)
    assert (field.agent, field.curriculum) == (plain.agent, plain.curriculum)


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
