"""examples/port.py works from policy.json alone, with nothing of Hardpan's."""

import json
import runpy

import pytest

from tests.builders.page_examples import DOCS

pytestmark = pytest.mark.slow

PORT = DOCS.parent / "examples" / "port.py"


@pytest.mark.parametrize("name", ["planar", "turning", "tracked"])
def test_the_manifest_alone_leads_from_raw_measurements_to_the_golden_commands(exports, name):
    folder = exports[name][1]
    manifest = json.loads((folder / "policy.json").read_text())
    assert "hardpan" not in PORT.read_text()
    assert any(manifest["golden"]["raw"]["elevation_changes"]) == manifest["live_surface"]
    assert runpy.run_path(PORT)["replay_golden_episode"](folder) == len(manifest["golden"]["observations"])
