"""Endings and faults that the test Slurm cannot be made to show. Its commands are answered from a script here."""

import importlib
import shutil
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from hydra.core.plugins import Plugins

from hardpan.cli.search import waiting
from hardpan.evaluation.results import read_header
from hardpan.runs.folder import Run, list_runs
from hardpan.runs.info import BenchmarkFailure, now
from hardpan.runs.jobs import array, remote
from hardpan.runs.jobs.submissions import SubmittedPoint, read_submission
from tests.builders.cluster import ONE_CPU
from tests.builders.configs import write_config
from tests.builders.searches import OPTUNA, states_of

pytestmark = pytest.mark.slow

RESULT = Path(__file__).parents[2] / "samples" / "result_v1.json"
SEARCH = (*OPTUNA, *ONE_CPU, "seed=range(9999)", "logger=none")


class ScriptedSlurm:
    """`stories` has each job's states, one for each time that sacct is asked. Lower-case ones are COMPLETED too."""

    def __init__(self):
        self.stories, self.faults, self.jobs = [], {}, []

    def __call__(self, site, words, stdin=""):
        name = next(word for word in ("--test-only", "sbatch", "squeue", "sacct") if word in words)
        fault = self.faults[name].pop(0) if self.faults.get(name) else None
        text = getattr(self, name)(words) if name != "--test-only" and (not fault or "timed out" in fault) else ""
        return CompletedProcess(words, int(bool(fault)), "" if fault else text, fault or "")

    def sbatch(self, words):
        folder, number = Path(words[-1].removeprefix("--chdir=")), str(100 + len(self.jobs))
        submission = read_submission(folder).model_copy(update={"array_id": number})
        self.jobs += [SubmittedPoint(folder, submission, index) for index in range(len(submission.points))]
        return number

    def squeue(self, words):
        return "".join(f"{one.submission.array_id}_\n" for one in self.jobs if f"--name={one.job.name}" in words)

    def sacct(self, words):
        rows = []
        for one, story in zip(self.jobs, self.stories, strict=False):
            state = story.pop(0) if story[1:] else story[0]
            run = Run(one.folder.parents[2] / "runs" / str(one.point.run_id))
            if state in ("scored", "partly"):
                one.save_document({"results": [RESULT]})
            if state == "partly":
                failure = BenchmarkFailure(cause="one case broke", command="", cases=("hard",))
                run.edit(lambda _, failure=failure: {"benchmark_failure": failure})
            if state == "deleted":
                shutil.rmtree(run.path, ignore_errors=True)
            state = state if state.isupper() else "COMPLETED"
            rows.append(f"{one.job.job_id}|{one.job.name}|{state}|0:0|{now():%FT%T}|None|None|0|0|node\n")
        return "".join(rows)


@pytest.fixture
def slurm(monkeypatch):
    monkeypatch.setattr(remote, "run_on", slurm := ScriptedSlurm())
    monkeypatch.setattr(array, "snapshot_code", lambda *arguments: None)
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 0)
    return slurm


def test_a_point_without_a_whole_score_fails_its_trial_with_the_cause(cli, slurm, monkeypatch):
    monkeypatch.setattr(waiting, "GRACE", 0)
    slurm.stories = [["OUT_OF_MEMORY"], ["COMPLETED"], ["NODE_FAIL"], ["partly"], ["RUNNING", "scored"]]
    outcome = cli(*SEARCH, "hydra.sweeper.n_trials=5", "json=true")
    *failed, best = outcome.json["runs"]
    for row, cause in zip(failed, ["out of memory", "no results", "NODE_FAIL", "one case broke"], strict=True):
        assert cause in row["error"]
    assert states_of(cli) == [*["FAIL"] * 4, "COMPLETE"]
    assert (outcome.code, outcome.json["best_run"]) == (1, best["run_id"])
    assert outcome.json["best_value"] == read_header(RESULT)["summary"]["success_rate"]


