"""Every expected value here is worked out by hand from the trajectory above it."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from hardpan.evaluation import leaderboard
from hardpan.evaluation.metrics import measures
from hardpan.evaluation.metrics.summary import ABOUT_THE_STRETCH, JOINT_METRICS, METRICS, summarise
from tests.builders.episodes import config, episode, record, trajectory


def arm(*rows):
    """Rows of (boom, stick, telescope, pitch), with the locked turn joint put in front."""
    return [(0, *row) for row in rows]


REST, AIR = (0, 0, 0, 0), (3, 3, 3, 3)

# Six steps, of which 2 to 5 are in the soil. Values outside those steps would spoil any figure that counted them.
DIG = trajectory(
    6,
    "desired_close",
    in_soil=[0, 0, 1, 1, 1, 1, 0],
    target_error=[0.0, 0.01, 0.12, 0.04, -0.02, -0.08, 0.9],
    height=[0.2, 0.05, -0.08, -0.16, -0.22, -0.28, 0.7],
    depth=[0, 0, 0.08, 0.16, 0.20, 0.24, 0],
    tau_preclip=arm(AIR, AIR, (0.2, -0.4, 0, 0), (0.2, -1.5, 0, 0), (0.9, 0.5, 0, 0), (0.3, 1.2, 0, 0), AIR),
    tau_applied=arm(AIR, AIR, (0.5, -0.4, 0, 0), (0.5, -1.0, 0, 0), (1.1, 0.5, 0, 0), (0.6, 0.9, 0, 0), AIR),
    qd=arm(REST, REST, (0.1, 0.1, 0, 0), (0, -0.1, 0, 0), (0, 0.2, 0, 0), REST, REST),
    soil_force=[(9e9, 0, 0), (9e9, 0, 0), (3e3, 0, 4e3), (6e3, 0, -8e3), (0, 9e3, 12e3), (1e4, 0, 0), (9e9, 0, 0)],
    soil_power=[9e9, 9e9, 1e3, 2e3, 6e3, 3e3, 9e9],
    action=arm(REST, *[(0.1 * sign, 0.2, 0, 0) for sign in (1, -1, 1, -1, 1, -1)]),
    fill_ratio=[0, 0, 0.1, 0.2, 0.4, 0.6, 0.5],
    cut_volume=[0, 0, 0.06, 0.12, 0.24, 0.36, 0.36],
    spilled_volume=[0, 0, 0, 0, 0, 0, 0.06],
    soil_work=[0, 0, 150, 450, 1350, 1800, 1800],
    joint_work=[0, 1e3, 2e3, 3e3, 4e3, 5e3, 6e3],
    curl=[0, 0, 0, 0, 0, 1, 1],
    high=[0, 0, 0, 0, 0, 0, 1],
)

# The 24 cells from the close gate at 3.8 m to the edge at 5 m hold 1.2 m × 0.2 m × 1.4 m, or 0.56 of the bucket.
# The rubric asks for 0.8 of that, which the last fill of 0.5 passes.
BY_HAND = {
    "success_rate": 1,
    "full_rate": 0,
    "close_rate": 1,
    "partial_rate": 0,
    "time_out_rate": 0,
    "negative_rate": 0,
    "rubric_pass_rate": 0,  # it went 8 cm below the target
    "score": 1,
    "peak_score": 1,
    "fill_ratio": 0.5,
    "in_soil_dwell_5cm": 2 / 4,
    "in_soil_abs_error_mean_m": (0.12 + 0.04 + 0.02 + 0.08) / 4,
    "in_soil_too_shallow_share": 1 / 4,
    "in_soil_too_deep_share": 1 / 4,
    "closest_approach_m": 0.01,
    "best_from_above_m": 0.01,
    "best_in_soil_error_m": 0.02,
    "overshoot_m": 0.08,
    "penetration_m": 0.28,
    "in_soil_tau_preclip_step_mean": (0.4 + 1.5 + 0.9 + 1.2) / 4,
    "in_soil_tau_preclip_max": 1.5,
    "in_soil_tau_preclip_over_limit_step_share": 2 / 4,
    "in_soil_tau_sat_step_mean": (0.5 + 1.0 + 1.1 + 0.9) / 4,
    "in_soil_tau_sat_max": 1.1,
    "in_soil_tau_applied_over_limit_step_share": 1 / 4,  # exactly 1.0 is within the limit
    "in_soil_tau_applied_over_limit_episode_rate": 1,
    "in_soil_force_mean_n": (5e3 + 10e3 + 15e3 + 10e3) / 4,
    "in_soil_force_max_n": 15e3,
    "in_soil_power_mean_w": 3e3,
    "in_soil_power_max_w": 6e3,
    "in_soil_joint_power_mean_w": (0.5 * 300e3 * 0.1 + 1.0 * 240e3 * 0.1 + 0.5 * 240e3 * 0.2) / 4,
    "m3_per_hour": 0.3 / 0.9 * 3600,
    "energy_j_per_m3": 6e3 / 0.3,
    "cut_volume_m3": 0.36,
    "delivered_m3": 0.3,
    "duration_s": 0.9,
    "action_rate_cost": (2.0 * (0.1**2 + 5 * 0.2**2) + 1.0 * 0.2**2) / 6,
    "action_step_p95": 0.2,
    "action_power_above_cutoff": 1,  # the boom flips at 3.3 Hz, and the stick holds still
    "target_depth_m": 0.2,
    "sustainable_depth_m": 0.17,
    "target_beyond_machine_rate": 1,
    "in_soil_cut_depth_mean_m": 0.17,
    "cut_depth_share_of_sustainable": 1,
}
STICK_BY_HAND = {
    "in_soil_tau_preclip_step_mean": (0.4 + 1.5 + 0.5 + 1.2) / 4,
    "in_soil_tau_preclip_max": 1.5,
    "in_soil_tau_preclip_over_limit_step_share": 2 / 4,
    "in_soil_tau_sat_step_mean": (0.4 + 1.0 + 0.5 + 0.9) / 4,
    "in_soil_tau_sat_max": 1.0,
    "in_soil_tau_applied_over_limit_step_share": 0,
    "in_soil_joint_power_mean_w": (24e3 + 24e3) / 4,
    "action_step_p95": 0.15,  # three quarters of the way from five changes of 0 to the one of 0.2
}


def summary_of(*records):
    return summarise(records, config().task.outcome_kinds)


def test_every_metric_matches_the_value_worked_out_by_hand():
    summary = summary_of(record(DIG, sustainable_depth=0.17))
    of_a_scoop = [key for key in METRICS if key not in ABOUT_THE_STRETCH]
    assert {key: summary[key] for key in of_a_scoop} == pytest.approx(BY_HAND, rel=1e-5)


def test_every_metric_of_a_joint_matches_the_value_worked_out_by_hand():
    joints = summary_of(record(DIG))["joints"]
    assert list(joints) == ["J_BOOM", "J_STICK", "J_TELE", "J_EE_PITCH"]
    assert {key: joints["J_STICK"][key] for key in JOINT_METRICS} == pytest.approx(STICK_BY_HAND, rel=1e-5)


def test_a_record_keeps_volumes_work_and_gates():
    expected = {
        "steps": 6,
        "in_soil_step_count": 4,
        "max_cut_depth_m": 0.24,
        "soil_work_j": 1800,
        "spilled_m3": 0.06,
        "offered_fill_ratio": 0.56,
        "episode_best_fill_ratio": 0.6,
        "episode_ever_high_gate": True,
        "episode_ever_close_gate": False,
    }
    assert {key: record(DIG)[key] for key in expected} == expected


def test_best_from_above_ignores_closer_steps_below_the_target():
    measured = record(trajectory(3, target_error=[0.5, 0.3, -0.01, 0.07]))
    assert (measured["closest_approach_m"], measured["best_from_above_m"]) == (0.01, 0.07)


def test_gate_misses_count_only_once_the_edge_has_been_in_the_soil():
    measured = record(
        trajectory(
            2, in_soil=[0, 1, 0], height=[0.9, -0.1, 0.2], rake=[-1.0, 0.6, -0.1], edge=[(3, 1), (5, 0), (4.5, 0)]
        )
    )
    misses = [measured[key] for key in ("high_gate_miss_m", "curl_gate_miss_rad", "close_gate_miss_m")]
    assert misses == pytest.approx([0.5 - 0.2, 0.5 - 0.1, 4.5 - 3.8])


def test_what_an_episode_in_free_air_did_not_measure_is_null_and_not_zero():
    summary = summary_of(record(trajectory(5, target_error=[0.4] * 6)))
    unmeasured = {key for key in METRICS if summary[key] is None}
    in_soil = {key for key in METRICS if "in_soil" in key or key in ABOUT_THE_STRETCH}
    assert unmeasured == in_soil | {"energy_j_per_m3", "action_power_above_cutoff", "cut_depth_share_of_sustainable"}
    assert summary["overshoot_m"] == 0


def test_soil_that_is_not_lifted_out_is_not_delivered():
    measured = record(trajectory(1, "time_out", cut_volume=[0, 0.5], joint_work=[0, 1e4]))
    assert (measured["cut_volume_m3"], measured["m3_per_hour"], measured["energy_j_per_m3"]) == (0.5, 0, None)


def test_power_above_the_cutoff_splits_two_sines_by_their_squared_amplitudes():
    time = 0.15 * np.arange(41)  # the actuators' lag of 0.2 s cuts off at 0.8 Hz
    boom = 0.4 * np.sin(2 * math.pi * 0.5 * time) + 0.2 * np.sin(2 * math.pi * 1.0 * time)
    measured = record(trajectory(40, action=arm(*[(value, 0, 0, 0) for value in boom])))
    assert measured["action_power_above_cutoff"] == pytest.approx(0.2**2 / (0.4**2 + 0.2**2))


def test_one_ramp_costs_the_same_at_any_control_rate():
    def cost(steps, policy_dt):
        ramp = arm(*[(value, 0, 0, 0) for value in np.linspace(0, 0.6, steps + 1)])
        return record(trajectory(steps, policy_dt=policy_dt, action=ramp))["action_rate_cost"]

    assert [cost(6, 0.15), cost(18, 0.05)] == pytest.approx([2.0 * 0.1**2] * 2)


def test_an_invalid_last_step_is_counted_but_not_measured():
    broken = trajectory(
        2,
        "invalid_state",
        finite=[1, 1, 0],
        in_soil=[0, 1, 1],
        target_error=[0, 0.02, np.nan],
        fill_ratio=[0, 0.1, np.nan],
    )
    measured = record(broken)
    assert (measured["outcome"], measured["steps"]) == ("invalid_state", 2)
    assert (measured["in_soil_abs_error_mean_m"], measured["fill_ratio"]) == (0.02, 0.1)


def test_an_episode_that_is_invalid_from_its_first_step_still_has_a_record():
    summary = summary_of(record(trajectory(1, "invalid_state", finite=[1, 0])))
    assert (summary["negative_rate"], summary["m3_per_hour"], summary["action_step_p95"]) == (1, None, None)


def test_the_asked_edge_speed_follows_from_the_levers():
    # The edge hangs 1.5 m below the bucket's pivot, and the stick runs along (0.8, -0.6).
    asked = arm(REST, (0, 0, 0, 0.4), (0, 0, 0.5, 0), (0, 0, 0.5, 0.4))
    last = record(trajectory(3, "bucket_velocity", qd_desired=asked))["last_steps"]
    assert last["asked_edge_speed"] == pytest.approx([0.6, 0.5, math.hypot(0.4 - 0.6, -0.3)], rel=1e-5)
    assert last["qd_desired"][-1] == [0, 0, 0.5, 0.4]
    assert last["arm_joint_vel"][-1] == [0, 0, 0, 0]


def test_in_soil_figures_weigh_each_step_alike_and_energy_each_cubic_metre():
    summary = summary_of(
        episode(in_soil_step_count=30, in_soil_dwell_5cm=0.0, joint_work_j=1e4, delivered_m3=0.5),
        episode(in_soil_step_count=10, in_soil_dwell_5cm=1.0, joint_work_j=3e4, delivered_m3=0.0),
        episode(in_soil_step_count=0, in_soil_dwell_5cm=None, joint_work_j=0.0, delivered_m3=0.0),
    )
    assert (summary["in_soil_dwell_5cm"], summary["energy_j_per_m3"]) == (0.25, 8e4)


def test_outcomes_are_counted_overall_by_category_and_by_cohesion():
    summary = summary_of(
        episode("desired_full", target_kind="rbf"),
        episode("desired_close", trench_part="entry", partial_state=True),
        episode("desired_partial", trench_part="entry"),
        episode("torque_limits", trench_part="exit", soil={"cohesion": 105e3}),
    )
    assert (summary["success_rate"], summary["negative_rate"], summary["counts"]["time_out"]) == (0.5, 0.25, 0)
    assert summary["success_interval"] == pytest.approx([0.15004, 0.84996], abs=1e-5)
    rates = {name: (group["episodes"], group["success_rate"]) for name, group in summary["categories"].items()}
    assert rates == {
        "rbf": (1, 1),
        "profile": (3, 1 / 3),
        "entry": (2, 0.5),
        "exit": (1, 0),
        "continuing": (1, 1),
        "partial_state": (1, 1),
        "fresh_start": (3, 1 / 3),
    }
    assert [(band["cohesion"], band["episodes"]) for band in summary["cohesion_bands"]] == [(20e3, 3), (105e3, 1)]


def test_negatives_that_fired_together_are_counted_beside_the_winner():
    both = record(trajectory(1, "bucket_velocity", also_fired=["depth_overshoot", "time_out"]))
    masks = summary_of(both, episode("depth_overshoot"), episode(), episode())["negative_masks"]
    assert masks == {
        "fired": {"depth_overshoot": 2, "bucket_velocity": 1},
        "together": {"bucket_velocity+depth_overshoot": 1},
        "together_rate": 0.25,
    }


def test_every_metric_and_every_field_of_a_record_is_defined_where_the_manual_says():
    meanings = yaml.safe_load((Path(leaderboard.__file__).parent / "templates" / "meanings.yaml").read_text())
    fields = [key for key in record(DIG) if key not in METRICS]
    assert [key for key in METRICS if key not in meanings] == []
    assert [key for key in fields if f"`{key}`" not in measures.__doc__] == []
