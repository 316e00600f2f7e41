"""On written records. tests/evaluation/test_failing_policies.py checks the verdicts on real episodes."""

import pytest

from hardpan.evaluation.diagnosis import diagnose, phase, speed_origin, step_bin
from tests.builders.episodes import SOIL, episode, result


@pytest.mark.parametrize(
    ("outcome", "steps", "fields", "expected"),
    [
        ("out_of_workspace", 0, {}, "pre_entry"),
        ("bucket_velocity", 3, {}, "entry_instability"),
        ("bucket_angle_of_attack", 1, {}, "entry_instability"),
        ("bucket_velocity", 4, {}, "in_soil_pre_finish"),
        ("bucket_velocity", 2, {"episode_best_fill_ratio": 0.25}, "in_soil_pre_finish"),
        ("torque_limits", 2, {}, "in_soil_pre_finish"),
        ("torque_limits", 30, {"episode_ever_curl_gate": True}, "late_finish_or_lift"),
    ],
)
def test_a_negative_falls_in_its_phase(outcome, steps, fields, expected):
    assert phase(episode(outcome, in_soil_step_count=steps, **fields)) == expected


def test_steps_in_the_soil_fall_in_their_bins():
    bins = [step_bin({"in_soil_step_count": steps}) for steps in (0, 1, 3, 4, 10, 11)]
    assert bins == ["0", "1-3", "1-3", "4-10", "4-10", "11+"]


def too_fast(asked, reached):
    return episode(
        "bucket_velocity", last_steps={"asked_edge_speed": [2.0, *asked], "peak_soil_speed": [0, 0, reached]}
    )


def test_speed_is_blamed_on_the_policy_only_if_it_asked_for_it():
    assert speed_origin(too_fast([0.7, 0.9], 1.5), 0.75) == "commanded"
    assert speed_origin(too_fast([0.72, 0.7], 0.76), 0.75) == "commanded"
    assert speed_origin(too_fast([0.3, 0.3], 0.9), 0.75) == "contact"
    found = diagnose([result([too_fast([0.3, 0.3], 0.9)] * 2 + [too_fast([1, 1], 1)])])
    assert found.bucket_velocity == {"commanded": 1, "contact": 2}
    assert "Contact threw the arm in 2 of 3 bucket_velocity negatives." in found.evidence


def test_early_failures_point_to_hardness_only_when_their_soil_is_harder():
    def cause(failing_cohesion):
        soils = [SOIL | {"cohesion": cohesion + 1e3 * n} for cohesion in (20e3, failing_cohesion) for n in range(5)]
        failed = [episode("bucket_velocity", in_soil_step_count=1, soil=soil) for soil in soils[5:]]
        return diagnose([result([episode(soil=soil) for soil in soils[:5]] + failed)]).cause

    assert (cause(20e3), cause(100e3)) == ("entry", "hardness")


def test_a_cut_at_the_machines_limit_reads_as_impossible_and_a_shallower_one_as_failed():
    def cause(share):
        stuck = episode(
            "time_out", in_soil_dwell_5cm=0, target_beyond_machine=True, cut_depth_share_of_sustainable=share
        )
        return diagnose([result([stuck])]).cause

    assert (cause(0.9), cause(0.2)) == ("machine_limit", "progress")


def test_a_partial_bucket_from_a_well_tracked_thin_target_is_not_blamed_on_the_policy():
    thin = episode("desired_partial", episode_best_fill_ratio=0.2, fill_ratio=0.2, offered_fill_ratio=0.15)
    assert diagnose([result([thin])]).cause == "thin_target"


def test_a_verdict_says_when_failures_are_rare_or_absent():
    assert diagnose([result([episode()] * 3)]).verdict == "No episode failed."
    rare = diagnose([result([episode()] * 30 + [episode("torque_limits")])])
    assert rare.verdict.startswith("It rarely fails")
    assert rare.phases == {"pre_entry": 0, "entry_instability": 0, "in_soil_pre_finish": 1, "late_finish_or_lift": 0}


def test_missed_gates_are_reported_with_the_typical_miss():
    failed = [episode("torque_limits", high_gate_miss_m=miss) for miss in (0.1, 0.2, 0.9)]
    found = diagnose([result(failed)])
    assert found.profiles["in_soil_pre_finish"]["gates"]["high"] == {"missed": 3, "miss_median": 0.2}
    assert any("high in 3 (typically by 0.20 m)" in line for line in found.evidence)
