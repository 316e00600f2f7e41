import os
import subprocess
import sys

import pytest

from hardpan.cli.main import main
from hardpan.evaluation.batch import clip_stem
from hardpan.evaluation.report import write_report
from tests.builders.batches import Tables, add_result

pytestmark = pytest.mark.slow


def batch_with_video(folder, name="visitor", video=b"frames"):
    result = add_result(folder, name, 7)
    path = clip_stem(result, 2, "desired_full").with_suffix(".mp4")
    path.parent.mkdir(parents=True)
    path.write_bytes(video)
    return path


@pytest.fixture
def archive(cli):
    return cli.output_root / "fee_benchmarks"


def policies_on_page(archive):
    [rows] = Tables(archive / "fee_category_leaderboard_latest.html").ranks("outcomes")
    return sorted(name.removesuffix(" no rival") for _, name in rows)


def test_a_batch_moves_into_the_archive_with_its_videos_and_notes(cli, tmp_path, archive):
    source = tmp_path / "from afar é=1"
    video = batch_with_video(source)
    (source / "notes.txt").write_text("mine")
    add_result(archive / "resident", "resident", 5)

    document = cli.json("mode=archive", f"batch={source}")

    assert (document["rows"], document["videos"], document["problems"]) == (1, 1, [])
    assert (archive / video.relative_to(tmp_path)).read_bytes() == b"frames"
    assert (archive / source.name / "notes.txt").read_text() == "mine"
    assert policies_on_page(archive) == ["resident", "visitor"]
    assert not source.exists()


def test_archiving_twice_adds_only_what_is_new(cli, tmp_path, archive):
    add_result(tmp_path / "batch", "first", 5)
    (tmp_path / "batch" / "engine.log").write_text("first\n")
    cli.json("mode=archive", f"batch={tmp_path / 'batch'}", "keep=true")
    add_result(tmp_path / "batch", "second", 5)
    (tmp_path / "batch" / "engine.log").write_text("first\nsecond\n")

    document = cli.json("mode=archive", f"batch={tmp_path / 'batch'}")

    assert document["batch_dir"] == str(archive / "batch")
    assert policies_on_page(archive) == ["first", "second"]


def test_a_report_that_is_rewritten_on_arrival_leaves_nothing_behind(cli, tmp_path, archive):
    add_result(archive / "batch", "resident", 5)
    write_report(add_result(tmp_path / "batch", "visitor", 7).parent)
    os.utime(tmp_path / "batch" / "report.html", (0, 0))

    cli.json("mode=archive", f"batch={tmp_path / 'batch'}")

    assert "Report batch_2" in (archive / "batch_2" / "report.html").read_text()
    assert not (tmp_path / "batch").exists()


def test_another_batch_of_the_same_name_is_not_overwritten(cli, tmp_path, archive):
    add_result(archive / "batch", "resident", 5)
    batch_with_video(tmp_path / "batch")

    assert cli.json("mode=archive", f"batch={tmp_path / 'batch'}")["batch_dir"] == str(archive / "batch_2")
    assert policies_on_page(archive) == ["resident", "visitor"]


def test_a_batch_that_is_already_in_the_archive_is_checked_and_stays(cli, archive):
    video = batch_with_video(archive / "batch")

    assert cli.json("mode=archive", f"batch={archive / 'batch'}")["videos"] == 1
    assert video.exists()


def test_a_damaged_result_or_an_empty_video_fails_the_check_and_the_original_stays(cli, tmp_path):
    video = batch_with_video(tmp_path / "batch", video=b"")
    (tmp_path / "batch" / "benchmark_results_cut_off.json").write_text('{"format": 1,')

    message = cli.refusal("mode=archive", f"batch={tmp_path / 'batch'}")

    assert "benchmark_results_cut_off.json is truncated" in message
    assert f"{video.name} does not lead to a video inside the archive" in message
    assert video.exists()


@pytest.mark.parametrize("inside", [True, False])
def test_a_video_that_is_a_link_to_elsewhere_is_refused(cli, tmp_path, archive, inside):
    batch = (archive if inside else tmp_path) / "batch"
    video = batch_with_video(batch)
    video.symlink_to(video.rename(tmp_path / "scratch.mp4"))

    assert video.name in cli.refusal("mode=archive", f"batch={batch}")


def test_a_folder_that_is_more_or_less_than_a_batch_is_refused(cli, tmp_path):
    add_result(tmp_path / "all" / "one", "dig", 5)
    add_result(tmp_path, "dig", 5)

    assert f"Did you mean {tmp_path / 'all' / 'one'}?" in cli.refusal("mode=archive", f"batch={tmp_path / 'all'}")
    assert "more than a batch" in cli.refusal("mode=archive", f"batch={tmp_path}")
    assert "is not a folder" in cli.refusal("mode=archive", f"batch={tmp_path / 'none'}")


def test_from_a_worktree_the_batch_goes_to_the_main_checkout(tmp_path, monkeypatch):
    checkout, worktree = tmp_path / "main", tmp_path / "branch"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", checkout]
    checkout.mkdir()
    for words in (["init"], ["commit", "--allow-empty", "-m", "start"], ["worktree", "add", worktree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    batch_with_video(worktree / "outputs" / "fee_benchmarks" / "batch")
    monkeypatch.chdir(worktree)

    assert main(["mode=archive", "batch=outputs/fee_benchmarks/batch"]) == 0
    assert policies_on_page(checkout / "outputs" / "fee_benchmarks") == ["visitor"]


def test_the_leaderboard_is_rebuilt_without_torch_or_warp(tmp_path):
    add_result(tmp_path / "fee_benchmarks" / "batch", "dig", 5)
    program = (
        "import sys; from hardpan.cli.main import main;"
        "sys.exit(main(sys.argv[1:]) or {'torch', 'warp'} & {*sys.modules} or 0)"
    )

    subprocess.run([sys.executable, "-c", program, "mode=leaderboard", f"output_root={tmp_path}"], check=True)

    assert policies_on_page(tmp_path / "fee_benchmarks") == ["dig"]


def test_an_empty_archive_gets_a_page_that_says_how_to_fill_it(cli, archive):
    document = cli.json("mode=leaderboard")

    assert document == {"page": str(archive / "fee_category_leaderboard_latest.html"), "results": 0, "skipped": []}
    assert "mode=benchmark" in (archive / "fee_category_leaderboard_latest.html").read_text()
