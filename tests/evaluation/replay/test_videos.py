import shutil
from pathlib import Path

import pytest

from hardpan.evaluation.batch import find_clips
from hardpan.evaluation.replay import videos
from hardpan.evaluation.results import read_result, write_result
from tests.builders.cli import Cli

pytestmark = pytest.mark.slow

QUICK = ("mode=videos", "width=320", "fps=1", "workers=1", "threads=1")
LABEL = "../<script>a|b"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="module")
def unrendered(cli):
    folder = cli.output_root / "unrendered"
    benchmark = ("mode=benchmark", "contract=verify", "suite=hard_soil", "threads=1", f"batch={folder}")
    cli.json(*benchmark, "policy=scripted:dig", "cases=[default_hard_soil_mix,fixed_soil_random_hard_cap]")
    cli.json(*benchmark, "policy=scripted:scrape", "cases=[default_hard_soil_mix]", f"label={LABEL}")
    return folder


@pytest.fixture
def batch(cli, unrendered, request):
    return shutil.copytree(unrendered, cli.output_root / "fee_benchmarks" / request.node.name)


def test_chosen_episodes_get_both_variants_and_links_on_both_pages(cli, batch):
    document = cli.json(
        *QUICK, f"batch={batch}", "policy=scripted:dig", "cases=fixed_soil_random_hard_cap", "episodes=3"
    )

    result = batch / "benchmark_results_fixed_soil_random_hard_cap.json"
    clips, episodes = find_clips(result), read_result(result)["episodes"]
    assert len(clips) == 3 and all(clip.outcome == episodes[clip.entry]["outcome"] for clip in clips)
    assert min(episodes[clip.entry]["score"] for clip in clips) == min(episode["score"] for episode in episodes)
    assert sorted(Path(video).name.rpartition("_")[2] for video in document["videos"]) == 3 * ["h264.mp4"] + 3 * [
        "vp9.webm"
    ]
    for page in (batch / "fee_category_leaderboard.html", batch.parent / "fee_category_leaderboard_latest.html"):
        assert all(str(Path(video).relative_to(page.parent)) in page.read_text() for video in document["videos"])


def test_every_episode_is_simulated_before_the_first_is_encoded(cli, batch, monkeypatch):
    seen = []

    def encode_all(jobs, workers, encode=videos.encode_all):
        seen.extend([len(list(batch.rglob("*.npz"))), workers, {job.threads for job in jobs}])
        return encode(jobs, 1)

    monkeypatch.setattr(videos, "encode_all", encode_all)

    cli.json(*QUICK[:3], f"batch={batch}", "episodes=1", "variants=false", "workers=2", "threads=4")

    assert seen == [3, 2, {2}]


def test_a_label_cannot_lead_a_video_out_of_the_batch_and_a_rerun_renders_nothing_twice(cli, batch):
    arguments = (*QUICK, f"batch={batch}", f"policy={LABEL}", "episodes=1", "variants=false")

    [video] = map(Path, cli.json(*arguments)["videos"])
    written = video.stat().st_mtime_ns

    assert video.resolve().parents[1] == batch / "videos" and not {*"<|>"} & {*str(video)}
    assert not video.name.endswith("_h264.mp4")
    assert cli.json(*arguments)["videos"] == [str(video)] and video.stat().st_mtime_ns == written


def test_a_policy_that_is_gone_does_not_cost_the_others_their_videos(cli, batch):
    path = batch / "benchmark_results_default_hard_soil_mix.json"
    result = read_result(path)
    write_result(path, result | {"policy": result["policy"] | {"reference": "deleted-run@5"}})

    outcome = cli(*QUICK, f"batch={batch}", "episodes=1", "variants=false", "json=true")

    assert outcome.code == 1 and "deleted-run" in outcome.err
    assert len(outcome.json["videos"]) == 2


def test_a_policy_or_case_that_the_batch_lacks_is_refused(cli, unrendered):
    assert "Did you mean 'scripted:dig'?" in cli.refusal(*QUICK, f"batch={unrendered}", "policy=scripted:dog")
    assert "has no case 'default'" in cli.refusal(*QUICK, f"batch={unrendered}", "cases=default")