def test_a_job_that_slurm_brings_back_and_results_that_show_late_are_waited_for(cli, slurm):
    slurm.stories = [["PREEMPTED", "PENDING", "NODE_FAIL", "REQUEUED", "scored"], ["COMPLETED", "COMPLETED", "scored"]]
    cli.json(*SEARCH, "hydra.sweeper.n_trials=2")
    assert (states_of(cli), len(slurm.jobs)) == (["COMPLETE"] * 2, 2)


def test_a_deleted_run_is_not_waited_for(cli, slurm):
    slurm.stories = [["RUNNING", "deleted"], ["scored"]]
    assert "has been deleted" in cli.refusal(*SEARCH, "hydra.sweeper.n_trials=2")
    assert states_of(cli) == ["FAIL", "COMPLETE"]


def test_passing_faults_neither_end_the_search_nor_submit_a_point_twice(cli, slurm):
    slurm.stories = [["scored"]] * 2
    slurm.faults = {
        "sacct": ["sacct: error: Connection refused"] * 3,
        "--test-only": [None, "allocation failure: Unable to contact slurm controller (connect failure)"],
        "sbatch": [None, "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"],
        "squeue": ["slurm_load_jobs error: Unable to contact slurm controller"],
    }
    outcome = cli(*SEARCH, "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=1")
    assert (outcome.code, outcome.err.count("Connection refused")) == (0, 1), outcome.err
    assert not any(slurm.faults.values())
    assert (states_of(cli), len(slurm.jobs), len(list_runs(cli.output_root))) == (["COMPLETE"] * 2, 2, 2)


@pytest.mark.parametrize("fault", ["Slurm accounting storage is disabled", "env: 'sacct': No such file or directory"])
def test_a_slurm_without_accounting_is_not_waited_for_and_no_job_is_lost(cli, slurm, fault):
    slurm.stories, slurm.faults = [["scored"]], {"sacct": [fault]}
    search = [*SEARCH, "hydra.sweeper.n_trials=1"]
    said = cli.refusal(*search)
    assert "needs Slurm's accounting" in said and fault in said
    assert cli.json(*search)["best_run"] and len(slurm.jobs) == 1


def test_a_first_submission_that_is_refused_ends_the_search_and_frees_its_name(cli, slurm):
    slurm.stories, slurm.faults = [["scored"]], {"--test-only": ["Unable to contact slurm controller"]}
    search = [*SEARCH, "hydra.sweeper.n_trials=1", "sweep=a"]
    assert "Unable to contact" in cli.refusal(*search)
    assert cli.json(*search, "num_envs=64")["best_run"]


SWEEPER = """
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class ReadsOne(Sweeper):
    seen = []

    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments):
        self.seen.append(self.launcher.launch([["seed=1"], ["seed=2"]], initial_job_idx=0)[0].return_value)
"""


def test_another_sweeper_waits_for_only_those_points_whose_value_it_reads(cli, slurm, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_config(tmp_path, "hydra_plugins/reads_one.py", SWEEPER))
    sweeper = importlib.import_module("hydra_plugins.reads_one").ReadsOne
    Plugins.instance().register(sweeper)
    write_config(tmp_path, "conf/hydra/sweeper/one.yaml", "_target_: hydra_plugins.reads_one.ReadsOne\n")
    slurm.stories = [["PENDING", "scored"], ["PENDING"]]
    cli.json("-m", "--config-dir", tmp_path / "conf", "hydra/sweeper=one", *ONE_CPU)
    assert sweeper.seen == [read_header(RESULT)["summary"]["success_rate"]]


def test_a_grid_returns_without_asking_after_its_jobs(cli, slurm):
    slurm.stories = [["PENDING", "scored"]]
    assert [row["job_id"] for row in cli.json("-m", "seed=0,1", *ONE_CPU)["runs"]] == ["100_0", "100_1"]
    assert slurm.stories == [["PENDING", "scored"]]
