from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from hardpan.config.names import usual_kind
from hardpan.evaluation.replay.recorded import worst_entry
from hardpan.evaluation.results import read_result, write_result
from hardpan.runs.scalars import LEVEL, append_row
from hardpan.viewing import palette
from hardpan.viewing.frames import Film
from hardpan.viewing.playback import Playback
from hardpan.viewing.trajectory import read_trajectory
from hardpan.viewing.viewer import Viewer
from tests.builders.cli import Cli
from tests.builders.episodes import episode
from tests.builders.page_examples import run_examples

pytestmark = pytest.mark.slow

SMALL = ("contract=verify", "threads=1")
PLAY = ("mode=play", "viewer=none", "threads=1")


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """One folder for all tests, so that they share the cache of start states."""
    return Cli(tmp_path_factory.mktemp("play"))


@pytest.fixture(scope="module")
def batch(cli):
    both = "policies=[scripted:dig,scripted:spill]"
    return cli.json("mode=benchmark", both, *SMALL, "contract.steps=300", "leaderboard=false")


@pytest.fixture(scope="module")
def dig(batch):
    return Path(batch["results"][0])


@pytest.fixture(scope="module")
def run(cli):
    """A run with a control period of its own. Its closing benchmark is of no interest here."""
    brief = (
        "smoke=true",
        "max_iterations=1",
        "logger=none",
        "sim.decimation=3",
        "suite=default",
        "contract.num_envs=1",
    )
    return cli.json(*brief, "task.episode_seconds=3", "threads=1")


def test_a_replay_matches_its_benchmark_record_exactly(cli, dig):
    record = read_result(dig)["episodes"][21]

    outcome = cli(*PLAY, f"results={dig}", "episode=21", "json=true")

    played = read_trajectory(Path(outcome.json["trajectory"]))
    assert (outcome.json["outcome"], outcome.json["steps"]) == (record["outcome"], record["steps"])
    assert (played.label.env, played.label.index) == (record["env"], record["index"]) == (5, 1)
    for channel, key in (("fill_ratio", "fill_ratio"), ("soil_work", "soil_work_j"), ("cut_volume", "cut_volume_m3")):
        assert float(f"{played[channel][-1]:.6g}") == record[key] > 0
    assert "matches its benchmark record exactly" in outcome.err


def test_soil_beyond_the_cap_is_marked_in_the_output_and_the_picture(cli, dig):
    assert cli.json(*PLAY, f"results={dig}")["out_of_distribution"] is False
    for source in (f"results={dig}", "policy=scripted:dig"):
        outcome = cli(*PLAY, source, "soil=asphalt_like", "contract=verify", "json=true")
        assert "out of distribution" in outcome.err
        assert "out of distribution" in Playback(read_trajectory(Path(outcome.json["trajectory"]))).caption()


def test_a_policy_alone_plays_the_benchmarks_episode(cli, dig):
    replayed = cli.json(*PLAY, f"results={dig}", "episode=3")
    fresh = cli.json(*PLAY, "policy=scripted:dig", "contract=verify", "episode=3")

    assert fresh["faithful"] and (fresh["level"], fresh["seed"], fresh["case"]) == (100, 0, "default")
    assert Path(fresh["trajectory"]).read_bytes() == Path(replayed["trajectory"]).read_bytes()


def test_a_replay_that_differs_from_its_record_says_so(cli, dig, tmp_path):
    result = read_result(dig)
    result["episodes"][2]["soil_work_j"] += 1
    write_result(tmp_path / "from_elsewhere.json", result)

    outcome = cli(*PLAY, f"results={tmp_path / 'from_elsewhere.json'}", "episode=2", "json=true")

    assert "diverges from its record: soil_work_j" in outcome.err and "exactly" not in outcome.err
    assert len(outcome.json["divergences"]) == 1


def test_worst_is_a_negative_if_there_is_one(cli, dig, tmp_path):
    result = read_result(dig)
    for record in result["episodes"]:
        record["outcome"] = "time_out" if usual_kind(record["outcome"]) == "negative" else record["outcome"]
    result["episodes"][9]["outcome"] = "torque_limits"
    write_result(tmp_path / "result.json", result)

    assert cli.json(*PLAY, f"results={tmp_path / 'result.json'}", "episode=worst")["episode"] == 9


def test_among_equal_scores_the_worst_is_not_full_and_furthest_from_its_target():
    endings = [("desired_full", 0.3), ("desired_close", 0.01), ("desired_close", 0.02), ("desired_close", None)]
    episodes = [episode(outcome, score=1.0, in_soil_abs_error_mean_m=error) for outcome, error in endings]

    assert worst_entry({"episodes": episodes}) == 2


@pytest.mark.parametrize(
    ("from_results", "override", "named", "took_effect"),
    [
        (False, "level=40", "level", lambda played: played.setting.rules.high < 0.5),
        (False, "seed=7", "seed", lambda played: played.label.seed == 7),
        (False, "soil.cohesion=12000", "soil", lambda played: played["soil.cohesion"][0] == 12e3),
        (True, "level=40", "level", lambda played: played.setting.rules.high < 0.5),
        (True, "soil=asphalt_like", "soil", lambda played: played["soil.cohesion"][0] == 500e3),
    ],
)
def test_an_override_takes_effect_and_is_called_unfaithful(cli, dig, from_results, override, named, took_effect):
    source = [f"results={dig}"] if from_results else ["policy=scripted:dig", "contract=verify"]

    outcome = cli(*PLAY, *source, override, "json=true")

    assert took_effect(read_trajectory(Path(outcome.json["trajectory"])))
    assert not outcome.json["faithful"]
    assert f"not faithful to a benchmark. It differs in: {named}." in outcome.err


