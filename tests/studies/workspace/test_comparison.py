import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from hardpan.config import load_config
from hardpan.studies.workspace import job
from hardpan.studies.workspace.comparison import compare_on_a_job
from tests.builders.page_examples import run_examples

BOTH = "mode=workspace", "policies=[scripted:dig,scripted:scrape]"
RMSE = {"scripted:dig": [0.02, 0.06, 0.04, 0.08, 0.03], "scripted:scrape": [0.011, 0.049, 0.03, 0.072, 0.018]}


class Killed(BaseException):
    pass


class MadeUpJobs:
    """Stands in for the digging, and dies in job number `dies_in`."""

    def __init__(self, root, dies_in=None):
        self.root, self.dies_in, self.dug = root, dies_in, []

    def compare(self, *words):
        cfg = load_config([*words, f"output_root={self.root}"])
        return compare_on_a_job(cfg, cfg.options, self.dig)

    def dig(self, cfg, options):
        if len(self.dug) + 1 == self.dies_in:
            raise Killed
        self.dug.append((cfg.seed, options.policy, options.workspace.finish_policy))
        (folder := self.root / "workspaces" / cfg.label).mkdir(parents=True, exist_ok=True)
        (folder / "report.md").touch()
        rmse = RMSE[options.policy][cfg.seed]
        same = dict.fromkeys(("met_share", "remaining_m3", "overdig_m3", "hours", "m3_per_hour"), 0.5)
        counts = {"scoops": 3, "failed_scoops": 0, "energy_j_per_m3": None if cfg.seed else 1e5}
        places = {"workspace": folder, "report": folder / "report.md", "stopped": "<b>|"}
        return {"accepted": rmse <= 0.05, "rmse_m": rmse} | same | counts | places


def test_differences_are_paired_by_seed(tmp_path):
    result = MadeUpJobs(tmp_path).compare(*BOTH)
    first, second = result["policies"]
    assert (result["seeds"], first["jobs_accepted"], second["jobs_accepted"]) == ([0, 1, 2, 3, 4], 3, 4)
    spread = {"mean": 0.046, "std": np.std(RMSE["scripted:dig"], ddof=1), "min": 0.02, "max": 0.08}
    assert first["figures"]["rmse_m"] == pytest.approx(spread)
    changes = {change["metric"]: change for change in second["differences"]}
    paired = ttest_rel(RMSE["scripted:scrape"], RMSE["scripted:dig"]).confidence_interval()
    assert changes["rmse_m"]["interval"] == pytest.approx(list(paired))
    readings = [changes[key]["reading"] for key in ("rmse_m", "accepted", "hours", "energy_j_per_m3")]
    assert readings == ["better", "within noise", "within noise", "too few to tell"]
    assert json.loads(result["file"].read_text())["policies"] == result["policies"]
    page = result["report"].read_text()
    assert "| Accepted | scripted:dig | 3 of 5 |" in page
    assert "<b>" not in page


def test_finishing_policies_are_compared_behind_one_bulk_policy(tmp_path):
    jobs = MadeUpJobs(tmp_path)
    words = "policy=scripted:dig", "finish_policies=[null,scripted:scrape]", "seed=3", "seeds=1"
    result = jobs.compare("mode=workspace", *words)
    assert jobs.dug == [(3, "scripted:dig", None), (3, "scripted:dig", "scripted:scrape")]
    assert [policy["name"] for policy in result["policies"]] == ["scripted:dig", "scripted:dig + scripted:scrape"]


def test_after_a_kill_only_the_same_command_keeps_the_finished_jobs_that_are_still_there(tmp_path):
    with pytest.raises(Killed):
        MadeUpJobs(tmp_path, dies_in=4).compare(*BOTH, "seeds=2")
    other, again, once_more = (MadeUpJobs(tmp_path) for _ in range(3))
    other.compare(*BOTH, "seeds=2", "soil=soft")
    shutil.rmtree(next(tmp_path.glob("workspaces/s0_p2_*")))
    resumed = again.compare(*BOTH, "seeds=2", "threads=1")
    assert again.dug == [(0, "scripted:scrape", None), (1, "scripted:scrape", None)]
    assert once_more.compare(*BOTH, "seeds=2")["policies"] == resumed["policies"]
    assert len(other.dug) == len(once_more.dug) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("policies=[scripted:dig,scripted:digg]", "Did you mean 'dig'"),
        ("policies=[bundled:fee_excavation,bundled:field]", "with machine=NAME sensors=NAME soil_model=NAME"),
        ("policy=scripted:dig finish_policies=[null,bundled:grading]", "would not dig the same job"),
        ("policies=[scripted:dig]", "at least 2"),
        ("policies=[a,b] policy=c", "either policy or policies"),
        ("policies=[a,b] finish_policies=[a,b,c]", "equally long"),
        ("policy=a finish_policies=[a,b] workspace.finish_policy=c", "either workspace.finish_policy or"),
        ("finish_policies=[a,b]", "needs policy="),
        ("resume=x seeds=2", "type its command again"),
        ("policy=scripted:dig seeds=2 workspace.design.width=1", "narrower than the bucket"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused_before_anything_is_written(cli, words, message):
    assert message in cli.refusal("mode=workspace", *words.split())
    assert not cli.output_root.exists()


def test_a_dry_run_shows_the_job_of_the_policies_own_machine(cli):
    compared = cli.json("mode=workspace", "policies=[bundled:field,bundled:field]", "dry_run=true")
    assert compared["design_m3"] == cli.json("mode=workspace", "policy=bundled:field", "dry_run=true")["design_m3"]
    assert not list(cli.output_root.glob("workspaces/*"))


@pytest.mark.slow
def test_each_job_is_the_ordinary_workspace_of_its_seed_and_one_that_was_killed_goes_on(cli, monkeypatch):
    short, write = ("soil=soft", "workspace.max_scoops=1", "threads=1"), job.write_workspace_report
    calls = iter([write, None])
    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(job, "write_workspace_report", lambda *given: (next(calls) or kill)(*given))
        cli(*BOTH, "seed=1", "seeds=1", *short)
    result = cli.json(*BOTH, "seed=1", "seeds=1", *short)
    assert len(list(cli.output_root.glob("workspaces/*/workspace.json"))) == 2

    swept = cli("-m", "mode=workspace", "policy=scripted:scrape", "seed=0,1", *short, "json=true")
    other_seed, same_seed = (Path(run["final_surface"]).read_bytes() for run in swept.json["runs"])
    assert other_seed != Path(result["jobs"][1]["final_surface"]).read_bytes() == same_seed
    (row,) = (line.split() for line in swept.err.splitlines() if line.startswith("seed=1"))
    assert row[1:4] == ["no", f"{result['jobs'][1]['met_share']:.1%}", f"{100 * result['jobs'][1]['rmse_m']:.1f}"]


def kill(*_):
    raise Killed


@pytest.mark.slow
def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("job-report.md", lambda words: [*words, "threads=1"])
    assert len(list(tmp_path.glob("outputs/workspaces/*/timelapse.gif"))) == 5
    assert len(list(tmp_path.glob("outputs/workspaces/*/comparison.md"))) == 1
