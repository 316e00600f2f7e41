import numpy as np
import pytest

from hardpan.evaluation.comparison import paired_difference
from hardpan.evaluation.metrics.summary import CATEGORIES, METRICS
from hardpan.evaluation.promotion.kept_results import keep_result, read_kept_result
from hardpan.evaluation.promotion.rule import DWELL, GUARDED, OVER_LIMIT, rule_on
from tests.builders.episodes import episode, result


def varied(seed):
    """The same 40 starts, with every number drawn anew and some not measured."""
    starts, draw = np.random.default_rng(0), np.random.default_rng(seed)
    episodes = []
    for _ in range(40):
        played = episode(str(draw.choice(["desired_full", "desired_close", "time_out", "invalid_state"])))
        played |= {key: draw.random() for key, value in played.items() if isinstance(value, float)}
        played |= {"in_soil_step_count": int(draw.integers(1, 50)), "finished_rmse_m": draw.random()}
        played |= {DWELL: None, OVER_LIMIT: None, "in_soil_step_count": 0} if draw.random() < 0.2 else {}
        played |= {"trench_part": [None, "entry", "exit"][starts.integers(3)], "partial_state": starts.random() < 0.5}
        episodes.append(played)
    return result(episodes)


@pytest.fixture(scope="module")
def pair():
    return varied(1), varied(2)


def test_what_is_kept_gives_the_very_ruling_of_the_whole_result_under_every_headline(tmp_path, pair):
    for headline in METRICS:
        champion, challenger = (one | {"case": one["case"] | {"headline": headline}} for one in pair)
        keep_result(tmp_path, "case", champion)
        kept = read_kept_result(tmp_path / "summary_case.json", headline)
        assert paired_difference(kept, challenger, headline) == paired_difference(champion, challenger, headline)
    assert rule_on({"case": kept}, {"case": challenger}) == rule_on({"case": champion}, {"case": challenger})
    for key in GUARDED:
        for category in CATEGORIES:
            whole = paired_difference(champion, challenger, key, category)
            assert paired_difference(kept, challenger, key, category) == whole


def test_a_headline_that_was_not_kept_is_not_paired(tmp_path, pair):
    keep_result(tmp_path, "case", pair[0])
    assert read_kept_result(tmp_path / "summary_case.json", "m3_per_hour") is None
    assert read_kept_result(tmp_path / "summary_case.json", DWELL)["summary"] == pair[0]["summary"]
