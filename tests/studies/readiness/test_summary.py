import numpy as np
import pytest

from hardpan.studies.readiness.files import AuditTables
from hardpan.studies.readiness.summary import from_here_on, summarise_audit


def columns(**values):
    return {name.rstrip("_"): np.array(column) for name, column in values.items()}


@pytest.fixture(scope="module")
def summaries():
    """Three episodes of five steps: a success, a failure that had its chance, and one that never had."""
    y_ext = [0, 1, 0, 1, 1, *[0, 0, 1, 1, 0], *[0] * 5]
    episodes = columns(
        episode=[0, 1, 2],
        outcome=["desired_full", "torque_limits", "time_out"],
        steps=[5, 5, 5],
        seconds=[5.0] * 3,
        final_fill=[0.9, 0.5, np.nan],
    )
    steps = columns(
        step=[*range(5)] * 3,
        y_pre=[1] * 15,
        y_ext=y_ext,
        y_ready=[0, 0, 0, 1, 1, *[0] * 10],
        in_soil=[0, 1, 1, 1, 0, *[1] * 5, *[0] * 5],
        approach=np.array(y_ext, float),
        fill=[0, 0, 0, 0.6, 0.9, *[0, 0.6, 0.6, 0.6, 0.2], *[0, 0, 0, 0, 0.7]],
        phase=[0.0] * 15,
        value=[np.nan] * 15,
        time=[*np.arange(5.0)] * 3,
        reward=[1.0] * 15,
    )
    tried = columns(
        episode=[0] * 3,
        offset=[0] * 3,
        step=[3] * 3,
        intervention=["dig_more", "hold", "lift_now"],
        outcome=["desired_full", "time_out", "desired_close"],
        seconds=[4.0, 9.0, 1.5],
        final_fill=[1.0, 0.0, 0.6],
        return_=[3.0, 0.0, 1.5],
    )
    return summarise_audit(AuditTables(episodes, steps, tried), {"fill": 0.5})


def test_readiness_is_the_last_unbroken_run_of_liftable_steps():
    assert from_here_on(np.array([0, 1, 0, 1, 1], bool)).tolist() == [False, False, False, True, True]
    assert not from_here_on(np.array([1, 1, 0], bool)).any()


def test_crossings_errors_and_switches_match_those_worked_out_by_hand(summaries):
    summary, episodes = summaries
    said = [episode["scores"]["y_ext"]["fill"] for episode in episodes]
    assert [(one["crossing_step"], one["boundary_error"], one["switches"]) for one in said] == [
        (3, 2, 1),
        (1, -1, 2),
        (4, None, 1),
    ]
    pooled = summary["scores"]["y_ext"]["fill"]
    assert (pooled["threshold"], pooled["f1"]) == (0.5, pytest.approx(8 / 11))
    assert (pooled["boundary_error_mean"], pooled["boundary_error_abs_mean"]) == (0.5, 1.5)
    assert (pooled["single_switch_rate"], pooled["reversion_rate"]) == pytest.approx((2 / 3, 1 / 3))
    assert (pooled["missed_episodes"], pooled["false_alarm_episodes"]) == (0, 1)
    assert summary["labels"]["y_ext"]["reversion_rate"] == pytest.approx(2 / 3)


def test_a_perfect_signal_scores_one_and_a_constant_one_scores_chance(summaries):
    scores = summaries[0]["scores"]["y_ext"]
    assert [scores["approach"][key] for key in ("auroc", "auprc", "f1", "boundary_error_abs_mean")] == [1, 1, 1, 0]
    assert (scores["phase"]["auroc"], scores["phase"]["auprc"]) == pytest.approx((0.5, 1 / 3))


def test_one_class_or_an_unmeasured_signal_gives_null(summaries):
    summary, episodes = summaries
    assert set(summary["scores"]["y_pre"]["time"].values()) == {None}
    assert set(summary["scores"]["y_ext"]["value"].values()) == {None}
    assert [episodes[2]["scores"]["y_ext"]["fill"][key] for key in ("auroc", "auprc", "f1")] == [None] * 3
    assert episodes[2]["final_fill"] is None


def test_the_timing_tells_a_missed_chance_from_none(summaries):
    assert summaries[0]["timing"] == {
        "ready_episodes": 1,
        "ready_step_median": 3,
        "exit_after_ready_steps_median": 1,
        "exits_before_ready": 0,
        "failures": 2,
        "failures_that_a_lift_would_have_saved": 1,
    }


def test_an_intervention_is_measured_against_the_policy_from_the_same_step(summaries):
    gains = ("success_gain", "fill_gain", "seconds_saved", "return_gain")
    assert {row["intervention"]: [row[key] for key in gains] for row in summaries[0]["interventions"]} == {
        "dig_more": [0, 0.1, -2, 1],
        "hold": [-1, -0.9, -7, -2],
        "lift_now": [0, -0.3, 0.5, -0.5],
    }
