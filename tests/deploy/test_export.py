import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import hardpan
from hardpan.deploy import export
from hardpan.deploy.manifest import MANIFEST, Manifest
from hardpan.storage.documents import file_sha256, read_model
from tests.builders.cli import Cli
from tests.builders.page_examples import run_examples
from tests.builders.recurrent import recurrent_checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*torch.jit")]

SAMPLES = Path(__file__).parents[1] / "samples" / "export_v1"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return recurrent_checkpoint(tmp_path_factory.mktemp("recurrent"))


@pytest.fixture(scope="module")
def files(checkpoint, tmp_path_factory):
    document = Cli(tmp_path_factory.mktemp("é x=1")).json("mode=export", f"policy={checkpoint}")
    return {key: Path(document[key]) for key in ("onnx", "torchscript", "manifest")}


def edited(source, target, edit):
    model = onnx.load(source)
    edit(model)
    onnx.save(model, target)
    return target


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_both_files_match_the_checkpoint_at_any_batch_size_with_the_normaliser_inside(files, checkpoint, batch):
    network = hardpan.load_policy(checkpoint).network
    inputs = {"observations": torch.randn(batch, network.gru.input_size), "memory": torch.rand(batch, 64) - 0.5}
    assert not torch.allclose(network.normalizer(inputs["observations"]), inputs["observations"], atol=0.1)
    expected = network(**inputs)
    by_onnx = onnxruntime.InferenceSession(files["onnx"]).run(None, {name: one.numpy() for name, one in inputs.items()})
    by_script = torch.jit.load(files["torchscript"])(*inputs.values())
    for outputs in (by_onnx, by_script):
        np.testing.assert_allclose(np.hstack(outputs), np.hstack(expected), atol=1e-5)


def test_the_manifest_lays_out_observations_and_actions(files):
    manifest = json.loads(files["manifest"].read_text())
    terms, golden = manifest["observations"], manifest["golden"]
    assert [term["name"] for term in terms] == list(hardpan.load_config([]).task.observations.policy)
    ends = np.cumsum([term["size"] for term in terms]).tolist()
    assert [term["offset"] for term in terms] == [0, *ends[:-1]]
    assert manifest["inputs"] == {"observations": ends[-1], "memory": 64}
    assert all(term["unit"] for term in terms)
    assert manifest["joint_names"] == ["J_BOOM", "J_STICK", "J_TELE", "J_EE_PITCH"]
    both_ways = {"speed_positive": 0.4, "speed_negative": 0.4}
    assert manifest["actions"][2] == {"joint": "J_TELE", "scale": 0.4, "unit": "m/s", **both_ways, "urdf": None}
    assert (manifest["control_period"], manifest["normalizer_inside"]) == (0.15, True)
    assert manifest["sha256"] == {files[key].name: file_sha256(files[key]) for key in ("onnx", "torchscript")}

    # The golden steps follow each other: each observes the action before it.
    last = next(term for term in terms if term["name"] == "arm_last_action")
    observed = np.array(golden["observations"])[1:, last["offset"] : last["offset"] + 4] / last["scale"]
    np.testing.assert_allclose(observed, golden["actions"][:-1], atol=1e-6)
    np.testing.assert_allclose(golden["velocity_commands"], np.multiply(golden["actions"], [0.3, 0.5, 0.4, 0.8]), 1e-5)


def test_the_three_files_are_all_and_hold_no_paths_of_this_machine(files, checkpoint):
    assert set(files["onnx"].parent.iterdir()) == set(files.values())
    for file in files.values():
        for path in (sys.prefix, checkpoint.parent, Path(hardpan.__file__).parent):
            assert str(path).encode() not in file.read_bytes()


