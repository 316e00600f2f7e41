import av
import numpy as np
import pytest
from PIL import Image

from hardpan.viewing.frames import Film
from hardpan.viewing.trajectory import write_trajectory
from hardpan.viewing.video import H264, QUICK, VP9, Job, encode_all, write_gif, write_videos
from tests.builders.posed_dig import posed_dig

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def film():
    return Film(posed_dig(), width=427)


def test_both_variants_run_in_real_time_and_show_the_frames_without_a_system_ffmpeg(film, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")

    paths = write_videos(film, tmp_path / "dig", (H264, VP9), fps=5)

    assert sorted(tmp_path.iterdir()) == paths == [tmp_path / "dig_h264.mp4", tmp_path / "dig_vp9.webm"]
    for path, codec in zip(paths, ("h264", "vp9"), strict=True):
        with av.open(path) as container:
            frames = {round(frame.time, 2): frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)}
            assert container.streams.video[0].codec_context.name == codec
        assert max(frames) == pytest.approx(3.6 + 1)
        errors = {time: np.abs(frames[2.0] - film.at_time(time).astype(float)).mean() for time in (1.8, 2.0, 2.2)}
        assert min(errors, key=errors.get) == 2.0 and errors[2.0] < 4


def test_a_video_that_fails_midway_leaves_no_file(film, tmp_path, monkeypatch):
    monkeypatch.setattr(film, "at_time", lambda time, draw=film.at_time: draw(time) if time < 1 else 1 / 0)

    with pytest.raises(ZeroDivisionError):
        write_videos(film, tmp_path / "dig", (H264, VP9), fps=2)

    assert list(tmp_path.iterdir()) == []


def test_a_gif_loops_in_real_time(film, tmp_path):
    write_gif(film, tmp_path / "dig.gif", fps=2)

    with Image.open(tmp_path / "dig.gif") as gif:
        gif.seek(4)
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (9, 500, 0)
        assert np.abs(np.asarray(gif.convert("RGB")) - film.at_time(2).astype(float)).mean() < 3


def test_in_a_pool_a_damaged_trajectory_does_not_stop_the_others(tmp_path):
    (tmp_path / "bad.npz").write_bytes(b"PK")
    write_trajectory(tmp_path / "good.npz", posed_dig())
    jobs = [Job(tmp_path / f"{name}.npz", tmp_path / name, (QUICK,), False, 320, 2, 1) for name in ("bad", "good")]

    error, videos = encode_all(jobs, workers=2)

    assert "bad.npz is truncated" in str(error)
    assert videos == [tmp_path / "good.mp4"] and videos[0].stat().st_size > 0
