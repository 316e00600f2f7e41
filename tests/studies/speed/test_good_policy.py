"""That the time to a good policy is judged by the real benchmark, and counts only training."""

import time
from types import SimpleNamespace

import pytest
import torch

import hardpan
from hardpan.learning.trainer import Trainer
from hardpan.studies.speed import good_policy
from hardpan.studies.speed.good_policy import SuccessCheck, experiment_config, policy_of, train_until_good

pytestmark = pytest.mark.slow


@pytest.fixture
def speed(tmp_path):
    return hardpan.load_config(["mode=speed", "smoke=true", "threads=1", f"output_root={tmp_path}"])


def scripted_check(*rates):
    remaining = iter(rates)
    return SimpleNamespace(success_rate=lambda policy: next(remaining))


def test_the_check_gives_the_benchmarks_success_rate(speed):
    check = SuccessCheck(policy_of(Trainer(experiment_config(speed, "field"))))
    policy = hardpan.load_policy("bundled:field")
    generator = torch.Generator().manual_seed(0)
    for weights in policy.network.parameters():  # so that some episodes fail
        weights += 0.06 * torch.randn(weights.shape, generator=generator)
    result = hardpan.evaluate(policy, hardpan.load_config(["mode=benchmark", "smoke=true", "threads=1"]))["default"]
    assert check.contract.name == result["contract"]["name"] == "field"
    assert 0 < check.success_rate(policy) == result["summary"]["success_rate"] < 1


def test_the_clock_stops_at_the_first_checkpoint_that_passes_and_skips_the_checks(speed, monkeypatch):
    clock, hours = time.perf_counter, []
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + 3600 * len(hours))

    def slow_check(policy):
        hours.append(policy.checkpoint.iteration)
        return [0.949, 0.95, 1.0][len(hours) - 1]

    cfg = experiment_config(speed, "hard_soil").updated({"max_iterations": 20})
    run = train_until_good(Trainer(cfg), SimpleNamespace(success_rate=slow_check))
    assert hours == [5, 10]
    assert (run["passed"], run["iterations"], run["samples"]) == (True, 10, 10 * 64 * cfg.agent.steps_per_env)
    assert 0 < run["seconds"] < 3600


def test_checking_leaves_training_as_it_would_be(speed):
    cfg = experiment_config(speed, "hard_soil").updated({"max_iterations": 7})
    checked = Trainer(cfg)
    train_until_good(checked, SuccessCheck(policy_of(checked)))
    plain = Trainer(cfg)
    for _ in range(7):
        plain.iterate()
    torch.testing.assert_close(
        checked.runner.alg.actor.state_dict(), plain.runner.alg.actor.state_dict(), rtol=0, atol=0
    )


def test_an_experiment_is_timed_as_shipped_but_for_the_recipe_keys_that_were_given():
    shipped, given = (
        experiment_config(hardpan.load_config(["mode=speed", *keys]), "field")
        for keys in ([], ["agent=default", "curriculum=linear", "num_envs=64"])
    )
    assert (shipped.agent.name, shipped.curriculum.step, shipped.num_envs) == ("annealed", 5, 2048)
    assert (given.agent.name, given.curriculum.name, given.num_envs) == ("default", "linear", 64)


@pytest.mark.parametrize(("rates", "median"), [((1.0, 1.0), 3 * 64 * 2), ((1.0, 0.9), None)])
def test_there_is_a_figure_only_if_every_seed_passes(speed, monkeypatch, rates, median):
    monkeypatch.setattr(SuccessCheck, "success_rate", staticmethod(scripted_check(*rates).success_rate))
    cfg = experiment_config(speed.updated({"agent.steps_per_env": 2}), "hard_soil")
    found = good_policy.time_to_good_policy(cfg, seeds=(4, 7))
    assert [(run["seed"], run["success_rate"]) for run in found["runs"]] == list(zip((4, 7), rates, strict=True))
    assert (found["samples"] and found["samples"]["median"]) == median
