"""docs/extending.md runs as written, and the task that it builds is itself in every mode."""

import json
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import hardpan
from hardpan.evaluation.promotion.rule import DWELL, rule_on
from hardpan.evaluation.replay.recorded import worst_entry
from hardpan.evaluation.results import read_result
from hardpan.runs.folder import list_runs
from hardpan.studies.bank.study import _fine_tuning
from hardpan.task.terms import resolve_terms
from tests.builders.cli import Cli
from tests.builders.configs import refusal, write_config
from tests.builders.page_examples import DOCS, run_examples

pytestmark = pytest.mark.slow

SCOOP_WORDS = ("Full", "Fill", "dwell", "Delivered", "m³/h", "Missed curl", "one scoop", "desired_")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extending")

    def poking_runs():
        return [run for run in list_runs(folder / "outputs") if run.info().task == "poke"]

    def with_run(arguments):
        return [word.replace("RUN", poking_runs()[0].id) if "RUN" in word else word for word in arguments]

    (folder / "examples").symlink_to(DOCS.parent / "examples")
    (folder / "mine").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder / "mine")
        patch.syspath_prepend(folder / "examples" / "my_project")
        run_examples("extending.md", with_run, write_files=True)
        cli, [run] = Cli(folder), poking_runs()
        cli.ledger_dir = folder / "docs" / "experiments"
        closing = min((folder / "outputs").glob("fee_benchmarks/*/*_soft.json"), key=lambda path: path.stat().st_mtime)
        own_files = ("--config-dir", folder / "mine" / "conf")
        yield SimpleNamespace(cli=cli, run=run, batch=closing.parent, result=read_result(closing), own_files=own_files)
    del sys.modules["poke_terms"]


def soft_result(document):
    return read_result(next(Path(path) for path in document["results"] if "_soft" in Path(path).name))


def essence(result):
    return {key: result[key] for key in ("contract", "case", "summary", "episodes", "device")}


def test_the_example_project_and_the_staged_experiment_pay_their_terms(page):
    logged = "".join(run.metrics_path.read_text() for run in list_runs(page.cli.output_root))
    assert "Reward/hard_push" in logged and "Reward/stage_bonus" in logged


def test_it_learns_and_its_success_counts_as_one(page):
    summary = page.result["summary"]
    assert page.result["contract"]["task"] == "poke"
    assert summary["success_rate"] == summary["counts"]["poked"] / summary["episodes"] > 0.9
    assert summary["rubric_pass_rate"] == summary["success_rate"]
    assert summary["full_rate"] is summary["m3_per_hour"] is None
    assert (page.result["case"]["headline"], page.result["device"]) == ("success_rate", "cpu")


def test_training_the_command_line_and_python_give_one_result(page):
    by_command = soft_result(page.cli.json("mode=benchmark", f"policy={page.run.id}"))
    named = soft_result(page.cli.json(*page.own_files, "mode=benchmark", f"policy={page.run.id}", "task=poke"))
    in_python = hardpan.evaluate(page.run.path, hardpan.load_config(["mode=benchmark"]))["soft"]
    assert essence(page.result) == essence(by_command) == essence(named) == json.loads(json.dumps(essence(in_python)))


def test_its_export_is_benchmarked_on_the_same_task_and_suite(page):
    assert json.loads(Path("exported/policy.json").read_text())["task"] == "poke"
    result = soft_result(page.cli.json("mode=benchmark", "policy=exported/policy.onnx"))
    assert (result["contract"], result["case"]) == (page.result["contract"], page.result["case"])
    assert result["summary"]["counts"] == page.result["summary"]["counts"]


def test_nothing_that_is_shown_speaks_of_a_scoop(page):
    shown = [
        page.cli("mode=compare", f"policies=[scripted:idle,{page.run.id}]", "cases=soft").out,
        page.cli("mode=benchmark", f"policy={page.run.id}", f"batch={page.batch}").out,
        page.cli("mode=diagnose", f"results={page.batch}").out,
        (page.batch / "report.md").read_text(),
    ]
    assert all("Success" in text or "succeeded" in text for text in shown)
    assert [word for word in SCOOP_WORDS for text in shown if word in text] == []


def test_a_failure_is_diagnosed_by_its_kind(page):
    batch = page.cli.json(*page.own_files, "mode=benchmark", "policy=scripted:idle", "task=poke")["batch_dir"]
    diagnosis = page.cli.json("mode=diagnose", f"results={batch}")
    assert (diagnosis["causes"], diagnosis["phases"], diagnosis["profiles"]) == ({"truncation": 128}, {}, {})


def test_the_worst_of_its_successes_is_the_slowest_and_tracking_is_not_guarded(page):
    first = page.result["episodes"][0] | {"outcome": "poked", "outcome_kind": "success", "score": 1.0}
    episodes = [first | {"steps": steps, "in_soil_abs_error_mean_m": 1 / steps} for steps in (5, 9, 7)]
    assert worst_entry(page.result | {"episodes": episodes}) == 1

    def played(successes, dwell):
        kinds = ["success"] * successes + ["truncation"] * (100 - successes)
        episodes = [first | {"env": env, "outcome_kind": kind, DWELL: dwell} for env, kind in enumerate(kinds)]
        return {"soft": page.result | {"episodes": episodes}}

    assert rule_on(played(40, dwell=1.0), played(80, dwell=0.0)).passed


