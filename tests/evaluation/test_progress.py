import itertools
import logging

import pytest

from hardpan.cli.console import printing
from hardpan.evaluation import progress
from hardpan.evaluation.progress import tracking
from hardpan.output import Progress, say, show_progress


@pytest.fixture
def ten_seconds_a_step(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 10).__next__)


def play_wave(lengths, limit=20):
    with tracking(len(lengths)) as tracker:
        tracker.begin_wave(len(lengths), limit)
        for step in range(1, max(lengths) + 1):
            tracker.stepped(sum(length > step for length in lengths))


def test_the_time_left_is_a_bound_until_episodes_have_shown_their_length(ten_seconds_a_step, capsys):
    with printing(), tracking(6):
        for _ in range(3):
            play_wave([5, 5])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "  5%  0 of 6 episodes have ended, up to 9:30 left"
    assert lines[2] == " 47%  2 of 6 episodes have ended, about 1:20 left"
    assert lines[-1] == "100%  6 of 6 episodes have ended, about 0:00 left"


def test_a_short_command_shows_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 0.1).__next__)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with printing():
        play_wave([20])
    assert capsys.readouterr().out == ""


def test_a_terminal_redraws_one_line_and_clears_it_for_what_follows(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with printing():
        show_progress(Progress(0.25, "first"), logging.DEBUG)
        show_progress(Progress(0.5, "second"), logging.INFO)
        say("done")
    first, second, rest = capsys.readouterr().out.split("\r\x1b[2K")
    assert first.endswith("25%  first") and second.endswith("50%  second") and rest == "done\n"


@pytest.mark.slow
def test_a_benchmark_shows_progress_over_all_its_cases_and_keeps_it_out_of_the_engines_log(
    ten_seconds_a_step, cli, tmp_path
):
    small = ("contract.num_envs=2", "task.starts.count=64", "task.episode_seconds=0.75", "leaderboard=false")
    cases = ("suite=hard_soil", "cases=[default_hard_soil_mix,asphalt_like]")
    outcome = cli("mode=benchmark", "policy=scripted:idle", *small, *cases, f"batch={tmp_path}", "json=true")
    assert " 70%  2 of 4 episodes have ended, about 0:30 left" in outcome.err
    assert len(outcome.json["results"]) == 2 and "left" not in (tmp_path / "engine.log").read_text()
