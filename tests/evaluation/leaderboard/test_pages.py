import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from hardpan.evaluation.batch import Batch, clip_stem
from hardpan.evaluation.leaderboard import hardness
from hardpan.evaluation.leaderboard.pages import write_batch_page, write_global_page
from hardpan.evaluation.leaderboard.ranking import rank_boards, read_entries
from hardpan.evaluation.metrics.summary import CATEGORIES, METRICS
from hardpan.evaluation.report import write_report
from hardpan.evaluation.results import find_results, read_result, write_result
from tests.builders.batches import Tables, add_poke, add_result
from tests.builders.episodes import config, episode, result

pytestmark = pytest.mark.slow

HARD = "suite=hard_soil"
MIX, CAP, ASPHALT = "default_hard_soil_mix", "fixed_soil_random_hard_cap", "asphalt_like"


def tables(archive):
    return Tables(write_global_page(archive).path)


def board(archive):
    [only] = rank_boards(read_entries(find_results(archive))[0])
    return only


def test_a_row_shows_the_rate_with_its_wilson_interval(tmp_path):
    add_result(tmp_path, "seven", 7)

    [[row]] = tables(tmp_path).panels["outcomes"]

    assert row[:3] == ["1", "seven no rival", "70.0 39.7–89.2"]


def test_equal_policies_share_a_rank(tmp_path):
    for name, successes in (("weak", 2), ("twin a", 9), ("twin b", 9)):
        add_result(tmp_path, name, successes)

    assert tables(tmp_path).ranks("outcomes") == [[("1", "twin a"), ("1", "twin b"), ("3", "weak")]]


def test_policies_under_different_contract_hashes_are_never_ranked_together(tmp_path):
    add_result(tmp_path, "good", 9)
    add_result(tmp_path, "fair", 5)
    add_result(tmp_path, "on another seed", 7, "contract.seed=3")

    page = tables(tmp_path)

    expected = [[("1", "good"), ("2", "fair")], [("1", "on another seed no rival")]]
    assert page.ranks("outcomes") == page.ranks("ranking") == expected


@pytest.mark.parametrize(
    ("override", "name"),
    [
        ("terrain.target_depth=0.08", "default with terrain.target_depth=0.08"),
        ("soil.cohesion=[1e4,2e4]", "default with soil.cohesion=[10000,20000]"),
        ("partial_share=0", "default with partial_share=0"),
        ("headline=full_rate", "default with headline=full_rate"),
        ("out_of_distribution=true", "default with out_of_distribution=True"),
    ],
)
def test_a_variant_is_named_by_what_differs_and_moves_no_rank_even_if_played_first(tmp_path, override, name):
    add_result(tmp_path, "good", 9)
    add_result(tmp_path, "fair", 5)
    add_result(tmp_path / "side", "fair", 10, f"suite.cases.default.{override}", created="2025-01-01")

    shown = board(tmp_path)

    assert [case.name for case in shown.cases] == ["default", name]
    assert tables(tmp_path).ranks("ranking")[0] == [("1", "good"), ("2", "fair")]


@pytest.mark.parametrize("machine", ["tracked_22t", "mini_2t"])
def test_a_sized_machines_cases_are_the_standard_suite_and_its_variants_are_not(tmp_path, machine):
    sized, cases = (f"machine={machine}", "suite=leaderboard"), sorted(config("suite=leaderboard").suite.cases)
    paths = {case: add_result(tmp_path, "dig", 9, *sized, case=case) for case in cases}
    add_result(tmp_path, "dig", 9, *sized, "suite.cases.default.partial_share=0")

    suite, variant = board(tmp_path).rankings

    assert read_result(paths["default"])["case"]["hash"] != result([episode()])["case"]["hash"]
    assert (suite.suite, [case.name for case in suite.cases], suite.unplayed) == ("leaderboard", cases, [])
    assert (variant.suite, variant.cases[0].name) == (None, "default with partial_share=0")


def test_a_case_marked_out_of_distribution_neither_reuses_nor_replaces_the_standard_result(tmp_path):
    standard = add_result(tmp_path, "dig", 9)
    marked = result([episode()], "dig", "suite.cases.default.out_of_distribution=true")

    assert Batch(tmp_path).find(marked) is None
    assert Batch(tmp_path).add(marked) != standard
    assert not read_result(standard)["out_of_distribution"]


def test_a_case_that_is_added_to_a_shipped_suite_leaves_no_policy_incomplete(tmp_path):
    add_result(tmp_path, "good", 9)
    add_result(tmp_path, "fair", 5)
    add_result(tmp_path, "fair", 5, HARD, "suite.name=default", case=CAP)

    assert tables(tmp_path).ranks("ranking") == [[("1", "good"), ("2", "fair")], [("1", "fair no rival")]]


