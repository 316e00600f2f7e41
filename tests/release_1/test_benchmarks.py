"""Results of release 1 stay comparable: the same hashes, and the same episodes behind them."""

import json
from pathlib import Path

import pytest

import hardpan
from tests.builders.hashes import benchmark_hashes

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "samples"
HASHES = json.loads((SAMPLES / "hashes.json").read_text())
EPISODES = json.loads((SAMPLES / "episodes.json").read_text())


def hashes(overrides):
    return benchmark_hashes(hardpan.load_config(["mode=benchmark", *overrides.split()]))


def sit(cli, arguments):
    cli.json("mode=benchmark", "contract=verify", "threads=1", "leaderboard=false", *arguments.split())
    (path,) = cli.output_root.rglob("benchmark_results_*.json")
    return json.loads(path.read_text())


@pytest.mark.parametrize("overrides", HASHES["contracts"])
def test_a_contract_keeps_its_hash(overrides):
    assert hashes(overrides)[0] == HASHES["contracts"][overrides]


@pytest.mark.parametrize("overrides", HASHES["cases"])
def test_the_cases_of_a_suite_keep_their_hashes(overrides):
    assert hashes(overrides)[1].items() >= HASHES["cases"][overrides].items()


@pytest.mark.parametrize("arguments", EPISODES)
def test_a_policy_plays_the_same_episodes_under_the_same_hashes(cli, arguments):
    result, pinned = sit(cli, arguments), EPISODES[arguments]
    task, episodes = f"task={result['contract']['task']}", result["episodes"]
    assert result["contract"]["hash"] == HASHES["contracts"][f"{task} contract=verify"]
    assert result["case"]["hash"] == HASHES["cases"][f"{task} suite={pinned['suite']}"][result["case"]["name"]]
    assert [episode["outcome"] for episode in episodes] == pinned["outcome"]
    # Another CPU's rounding can move the end of an episode by a step or two.
    assert [episode["steps"] for episode in episodes] == pytest.approx(pinned["steps"], abs=2)
    assert [episode["fill_ratio"] for episode in episodes] == pytest.approx(pinned["fill_ratio"], abs=0.02)
