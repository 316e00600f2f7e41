"""A case's own delay, suite=field, and the curves of success against delay, noise and cohesion."""

import re
from pathlib import Path

import pytest

from hardpan.evaluation.benchmark import plan
from hardpan.evaluation.leaderboard.naming import case_in_words
from hardpan.evaluation.metrics.statistics import wilson_interval
from hardpan.evaluation.replay.recorded import replay
from hardpan.evaluation.report import write_report
from hardpan.evaluation.results import read_result, write_result
from hardpan.evaluation.robustness.curves import Curve
from hardpan.storage.documents import FormatError
from tests.builders.cli import Cli
from tests.builders.episodes import config, episode, result
from tests.builders.hashes import benchmark_hashes

pytestmark = pytest.mark.slow

POLICY, ENVS = "bundled:fee_excavation", 12
SLOW_VALVES = ("+suite.cases.default.delay=0.7", f"contract.num_envs={ENVS}", "task.starts.count=64", "threads=1")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """One case without curves, and then with them into the same batch."""
    cli = Cli(folder := tmp_path_factory.mktemp("robustness"))
    command = ("mode=benchmark", f"policy={POLICY}", *SLOW_VALVES[1:], f"batch={folder / 'batch'}")
    plain = cli.json(*command)
    before = read_result(Path(plain["results"][0])), (folder / "batch" / "report.md").read_text()
    return plain, before, cli(*command, "contract.robustness=true", "json=true"), folder / "batch"


def test_the_curves_come_only_when_asked_for_and_change_nothing_else(played):
    plain, (before, report), outcome, _ = played
    assert "robustness" not in plain and "robustness" not in before and "Robustness" not in report
    assert outcome.json["results"] == plain["results"]
    after = read_result(Path(plain["results"][0]))
    assert all(after[key] == before[key] for key in ("contract", "case", "summary", "episodes"))
    assert outcome.json["robustness"] == {POLICY: after["robustness"]}


@pytest.mark.parametrize(("factor", "trained"), [("delay", [0.05, 0.15]), ("noise", [0, 0]), ("cohesion", [0, 105e3])])
def test_success_falls_beyond_the_training_range(played, factor, trained):
    curve = played[2].json["robustness"][POLICY][factor]
    first, last = curve["points"][0], curve["points"][-1]
    assert (curve["trained"], curve["episodes"]) == (trained, ENVS)
    assert first["success_rate"] > 0.9 and last["success_rate"] < first["success_rate"]
    assert last["success_interval"] == list(wilson_interval(round(ENVS * last["success_rate"]), ENVS))


def test_the_terminal_the_report_and_its_page_show_the_curves(played):
    *_, outcome, batch = played
    report, page = ((batch / name).read_text() for name in ("report.md", "report.html"))
    for text in (outcome.err, report, page):
        assert "Robustness on the case default" in text and "‡ 200" in text and "‡ 105" not in text
    assert page.count('aria-label="Success against') == 3 and "shaded: trained on 0.05 to 0.15" in page
    assert (batch / re.search(r"plots/robustness_\w+\.png", report)[0]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("trained", "band", "caption"),
    [
        ((0, 2), (1 / 1.2, 2), "shaded: trained on 0 to 2"),
        ((0, 0), None, "trained on 0"),
        (None, None, "no training range"),
    ],
)
def test_the_band_is_what_the_axis_holds_of_the_training_range(trained, band, caption):
    curve = Curve("Noise", [1, 4], [90, 10], [(80, 95), (5, 20)], trained)
    assert curve.caption == caption
    assert curve.band == band if band else curve.band[0] == curve.band[1]


def test_a_result_whose_curves_are_damaged_is_skipped(tmp_path):
    write_result(tmp_path / "benchmark_results_a.json", result([episode()]))
    write_result(damaged := tmp_path / "benchmark_results_b.json", result([episode()]) | {"robustness": {"delay": {}}})
    with pytest.raises(FormatError, match=r"robustness\.delay"):
        read_result(damaged)
    assert "benchmark_results_b.json" in write_report(tmp_path).read_text()


def test_each_policy_gets_curves_on_its_first_case_alone():
    cfg = config("suite=hard_soil", "contract.robustness=true", "cases=[asphalt_like,fixed_soil_hard_interp_25]")
    assert [one.robustness for one in plan(cfg, ["scripted:dig", "scripted:idle"])] == [True, False, True, False]


def test_a_delay_changes_its_cases_hash_alone_and_reaches_valves_that_have_their_own():
    usual = config("machine=tracked_22t").updated({"machine.joints.J_BOOM.negative.delay": 0.2})
    slow = usual.updated({"suite.cases.default.delay": [0.4, 0.6]})
    (contract, cases), (slow_contract, slow_cases) = benchmark_hashes(usual), benchmark_hashes(slow)
    assert contract == slow_contract and cases != slow_cases
    [scenario] = plan(slow, ["scripted:dig"])
    assert scenario.contract["hash"] == contract
    assert {valve["delay"] for valve in scenario.config.machine.valves()} == {(0.4, 0.6)}


def test_a_cases_delay_hurts_and_is_replayed(cli, played):
    [path] = cli.json("mode=benchmark", f"policy={POLICY}", *SLOW_VALVES)["results"]
    slow, (usual, _) = read_result(Path(path)), played[1]
    assert slow["summary"]["success_interval"][1] < usual["summary"]["success_interval"][0]
    assert "Valves answer after 700 ms" in Path(path).with_name("report.md").read_text()
    [again] = replay(slow, [3], output_root=cli.output_root, ledger_dir=cli.ledger_dir)
    assert (again.faithful, again.divergence) == (True, None)


def test_the_field_suite_has_curves_and_cases_that_all_differ():
    scenarios = plan(config("suite=field", "machine=tracked_22t", "soil_model=field"), ["scripted:dig"])
    assert [one.case["name"] for one in scenarios if one.robustness] == ["default"]
    assert len({case_in_words(one.case) for one in scenarios}) == len(scenarios) == 8
    assert [one.case["name"] for one in scenarios if one.out_of_distribution] == ["long_delays", "tall_ramps_60deg"]


@pytest.mark.slow
def test_a_runs_suite_must_suit_the_soil_model_that_its_contract_tests_in(cli):
    run = ("+experiment=field", "soil=random", "smoke=true", "max_iterations=1", "suite.robustness=false")
    assert "Add soil_model=field" in cli.refusal(*run, "soil_model=basic")
    assert "Add soil_model=field" in cli.refusal(*run, "contract.soil_model=basic")
    assert not cli.output_root.exists()
    results = [read_result(Path(path)) for path in cli.json(*run, "soil_model=basic", "contract=field")["results"]]
    assert [result["contract"]["soil_model"]["model"] for result in results] == ["field"] * 8


def test_the_field_suite_is_refused_in_uniform_soil_before_anything_is_played(cli):
    assert "Add soil_model=field" in cli.refusal("mode=benchmark", "policy=scripted:dig", "suite=field")
    assert not cli.output_root.exists()