@pytest.mark.parametrize("name", ["fee_excavation", "shared_turn"])
def test_an_exported_file_alone_has_the_outcomes_of_its_checkpoint(cli, tmp_path, name):
    moved = shutil.move(cli.json("mode=export", f"policy=bundled:{name}")["onnx"], tmp_path / "moved.onnx")
    cfg = hardpan.load_config(["suite=single", "contract=fast", "contract.num_envs=64"])
    original, exported = (next(iter(hardpan.evaluate(one, cfg).values())) for one in (f"bundled:{name}", moved))
    assert exported["contract"]["hash"] == original["contract"]["hash"]
    assert original["summary"]["success_rate"] > 0.5
    assert [one["outcome"] for one in exported["episodes"]] == [one["outcome"] for one in original["episodes"]]
    fills = [[one["fill_ratio"] for one in result["episodes"]] for result in (original, exported)]
    assert np.median(np.abs(np.subtract(*fills))) < 1e-4


def test_an_export_that_fails_its_own_check_writes_nothing(cli, checkpoint, monkeypatch):
    as_onnx = export._as_onnx

    def without_normaliser(module, *arguments):
        module.normalizer = torch.nn.Identity()
        return as_onnx(module, *arguments)

    monkeypatch.setattr(export, "_as_onnx", without_normaliser)
    assert "policy.onnx differs from" in cli.refusal("mode=export", f"policy={checkpoint}")
    assert not (cli.output_root / "exports").exists()


def test_only_an_export_of_the_same_checkpoint_is_overwritten(cli, checkpoint, tmp_path):
    command = ("mode=export", f"policy={checkpoint}")
    theirs = shutil.copytree(SAMPLES, tmp_path / "theirs")
    assert "already holds" in cli.refusal(*command, f"output_dir={theirs}")
    assert (theirs / "policy.onnx").read_bytes() == (SAMPLES / "policy.onnx").read_bytes()
    for _ in range(2):
        assert cli.json(*command, f"output_dir={tmp_path / 'mine'}")["onnx"] == str(tmp_path / "mine/policy.onnx")


def test_what_is_no_checkpoint_cannot_be_exported(cli, files):
    for policy in ("scripted:dig", files["onnx"]):
        assert "is not a checkpoint" in cli.refusal("mode=export", f"policy={policy}")


def test_an_exports_folder_or_other_files_point_to_the_onnx_file(cli, files):
    onnx = Path(files["onnx"])
    for policy in (onnx.parent, files["torchscript"]):
        assert f"Did you mean '{onnx}'?" in cli.refusal("mode=benchmark", f"policy={policy}")


def test_a_missing_truncated_foreign_newer_or_altered_file_is_refused(cli, files, tmp_path):
    def newer(model):
        model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | {"format": 2})

    def altered(model):
        weights = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        weights.raw_data = bytes(len(weights.raw_data))

    (tmp_path / "cut.onnx").write_bytes(files["onnx"].read_bytes()[:5000])
    refusals = {
        tmp_path / "absent.onnx": "There is no",
        tmp_path / "cut.onnx": "truncated",
        edited(files["onnx"], tmp_path / "foreign.onnx", lambda model: model.metadata_props.pop()): "as_policy",
        edited(files["onnx"], tmp_path / "newer.onnx", newer): "Update Hardpan",
        edited(files["onnx"], tmp_path / "altered.onnx", altered): "golden episode",
    }
    for path, message in refusals.items():
        assert message in cli.refusal("mode=benchmark", f"policy={path}")


def test_the_stored_sample_still_opens():
    policy = hardpan.load_policy(SAMPLES / "policy.onnx")
    assert read_model(SAMPLES / "policy.json", MANIFEST, Manifest).golden == policy.manifest.golden
    assert policy.describe()["exported_from"] == policy.manifest.source["sha256"]


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("export.md")
    assert names["golden"]["outcome"] in ("desired_full", "desired_close")
    assert (
        "bundled:fee_excavation.onnx" in Path("outputs/fee_benchmarks/fee_category_leaderboard_latest.html").read_text()
    )
