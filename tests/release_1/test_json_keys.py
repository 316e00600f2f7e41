"""The keys that release 1 prints with `json=true` and writes in a result. Later releases may add to them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.builders.cli import Cli

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "samples"
PINNED = json.loads((SAMPLES / "json_keys.json").read_text())
TINY = "smoke=true threads=1 max_iterations=1"
VERIFY = "contract=verify threads=1"
AUDIT = "policy=bundled:fee_excavation task.starts.count=128 threads=1"
COMMANDS = {
    "dry_run": "+experiment=hard_soil dry_run=true",
    "sweep": f"-m seed=0,1 sweep=pair {TINY}",
    "slurm_dry_run": "-m seed=0,1 cluster=slurm sweep=pair dry_run=true",
    "compare": f"mode=compare policies=[scripted:scrape,scripted:dig] {VERIFY}",
    "diagnose": "mode=diagnose results={batch}",
    "play": "mode=play policy=scripted:dig viewer=none threads=1",
    "videos": "mode=videos batch={batch} episodes=1 variants=false width=320 fps=1 workers=1 threads=1",
    "leaderboard": "mode=leaderboard",
    "archive": "mode=archive batch={visitor} keep=true",
    "export": "mode=export policy=bundled:fee_excavation output_dir={folder}/exported",
    "status": "mode=status runs=[{run}]",
    "curves": "mode=curves runs=[{run}] min_episodes=1",
    "note": "mode=note runs=[{run}] text=Fine",
    "bank_collect": f"mode=bank action=collect policy=scripted:dig bank={{folder}}/dug.npz {VERIFY}",
    "bank_verify": "mode=bank action=verify bank={folder}/stored.npz threads=1",
    "bank_study": "mode=bank action=study policy=scripted:dig smoke=true num_envs=16 threads=1",
    "workspace": "mode=workspace policy=scripted:dig soil=soft workspace.max_scoops=1 threads=1",
    "readiness": f"mode=readiness episodes=1 show=[] {AUDIT}",
    "reward_audit": f"mode=reward_audit episodes=4 {AUDIT}",
    "speed": "mode=speed parts=[steps] env_counts=[16] repeats=1 seconds=0.01 cold_start=false threads=1",
}


def paths(part, prefix=""):
    """Every key as a dotted path. `[]` stands for any item of a list."""
    if isinstance(part, list):
        return {path for item in part for path in paths(item, f"{prefix}[]")}
    found = set()
    for key, value in part.items() if isinstance(part, dict) else ():
        path = f"{prefix}.{key}" if prefix else key
        found |= {path} | paths(value, path)
    return found


class Project:
    """One run and one batch, for all modes. The run is small but no smoke run, which the ledger would not take."""

    def __init__(self, folder):
        self.folder, self.cli, self.batch = folder, Cli(folder), folder / "outputs" / "fee_benchmarks" / "batch"
        self.train = self.cli.json(
            "max_iterations=4", "num_envs=64", "logger=none", "task.starts.count=256", *VERIFY.split()
        )
        self.promotion_refused = self.cli("mode=promote", f"policy={self.train['run_id']}", "json=true").json
        self.benchmark = self.cli.json(
            "mode=benchmark", "policy=bundled:fee_excavation", f"batch={self.batch}", *VERIFY.split()
        )
        self.result = json.loads(next(self.batch.rglob("benchmark_results_*.json")).read_text())
        self.visitor = shutil.copytree(self.batch, folder / "elsewhere" / "visitor")
        shutil.copy(SAMPLES.parents[1] / "samples" / "terrain_bank_v1.npz", folder / "stored.npz")

    @property
    def promotion_dry_run(self):
        """Only a run that has played for long is judged, so its metrics are made to say so."""
        metrics, policy = Path(self.train["run_dir"]) / "metrics.jsonl", f"policy={self.train['run_id']}"
        metrics.write_text(re.sub(r'(episodes_at_top_level": ?)[\d.]+', r"\g<1>1000000", metrics.read_text()))
        self.cli.json("mode=benchmark", policy, "leaderboard=false")
        return self.cli.json("mode=promote", policy, "dry_run=true")

    def document(self, name):
        if name not in COMMANDS:
            return getattr(self, name)
        words = (word.format(run=self.train["run_id"], **vars(self)) for word in COMMANDS[name].split())
        return self.cli.json(*words)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize("name", ["train", "benchmark", "result", *COMMANDS, "promotion_refused", "promotion_dry_run"])
def test_a_document_keeps_its_keys(project, name):
    assert set(PINNED[name]) - paths(project.document(name)) == set()
