import pytest

import hardpan
from hardpan.task.curriculum import CurriculumState, advance_curriculum

ADAPTIVE = ("curriculum=adaptive", "curriculum.step=40", "curriculum.finish_share=0.6", "curriculum.min_episodes=100")


def levels(overrides, iterations):
    cfg = hardpan.load_config(list(overrides)).curriculum
    state, seen = CurriculumState(cfg.level), []
    for iteration, (episodes, finished) in enumerate(iterations, start=1):
        state = advance_curriculum(cfg, state, iteration, episodes, finished)
        seen.append(state.level)
    return seen


def test_adaptive_rises_only_while_most_episodes_finish_and_stops_at_the_top():
    assert levels(ADAPTIVE, [(100, 59), (100, 60), (100, 0), (100, 99), (100, 99)]) == [0, 40, 40, 80, 100]


def test_adaptive_waits_for_enough_episodes():
    assert levels(ADAPTIVE, [(40, 40), (0, 0), (40, 40), (40, 0)]) == [0, 0, 0, 40]


def test_linear_ignores_outcomes():
    assert levels(["curriculum=linear", "curriculum.iterations=4"], [(0, 0)] * 5) == [25, 50, 75, 100, 100]


def test_fixed_stays():
    assert levels(["curriculum=fixed", "curriculum.level=30"], [(900, 900)] * 2) == [30, 30]


def test_rules_tighten_linearly_to_the_benchmarks():
    task = hardpan.load_config([]).task
    assert task.rules_at(100) == task.rules
    assert task.rules_at(0).high == pytest.approx(task.easiest_rules["high"])
    assert task.rules_at(50).high == pytest.approx((task.easiest_rules["high"] + 0.5) / 2)