def test_a_case_of_any_suite_can_be_played(cli):
    document = cli.json(*PLAY, "policy=scripted:dig", "contract=verify", "case=asphalt_like")

    assert document["faithful"]
    assert read_trajectory(Path(document["trajectory"]))["soil.cohesion"][0] == 500e3


def test_a_run_is_pinned_and_plays_its_own_task_at_its_last_logged_level(cli, run):
    append_row(Path(run["run_dir"]) / "metrics.jsonl", {"iteration": 1, LEVEL: 37})

    outcome = cli(*PLAY, f"policy={run['run_id']}", "contract=verify", "json=true")

    played = read_trajectory(Path(outcome.json["trajectory"]))
    assert (outcome.json["policy"], outcome.json["level"]) == (f"{run['run_id']}@1", 37)
    assert played.setting.policy_dt == pytest.approx(0.075) and played["time"][-1] <= 3.001
    assert "It differs in: level, episode_seconds." in outcome.err


def test_two_policies_meet_one_episode_side_by_side(cli, batch):
    document = cli.json(*PLAY, f"results={batch['batch_dir']}", "episode=4", "snapshots=0", "width=640")

    first, second = (read_trajectory(Path(shown["trajectory"])) for shown in document["shown"])
    assert (first.label.policy, second.label.policy) == ("scripted:dig", "scripted:spill")
    assert np.array_equal(first.terrain.target, second.terrain.target) and np.array_equal(first["q"][0], second["q"][0])
    assert first.outcome != second.outcome and document["faithful"]
    assert Image.open(document["snapshots"][0]).size == (912, 540)


def test_the_bucket_is_drawn_where_the_joint_angles_put_it(cli, dig):
    played = read_trajectory(Path(cli.json(*PLAY, f"results={dig}", "episode=1")["trajectory"]))
    film = Film(played, width=2560)
    view = film.panels[0].side.view
    metre = view.pixel(1 + 0j)[1] - view.pixel(0j)[1]

    for step in (0, played.steps // 2, played.steps):
        _, boom, stick, telescope, pitch = played["q"][step].astype(float)
        angles = np.cumsum([boom, stick, pitch])
        pivot, edge = 0.7 + 1.9j + np.cumsum(np.array([2.84, 2.03 + telescope, 1.42]) * np.exp(-1j * angles))[1:]
        plate = np.exp(-1j * (angles[2] + 0.9))
        steel = np.argwhere((film.at_step(step) == palette.rgb(palette.BUCKET)).all(axis=-1))

        def centimetres_from_steel(point, steel=steel):
            return 100 * np.linalg.norm(steel - view.pixel(point), axis=1).min() / metre

        assert centimetres_from_steel(edge) < 3
        assert centimetres_from_steel(edge - 0.4 * plate) < 2
        assert centimetres_from_steel(pivot) < 8
        assert centimetres_from_steel(edge + 0.1 * plate) > 8


def test_all_pictures_are_drawn_again_from_the_saved_trajectory(cli, dig, tmp_path):
    small = ("width=320", "fps=2", "snapshots=[0,-1,999]")
    first = cli.json(*PLAY, f"results={dig}", *small)

    outcome = cli(
        "mode=play",
        f"trajectory={first['trajectory']}",
        *small,
        "gif=true",
        "gif_fps=1",
        f"output_dir={tmp_path}",
        "json=true",
    )

    names = ["episode.gif", "episode_h264.mp4", "step_0000.png", f"step_{first['steps']:04d}.png"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    assert Path(first["snapshots"][1]).read_bytes() == (tmp_path / names[3]).read_bytes()
    with av.open(outcome.json["video"]) as video:
        assert video.duration / 1e6 > 0.15 * first["steps"]
    assert "there is no step 999" in outcome.err


def test_the_web_viewer_serves_until_ctrl_c(cli, dig, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    serve = Viewer.serve

    def serve_one_tick(viewer):
        viewer.playing.value = True
        viewer.time.on_update(interrupt)
        serve(viewer)
        assert viewer.time.value > 0

    monkeypatch.setattr(Viewer, "serve", serve_one_tick)

    outcome = cli("mode=play", f"results={dig}", "viewer=web", "port=0", "threads=1", "json=true")

    assert "Open http://127.0.0.1:" in outcome.err
    assert outcome.json["video"] is None


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    run_examples("viewing.md")

    assert (tmp_path / "scoop" / "episode_h264.mp4").is_file() and (tmp_path / "power.gif").is_file()
    assert len(list(tmp_path.glob("outputs/play/*/step_*.png"))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs policy=, results= or trajectory="),
        (("policy=scripted:dig", "case=asphalt"), "Did you mean 'asphalt_like'?"),
        (("policy=scripted:dig", "contract=verify", "episode=16"), "entries 0 to 15"),
        (("policy=scripted:dig", "episode=best"), "episode"),
        (("policies=[a,b,c,d]",), "at most 3"),
        (("trajectory=x.npz", "level=3"), "draws a saved episode as it is"),
        (("trajectory=x.npz",), "no trajectory file"),
        (("results=nowhere",), "does not exist"),
    ],
)
def test_bad_input_is_refused(cli, arguments, message):
    assert message in cli.refusal("mode=play", *arguments)
