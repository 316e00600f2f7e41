"""Files that release 1 wrote stay as they are, and stay usable. A new format gets a new sample beside them."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import hardpan

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "samples"
CHECKSUMS = json.loads((SAMPLES / "checksums.json").read_text())
RUN = "smoke-s0-261225-1609-356e"


@pytest.fixture
def run(cli):
    return shutil.copytree(SAMPLES / "runs" / RUN, cli.output_root / "runs" / RUN)


@pytest.mark.parametrize("name", CHECKSUMS["samples"])
def test_a_sample_is_never_written_again(name):
    assert hashlib.sha256((SAMPLES.parents[1] / name).read_bytes()).hexdigest() == CHECKSUMS["samples"][name]


@pytest.mark.parametrize("name", CHECKSUMS["bundled"])
def test_a_bundled_policy_is_never_written_again(name):
    assert hardpan.load_policy(f"bundled:{name}").describe()["sha256"] == CHECKSUMS["bundled"][name]


def test_an_old_run_resumes(cli, run):
    before = (run / "metrics.jsonl").read_text()
    resumed = cli.json(f"resume={RUN}", "max_iterations=3")
    assert (resumed["run_id"], resumed["samples"]) == (RUN, 3 * 8 * 24)
    assert Path(resumed["checkpoint"]) == run / "model_3.pt"
    after = (run / "metrics.jsonl").read_text()
    assert after.startswith(before) and len(after.splitlines()) == 3


def test_an_old_run_is_benchmarked(cli, run):
    cli.json("mode=benchmark", f"policy={RUN}", "contract=verify", "threads=1", "leaderboard=false")
    (path,) = cli.output_root.rglob("benchmark_results_default.json")
    result = json.loads(path.read_text())
    assert (result["policy"]["run_id"], result["policy"]["iteration"], len(result["episodes"])) == (RUN, 2, 16)


def test_an_old_run_is_shown_with_its_state(cli, run):
    (shown,) = cli.json("mode=status", f"runs=[{RUN}]")["runs"]
    assert (shown["run_id"], shown["state"], shown["iteration"]) == (RUN, "COMPLETED", 2)


def test_the_metrics_of_an_old_run_are_read(cli, run):
    assert RUN in json.dumps(cli.json("mode=curves", f"runs=[{RUN}]", "min_episodes=1"))
