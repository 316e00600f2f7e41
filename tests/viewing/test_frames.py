from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from hardpan.errors import HardpanError
from hardpan.viewing import palette
from hardpan.viewing.charts import Chart, standard_charts
from hardpan.viewing.frames import Film, draw_frame
from hardpan.viewing.playback import Playback
from hardpan.viewing.shapes import area
from tests.builders.posed_dig import POKE, posed_dig

TURN_TASK = "m445_excavation_shared_turn_w_cabin"


@pytest.fixture(scope="module")
def dig():
    return posed_dig()


def colour_at(image, view, point):
    return "#" + bytes(image[view.pixel(point)]).hex()


def count(image, colour):
    return int((image == palette.rgb(colour)).all(axis=-1).sum())


def test_the_ground_vanishes_behind_the_edge_and_the_target_stays(dig):
    film = Film(dig)
    view = film.panels[0].side.view
    before, after = film.at_step(0), film.at_step(24)

    assert colour_at(before, view, 4.9 - 0.12j) == palette.SOIL_TO_DIG
    assert colour_at(after, view, 4.9 - 0.12j) == palette.SOIL_REMOVED
    assert colour_at(after, view, 3.0 - 0.12j) == palette.SOIL_TO_DIG
    assert colour_at(after, view, 4.9 - 0.5j) == palette.SOIL
    row, _ = view.pixel(-0.3j)
    assert count(after[row - 1 : row + 2, 300:880], palette.TARGET) > 200


def test_the_load_grows_in_proportion_to_the_fill(dig):
    playback = Playback(dig)
    bucket = playback.excavator.mounts(playback.at(12).pose)["bucket"]

    quarter, half, full = (area(playback.excavator.load(bucket, fill)) for fill in (0.25, 0.5, 1))

    assert (quarter / full, half / full) == pytest.approx((0.25, 0.5), abs=0.01)
    assert count(Film(dig).at_step(0)[:, :890], palette.LOAD) == 0 < count(Film(dig).at_step(24)[:, :890], palette.LOAD)


def test_overlays_appear_only_with_debug_and_point_the_right_way(dig):
    plain, film = Film(dig).at_step(10), Film(dig, debug=True)
    debug, view, edge = film.at_step(10), film.panels[0].side.view, complex(*dig["edge"][10])

    assert count(plain[:, :890], palette.FORCE) == count(plain, palette.VELOCITY) == 0
    assert colour_at(debug, view, edge + 0.88 * (1 - 0.4j)) == palette.FORCE
    assert colour_at(debug, view, edge - 0.88) == palette.VELOCITY


def test_the_wedge_rises_from_the_edge_at_the_failure_angle_and_the_rake(dig):
    playback = Playback(dig)

    edge, ahead, behind = playback.failure_wedge(playback.at(6))

    assert edge == pytest.approx(5.4 - 0.25j)
    assert (ahead, behind) == pytest.approx((5.4 - 0.25 / np.tan(0.5), 5.4 + 0.25 / np.tan(0.6)))
    assert len(playback.failure_wedge(playback.at(0))) == 0


def test_gates_light_up_when_they_are_passed(dig):
    playback = Playback(dig)

    passed = [[gate.name for gate in playback.gates(playback.at(step)) if gate.passed] for step in (10, 21, 24)]

    assert passed == [[], ["close"], ["high", "curl", "close"]]


def test_a_task_that_is_no_scoop_shows_its_own_outcome_and_no_gates():
    poke = posed_dig(outcome="poked", overrides=POKE)
    playback, charts = Playback(poke), standard_charts(poke)

    assert playback.verdict(playback.at(24)) == ("poked", palette.GOOD)
    assert playback.caption().startswith("task poke")
    assert playback.gates(playback.at(24)) == []
    assert [(chart.title, chart.marks) for chart in charts[:2]] == [
        ("Edge above target [cm]", ()),
        ("Edge in the soil [cm]", ()),
    ]
    assert count(Film(poke, debug=True).at_step(24), palette.GOOD) > 1000


def test_between_steps_the_arm_moves_evenly(dig):
    playback = Playback(dig)

    assert playback.at(7.5).pose.edge == pytest.approx(complex(*dig["edge"][7:9].mean(axis=0)))


