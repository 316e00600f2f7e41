"""Release 1's modes, config keys and group options. Later releases may add to them."""

import json
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.slow

PINNED = json.loads((Path(__file__).parent / "samples" / "config_keys.json").read_text())


def paths(part, prefix=""):
    found = set()
    for key, value in part.items() if isinstance(part, dict) else ():
        found |= {f"{prefix}{key}"} | paths(value, f"{prefix}{key}.")
    return found


def shown(cli, *arguments):
    outcome = cli(*arguments, "--cfg", "job")
    assert outcome.code == 0, outcome.err
    return paths(yaml.safe_load(outcome.out))


@pytest.mark.parametrize("mode", PINNED["modes"])
def test_a_mode_keeps_its_keys(cli, mode):
    assert {*PINNED["every_mode"], *PINNED["modes"][mode]} - shown(cli, f"mode={mode}") == set()


@pytest.mark.parametrize("option", PINNED["options"])
def test_a_group_keeps_its_option_and_the_keys_that_it_adds(cli, option):
    assert set(PINNED["options"][option]) - shown(cli, *option.split()) == set()