def test_a_suite_of_ones_own_means_what_it_first_was_and_takes_no_standard_name(tmp_path):
    own = ("suite.name=mine", "suite.cases.default.terrain.target_depth=0.3")
    add_result(tmp_path, "first", 9, *own, created="2025-01-01")
    add_result(tmp_path, "standard", 9)
    add_result(tmp_path, "later", 9, *own, "suite.cases.default.soil.cavity_factor=5", created="2027-01-01")

    shown = board(tmp_path)

    names = {entry.header["policy"]["name"]: entry.case_name for entry in shown.entries}
    assert (names["standard"], names["later"]) == ("default", "default with soil.cavity_factor=5")
    assert names["first"].startswith("default (mine, ")
    assert [(one.suite, len(one.rows)) for one in shown.rankings] == [("default", 1), ("mine", 1), (None, 1)]


def test_tasks_that_differ_only_in_name_share_a_ranking_under_both_names(tmp_path):
    add_result(tmp_path, "shipped", 9)
    add_result(tmp_path, "own", 5, "task.name=gentle", created="2027-01-01")

    assert board(tmp_path).title == "fee_excavation / gentle on generic_14t, contract fast"


def test_every_column_has_a_meaning():
    meanings = yaml.safe_load((Path(hardness.__file__).parent / "templates" / "meanings.yaml").read_text())

    assert meanings.keys() == {*METRICS, *CATEGORIES, "mean_rank"}


def test_the_headline_ranks_and_an_out_of_distribution_case_counts_for_nothing(tmp_path):
    for name, successes, error, on_asphalt in (("precise", 5, 0.01, 0.9), ("greedy", 10, 0.2, 0.001)):
        add_result(tmp_path, name, successes, HARD, case=CAP, error=error)
        add_result(tmp_path, name, successes, HARD, case=ASPHALT, error=on_asphalt)

    page = tables(tmp_path)

    assert page.ranks("hard-soil") == [[("1", "precise"), ("2", "greedy")], [("–", "greedy"), ("–", "precise")]]
    assert page.panels["ranking"] == [[["1", "precise", "1.0 1.0–1.0"], ["2", "greedy", "20.0 20.0–20.0"]]]


def test_a_policy_that_seldom_finishes_cannot_win_by_its_depth_error(tmp_path):
    add_result(tmp_path, "quits", 4, HARD, case=CAP, error=0.01)
    add_result(tmp_path, "digs", 5, HARD, case=CAP, error=0.3)

    page = tables(tmp_path)

    assert page.ranks("ranking") == page.ranks("hard-soil") == [[("1", "digs"), ("2", "quits seldom finishes")]]


def test_a_policy_that_missed_a_case_has_no_rank_in_the_suite_and_moves_no_other(tmp_path):
    add_result(tmp_path, "cherry picker", 10, HARD, case=CAP, error=0.001)
    add_result(tmp_path, "thorough", 5, HARD, case=CAP)
    add_result(tmp_path, "thorough", 5, HARD, case=MIX)

    [rows] = tables(tmp_path).panels["ranking"]

    assert [row[:3] for row in rows] == [["1", "thorough no rival", "1.00"], ["–", "cherry picker incomplete", "–"]]


def test_a_headline_that_was_not_measured_does_not_win(tmp_path):
    add_result(tmp_path, "never dug", 0, HARD, case=CAP, error=None)
    add_result(tmp_path, "dug", 5, HARD, case=CAP, error=0.3)

    assert tables(tmp_path).ranks("ranking") == [[("1", "dug"), ("2", "never dug seldom finishes")]]


def test_repeats_and_smoke_results_are_listed_without_a_rank(tmp_path):
    add_result(tmp_path / "first", "dig", 9)
    add_result(tmp_path / "second", "dig", 8, created="2026-02-01T00:00:00+00:00")
    add_result(tmp_path / "second", "trial", 10, smoke=True)

    assert tables(tmp_path).ranks("outcomes") == [
        [("1", "dig no rival"), ("–", "trial smoke"), ("–", "dig older repeat")]
    ]


def test_a_batch_page_shows_only_its_own_results(tmp_path):
    add_result(tmp_path / "first", "a", 9)
    add_result(tmp_path / "nested" / "second", "b", 8)

    assert Tables(write_batch_page(tmp_path / "nested" / "second").path).ranks("outcomes") == [[("1", "b no rival")]]
    assert tables(tmp_path).ranks("outcomes") == [[("1", "a"), ("2", "b")]]


def _truncate(path):
    path.write_bytes(path.read_bytes()[:-200])


