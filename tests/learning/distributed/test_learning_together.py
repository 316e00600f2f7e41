"""Two ranks in one process group: this process, and one more."""

import subprocess
import sys

import pytest
import torch

from hardpan.config.files import checkout_root
from hardpan.learning.trainer import Trainer
from tests.builders.ranks import AGENTS, on_every_rank, one_batch

pytestmark = pytest.mark.slow

TWO_GPUS = [pytest.mark.cuda, pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two NVIDIA GPUs")]
LEARNER = ("weights", "buffers", "moments", "learning_rate", "level")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=TWO_GPUS)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def found(device, tmp_path_factory):
    store = tmp_path_factory.mktemp("ranks") / "store"
    with subprocess.Popen([sys.executable, "-m", "tests.builders.ranks", store, device], cwd=checkout_root()) as other:
        try:
            return on_every_rank(store, 0, device)
        finally:
            other.kill()


def assert_same_learner(first, second):
    torch.testing.assert_close(*({key: own[key] for key in LEARNER} for own in (first, second)), atol=0, rtol=0)


@pytest.mark.parametrize("run", [*AGENTS, "learning"])
def test_the_ranks_keep_identical_weights_normalisers_learning_rate_and_level(found, run):
    assert_same_learner(found[0][run], found[1][run])


@pytest.mark.parametrize("agent", AGENTS)
def test_two_processes_match_one_on_the_same_batch(found, device, agent):
    two, one = found[0][agent], one_batch(agent, device=device)
    assert torch.equal(two["start"], one["start"])
    assert (two["weights"] - one["weights"]).norm() < 1e-3 * (one["weights"] - one["start"]).norm()
    assert (two["moments"] - one["moments"]).norm() < 1e-3 * one["moments"].norm()
    assert one["buffers"]
    torch.testing.assert_close(two["buffers"], one["buffers"], atol=1e-4, rtol=1e-4)
    assert two["learning_rate"] == pytest.approx(one["learning_rate"])

    untimed = [{name: value for name, value in own["scalars"].items() if "second" not in name} for own in (two, one)]
    assert untimed[0] == pytest.approx(untimed[1], rel=1e-3, abs=1e-5)
    assert untimed[0]["Progress/samples"] == 32 * 24 and untimed[0]["Episode Count/total"] > 0


def test_two_processes_learn_to_finish_scoops(found):
    rows = found[0]["learning"]["rows"]
    first, last = (1 - row["Episode Termination/last_total_negative"] for row in (rows[0], rows[-1]))
    assert first < 0.1 and last > 0.5
    assert rows[-1]["Curriculum/level"] > 20
    assert rows == found[1]["learning"]["rows"]


def test_each_rank_has_its_own_noise_and_resumes_exactly(found):
    assert not torch.equal(*(own["resumed"]["noise"] for own in found))
    for own in found:
        assert_same_learner(own["resumed"]["again"], own["resumed"]["whole"])


def test_all_ranks_undo_an_update_that_one_has_spoilt(found):
    assert all(own["diverging"] and torch.equal(*own["diverging"]) for own in found)


def test_one_process_takes_over_the_envs_and_memories_of_two(found):
    trainer = Trainer(found[0]["resumed"]["cfg"])
    trainer.resume(found[0]["resumed"]["checkpoint"])
    observations, memories = zip(*(own["resumed"]["at_the_checkpoint"] for own in found), strict=True)
    assert [len(part) for part in observations] == [8, 9]
    assert torch.equal(trainer.env.get_observations()["policy"], torch.cat([part.cpu() for part in observations]))
    assert torch.equal(trainer.runner.alg.actor.get_hidden_state(), torch.cat([part.cpu() for part in memories], dim=1))
