import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.statistics import wilson_interval
from hardpan.evaluation.results import read_result
from hardpan.studies.compare_soil import pictures
from hardpan.viewing import palette
from hardpan.viewing.trajectory import read_trajectory
from tests.builders.cli import Cli
from tests.builders.grainy import Grainy, offer_model

pytestmark = pytest.mark.slow

SMALL = ("policy=scripted:dig", "threads=1", "device=cpu", "task.starts.count=64")
BRIEF = (*SMALL, "mode=compare_soil", "episodes=3", "task.episode_seconds=0.45")


class Stronger(Grainy):
    """Its soil has twice the cohesion that was drawn. `faults` are raised when their env is simulated."""

    faults = {}  # noqa: RUF012

    def reset(self, begun):
        super().reset(begun)
        self.states["soil.cohesion"][begun] *= 2

    def stepper(self, *then):
        step = super().stepper(*then)

        def step_or_fail():
            for env, fault in self.faults.items():
                if self.wanted[env]:
                    raise fault
            step()

        return step_or_fail


def unavailable(cfg):
    raise HardpanError("Install the extra.")


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    with pytest.MonkeyPatch.context() as patch:
        conf = offer_model(patch, folder, "stronger", f"{__name__}:Stronger")
        command = ("mode=compare_soil", *SMALL, "models=[basic,stronger]", "episodes=3", "json=true")
        outcome = Cli(folder)("--config-dir", conf, *command)
    assert outcome.code == 0, outcome.err
    return outcome


@pytest.fixture
def brief(cli, tmp_path, monkeypatch):
    """A comparison of a few steps, without its slow plots."""
    conf = offer_model(monkeypatch, tmp_path, "stronger", f"{__name__}:Stronger")
    for plot in ("plot_forces", "plot_strokes"):
        monkeypatch.setattr(pictures, plot, lambda *_: None)

    def run(*overrides, faults=None):
        monkeypatch.setattr(Stronger, "faults", faults or {})
        monkeypatch.setattr(Stronger, "simulated", set())
        return cli("--config-dir", conf, *BRIEF, f"batch={tmp_path / 'batch'}", "json=true", *overrides)

    return run


def test_stronger_soil_shows_in_the_figures_that_the_policy_cannot_hide(compared):
    basic, stronger = compared.json["models"].values()
    soils = [[episode["soil"] for episode in model["by_episode"]] for model in (basic, stronger)]
    assert soils[0] == soils[1] and max(soil["cohesion"] for soil in soils[0]) <= 30e3
    for key in ("draft_pa", "work_j_per_m3"):
        assert 1.3 < stronger[key] / basic[key] < 2
        (difference,) = (one for one in stronger["differences"] if one["metric"] == key)
        assert difference["difference"] == pytest.approx(stronger[key] - basic[key])
    second_band = compared.json["force_by_depth"][1]["models"]
    assert 1.3 < second_band["stronger"]["draft_n"] / second_band["basic"]["draft_n"] < 2.2
    assert basic["lowered_m3"] == pytest.approx(basic["cut_volume_m3"], rel=0.02)
    assert basic["success_interval"] == pytest.approx(wilson_interval(round(3 * basic["success_rate"]), 3))


def test_its_episodes_are_those_of_a_benchmark(compared, cli):
    benchmark = ("mode=benchmark", "suite=single", "soil=soft", "contract.num_envs=3", "leaderboard=false")
    (path,) = cli.json(*SMALL, *benchmark)["results"]
    assert read_result(Path(compared.json["results"]["basic"]))["episodes"] == read_result(Path(path))["episodes"]


def test_the_report_holds_the_tables_and_a_picture_with_particles_in_the_model_that_has_them(compared):
    report = Path(compared.json["report"])
    text = report.read_text()
    for title in ("How the policy fared", "Force against depth", "The ground left behind"):
        assert title in text and title in compared.err
    assert all(f"]({path.name})" in text for path in report.parent.glob("*.png")) and text.count(".png)") == 3
    assert json.loads(Path(compared.json["file"]).read_text())["models"] == compared.json["models"]
    grains = (
        np.asarray(Image.open(compared.json["picture"]))[..., None, :] == [*map(palette.rgb, palette.STRATA)]
    ).all(-1)
    basic, stronger = (half.sum() for half in np.split(grains, 2, axis=1))
    assert basic == 0 and stronger > 1000


def test_until_the_soil_is_touched_noisy_sensors_and_valves_do_the_same_in_each_model(brief):
    noisy = ("models=[basic,field]", "policy=bundled:fee_excavation", "sensors=field", "episodes=1")
    basic, field = (read_trajectory(Path(path)) for path in brief(*noisy).json["trajectories"])
    assert not basic["in_soil"].any() and np.abs(basic["qd"][-1]).max() > 0.05
    for channel in ("action", "qd_desired", "q"):
        np.testing.assert_allclose(field[channel], basic[channel], atol=1e-4)


def test_an_interruption_or_a_failure_loses_no_finished_episode(brief):
    stopped = brief("models=[basic,stronger]", faults={1: KeyboardInterrupt()})
    assert stopped.code == 130 and "batch=" in stopped.err

    failed = brief("models=[basic,stronger]", faults={1: RuntimeError("diverged")})
    assert (failed.code, Stronger.simulated, failed.json["episodes"]) == (1, {2}, 2)
    assert failed.json["failures"] == [{"model": "stronger", "episodes": [1], "error": "RuntimeError: diverged"}]
    assert list(failed.json["results"]) == ["basic"] and "diverged" in Path(failed.json["report"]).read_text()

    finished = brief("models=[basic,stronger]")
    assert (finished.code, Stronger.simulated, finished.json["episodes"]) == (0, {1}, 3)
    assert "in basic" not in finished.err.partition("How the policy fared")[0]

    assert brief("models=[basic,stronger]", "seed=1").code == 0 and Stronger.simulated == {0, 1, 2}


def test_by_default_it_needs_particles_and_refuses_without_them_before_playing(brief, tmp_path, monkeypatch):
    offer_model(monkeypatch, tmp_path, "particles", f"{__name__}:unavailable")
    outcome = brief()
    assert outcome.code == 1 and "Install the extra." in outcome.err
    assert not (tmp_path / "batch").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("models=[basic]", "needs 2 to 5 different"),
        ("models=[basic,basic]", "needs 2 to 5 different"),
        ("models=[basic,stronge]", "Did you mean 'stronger'"),
        ("show=3", "has 0 to 2"),
    ],
)
def test_what_cannot_be_compared_is_refused(brief, override, message):
    assert message in brief(override).err


def test_another_commands_report_is_not_overwritten(brief, tmp_path):
    (tmp_path / "batch").mkdir()
    (tmp_path / "batch" / "report.md").write_text("mine")
    assert "would be lost" in brief("models=[basic,stronger]").err
