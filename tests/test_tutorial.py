"""docs/tutorial.md runs as it is typed, but for a shorter training."""

import json
from pathlib import Path

import pytest

from hardpan.cli.main import main
from hardpan.runs.folder import list_runs
from tests.builders.page_examples import DOCS, blocks_on, commands_in
from tests.builders.ros import require_ros, run_with_ros

pytestmark = pytest.mark.slow

COMMANDS = [words for _, code in blocks_on("tutorial.md") for words in commands_in(code)]
ON_ROS = [words for words in COMMANDS if {"ros2", "mode=ros", "mode=parity"} & set(words)]
SHORTER = {
    "+experiment=field": ["smoke=true", "suite=default", "contract=verify"],
    "mode=play": ["width=320"],
    "mode=parity": ["episodes=1", "task.episode_seconds=1.5"],
}


def arguments_of(words):
    assert words[:3] == ["python", "-m", "app"], words
    runs = list_runs(Path("outputs"))
    return [word.replace("RUN", runs[0].id) if runs else word for word in words[3:]] + SHORTER.get(words[3], [])


def test_the_tutorial_leads_from_a_data_sheet_to_a_policy_on_ros(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for words in COMMANDS[: -len(ON_ROS)]:
        assert main(arguments_of(words)) == 0, words
    quoted = "It can reach the task's gates, and hold a full bucket there."
    assert quoted in (DOCS / "tutorial.md").read_text() and quoted in capsys.readouterr().out
    assert list(Path("outputs").rglob("*.mp4"))
    assert json.loads(Path("exported/policy.json").read_text())["machine"] == "ours"

    require_ros()
    terminals = [words if words[0] == "ros2" else arguments_of(words) for words in ON_ROS]
    done = run_with_ros(tmp_path, "-m", "tests.builders.tutorial_terminals", json.dumps(terminals))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Simulating ours" in done.stdout and "digging: " in done.stdout
    assert list(Path("outputs/parity").rglob("*.mcap"))
