"""mode=validate, from the command line."""

import math
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from hardpan.sim.particles import blade
from hardpan.soil import blade_test
from hardpan.viewing import markdown
from tests.builders.cli import Cli
from tests.builders.configs import write_config
from tests.builders.page_examples import DOCS

pytestmark = pytest.mark.slow

PAGE = (DOCS / "validation.md").read_text()
EXAMPLE = re.search(r"^```csv\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]
SHIPPED = ("blade_draft", "blade_vertical", "plate_loose", "plate_dense")


def by_name(document):
    return {(test["name"], test["model"]): test for test in document["tests"]}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("validate"))("mode=validate", "json=true")


def test_the_plain_command_sets_both_quick_models_beside_every_measurement(plain):
    assert list(by_name(plain.json)) == [(name, model) for name in SHIPPED for model in ("basic", "field")]
    assert "models=[basic,field,particles]" in plain.err
    report = Path(plain.json["report"]).read_text()
    assert all(words in report for words in ("Haeri", "CC BY 4.0", "| 0.7 | 286.5 | 65.8 |"))
    assert Path(plain.json["plot"]).read_bytes().startswith(b"\x89PNG")


def test_an_error_is_the_largest_share_by_which_a_point_is_missed(plain):
    bare = by_name(plain.json)["blade_draft", "basic"]
    assert bare["error"] == pytest.approx(1 - 65.8 / 286.5, abs=1e-3)
    assert bare["ratio"] == pytest.approx([65.8 / 286.5, 65.8 / 80.2], abs=2e-3)


def test_the_manual_states_the_errors_as_they_are(plain):
    for (name, model), test in by_name(plain.json).items():
        row = next(line for line in PAGE.splitlines() if line.startswith(f"| `{name}` | `{model}` |"))
        stated = [float(number) for number in re.findall(r"[\d.]+", row)]
        assert stated[:2] == pytest.approx([100 * test["error"], 100 * test["mean_error"]], abs=0.6), row
        assert stated[2:] == pytest.approx(test["ratio"], rel=0.06 if model == "basic" else 0.01), row


def test_a_users_file_is_tested_with_its_own_tool_and_soil(cli, tmp_path):
    name = "<b>$my$ *bin*"
    write_config(tmp_path, f"{name}.csv", EXAMPLE)
    document = cli.json("mode=validate", "models=field", f"measurements='{tmp_path / name}.csv'")
    shallow, deep = document["tests"]
    angles = {"rake": math.radians(60), "friction_angle": math.radians(30), "tool_friction_angle": math.radians(20)}
    cut = blade_test(depth=0.1, width=0.4, height=0.3, travel=[0.1, 0.5], cohesion=5e3, unit_weight=18e3, **angles)
    assert (shallow["name"], deep["name"]) == (f"{name}_1_draft", f"{name}_2_draft")
    assert deep["simulated"] == pytest.approx(cut.horizontal) and deep["expected"] == [950, 1300]
    assert markdown.plain(deep["name"]) in Path(document["report"]).read_text()


def test_a_set_up_that_no_model_can_run_loses_no_other(cli, tmp_path):
    write_config(tmp_path, "bin.csv", EXAMPLE.replace("950,100", "950,400"))
    outcome = cli("mode=validate", "models=basic", f"measurements={tmp_path / 'bin.csv'}", "json=true")
    assert (outcome.code, list(by_name(outcome.json))) == (1, [("bin_1_draft", "basic")])
    assert "basic in bin_2: blade_test: depth must not exceed" in outcome.err


def test_an_unknown_model_is_refused(cli):
    assert "Did you mean 'field'" in cli.refusal("mode=validate", "models=[feild]")


def test_particles_stand_beside_the_blade_and_the_law_and_their_doubts_are_reported(cli, monkeypatch):
    """The solver itself is tested with the soil model. Here it is a stand-in that gives 1 kN/m."""

    def draw_blade(travel, *_):
        return blade.Draft(np.full(travel.shape, 1e3), np.full(travel.shape, -1e2), solves=10, unconverged=3)

    monkeypatch.setattr(blade, "draw_blade", draw_blade)
    document = cli.json("mode=validate", "models=[basic,particles]")
    tests = by_name(document)
    in_particles = [name for name, model in tests if model == "particles"]
    assert in_particles == ["blade_draft", "blade_vertical", "law_sand_draft", "law_clay_draft"]
    assert tests["blade_draft", "particles"]["simulated"] == pytest.approx([457] * 6)
    assert all(tests[f"law_{soil}_draft", "basic"]["error"] < 1e-3 for soil in ("sand", "clay"))
    report = Path(document["report"]).read_text()
    assert "particles in law_clay: blade_test: 3 of 10 solves" in report and "particles in plate_loose" in report


def test_without_the_extra_the_other_models_are_reported_and_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "newton", None)
    outcome = cli("mode=validate", "models=[field,particles]", "json=true")
    assert outcome.code == 1 and "pip install '.[particles]'" in outcome.err
    assert {model for _, model in by_name(outcome.json)} == {"field"} and Path(outcome.json["report"]).is_file()
