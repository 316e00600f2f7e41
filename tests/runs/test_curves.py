import pytest
from PIL import Image

from hardpan.runs.curves import pooled_share
from tests.builders.runs import finished_run, new_run, poking_run, shares

pytestmark = pytest.mark.slow


def test_curves_give_each_first_crossing_and_so_the_order_of_discovery(cli, tmp_path):
    negatives = {"total_negative": 0.3, "negative_torque_limits": 0.2, "negative_bucket_velocity": 0.1}
    rows = [
        shares(2, full=0.5, close=0, partial=0),  # one lucky dig
        shares(full=0, close=0.01, partial=0.05),
        shares(full=0.04, close=0.4, partial=0.2),
        shares(full=0.9, close=0.02, partial=0, at_top_level=40_000, **negatives),
    ]
    mature = finished_run(tmp_path, "label=$x^ [red]", rows=rows)
    early = finished_run(tmp_path, rows=[shares(full=0.01, at_top_level=39_999)])
    document = cli.json("mode=curves", f"runs=[{mature.id},{early.id}]")
    first, second = document["runs"]
    assert first["discovery_order"] == ["partial", "close", "full"]
    assert first["training_shares"]["close"] == pytest.approx({"first_crossing": 3, "latest": 0.02, "maximum": 0.4})
    assert first["training_shares"]["full"]["first_crossing"] == 4
    latest = [first["training_shares"][f"{kind}negatives"]["latest"] for kind in ("", "torque_", "velocity_")]
    assert latest == pytest.approx([0.3, 0.2, 0.1])
    assert (first["too_early"], second["too_early"], second["discovery_order"]) == (False, True, [])
    assert second["training_shares"]["close"] == {"first_crossing": None, "latest": None, "maximum": None}
    assert Image.open(document["plot"]).width > 1000


def test_a_task_of_ones_own_has_curves_of_its_own_outcomes_also_beside_a_scoop(cli, tmp_path):
    poking_run(tmp_path)
    shown = cli("mode=curves").out
    assert "grazed, then poked" in shown and "Negative invalid state" in shown and "Full" not in shown
    finished_run(tmp_path, rows=[shares(full=0.5)])
    own, scoop = (run["training_shares"] for run in cli.json("mode=curves")["runs"])
    assert own["success"] == own["poked"] == {"first_crossing": 2, "latest": 0.75, "maximum": 0.75}
    assert own["full"] == {"first_crossing": None, "latest": None, "maximum": None}
    assert scoop["full"]["latest"] == 0.5 and "poked" not in scoop


def test_without_a_choice_the_recent_real_runs_are_shown_and_labelled_as_training(cli, tmp_path):
    old, recent, smoke = (finished_run(tmp_path, *overrides, rows=[shares()]) for overrides in ([], [], ["smoke=true"]))
    shown = cli("mode=curves", "recent=1").out
    assert [run.id in shown for run in (old, recent, smoke)] == [False, True, False]
    assert "Training figures, not benchmarks" in shown
    assert "Too early to judge" in shown


def test_a_run_without_scalars_is_named(cli, tmp_path):
    run = new_run(tmp_path)
    assert f"no training scalars here for {run.id}" in cli.refusal("mode=curves", f"runs=[{run.id}]")
    assert "never reached W&B" in cli.refusal("mode=curves", f"runs=[{run.id}]", "source=wandb")


def test_a_run_with_too_few_episodes_is_named_with_a_setting_that_shows_it(cli, tmp_path):
    short = finished_run(tmp_path, rows=[shares(30, full=0.5)] * 2)
    message = cli.refusal("mode=curves")
    assert f"60 in {short.id}" in message and "min_episodes=15" in message
    assert cli.json("mode=curves", "min_episodes=15")["runs"][0]["training_shares"]["full"]["latest"] == 0.5
    finished_run(tmp_path, rows=[shares(full=0.5)])
    assert cli.json("mode=curves")["too_few_episodes"] == [short.id]


def test_small_iterations_are_pooled_by_their_episodes():
    counts = [(10, 0.5), (90, 0.0), (30, 0.1), (100, 0.2)]
    rows = [
        {"iteration": n, "share": share, "Episode Count/total": total} for n, (total, share) in enumerate(counts, 1)
    ]
    curve = pooled_share(rows, "share", min_episodes=100)
    assert list(curve.iterations) == [2, 3, 4]
    assert curve.values == pytest.approx([5 / 100, 3 / 120, 20 / 100])
