import os
import zipfile
from pathlib import Path

import pytest
import torch

import hardpan
from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import read_checkpoint, write_checkpoint, write_policy_only
from tests.builders.envs import SHARED_TURN, small_config, small_env

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[1] / "samples" / "checkpoint_v1.pt"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "model_1.pt"
    trainer = Trainer(small_config(f"output_root={path.parent}", "label=private-note"))
    trainer.iterate()
    write_checkpoint(path, trainer.checkpoint("mine"))
    return path


def test_a_checkpoint_describes_itself(saved):
    described = hardpan.load_policy(saved).describe()
    assert (described["name"], described["samples"], described["soil_mixture"]) == ("mine@1", 768, {"random": 1.0})


def test_the_stored_sample_still_resumes():
    checkpoint = read_checkpoint(SAMPLE)
    trainer = Trainer(checkpoint.config)
    trainer.resume(checkpoint)
    assert trainer.iterate()["Progress/samples"] == 2 * checkpoint.samples


def test_envs_stored_under_another_layout_are_not_misread_and_training_goes_on(saved):
    checkpoint = read_checkpoint(saved)
    trainer = Trainer(checkpoint.config)
    trainer.resume(checkpoint)
    assert trainer.env.episode_length_buf.any()

    checkpoint.training["env"]["layout"] = "of a later release"
    with pytest.raises(hardpan.HardpanError, match="release"):
        trainer.env.restore(checkpoint.training["env"])
    trainer.resume(checkpoint)
    assert not trainer.env.episode_length_buf.any()
    assert trainer.iterate()["Progress/samples"] == 2 * checkpoint.samples


def test_a_shared_copy_acts_alike_and_holds_nothing_private(saved, tmp_path):
    write_policy_only(saved, copy := tmp_path / "shared.pt")
    env = small_env()
    original, shared = (hardpan.load_policy(path).for_env(env)(env.get_observations()) for path in (saved, copy))
    assert torch.equal(original, shared)
    assert b"private-note" not in copy.read_bytes() and str(saved.parent).encode() not in copy.read_bytes()
    with pytest.raises(hardpan.HardpanError, match="init_from"):
        Trainer(small_config()).resume(read_checkpoint(copy))


def flipped(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


@pytest.mark.parametrize("damage", [lambda content: content[:-900], flipped, lambda _: b"", lambda _: b"hello"])
def test_a_damaged_checkpoint_is_refused(saved, tmp_path, damage):
    (path := tmp_path / "model_1.pt").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(hardpan.HardpanError, match="truncated, damaged"):
        hardpan.load_policy(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda stored: {"actor_state_dict": stored["actor"]}, "not a Hardpan checkpoint"),
        (lambda stored: stored | {"format": 99}, "Update Hardpan"),
        (lambda stored: stored | {"actor": stored["critic"]}, "weights do not fit"),
    ],
)
def test_a_foreign_newer_or_inconsistent_checkpoint_is_refused(saved, tmp_path, edit, message):
    torch.save(edit(torch.load(saved, weights_only=True)), path := tmp_path / "model_1.pt")
    with pytest.raises(hardpan.HardpanError, match=message):
        hardpan.load_policy(path)


def test_a_damaged_compressed_archive_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "model_1.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "weights" * 100)
    content = bytearray(path.read_bytes())
    content[31] = 0xFF  # the first compressed byte, which now names no kind of block
    path.write_bytes(content)
    with pytest.raises(hardpan.HardpanError, match="decompressing"):
        hardpan.load_policy(path)


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": 1, "kind": "checkpoint", "actor": MakesAFolder()}, path := tmp_path / "model_1.pt")
    with pytest.raises(hardpan.HardpanError, match="more than tensors"):
        hardpan.load_policy(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (SHARED_TURN, "joints"),
        ("sim.decimation=3", "control period"),
        ("task.observations.policy.rake.scale=1", "observations"),
    ],
)
def test_a_policy_refuses_an_env_that_it_does_not_fit(saved, change, cause):
    with pytest.raises(hardpan.HardpanError, match=f"other {cause}"):
        hardpan.load_policy(saved).for_env(small_env(change))


def test_loading_leaves_the_random_state_alone(saved):
    before = torch.get_rng_state()
    hardpan.load_policy(saved).for_env(small_env())
    assert torch.equal(torch.get_rng_state(), before)
