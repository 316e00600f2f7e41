import math

import numpy as np
import pytest

from hardpan.evaluation.rubrics import SCOOP, Rubric, RubricError, Stage, load_rubric
from tests.builders.episodes import trajectory

EPISODE = trajectory(3)


def stage(kind, values, weight=1, name=None):
    return Stage(name or kind, kind, lambda _: values, weight)


def test_live_stages_fall_back_once_stages_keep_their_best_and_weights_are_relative():
    rubric = Rubric("r", [stage("live", [0, 1, 0.5, 0], 30), stage("once", [0, 0.4, 1, 0], 10)])
    verdict = rubric.judge(EPISODE)
    assert verdict["progress"] == [0, 0.85, 0.625, 0.25]
    assert (verdict["peak_score"], verdict["score"], verdict["rubric_passed"]) == (0.85, 0.25, False)


def test_values_are_clamped_and_nan_counts_as_zero():
    verdict = Rubric("r", [stage("live", [-3, math.nan, math.inf, 7])]).judge(EPISODE)
    assert (verdict["progress"], verdict["rubric_passed"]) == ([0, 0, 1, 1], True)


@pytest.mark.parametrize(
    ("live", "final", "passed"), [(1, 1, True), (1, 0.9, False), (1, math.nan, False), (0.5, 1, False)]
)
def test_a_final_stage_can_only_withhold_success(live, final, passed):
    verdict = Rubric("r", [stage("live", [live] * 4), stage("final", final, 100)]).judge(EPISODE)
    assert (verdict["score"], verdict["rubric_passed"]) == (live, passed)
    assert verdict["final_stages"] == {"final": {"value": np.nan_to_num(final), "passed": final == 1}}


def test_a_final_stage_is_evaluated_once():
    calls = []
    Rubric("r", [stage("live", [1] * 4), Stage("end", "final", lambda played: calls.append(played) or 1)]).judge(
        EPISODE
    )
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: stage("live", 0, weight=0), "positive"),
        (lambda: stage("live", 0, weight=math.nan), "positive"),
        (lambda: stage("live", 0, weight="1"), "positive"),
        (lambda: stage("onse", 0), "Did you mean 'once'"),
        (lambda: Stage("", "live", len), "needs a name"),
        (lambda: Stage("s", "live", 0.5), "must be a function"),
        (lambda: Rubric("r", []), "needs a live or once stage"),
        (lambda: Rubric("r", [stage("final", 1)]), "needs a live or once stage"),
        (lambda: Rubric("r", [stage("live", 1), stage("live", 1)]), "different names"),
        (lambda: Rubric("r", ["live"]), "Stage objects"),
        (lambda: Rubric("r", [stage("live", 1)], pass_score=0), "pass_score"),
    ],
)
def test_a_malformed_rubric_fails_at_construction(build, message):
    with pytest.raises(RubricError, match=message):
        build()


def test_a_stage_of_the_wrong_shape_is_named():
    with pytest.raises(RubricError, match=r"'short' gave shape \(2,\), and needs \(4,\)"):
        Rubric("r", [stage("live", [0, 1], name="short")]).judge(EPISODE)


def test_the_same_load_passes_on_a_thin_target_and_falls_short_on_a_deep_one():
    def verdict(target_depth):
        lifted = {"in_soil": [0, 1], "fill_ratio": [0, 0.45], "curl": [0, 1], "high": [0, 1]}
        return SCOOP.judge(trajectory(1, "desired_close", target_depth=target_depth, **lifted))

    assert verdict(0.1)["rubric_passed"]
    assert (verdict(0.6)["rubric_passed"], verdict(0.6)["score"]) == (False, pytest.approx(0.1 + 0.9 * 0.45 / 0.9))


@pytest.mark.parametrize(("reference", "message"), [("no_such_module:R", "cannot load"), ("math:pi", "is a float")])
def test_a_rubric_that_cannot_be_loaded_is_refused(reference, message):
    with pytest.raises(RubricError, match=message):
        load_rubric(reference)
