"""mode=benchmark, mode=compare and mode=diagnose, from the command line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hardpan.config.names import TURN_TASK
from hardpan.evaluation import rollout
from hardpan.evaluation.results import read_header, read_result
from tests.builders.checkpoints import untrained_run
from tests.builders.page_examples import run_examples

pytestmark = pytest.mark.slow

TINY = ("contract.num_envs=4", "task.starts.count=64")
IDLE = ("mode=benchmark", "policy=scripted:idle", *TINY)
TWO_CASES = ("suite=hard_soil", "cases=[asphalt_like,default_hard_soil_mix]")


def names(paths):
    return [Path(path).name for path in paths]


def test_a_benchmark_prints_a_table_and_writes_results_a_report_and_pages(cli):
    outcome = cli("mode=benchmark", "policy=scripted:dig", *TWO_CASES, *TINY, "json=true")
    batch = Path(outcome.json["batch_dir"])
    assert batch.parent == cli.output_root / "fee_benchmarks"
    assert names(outcome.json["results"]) == [
        "benchmark_results_default_hard_soil_mix.json",
        "benchmark_results_asphalt_like.json",
    ]
    assert [read_result(Path(path))["out_of_distribution"] for path in outcome.json["results"]] == [False, True]
    report = (batch / "report.md").read_text()
    assert all(word in outcome.err for word in ("asphalt_like †", "demand", "applied", "Can cut"))
    assert all(word in report for word in ("asphalt_like †", "Demanded torque", "Applied torque", "Sustainable depth"))
    assert "### Diagnosis: asphalt_like †" in report
    assert (batch / re.search(r"!\[.*\]\((.*)\)", report)[1]).read_bytes().startswith(b"\x89PNG")
    assert "scripted:dig" in (batch.parent / "fee_category_leaderboard_latest.html").read_text()
    assert (batch / "fee_category_leaderboard.html").is_file()


def test_a_failed_case_loses_no_other_and_a_rerun_plays_only_what_is_missing(cli, tmp_path, monkeypatch):
    real, played = rollout.run_case, []

    def fails_once_on_the_mix(scenario, *rest):
        played.append(scenario.case["name"])
        os.write(1, b"engine noise\n")
        if played == ["default_hard_soil_mix"]:
            raise RuntimeError("out of memory")
        return real(scenario, *rest)

    monkeypatch.setattr(rollout, "run_case", fails_once_on_the_mix)
    command = (*IDLE, *TWO_CASES, f"batch={tmp_path / 'my batch'}")
    failed = cli(*command, "json=true")
    assert (failed.code, names(failed.json["results"])) == (1, ["benchmark_results_asphalt_like.json"])
    assert "1 of 2 cases failed; default_hard_soil_mix: RuntimeError: out of memory" in failed.err
    log = (tmp_path / "my batch" / "engine.log").read_text()
    assert "Traceback" in log and "engine noise" in log and "Traceback" not in failed.err

    assert len(cli.json(*command)["results"]) == 2
    assert played == ["default_hard_soil_mix", "asphalt_like", "default_hard_soil_mix"]


def test_a_batch_keeps_other_policies_and_contracts_and_replaces_only_a_damaged_file(cli):
    batch = cli.output_root / "fee_benchmarks" / "shared"
    into = (f"batch={batch}", "leaderboard=false")
    (first,) = cli.json(*IDLE, *into)["results"]
    Path(first).write_text("{")
    assert cli.json(*IDLE, *into)["results"] == [first]
    others = [
        *cli.json(*IDLE, *into, "contract.seed=1")["results"],
        *cli.json(*IDLE, *into, "label=<b>|../x")["results"],
    ]
    assert names(others) == ["benchmark_results_default__scripted_idle.json", "benchmark_results_default__b_x.json"]
    assert read_header(Path(first))["contract"]["seed"] == 0
    assert "## &lt;b&gt;\\|../x under the contract" in (batch / "report.md").read_text()
    assert not (batch.parent / "fee_category_leaderboard_latest.html").exists()


def test_two_scripted_policies_under_one_label_are_not_taken_for_each_other(cli, tmp_path):
    shared = (*TINY, "label=baseline", f"batch={tmp_path / 'batch'}")
    paths = [cli.json("mode=benchmark", f"policy=scripted:{name}", *shared)["results"][0] for name in ("idle", "dig")]
    assert [read_header(Path(path))["policy"]["reference"] for path in paths] == ["scripted:idle", "scripted:dig"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_under_the_log_is_named(cli, tmp_path):
    (tmp_path / "engine.log").symlink_to("/dev/full")
    assert f"Cannot write in {tmp_path}: No space left" in cli.refusal(*IDLE, f"batch={tmp_path}")


def test_a_users_own_suite_and_rubric_are_found(cli, tmp_path, monkeypatch):
    (tmp_path / "conf" / "suite").mkdir(parents=True)
    (tmp_path / "conf" / "suite" / "site.yaml").write_text(
        "defaults: [default, /soil@cases.clay.soil: soft, /terrain@cases.clay.terrain: flat, _self_]\n"
        "name: site\ncases:\n  clay: {partial_share: 1, soil: {cohesion: 25000}, terrain: {target_depth: 0.1}}\n"
    )
    (tmp_path / "site_rubrics.py").write_text(
        "from hardpan.evaluation import Rubric, Stage\n"
        "WET = Rubric('wet', [Stage('in', 'once', lambda played: played['ever_in_soil'])])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    arguments = ("--config-dir", tmp_path / "conf", "suite=site", "cases=[clay]", "rubric=site_rubrics:WET")
    result = read_result(Path(cli.json(*IDLE, *arguments)["results"][0]))
    assert (result["case"]["headline"], result["rubric"]["name"]) == ("in_soil_dwell_5cm", "wet")
    assert {(entry["soil"]["cohesion"], entry["partial_state"]) for entry in result["episodes"]} == {(25000, True)}


def test_a_checkpoint_that_is_damaged_or_does_not_fit_is_refused_before_anything_is_written(cli, tmp_path):
    checkpoint = untrained_run(tmp_path, [1]).checkpoint_path(1)
    assert "does not fit the task" in cli.refusal("mode=benchmark", f"policy={checkpoint}", f"task={TURN_TASK}")
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    assert "model_1.pt is truncated, damaged" in cli.refusal("mode=benchmark", f"policy={checkpoint}")
    assert not (cli.output_root / "fee_benchmarks").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mode=benchmark"], "needs policy="),
        (["mode=benchmark", "policy=scripted:digg"], "Did you mean 'dig'"),
        (["mode=benchmark", "policy=scripted:dig", "soil=soft"], "Add suite=single"),
        (["mode=benchmark", "policy=scripted:dig", "seed=3"], "does not use 'seed'"),
        (["mode=benchmark", "policy=scripted:dig", "contract.steps=1000000"], "the limit is 65,536"),
        (["mode=benchmark", "policies=[scripted:dig,scripted:idle]", "label=x"], "label names one policy"),
        (["mode=compare", "policies=[scripted:dig]"], "at least two"),
        (["mode=compare", "results=[a,b]", "contract.seed=1"], "does not use 'contract.seed'"),
        (["mode=diagnose", "results=nowhere.json"], "does not exist"),
    ],
)
def test_bad_input_is_refused_by_its_cause(cli, arguments, message):
    assert message in cli.refusal(*arguments)


def test_compare_takes_the_highest_common_checkpoint_and_groups_seeds(cli, tmp_path):
    runs = [
        untrained_run(tmp_path, [1, 2, 3], "seed=0").id,
        untrained_run(tmp_path, [1, 2], "seed=1").id,
        untrained_run(tmp_path, [2, 4], "seed=0", "num_envs=32").id,
    ]
    outcome = cli("mode=compare", f"runs=[{','.join(runs)}]", *TINY, "json=true")
    document = outcome.json
    assert (document["checkpoint"], document["policies"]) == (2, [f"{run}@2" for run in runs])
    assert [recipe["seeds"] for recipe in document["recipes"]] == [[0, 1], [0]]
    assert document["config_differences"] == {"num_envs": [16, 32]}
    assert "different numbers of samples" in outcome.err
    assert "Recipes, over their seeds" in (Path(document["batch_dir"]) / "comparison.md").read_text()

    pinned = cli.json("mode=compare", f"policies=[{runs[0]}@1,{runs[2]}]", *TINY)
    assert pinned["policies"] == [f"{runs[0]}@1", f"{runs[2]}@4"]
    late = untrained_run(tmp_path, [9]).id
    assert "no checkpoint in common" in cli.refusal("mode=compare", f"policies=[{runs[0]},{late}]")


def test_compare_tells_a_real_difference_from_none_and_refuses_another_contract(cli):
    size = ("contract=verify", "task.starts.count=64")
    document = cli.json("mode=compare", "policies=[scripted:idle,scripted:idle,scripted:dig]", *size)
    itself = [entry for entry in document["differences"] if entry["policy"] == "scripted:idle (2)"]
    assert {(entry["difference"], entry["within_noise"]) for entry in itself} == {(0, True)}
    success = next(e for e in document["differences"] if (e["policy"], e["metric"]) == ("scripted:dig", "success_rate"))
    assert (success["reading"], success["interval"][0] > 0.5) == ("better", True)

    assert cli.json("mode=compare", f"results={document['batch_dir']}")["differences"] == document["differences"]
    (other,) = cli.json(*IDLE)["results"]
    assert "contract.num_envs is 16 and 4" in cli.refusal("mode=compare", f"results=[{document['results'][0]},{other}]")


def test_diagnose_reads_a_result_without_torch_or_warp(tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "result_v1.json"
    arguments = ["mode=diagnose", f"results={sample}", "json=true"]
    script = (
        f"import sys, hardpan.cli.main as m; m.main({arguments}); assert not {{'torch', 'warp'}} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert '"entry_instability": 0' in done.stdout
    assert "Verdict: No episode failed." in done.stderr


def test_diagnose_gives_each_policy_of_a_batch_its_own_verdict(cli):
    batch = cli.json("mode=benchmark", "policies=[scripted:idle,scripted:spill]", *TINY)["batch_dir"]
    document = cli.json("mode=diagnose", f"results={batch}")
    assert [(case["policy"], case["cause"]) for case in document["cases"]] == [
        ("scripted:idle", "never_enters"),
        ("scripted:spill", "curl_and_lift"),
    ]
    assert "scripted:spill: It fails late" in document["verdict"]


def test_training_ends_with_the_benchmark_of_its_tasks_file_whatever_gates_it_trained_on(cli):
    easy = ("smoke=true", "max_iterations=1", "task.rules.high=0.1", "sim.decimation=3")
    (path,) = cli.json(*easy, "suite=single", "soil=soft", "contract.num_envs=4")["results"]
    result = read_result(Path(path))
    assert (result["contract"]["gates"]["high"], result["contract"]["num_envs"]) == (0.5, 4)
    assert (result["policy"]["policy_dt"], result["case"]["soil"]["name"]) == (0.075, "soft")


@pytest.mark.parametrize("page", ["benchmarks.md", "diagnosis.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    assert list(tmp_path.glob("outputs/fee_benchmarks/*/report.md"))
