import json
import re

import pytest

from hardpan.evaluation.batch import clip_stem
from hardpan.evaluation.leaderboard import hardness
from hardpan.evaluation.leaderboard.pages import write_batch_page, write_global_page
from hardpan.evaluation.leaderboard.ranking import rank_boards, read_entries
from hardpan.evaluation.results import read_result, write_result
from tests.builders.batches import Tables, add_result

HARD = "suite=hard_soil"
MIX, CAP, ASPHALT = "default_hard_soil_mix", "fixed_soil_random_hard_cap", "asphalt_like"


def tables(archive):
    return Tables(write_global_page(archive).path)


def test_a_row_shows_the_rate_with_its_wilson_interval(tmp_path):
    add_result(tmp_path, "seven", 7)

    [[row]] = tables(tmp_path).panels["outcomes"]

    assert row[:3] == ["1", "seven", "70.0 39.7–89.2"]


def test_equal_policies_share_a_rank(tmp_path):
    for name, successes in (("weak", 2), ("twin a", 9), ("twin b", 9)):
        add_result(tmp_path, name, successes)

    assert tables(tmp_path).ranks("outcomes") == [[("1", "twin a"), ("1", "twin b"), ("3", "weak")]]


def test_policies_under_different_contract_hashes_are_never_ranked_together(tmp_path):
    add_result(tmp_path, "good", 9)
    add_result(tmp_path, "fair", 5)
    add_result(tmp_path, "on another seed", 7, "contract.seed=3")

    page = tables(tmp_path)

    expected = [[("1", "good"), ("2", "fair")], [("1", "on another seed")]]
    assert page.ranks("outcomes") == page.ranks("ranking") == expected


def test_cases_of_one_name_and_different_hashes_are_ranked_apart(tmp_path):
    add_result(tmp_path, "on soft", 9, "suite=single", "soil=soft", case="single")
    add_result(tmp_path, "on random", 5, "suite=single", case="single")

    assert sorted(tables(tmp_path).ranks("outcomes")[0]) == [("1", "on random"), ("1", "on soft")]


def test_the_headline_ranks_and_an_out_of_distribution_case_counts_for_nothing(tmp_path):
    for name, successes, error, on_asphalt in (("precise", 5, 0.01, 0.9), ("greedy", 10, 0.2, 0.001)):
        add_result(tmp_path, name, successes, HARD, case=CAP, error=error)
        add_result(tmp_path, name, successes, HARD, case=ASPHALT, error=on_asphalt)

    page = tables(tmp_path)

    assert page.ranks("hard-soil") == [[("1", "precise"), ("2", "greedy"), ("–", "greedy"), ("–", "precise")]]
    assert [row[:3] for row in page.panels["ranking"][0]] == [["1", "precise", "1.00"], ["2", "greedy", "2.00"]]
    assert all(len(row) == 4 for row in page.panels["ranking"][0])


def test_a_policy_that_seldom_finishes_cannot_win_by_its_depth_error(tmp_path):
    add_result(tmp_path, "quits", 4, HARD, case=CAP, error=0.01)
    add_result(tmp_path, "digs", 5, HARD, case=CAP, error=0.3)

    page = tables(tmp_path)

    assert page.ranks("ranking") == page.ranks("hard-soil") == [[("1", "digs"), ("2", "quits seldom finishes")]]


def test_a_policy_that_missed_a_case_has_no_rank_in_the_suite_and_moves_no_other(tmp_path):
    add_result(tmp_path, "cherry picker", 10, HARD, case=CAP, error=0.001)
    add_result(tmp_path, "thorough", 5, HARD, case=CAP)
    add_result(tmp_path, "thorough", 5, HARD, case=MIX)

    [standings] = tables(tmp_path).panels["ranking"]

    assert [row[:3] for row in standings] == [["1", "thorough", "1.00"], ["–", "cherry picker", "incomplete"]]


def test_a_headline_that_was_not_measured_does_not_win(tmp_path):
    add_result(tmp_path, "never dug", 0, HARD, case=CAP, error=None)
    add_result(tmp_path, "dug", 5, HARD, case=CAP, error=0.3)

    assert tables(tmp_path).ranks("ranking") == [[("1", "dug"), ("2", "never dug seldom finishes")]]


def test_repeats_and_smoke_results_are_listed_without_a_rank(tmp_path):
    add_result(tmp_path / "first", "dig", 9)
    add_result(tmp_path / "second", "dig", 8, created="2026-02-01T00:00:00+00:00")
    add_result(tmp_path / "second", "trial", 10, smoke=True)

    assert tables(tmp_path).ranks("outcomes") == [[("1", "dig"), ("–", "trial smoke"), ("–", "dig older repeat")]]


def test_a_batch_page_shows_only_its_own_results(tmp_path):
    add_result(tmp_path / "first", "a", 9)
    add_result(tmp_path / "nested" / "second", "b", 8)

    assert Tables(write_batch_page(tmp_path / "nested" / "second").path).ranks("outcomes") == [[("1", "b")]]
    assert tables(tmp_path).ranks("outcomes") == [[("1", "a"), ("2", "b")]]


def _truncate(path):
    path.write_bytes(path.read_bytes()[:-200])


def _from_the_future(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


def _mistype(path):
    result = read_result(path)
    result["summary"]["categories"] = ["profile"]
    write_result(path, result)


@pytest.mark.parametrize("damage", [_truncate, _from_the_future, _mistype])
def test_a_damaged_result_is_listed_and_skipped(tmp_path, damage):
    add_result(tmp_path / "good", "whole", 5)
    damaged = add_result(tmp_path / "bad", "broken", 9)
    damage(damaged)

    page = write_global_page(tmp_path)

    assert list(page.damaged) == [damaged]
    assert Tables(page.path).ranks("outcomes") == [[("1", "whole")]]
    assert "<li>bad/benchmark_results_default.json " in page.path.read_text()


def test_every_link_is_relative_and_leads_to_a_file(tmp_path):
    result = add_result(tmp_path / "a batch #1", "dig", 5)
    video = clip_stem(result, 3, "time_out").with_suffix(".mp4")
    video.parent.mkdir(parents=True)
    video.write_bytes(b"video")
    write_batch_page(result.parent)

    text = write_global_page(tmp_path).path.read_text()

    assert set(re.findall(r'(?:href|src)="([^"]*)"', text)) == {
        "data:,",
        "a%20batch%20%231/benchmark_results_default.json",
        "a%20batch%20%231/fee_category_leaderboard.html",
        "a%20batch%20%231/videos/default/0003_time_out.mp4",
    }
    assert str(tmp_path) not in text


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
