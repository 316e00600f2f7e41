"""A machine's data sheet, and a machine file from a maker's."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image
from scipy.spatial import KDTree

from hardpan.config import load_config
from hardpan.config.composing import Composer
from hardpan.config.overrides import Override
from hardpan.config.plausibility import implausible_values
from hardpan.studies.machine.options import FIGURES
from hardpan.studies.machine.working_range import WorkingRange
from tests.builders.page_examples import run_examples
from tests.builders.urdfs import excavator

pytestmark = pytest.mark.slow

SHEETS = {"1t": (1000, 1.4, 0.85, 0.022, 10e3), "8t": (8000, 3.7, 1.7, 0.28, 55e3), "50t": (50e3, 7, 3.4, 2.6, 270e3)}


def typed(figures, **changes):
    values = dict(zip(FIGURES, figures, strict=True)) | changes
    return ["mode=machine", *(f"{key}={value}" for key, value in values.items() if value is not None)]


def widest_gap(points, others):
    return KDTree(np.c_[others.real, others.imag]).query(np.c_[points.real, points.imag])[0].max()


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr(WorkingRange, "plot", lambda *_: None)


@pytest.mark.parametrize("size", SHEETS)
def test_a_sheet_gives_a_machine_with_its_figures_that_can_do_the_task(size, cli, tmp_path, no_plot):
    file = tmp_path / "ours.yaml"
    outcome = cli(*typed(SHEETS[size]), f"output={file}", "json=true")
    assert "warning" not in outcome.err and f"machine={file}" in outcome.json["next_command"]
    shown = cli.json("mode=machine", f"machine={file}")
    assert shown.items() <= outcome.json.items() and shown["feasible"]
    keys = ("mass_kg", "boom_length_m", "stick_length_m", "bucket_capacity_m3", "bucket_force_n")
    assert [shown[key] for key in keys] == pytest.approx(SHEETS[size])
    assert implausible_values(Composer().load([Override("", "machine", str(file))]), {}) == {}
    numbers = [line for line in file.read_text().splitlines()[2:] if any(map(str.isdigit, line))]
    assert [" # estimate" in line or " # from the sheet" in line for line in numbers] == [True] * len(numbers)
    assert sum("from the sheet" in line for line in numbers) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mass": 8}, "If you meant t, write 8000"),
        ({"boom_length": 3700}, "If you meant mm, write 3.7"),
        ({"bucket_capacity": 280}, "If you meant litres, write 0.28"),
        ({"bucket_force": 55}, "If you meant kN, write 55000"),
        ({"mass": None, "bucket_force": None}, "needs mass=... bucket_force=..."),
        ({"machine": "mini_2t"}, "Write it first"),
        ({"urdf_edge": "tip"}, "Add urdf=PATH"),
    ],
)
def test_a_wrong_or_missing_figure_is_named_and_nothing_is_written(changes, message, cli, tmp_path):
    assert message in cli.refusal(*typed(SHEETS["8t"], **changes), f"output={tmp_path / 'ours.yaml'}")
    assert not list(tmp_path.iterdir())


def test_a_machine_that_cannot_do_the_task_is_written_with_the_reason(cli, tmp_path, no_plot):
    result = cli.json(*typed(SHEETS["8t"], bucket_capacity=1.2, bucket_force=9000), f"output={tmp_path / 'ours.yaml'}")
    assert (result["feasible"], result["next_command"]) == (False, None)
    assert "cannot finish a scoop" in result["problem"] and (tmp_path / "ours.yaml").exists()


def test_an_arm_that_cannot_reach_the_ground_is_still_shown(cli):
    result = cli.json("mode=machine", "machine=mini_2t", "machine.boom_pivot=[0,3.9]")
    assert result["max_depth_m"] < 0 and "along the ground" in result["problem"]
    assert Image.open(result["plot"]).width > 500


@pytest.mark.parametrize("name", ["generic_14t", "tracked_22t"])
def test_the_working_range_holds_every_posture_and_no_more(name):
    machine = load_config([f"machine={name}"]).machine
    grids = [
        np.unique(np.linspace(*ends, 21 if slot != 2 else 5)) for slot, ends in enumerate(machine.joints.arm_ranges)
    ]
    boom, stick, out, bucket = np.array(list(itertools.product(*grids))).T
    links = [(machine.boom.length, boom), (machine.stick.length + out, boom + stick)]
    links.append((machine.bucket.length, boom + stick + bucket))
    reach = machine.boom_pivot[0] + sum(length * np.cos(angle) for length, angle in links)
    height = machine.boom_pivot[1] - sum(length * np.sin(angle) for length, angle in links)
    found = WorkingRange(machine)
    extremes = [found.furthest(1).real, found.furthest(-1j).imag, found.furthest(1j).imag]
    assert extremes == pytest.approx([reach.max(), height.min(), height.max()], abs=0.02)
    edges, outline = reach + 1j * height, found.outline()
    outside = edges[~Polygon(np.c_[outline.real, outline.imag]).contains_points(np.c_[reach, height])]
    outside = outside[np.abs(outside - found.pivot) > 0.15 * machine.arm_length]  # the rest is in the machine's body
    assert widest_gap(outside, outline) < 0.1
    assert widest_gap(outline, edges) < 0.6


def test_the_mode_imports_neither_torch_nor_warp(tmp_path):
    (tmp_path / "robot.urdf").write_text(excavator())
    code = (
        "import sys, hardpan.cli.main as m; sys.exit(m.main(sys.argv[1:]) or bool({'torch', 'warp'} & {*sys.modules}))"
    )
    arguments = ["mode=machine", "urdf=robot.urdf", "output=ours.yaml"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)


def test_the_manuals_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "excavator.urdf").write_text(excavator())
    run_examples("own-machine.md", write_files=True)
    assert load_config(["machine=robot.yaml"]).machine.bucket.capacity == 0.5
    assert "1.50 m" in capsys.readouterr().out