def _from_the_future(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


def _mistype(path):
    stored = read_result(path)
    stored["summary"]["categories"] = ["profile"]
    write_result(path, stored)


@pytest.mark.parametrize("damage", [_truncate, _from_the_future, _mistype])
def test_a_damaged_result_is_listed_and_skipped(tmp_path, damage):
    add_result(tmp_path / "good", "whole", 5)
    damaged = add_result(tmp_path / "bad", "broken", 9)
    damage(damaged)

    page = write_global_page(tmp_path)

    assert list(page.damaged) == [damaged]
    assert Tables(page.path).ranks("outcomes") == [[("1", "whole no rival")]]
    assert "<li>bad/benchmark_results_default.json " in page.path.read_text()


def test_every_link_is_relative_and_leads_to_a_file(tmp_path):
    path = add_result(tmp_path / "a batch #1", "dig", 5)
    video = clip_stem(path, 3, "time_out").with_suffix(".mp4")
    video.parent.mkdir(parents=True)
    video.write_bytes(b"video")
    write_batch_page(path.parent)

    text = write_global_page(tmp_path).path.read_text()

    assert set(re.findall(r'(?:href|src)="([^"#]*)', text)) == {
        "data:,",
        "a%20batch%20%231/benchmark_results_default.json",
        "a%20batch%20%231/fee_category_leaderboard.html",
        "a%20batch%20%231/report.html",
        "a%20batch%20%231/videos/default/0003_time_out.mp4",
    }
    assert str(tmp_path) not in text


def test_the_same_results_make_the_same_pages_wherever_they_lie(tmp_path):
    add_result(tmp_path / "here" / "batch", "dig", 5)
    add_poke(tmp_path / "here" / "batch", "prod", 5)
    shutil.copytree(tmp_path / "here", tmp_path / "there")

    pages = [write_global_page(tmp_path / place).path for place in ("here", "there")]

    assert len({(page.read_bytes(), (page.parent / "batch" / "report.html").read_bytes()) for page in pages}) == 1


def test_a_batch_of_release_1_gains_a_report_page_that_follows_its_results_and_keeps_its_markdown(tmp_path):
    add_result(tmp_path / "old", "first", 5)
    (tmp_path / "old" / "report.md").write_text("as it was")
    write_global_page(tmp_path)
    add_result(tmp_path / "old", "second", 5)

    write_global_page(tmp_path)

    assert "second under the contract" in (tmp_path / "old" / "report.html").read_text()
    assert (tmp_path / "old" / "report.md").read_text() == "as it was"


def test_a_batch_that_cannot_take_a_report_keeps_its_rows(tmp_path, caplog):
    add_result(tmp_path / "batch", "dig", 5)
    (tmp_path / "batch" / "report.html").mkdir()

    assert tables(tmp_path).ranks("outcomes") == [[("1", "dig no rival")]]
    assert f"links no report of {tmp_path / 'batch'}" in caplog.text


def test_both_reports_name_single_cases_and_leave_buckets_out_of_a_task_without_any(tmp_path):
    add_poke(tmp_path / "poke", "prod", 7)
    add_result(tmp_path / "single", "dig", 7, "suite=single", "soil=soft", case="single")

    for suffix in (".html", ".md"):
        poke, single = (write_report(tmp_path / name).with_suffix(suffix).read_text() for name in ("poke", "single"))
        assert "poked" in poke and "Soil delivered" not in poke
        assert "soil=soft terrain=mixed" in single and "Soil delivered" in single


def test_a_task_without_buckets_has_a_bar_for_its_success_and_no_fill(tmp_path):
    add_poke(tmp_path / "poke", "prod", 7)
    add_result(tmp_path / "scoop", "dig", 7)

    poke, scoop = (
        write_report(folder).read_text() + write_batch_page(folder).path.read_text()
        for folder in (tmp_path / "poke", tmp_path / "scoop")
    )

    assert 'title="Success: 70"' in poke and ">Fill<" not in poke
    assert 'title="Full: 70"' in scoop and ">Fill<" in scoop


def test_a_scoop_task_has_a_bar_for_a_success_of_its_own(tmp_path):
    ends = "task.terminations=[invalid_state,desired_full,{name:poked,func:'poke_terms:deep',kind:success},time_out]"
    episodes = [episode(), *[episode("poked", outcome_kind="success")] * 3]
    Batch(tmp_path).add(result(episodes, "both", "task.name=both", ends))

    assert re.findall(r'title="(Full|Other success): (\d+)"', write_report(tmp_path).read_text()) == [
        ("Full", "25"),
        ("Other success", "75"),
    ]


def test_hardness_curves_join_the_cases_of_one_terrain(tmp_path):
    paths = [
        add_result(tmp_path, "dig", 10, HARD, case=CAP, cohesions=[100e3]),
        add_result(tmp_path, "dig", 5, HARD, case=ASPHALT, cohesions=[500e3]),
    ]

    [terrain] = hardness.hardness_plots(rank_boards(read_entries(paths)[0])[0])

    success = terrain.plots[0]
    fifth, middle = hardness.LEFT + (hardness.RIGHT - hardness.LEFT) / 5, (hardness.TOP + hardness.BOTTOM) / 2
    assert success.curves[0].points == f"{fifth},{hardness.TOP:.1f} {hardness.RIGHT:.1f},{middle}"
    assert success.beyond == fifth
