from dataclasses import replace

import numpy as np
import pytest

from hardpan.storage.documents import FormatError
from hardpan.viewing import palette
from hardpan.viewing.frames import Film
from hardpan.viewing.trajectory import read_trajectory, write_trajectory
from hardpan.viewing.viewer import Viewer
from tests.builders.envs import small_env
from tests.builders.grainy import UNDER, Grainy, offer_model
from tests.builders.posed_dig import posed_dig

TOP, SECOND = palette.STRATA


@pytest.fixture(scope="module")
def dig():
    """A bed of particles 5 cm apart. Row 0 is thrown up from the top layer, and the last is unused."""
    outward, up = np.meshgrid(np.arange(2.0, 3.0, 0.05), np.arange(-0.025, -0.6, -0.05))
    particles = np.tile(np.column_stack([outward.ravel(), up.ravel()]), (25, 1, 1))
    particles[:, 0] += np.outer(np.arange(25), [0.2, 0.02])
    particles[:, -1] = np.nan
    return replace(posed_dig(), particles=particles)


def colours_at(film, step, *places):
    """The nearest of those that soil and sky have, since a small disc is smoothed."""
    image, view = film.at_step(step).astype(int), film.panels[0].side.view
    known = (*palette.STRATA, palette.SKY, palette.SOIL, palette.SOIL_TO_DIG, palette.SOIL_LOOSE)
    return [min(known, key=lambda one: np.abs(image[view.pixel(at)] - palette.rgb(one)).sum()) for at in places]


def test_particles_are_stored_to_the_millimetre_and_resting_ones_take_no_room(dig, tmp_path):
    bed = np.random.default_rng(0).uniform(-30, 30, (1, 5000, 2)).repeat(25, axis=0)
    bed[3, 0], bed[7, 1] = -bed[3, 0], np.nan
    for name, particles in (("with", bed), ("without", None)):
        write_trajectory(tmp_path / name, replace(dig, particles=particles))
    np.testing.assert_allclose(read_trajectory(tmp_path / "with").particles, bed, atol=0.00051, rtol=0)
    assert read_trajectory(tmp_path / "without").particles is None
    assert (tmp_path / "with").stat().st_size - (tmp_path / "without").stat().st_size < 5 * 5000


def test_particles_of_other_frames_are_refused(dig, tmp_path):
    write_trajectory(tmp_path / "t.npz", replace(dig, particles=dig.particles[:3]))
    with pytest.raises(FormatError, match="particles for each frame"):
        read_trajectory(tmp_path / "t.npz")


def test_a_particle_keeps_its_layers_colour_between_frames_and_replaces_the_styled_load(dig):
    film = Film(dig)
    assert colours_at(film, 0, 2.5 - 0.025j, 2.5 - 0.125j, 6.7 + 0.445j) == [TOP, SECOND, palette.SKY]
    assert colours_at(film, 23.5, 6.7 + 0.445j) == [TOP]
    assert not (film.at_step(24)[:, :890] == palette.rgb(palette.LOAD)).all(axis=-1).any()


def test_soil_above_the_original_ground_is_drawn_as_loose():
    dig = posed_dig()
    heights = dig.terrain.heights + 0.3 * (np.abs(dig.terrain.x - 2.5) < 0.3)
    film = Film(replace(dig, terrain=replace(dig.terrain, heights=heights)))
    assert colours_at(film, 5, 2.5 + 0.15j, 2.5 - 0.15j) == [palette.SOIL_LOOSE, palette.SOIL_TO_DIG]


@pytest.mark.slow
def test_in_3d_exposed_particles_span_the_bucket_and_buried_ones_show_in_translucent_soil(dig):
    with Viewer(dig, port=0) as viewer:
        viewer.time.value = viewer.time.max
        nodes = viewer.scenes[0]._nodes
        top, second = (nodes[f"turning/particles {colour}"] for colour in (TOP, SECOND))
        thrown = top.points[top.points[:, 2] > 0]
        assert np.allclose(thrown[:, ::2], [6.8, 0.455], atol=0.005) and "turning/load" not in nodes
        assert np.ptp(thrown[:, 1]) == pytest.approx(dig.setting.machine.bucket.width, abs=0.07)
        assert not len(second.points)
        viewer.wireframe.value = True
        assert second.points[:, 2].min() < -0.5


@pytest.mark.slow
def test_a_replay_simulates_its_own_env_alone_and_records_the_particles_to_its_end(cli, tmp_path, monkeypatch):
    common = ("--config-dir", offer_model(monkeypatch, tmp_path), "threads=1", "device=cpu")
    small = ("contract.num_envs=4", "task.starts.count=64", "leaderboard=false")
    (result,) = cli.json(*common, "mode=benchmark", "policy=scripted:dig", "soil_model=grainy", *small)["results"]
    monkeypatch.setattr(Grainy, "simulated", set())
    shown = cli.json(*common, "mode=play", f"results={result}", "episode=2", "viewer=none")
    assert Grainy.simulated == {2} and shown["divergences"] == []
    played = read_trajectory(tmp_path / shown["trajectory"])
    assert np.abs(played.terrain.heights[-1] - played.terrain.start).max() > 0.05
    np.testing.assert_allclose(played.particles[:, :-1, 1], played.terrain.heights[:, 0] - UNDER, atol=0.001)


@pytest.mark.slow
def test_an_env_renders_its_present_particles_and_those_of_its_last_episode(tmp_path, monkeypatch):
    conf = offer_model(monkeypatch, tmp_path)
    env = small_env("soil_model=grainy", "num_envs=2", "task.episode_seconds=0.15", config_dirs=[conf])
    env.step(0 * env.sim.actions)
    present, final = ((env.render(final=final) == palette.rgb(TOP)).all(axis=-1) for final in (False, True))
    assert min(present.sum(), final.sum()) > 200 and (present != final).any()
