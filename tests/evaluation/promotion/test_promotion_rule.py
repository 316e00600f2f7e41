import pytest

from hardpan.evaluation.promotion.rule import DWELL, OVER_LIMIT, rule_on
from tests.builders.episodes import episode, result


def played(successes, **fields):
    """100 episodes, of which the last 20 cut the entry ramp. `fields` apply to those."""
    outcomes = ["desired_full"] * successes + ["time_out"] * (80 - successes)
    return result([*map(episode, outcomes), *(episode(trench_part="entry", **fields) for _ in range(20))])


def test_a_clear_gain_passes_and_one_within_the_interval_does_not():
    champion = {"default": played(40)}
    assert rule_on(champion, {"default": played(60)}).passed
    ruling = rule_on(champion, {"default": played(42)})
    assert not ruling.passed
    assert "no headline metric beats" in ruling.reasons[0]


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"outcome": "time_out"}, "default, entry episodes: Success"),
        ({"outcome": "torque_limits"}, "Negatives"),
        ({DWELL: 0.5}, "5 cm dwell"),
        ({OVER_LIMIT: 0.3}, "Applied over limit"),
    ],
)
def test_a_loss_in_a_guarded_metric_blocks_a_gain_even_in_one_category(fields, label):
    ruling = rule_on({"default": played(20)}, {"default": played(80, **fields)})
    assert not ruling.passed
    assert any(label in reason and reason.endswith("worse") for reason in ruling.reasons)
    assert ruling.reasons[-1].endswith("better")


@pytest.mark.parametrize(("out_of_distribution", "passed"), [(True, True), (False, False)])
def test_a_loss_in_another_case_counts_only_in_distribution(out_of_distribution, passed):
    lost = played(10) | {"out_of_distribution": out_of_distribution}
    assert rule_on({"a": played(40), "b": played(40)}, {"a": played(60), "b": lost}).passed is passed
