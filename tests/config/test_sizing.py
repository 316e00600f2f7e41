"""Tasks follow the machine's size, and one that the machine cannot finish is refused."""

import numpy as np
import pytest

from hardpan.config import departures, differences, load_config
from hardpan.config.arm import arm_postures, level_stroke
from hardpan.config.files import dump_yaml
from hardpan.config.names import TURN_TASK
from hardpan.errors import HardpanError
from hardpan.evaluation.setting import settled
from hardpan.studies.machine.sheet import estimate_machine
from hardpan.task.feasibility import refuse_impossible_task
from tests.builders.configs import refusal, write_config

SHEETS = {"one": (1000, 1.35, 0.8, 0.02, 10e3), "eight": (8000, 3.7, 1.65, 0.28, 55e3)}
SHEETS["fifty"] = (50_000, 6.9, 3.35, 2.8, 265e3)


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    for name, figures in SHEETS.items():
        write_config(folder, f"machine/{name}.yaml", dump_yaml(estimate_machine(*figures)))
    return folder


@pytest.mark.parametrize("machine", ["tracked_22t", "tracked_12t", "mini_2t", *SHEETS])
def test_a_sized_task_starts_within_the_arms_stroke_and_can_be_finished(machine, mine, caplog):
    cfg = load_config([f"machine={machine}", f"task={TURN_TASK}"], [mine])
    (near, far), starts, rules = level_stroke(cfg.machine), cfg.task.starts, cfg.task.rules
    assert cfg.machine.base.tracks.length / 2 <= rules.min_reach * 1.005 < near < rules.close < starts.reach[0]
    assert starts.reach[1] < far < rules.max_reach
    corners = np.meshgrid(starts.reach, starts.clearance, starts.rake)
    assert arm_postures(cfg.machine, *corners, 1)[1].all()
    assert rules.max_pressure_centre == pytest.approx(cfg.machine.base.tracks.length / 2, rel=0.005)
    thinnest = cfg.terrain.target_depth[0] * cfg.machine.bucket.width * (far - near) / cfg.machine.bucket.capacity
    assert thinnest == pytest.approx(0.05 * 1.4 * 5.1 / 0.6, rel=0.01)
    refuse_impossible_task(cfg)
    assert not caplog.messages


def test_a_machine_with_a_telescope_leaves_the_task_alone_unless_it_asks():
    longer = ["machine.boom.length=4"]
    assert differences(load_config([]).task, load_config(longer).task) == {}
    assert load_config([*longer, "machine.sizes_task=true"]).task.rules.high == 0.572


def test_a_value_that_the_user_sets_wins_even_if_it_is_the_shipped_one(tmp_path):
    write_config(tmp_path, "task/mine.yaml", "defaults: [fee_excavation, _self_]\nrules: {max_overshoot: 0.1}")
    write_config(tmp_path, "experiment/far.yaml", "terrain: {exit_foot: [1.5, 2.2]}")
    cfg = load_config(["machine=tracked_22t", "task=mine", "+experiment=far", "task.rules.high=0.5"], [tmp_path])
    rules = cfg.task.rules
    assert (rules.high, rules.max_overshoot, cfg.terrain.exit_foot) == (0.5, 0.1, (1.5, 2.2))
    assert rules.max_soil_speed == 0.939


def test_a_value_of_the_users_is_checked_against_the_sized_map():
    assert load_config(["machine=tracked_22t", "task.rules.max_reach=9"]).task.rules.max_reach == 9
    assert "must cover" in refusal(["machine=mini_2t", "task.rules.max_reach=7"])


def test_a_case_keeps_the_depth_that_it_is_named_for_and_the_default_case_follows():
    cases = load_config(["machine=mini_2t", "suite=leaderboard"]).suite.cases
    assert cases["precision_profile_10cm"].terrain.target_depth == (0.1, 0.1)
    assert cases["default"].terrain.target_depth[1] < 0.4


