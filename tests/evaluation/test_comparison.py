import pytest

from hardpan.config import load_config
from hardpan.evaluation.compare import comparison_tables
from hardpan.evaluation.comparison import BenchmarkMismatch, Comparison, paired_difference
from tests.builders.episodes import episode, result
from tests.builders.runs import new_run


def outcomes(successes, total=40, **fields):
    return [episode("desired_full" if n < successes else "torque_limits", **fields) for n in range(total)]


def test_a_difference_reads_better_worse_or_within_noise():
    weak, close, strong = (result(outcomes(successes)) for successes in (20, 21, 35))
    assert paired_difference(weak, close, "success_rate").reading == "within noise"
    gain = paired_difference(weak, strong, "success_rate")
    assert (gain.value, gain.reading) == (15 / 40, "better")
    assert paired_difference(strong, weak, "negative_rate").reading == "worse"


def test_pairing_finds_a_small_steady_gain_among_large_differences_between_episodes():
    first, second = (
        result([episode(in_soil_dwell_5cm=n / 25 + gain * (1 + n % 2)) for n in range(20)]) for gain in (0, 0.01)
    )
    second["episodes"].reverse()
    assert paired_difference(first, second, "in_soil_dwell_5cm").better
    assert first["summary"]["intervals"]["in_soil_dwell_5cm"][1] > second["summary"]["in_soil_dwell_5cm"]


def test_a_difference_can_be_taken_within_one_terrain_category():
    first, second = (result(outcomes(20, 20) + outcomes(n, 20, trench_part="exit")) for n in (20, 5))
    assert paired_difference(first, second, "success_rate", "exit").value == -0.75
    assert paired_difference(first, second, "success_rate", "continuing").value == 0
    assert paired_difference(first, second, "success_rate", "entry") is None


@pytest.mark.parametrize(
    ("override", "field"),
    [
        ("contract.seed=3", "contract.seed is 0 and 3"),
        ("task.rules.high=0.3", "contract.gates.high is 0.5 and 0.3"),
        ("machine.bucket.width=1.2", "contract.machine.bucket.width"),
        ("suite.cases.default.soil.cavity_factor=10", "case.soil.cavity_factor"),
    ],
)
def test_results_of_different_benchmarks_are_refused_by_the_field_that_differs(override, field):
    with pytest.raises(BenchmarkMismatch, match=field):
        Comparison([[result(outcomes(1, 2), "a")], [result(outcomes(1, 2), "b", override)]])


def test_scores_from_different_rubrics_are_not_compared():
    first, second = result(outcomes(1, 2)), result(outcomes(1, 2))
    assert paired_difference(first, second, "score") is not None
    second["rubric"]["name"] = "mine"
    assert paired_difference(first, second, "score") is None


def test_seeds_of_one_recipe_are_grouped_and_the_keys_between_recipes_listed():
    base = load_config([])
    runs = [(0, -0.01, 10), (1, -0.01, 12), (0, -0.1, 30), (1, -0.1, 32)]
    by_policy = []
    for seed, weight, successes in runs:
        trained = base.updated({"seed": seed, "task.rewards.action_rate.weight": weight})
        by_policy.append([result(outcomes(successes), f"run{successes}", trained=trained, iteration=5, samples=100)])
    comparison = Comparison(by_policy)
    assert [recipe.members for recipe in comparison.recipes] == [[0, 1], [2, 3]]
    assert comparison.config_differences() == {"task.rewards.action_rate.weight": [-0.01, -0.1]}
    success = next(comparison.recipe_figures())
    assert [mean.value for mean in success.means] == pytest.approx([11 / 40, 31 / 40])
    assert success.differences[1].better
    assert comparison.warnings() == []


def test_intervals_over_two_seeds_hold_only_possible_values():
    by_policy = [
        [result(outcomes(n), f"run{n}", trained=load_config([f"seed={seed}", f"num_envs={envs}"]), iteration=5)]
        for seed, envs, n in [(0, 64, 2), (1, 64, 38), (0, 128, 10), (1, 128, 32)]
    ]
    success = next(Comparison(by_policy).recipe_figures())
    assert [(mean.low, mean.high) for mean in success.means] == [(0, 1), (0, 1)]
    assert (success.differences[1].low, success.differences[1].high) == (-1, 1)


def test_unequal_samples_and_cases_that_not_all_sat_are_warned_of():
    suite = "suite=leaderboard"
    first = [result(outcomes(1, 2), "a", suite, case=case, samples=100) for case in ("default", "hard_scrape_50cm")]
    samples, cases = Comparison([first, [result(outcomes(1, 2), "b", suite, samples=2000)]]).warnings()
    assert "a 100, b 2,000" in samples
    assert "hard_scrape_50cm" in cases


def test_a_case_out_of_distribution_is_marked_in_every_table_and_in_the_json():
    seeds = [load_config([f"seed={seed}"]) for seed in (0, 1)]
    on_asphalt = {"case": "asphalt_like", "iteration": 5}
    comparison = Comparison(
        [[result(outcomes(1, 2), f"run{cfg.seed}", "suite=hard_soil", trained=cfg, **on_asphalt)] for cfg in seeds]
    )
    shown = "\n".join(line for table in comparison_tables(comparison) for line in table.as_markdown())
    assert shown.count("asphalt_like †") == shown.count("asphalt_like") > 1
    assert comparison.to_dict()["out_of_distribution"] == ["asphalt_like"]


def test_a_metric_that_one_result_lacks_reads_as_not_measured():
    whole, lacking = result(outcomes(20), "whole"), result(outcomes(30), "lacking")
    del lacking["summary"]["negative_rate"]
    comparison = Comparison([[whole], [lacking]])
    assert comparison_tables(comparison)
    negatives = next(found for found in comparison.to_dict()["differences"] if found["metric"] == "negative_rate")
    assert (negatives["baseline_value"], negatives["value"]) == (0.5, None)


def test_fine_tunes_are_seeds_of_one_recipe_when_their_parents_are(tmp_path):
    def tuned(parent, iteration=300):
        name = f"{parent.id}@{iteration}"
        run = new_run(tmp_path, f"init_from={name}", parent=name)
        return [result(outcomes(20), run.id, trained=run.config(), path=str(run.checkpoint_path(50)), iteration=50)]

    first, second, other = (new_run(tmp_path, override) for override in ("seed=0", "seed=1", "agent.gamma=0.9"))
    comparison = Comparison([tuned(first), tuned(second), tuned(other), tuned(second, 100), tuned(first)])
    assert [recipe.members for recipe in comparison.recipes] == [[0, 1], [2], [3], [4]]
