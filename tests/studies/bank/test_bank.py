import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.evaluation.metrics.statistics import Estimate
from hardpan.evaluation.results import read_result
from hardpan.sim.terrain.bank import read_bank
from hardpan.studies.bank import collection
from hardpan.studies.bank.study import Advice
from tests.builders.banks import change_one_cell
from tests.builders.checkpoints import untrained_run
from tests.builders.cli import Cli
from tests.builders.envs import SHARED_TURN

pytestmark = pytest.mark.slow

COLLECT = ("mode=bank", "action=collect", "contract=verify")
DIG = "policy=scripted:dig"
LOADING, CAPTURE, DIGGING = (
    "saved_bank_to_exported_max_abs_change",
    "exported_to_terminal_selected_surface_max_abs_change",
    "initial_to_terminal_max_abs_change",
)
TWO_WAVES = (*COLLECT, DIG, "contract.steps=300")

# Dies when the second wave begins.
KILLED = """
import os, signal, sys
from hardpan.cli.main import main
from hardpan.studies.bank import collection
play = collection._play_wave
collection._play_wave = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if given[-1] == 1 else play(*given)
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("collected"))
    return cli.json(*TWO_WAVES)["bank"]


@pytest.fixture
def bank(collected, tmp_path):
    """Unverified, and far from where it was made."""
    return Path(shutil.copy(collected, tmp_path / "a bank=é.npz"))


def verify(cli, bank):
    return cli("mode=bank", "action=verify", f"bank={bank}", "json=true")


def test_a_bank_holds_what_successes_left_each_on_ground_of_its_own(bank):
    entries = read_bank(bank).entries
    assert set(entries.source_outcome) <= {"desired_full", "desired_close"}
    assert set(entries.source_episode) == {0, 1}
    assert len(np.unique(entries.ground, axis=0)) == len(entries) > 24
    assert np.array_equal(entries.scoring, entries.source_env < 4)
    assert (entries.surface <= entries.ground).all()


def test_episodes_that_failed_or_moved_too_little_are_left_out(cli):
    assert "16 time_out" in cli.refusal(*COLLECT, "policy=scripted:idle")
    kept = read_bank(Path(cli.json(*COLLECT, DIG, "min_moved_m3=0.5")["bank"])).entries
    assert 0 < len(kept) < 16
    assert ((kept.source_first - kept.surface).sum(axis=(1, 2)) * 0.05 * 1.4).min() >= 0.5


def test_a_killed_collection_resumes_to_the_same_bank_and_lends_nothing_to_another(cli, bank):
    words = [*TWO_WAVES, f"output_root={cli.output_root}"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *words], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    other = cli(*TWO_WAVES, "soil=soft").out
    assert "of another policy or config" in other
    assert "resumed" not in other

    resumed = cli(*TWO_WAVES, "json=true")
    assert "[1/2] resumed" in resumed.err
    assert "[2/2] played" in resumed.err
    assert read_bank(Path(resumed.json["bank"])).content == read_bank(bank).content
    assert not list(cli.output_root.glob("cache/bank_waves/*"))


def test_waves_outlast_a_bank_that_cannot_be_written_and_a_damaged_one_is_played_again(cli, bank):
    assert "Cannot write" in cli.refusal(*TWO_WAVES, f"bank={bank}/below_a_file.npz")
    (first,) = cli.output_root.glob("cache/bank_waves/*/wave_0.npz")
    first.write_bytes(first.read_bytes()[:-100])

    resumed = cli(*TWO_WAVES, "json=true")
    assert "[1/2] played" in resumed.err
    assert "[2/2] resumed" in resumed.err
    assert read_bank(Path(resumed.json["bank"])).content == read_bank(bank).content


def test_a_bank_is_refused_until_it_is_verified(cli, bank):
    uses = "terrain=terrain_bank", f"terrain.bank={bank}"
    benchmark = "mode=benchmark", DIG, "suite=single", "contract=verify", "leaderboard=false", *uses
    assert "action=verify" in cli.refusal(*benchmark)
    assert "action=verify" in cli.refusal("smoke=true", *uses)
    assert not cli.output_root.exists()

    found = verify(cli, bank).json
    assert (found["verified"], found[LOADING], found[CAPTURE]) == (True, 0, 0)
    assert found[DIGGING] > 0.1
    report = Path(found["report"])
    assert "before_after.png" in report.read_text()
    assert (report.parent / "before_after.png").read_bytes().startswith(b"\x89PNG")
    assert read_result(Path(cli.json(*benchmark)["results"][0]))["case"]["terrain"]["bank"] == found["content"]


def test_a_bank_taken_after_the_reset_fails_verification(cli, monkeypatch):
    class LateEnv(collection.ExcavationEnv):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.final_heights = self.heights

    monkeypatch.setattr(collection, "make_env", LateEnv)
    bank = Path(cli.json(*COLLECT, DIG)["bank"])
    outcome = verify(cli, bank)
    assert outcome.code == 1
    assert outcome.json[LOADING] == 0
    assert outcome.json[CAPTURE] > 0.1
    assert read_bank(bank).verified_as is None


@pytest.mark.parametrize(("name", "capture"), [("surface", 0.001), ("target", 0)])
def test_a_bank_with_one_changed_cell_fails_verification_and_loses_its_stamp(cli, bank, name, capture):
    assert verify(cli, bank).code == 0
    change_one_cell(bank, name)
    outcome = verify(cli, bank)
    assert outcome.code == 1
    assert "altered" in outcome.err
    assert outcome.json[CAPTURE] == pytest.approx(capture, abs=1e-6)
    assert read_bank(bank).verified_as is None


def test_a_bank_collected_on_a_bank_keeps_scoring_ground_apart(cli, bank):
    verify(cli, bank)
    made = cli.json(*COLLECT, DIG, "terrain=terrain_bank", f"terrain.bank={bank}")
    parent, child = read_bank(bank).entries, read_bank(Path(made["bank"])).entries
    scored = {ground.tobytes(): scoring for ground, scoring in zip(parent.ground, parent.scoring, strict=True)}
    assert [scored[ground.tobytes()] for ground in child.ground] == list(child.scoring)


def test_a_study_of_the_turning_task_scores_fresh_and_dug_ground_under_the_replay_contract(cli):
    study = cli.json("mode=bank", "action=study", DIG, SHARED_TURN, "smoke=true", "num_envs=16")
    fresh, dug = (read_result(Path(path)) for path in study["results"])
    assert fresh["contract"]["name"] == "replay"
    assert fresh["contract"]["hash"] == dug["contract"]["hash"]
    assert (fresh["case"]["terrain"]["name"], dug["case"]["terrain"]["bank"]) == ("rbf", study["content"])
    assert study["loss"] == fresh["summary"]["success_rate"] - dug["summary"]["success_rate"]
    assert (study["verified"], study["next_step"], study["next_command"]) == (True, "nothing", None)


def test_the_command_that_a_study_advises_fine_tunes_the_policy_on_its_own_recipe(cli, bank, monkeypatch):
    parent = untrained_run(bank.parent, [1], "soil=soft", "sim.decimation=12", "task.rewards.fill.weight=5")
    monkeypatch.setattr(
        "hardpan.studies.bank.study.advise", lambda *_: Advice(Estimate(0.1, 0.05, 0.15), "bank_mix", "")
    )
    study = cli.json("mode=bank", "action=study", f"policy={parent.id}", f"bank={bank}", "smoke=true")
    cfg = load_config(shlex.split(study["next_command"])[3:])
    assert (cfg.options.init_from, cfg.terrain.name, cfg.terrain.bank) == (f"{parent.id}@1", "bank_mix", bank)
    assert (cfg.soil.name, cfg.sim.decimation, cfg.task.rewards["fill"].weight) == ("soft", 12, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["action=collect", DIG, "sim.update_heights=false"], "nothing to collect"),
        (["action=study", DIG, "sim.update_heights=false"], "sim.update_heights=false"),
        (["action=collect"], "needs policy="),
        (["action=collect", DIG, "num_envs=1"], "at least 2"),
        (["action=collect", DIG, "num_envs=262144", "contract.steps=900"], "the limit for a bank"),
        (["action=collect", DIG, f"bank={__file__}"], "exists already"),
        (["action=collect", DIG, "tolerated_loss=0.1"], "does not use 'tolerated_loss'"),
        (["action=verify"], "needs bank="),
        (["action=verify", f"bank={__file__}"], "not a Hardpan terrain_bank"),
        (["action=verify", "bank=b.npz", "soil=soft"], "does not use 'soil'"),
        (["action=study", DIG, "terrain=bank_mix"], "add bank=PATH"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, arguments, message):
    assert message in cli.refusal("mode=bank", *arguments)
    assert not cli.output_root.exists()