@pytest.mark.parametrize("words", [["suite=stress"], ["mode=workspace"], [f"task={TURN_TASK}"]])
def test_sizing_again_gives_what_composing_gives_and_loses_nothing_on_the_way_back(words):
    plain, large, small = (load_config([*words, f"machine={m}"]) for m in ("generic_14t", "tracked_22t", "mini_2t"))
    assert differences(plain.for_machine(large.machine), large) == {}
    assert differences(large.for_machine(small.machine), small) == {}
    assert differences(small.for_machine(plain.machine), plain) == {}


def test_history_spans_the_delay():
    def history(*words):
        return load_config(["machine=tracked_12t", *words]).task.observations.policy["arm_last_action"].history

    assert history() == 3
    assert history("machine.hydraulics.delay=0.9") == 7
    assert history("task.observations.policy.arm_last_action.history=0") == 0


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (["task.rules.high=4.5"], "task.rules.high=4.5"),
        (["task.rules.high=11", "task.rules.max_height=12"], "task.rules.high=11"),
        (["task.rules.close=2.3"], "task.rules.close=2.3"),
        (["task.rules.curl=1.5", "machine.joints.J_EE_PITCH.range=[-0.6,0.9]"], "task.rules.curl=1.5"),
        (["machine.joints.J_BOOM.effort=100000"], "machine.joints.J_BOOM.effort=100000"),
        (["machine.joints.J_EE_PITCH.effort=12000"], "machine.joints.J_EE_PITCH.effort=12000"),
        (["machine.base.mass=500", "task.rules.max_pressure_centre=1"], "task.rules.max_pressure_centre"),
    ],
)
def test_a_task_that_the_machine_cannot_finish_is_refused_by_its_key(words, key):
    with pytest.raises(HardpanError, match=f"^{key}.*cannot finish a scoop"):
        refuse_impossible_task(load_config(["machine=tracked_22t", *words]))


def test_the_refusal_comes_before_any_folder_is_made(cli):
    assert "J_BOOM.effort" in cli.refusal("machine=tracked_22t", "machine.joints.J_BOOM.effort=100000")
    assert not cli.output_root.exists()


def test_an_arm_that_cannot_cut_level_and_half_a_telescope_are_refused():
    assert "cannot draw its bucket" in refusal(["machine=mini_2t", "machine.joints.J_BOOM.range=[-1.5,-1.4]"])
    assert "go together" in refusal(["machine.telescope=null"])
    assert load_config(["machine.telescope=null", "machine.joints.J_TELE=null"]).joints == (
        "J_BOOM",
        "J_STICK",
        "J_EE_PITCH",
    )


@pytest.mark.parametrize(
    ("words", "hidden_by"),
    [
        (["machine.joints.J_BOOM.speed=0.1"], "J_BOOM.positive.speed, machine.joints.J_BOOM.negative.speed"),
        (["machine=late", "machine.hydraulics.delay=0.8"], "J_STICK.negative.delay"),
        (["machine.hydraulics.delay=0.8", "machine.joints.J_STICK.speed=0.4"], None),
    ],
)
def test_a_key_that_a_valves_own_value_hides_gets_a_warning(words, hidden_by, tmp_path, caplog):
    write_config(tmp_path, "machine/late.yaml", "defaults: [mini_2t]\njoints: {J_STICK: {negative: {delay: 0.3}}}")
    load_config(["machine=mini_2t", *words], [tmp_path])
    assert [hidden_by in message for message in caplog.messages] == [True] * bool(hidden_by)


def test_what_follows_the_machine_is_no_departure(mine):
    listed = departures(load_config(["machine=eight", "task.rules.high=0.3"], [mine]))
    assert [key for key in listed if not key.startswith("machine")] == ["task.rules.high"]


def test_a_bucket_that_is_swapped_for_a_benchmark_resizes_the_whole_task(mine):
    swapped = settled(
        load_config(["mode=benchmark", "bucket=general_500l"], [mine]), load_config(["machine=eight"], [mine])
    )
    assert differences(load_config(["machine=eight", "bucket=general_500l"], [mine]).task, swapped.task) == {}


def test_a_machine_file_that_is_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "our.yaml" in refusal(["machine=our.yaml"])