def test_it_is_ranked_replayed_and_rendered_as_itself(page):
    played = page.cli.json("mode=play", f"policy={page.run.id}", "viewer=none")
    assert (played["task"], played["case"], played["faithful"]) == ("poke", "soft", True)
    assert (played["outcome"], played["steps"]) == ("poked", page.result["episodes"][0]["steps"])
    quick = ("episodes=1", "variants=false", "width=320", "workers=1", "cases=soft")
    rendered = page.cli.json("mode=videos", f"batch={page.batch}", *quick)
    assert ([Path(video).stem for video in rendered["videos"]], rendered["divergences"]) == (["0000_poked"], [])
    assert "poke" in Path(rendered["page"]).read_text()


def test_it_has_a_condition_of_its_own_and_is_refused_a_shipped_one(page):
    latest = (page.cli.ledger_dir / "latest.md").read_text()
    assert "for a policy of the task `poke` on `generic_14t`" in latest and "no longer defined" not in latest
    assert "already holds 'poke'" in page.cli.refusal("mode=promote", f"policy={page.run.id}")
    refused = page.cli.refusal("mode=promote", f"policy={page.run.id}", "condition=default", "overrule=I insist")
    assert "needs a benchmark of this very checkpoint" in refused


def test_a_teams_condition_suggests_the_command_that_meets_it(page):
    condition = "lab: {task: poke, suite: pokes, contract: verify}\n"
    write_config(page.cli.ledger_dir, "conditions.yaml", condition)
    promote = ("mode=promote", f"policy={page.run.id}", "condition=lab")
    page.cli.json(*shlex.split(page.cli.refusal(*promote).partition("Run: ")[2])[3:])
    assert page.cli.json(*promote)["promoted"]


def test_another_version_of_the_task_is_not_paired_with_the_champion(page):
    easier = ("task=poke", "task.terminations.3.threshold=0.02", "task.episode_seconds=0.15", "suite=pokes")
    run = page.cli.json(*page.own_files, *easier, "curriculum=fixed", "max_iterations=1")["run_id"]
    assert "another version of this task" in page.cli.refusal("mode=promote", f"policy={run}")
    assert "different tasks" in page.cli.refusal("mode=compare", f"policies=[{run}@1,promoted:poke]")


def test_it_resumes_without_its_config_folder(page, tmp_path):
    cli = Cli(tmp_path)
    run = cli.json(*page.own_files, "task=poke", "suite=pokes", "smoke=true")["run_id"]
    resumed = cli.json(f"resume={run}", "max_iterations=4")
    assert Path(resumed["checkpoint"]).name == "model_4.pt"
    assert soft_result(resumed)["contract"]["task"] == "poke"


def test_the_reward_audit_sets_the_policy_against_idling_and_crashing(page):
    audit = page.cli.json("mode=reward_audit", f"policy={page.run.id}", "episodes=8")
    own = audit["policies"].pop(page.result["policy"]["name"])
    assert set(audit["policies"]) == {"scripted:dig", "scripted:idle", "early:crash"}
    assert own["beats_digging_share"] is None and own["terms"]["poked"] == 5 * own["success_rate"] > 0


def test_studies_that_need_a_scoop_refuse(page):
    policy = f"policy={page.run.id}"
    assert "lifts none" in page.cli.refusal("mode=readiness", policy)
    collect = ("mode=bank", "action=collect", policy, "smoke=true")
    assert "ended poked and moved 5 m³" in page.cli.refusal(*collect, "min_moved_m3=5")


@pytest.mark.parametrize("folder_is_gone", [False, True])
def test_the_command_that_tunes_it_on_a_bank_keeps_its_task(page, folder_is_gone):
    policy = hardpan.load_policy(page.run.path)
    if folder_is_gone:
        policy.config = policy.config.with_defaults({"config_dirs": ["/nowhere"]})
    words = shlex.split(_fine_tuning(hardpan.load_config([]), policy, "bank_mix", Path("bank.npz")))[3:]
    assert page.cli.json(*words, "dry_run=true")["config"]["task"] == policy.config.to_dict()["task"]


def test_naming_another_task_wins_and_warns(page):
    outcome = page.cli("mode=benchmark", f"policy={page.run.id}", "task=fee_excavation", "smoke=true", "json=true")
    assert "trained on another task than this one: poke" in outcome.err
    assert soft_result(outcome.json)["contract"]["task"] == "fee_excavation"


def poke_with(folder, entry, rewards="{}"):
    text = f"defaults: [fee_excavation, _self_]\nname: p\nrewards: {rewards}\n"
    return [write_config(folder, "task/p.yaml", f"{text}terminations: [invalid_state, {entry}, time_out]\n")]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{name: a, kind: succes}", "task.terminations.1.kind=succes: not a valid choice. Did you mean 'success'?"),
        ("{name: a, kind: success, treshold: 1}", "Did you mean 'task.terminations.1.threshold'?"),
        ("{name: a, knd: success}", "Did you mean 'task.terminations.1.kind'?"),
        ("{name: a}", "'task.terminations.1.kind' is missing"),
    ],
)
def test_a_misspelt_termination_is_named(tmp_path, entry, message):
    assert message in refusal(["task=p"], poke_with(tmp_path, entry))


def test_a_terminal_reward_goes_by_the_outcome_although_a_built_in_term_has_its_name(tmp_path):
    folders = poke_with(
        tmp_path, "{name: lift, func: desired_full, kind: success}", "{lift: {kind: terminal, weight: 1}}"
    )
    reward = resolve_terms(hardpan.load_config(["task=p"], folders).task).rewards[-1]
    assert (reward.name, reward.func.func.__name__, reward.threshold) == ("lift", "_ended_as", 1)