def test_the_top_view_turns_the_arm_and_shows_the_cut():
    turning = posed_dig(TURN_TASK)
    film = Film(turning)
    view, on_boom = film.panels[0].top.view, 2.9 * np.exp(0.4j) + 0.0j
    start, end = film.at_step(0), film.at_step(24)

    assert colour_at(start, view, on_boom) == palette.PAINT != colour_at(end, view, on_boom)
    assert sum(end[view.pixel(5.3 - 0.5j)].tolist()) < sum(start[view.pixel(5.3 - 0.5j)].tolist()) - 100
    assert colour_at(end, view, 5.3 - 1.1j) == palette.SOIL


@pytest.mark.parametrize("name", ["mini_2t", "tracked_22t"])
def test_a_tracked_machine_stands_on_its_footprint_and_its_tracks_do_not_turn(name):
    dig = posed_dig(TURN_TASK, overrides=[f"machine={name}"])
    film, tracks = Film(dig), dig.setting.machine.base.tracks
    panel = film.panels[0]
    belt = next(part for part in panel.playback.excavator.parts if part.colour == palette.RUBBER)
    on_the_ground = belt.outline.real[belt.outline.imag < belt.outline.imag.min() + 1e-9]

    assert on_the_ground == pytest.approx([tracks.length / 2, -tracks.length / 2])
    assert np.ptp(belt.spans) == pytest.approx(tracks.width, rel=0.03)
    assert "telescope" not in {part.mount for part in panel.playback.excavator.parts}
    for step in (0, 24):
        on_a_track = colour_at(film.at_step(step), panel.top.view, 0.5 * tracks.length - 0.4j * tracks.width)
        assert sum(palette.rgb(on_a_track)) <= sum(palette.rgb(palette.STEEL))


@pytest.mark.parametrize("name", ["mini_2t", "tracked_22t"])
def test_a_tracked_machine_fills_the_side_view_and_stays_clear_of_the_close_up(name):
    panel = Film(posed_dig(overrides=[f"machine={name}"])).panels[0]
    excavator, window = panel.playback.excavator, panel.side.view.window
    poses = [excavator.mounts(panel.playback.at(step).pose) for step in range(25)]
    drawn = np.concatenate([mounts[part.mount].place(part.outline) for mounts in poses for part in excavator.parts])

    assert window.left < drawn.real.min() and drawn.real.max() < window.right
    assert window.bottom < drawn.imag.min() and drawn.imag.max() < window.top - 0.33 * window.height
    assert np.ptp(drawn.real) > 0.7 * window.width


def test_side_by_side_each_half_shows_its_own_outcome(dig):
    image = Film(dig, posed_dig(outcome="torque_limits")).at_step(24)

    left, right = np.hsplit(image, 2)

    assert count(left, palette.GOOD) > 1000 and count(left, palette.BAD) == 0
    assert count(right, palette.BAD) > 1000 and count(right, palette.GOOD) == 0


def test_a_frame_does_not_depend_on_the_frames_before_it(dig):
    film = Film(dig, debug=True)
    first = film.at_step(5)
    film.at_step(24)

    assert np.array_equal(film.at_step(5), first)


def test_an_episode_that_ends_in_nan_is_drawn_in_its_last_pose():
    broken = posed_dig(outcome="invalid_state")
    for name in ("edge", "boom_tip", "q", "tau_applied", "soil_force", "target_error", "fill_ratio", "rake"):
        broken[name][-1] = np.nan

    image = Film(broken, debug=True).at_step(24)

    assert Playback(broken).at(24).pose == Playback(broken).at(23).pose
    assert count(image, palette.BAD) > 1000


def test_a_long_label_with_markup_is_cut_short_of_the_clock(dig):
    labelled = replace(dig, label=dig.label.model_copy(update={"policy": "$\\oops{ <script>\n掘 " * 10}))

    assert np.array_equal(Film(labelled).at_step(3)[:, 1100:], Film(dig).at_step(3)[:, 1100:])


def test_other_signals_can_run_beside_the_picture(dig):
    chart = Chart("Value", {"critic": np.linspace(0, 1, 25)}, (0, 1), colours={"critic": "#123456"})

    assert count(Film(dig, charts=[chart]).at_step(24), "#123456") > 100


def test_a_saved_frame_is_the_returned_one(dig, tmp_path):
    image = draw_frame(dig, tmp_path / "new" / "frame.png")

    assert np.array_equal(np.asarray(Image.open(tmp_path / "new" / "frame.png")), image)
    with pytest.raises(HardpanError, match=r"must end in \.png"):
        draw_frame(dig, tmp_path / "frame.txt")
