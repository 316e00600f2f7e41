import pytest

from hardpan.config import load_config
from hardpan.studies.bank.study import advise


def result(successes, episodes):
    return {"summary": {"success_rate": successes / episodes, "episodes": episodes}}


@pytest.mark.parametrize(
    ("fresh", "dug", "entries", "trained_on", "step", "why"),
    [
        (2970, 2900, 3000, "mixed", "nothing", "less than 3 points"),
        (2400, 2900, 3000, "mixed", "nothing", "less than 3 points"),
        (2970, 2880, 3000, "mixed", "bank_mix", "3.0 points"),
        (2700, 2550, 20, "mixed", "nothing", "within noise"),
        (2700, 2550, 750, None, "bank_mix", "5.0 points"),
        (2700, 2550, 750, "bank_mix", "terrain_bank", "though tuned on bank_mix"),
        (2700, 2550, 750, "terrain_bank", "terrain_bank", "though tuned on terrain_bank"),
    ],
)
def test_the_next_step_follows_the_loss_its_noise_and_the_policys_past(fresh, dug, entries, trained_on, step, why):
    trained = trained_on and load_config([f"terrain={trained_on}"])
    advice = advise(result(fresh, 3000), result(dug, 3000), entries, trained, 0.03)
    assert advice.next_step == step
    assert why in advice.reason


def test_the_interval_agrees_with_one_worked_out_by_hand():
    # Wilson gives 0.6918 to 0.8770 for 56 of 70, and 0.4905 to 0.7004 for 48 of 80.
    loss = advise(result(56, 70), result(48, 80), 80, None, 0.03).loss
    assert tuple(loss) == pytest.approx((0.2, 0.0524, 0.3339), abs=2e-4)
