"""`soil_model=particles`. All in one file, so that Newton's kernels are compiled once."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import hardpan
from hardpan.config.bucket import bucket_section
from hardpan.config.names import TURN_TASK
from hardpan.errors import HardpanError
from hardpan.evaluation.results import read_result
from hardpan.learning.trainer import Trainer
from hardpan.soil import blade_test
from hardpan.viewing.trajectory import read_trajectory
from tests.builders import slabs
from tests.builders.configs import refusal
from tests.builders.slabs import BLADE, SAND, particle_env, watch

MACHINES = ("generic_14t", "mini_2t", "tracked_12t", "tracked_22t")
SCRIPT = ("mode=benchmark", "policy=scripted:dig", "soil_model=particles")
STARVED = (
    "soil_model.iterations=5",
    "task.episode_seconds=0.3",
    "task.starts.partial_share=1",
    "task.starts.cache=false",
)
FIRM = ("soil=soft", "soil.cohesion=4000", "soil.adhesion=0", "soil.friction_angle=0.5")
CLAY = SAND | {"cohesion": 20e3}
slow = pytest.mark.slow


@pytest.mark.parametrize("machine", MACHINES)
def test_a_bucket_holds_its_capacity_and_its_back_never_stands_below_its_plate(machine):
    bucket = hardpan.load_config([f"machine={machine}"]).machine.bucket
    inside, outside = bucket_section(bucket)
    area = (np.conj(inside) * np.roll(inside, -1)).imag.sum() / 2
    assert 1 <= area * bucket.width / bucket.capacity < 1.2
    assert ((outside - bucket.length) * np.exp(1j * bucket.plate_angle)).imag.max() < 1e-9


@slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SCRIPT, f"task={TURN_TASK}"), "is a plane slice of soil"),
        ((*SCRIPT, "device=cuda"), "runs only on a CPU"),
        ((*SCRIPT, "soil_model.voxel=0.25"), "no soil could flow"),
        ((*SCRIPT, "contract=fresh"), "confirm it with contract.num_envs=1024"),
        (("soil_model=particles",), "Choose its size, as in num_envs=8"),
    ],
)
def test_what_it_cannot_do_or_would_take_days_unasked_is_refused_before_anything_is_written(cli, arguments, message):
    assert message in cli.refusal(*arguments)
    assert not list(cli.output_root.glob("*/*"))


@slow
def test_a_benchmark_plays_sixteen_episodes_by_default_and_says_what_more_would_cost(cli):
    assert "In particles, 16 episodes will take about" in cli(*SCRIPT, "dry_run=true").out
    assert "hours of one core" in cli(*SCRIPT, "contract.num_envs=1000", "dry_run=true").out


@slow
def test_a_request_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(HardpanError, match=r"needs about [\d,]+ GB for 4,096 envs"):
        particle_env("soil_model.voxel=0.002", envs=4096)


def test_its_keys_are_refused_for_another_model():
    assert "only soil_model=particles has a use for voxel" in refusal(["+soil_model.voxel=0.05"])


@slow
def test_without_newton_it_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "newton", None)
    assert "'particles' extra" in cli(*SCRIPT).err
    with pytest.raises(HardpanError, match="'particles' extra"):
        blade_test(**BLADE, **SAND, width=1, travel=[0.1], tool_friction_angle=0.3, model="particles")


@slow
def test_undisturbed_ground_stays_at_rest():
    assert slabs.creep(0.75, **SAND) < 0.004


@slow
def test_a_steep_pile_slumps_to_near_its_friction_angle():
    assert slabs.angle_of_repose(0.6, voxel=0.1, seconds=4) == pytest.approx(0.6, abs=0.07)


@slow
def test_soil_stops_a_thrown_plate_without_throwing_it_back_or_making_energy():
    """Measured: clay takes all but 0.5% of the energy. The 3 cm/s of spring-back is what the tolerance leaves."""
    energies, speeds = slabs.energy_of_a_thrown_plate(3000, 1.0, 12, **CLAY)
    assert energies[0] - energies[-1] == pytest.approx(3000 / 2, rel=0.03)
    assert np.diff(energies).max() < 0.005 * 3000 / 2 and -0.05 < speeds.min() <= speeds[-1] < 0.05


@slow
def test_a_blade_in_sand_starts_near_the_force_law_whatever_the_iterations_and_the_voxel():
    blade = BLADE | SAND | {"width": 2.0, "travel": [0.0], "tool_friction_angle": 0.3}
    found, law = (blade_test(**blade, model=model) for model in ("particles", "basic"))
    assert 1 < found.horizontal[0] / law.horizontal[0] < 1.5 and 1 < found.vertical[0] / law.vertical[0] < 1.5
    usual, _ = slabs.draft(SAND, 0.5)
    for refined in ({"iterations": 2000, "tolerance": 0.0025}, {"voxel": BLADE["depth"] / 8}):
        force, drawn = slabs.draft(SAND, 0.5, **refined)
        assert force == pytest.approx(usual, rel=0.15) and force != usual and not drawn.unconverged


@pytest.fixture(scope="module")
def dig():
    """A whole episode of a policy that never met particles."""
    env = particle_env(*FIRM, "terrain.target_depth=0.4", "soil_model.voxel=0.12", "task.starts.partial_share=0")
    first = env.particles(0)
    rows, lost = watch(env, hardpan.load_policy("bundled:fee_excavation").for_env(env))
    return env, rows, lost, first


@slow
def test_a_dig_fills_the_bucket_with_what_the_ground_has_lost(dig):
    env, rows, lost, first = dig
    capacity = env.cfg.machine.bucket.capacity
    assert rows["fill_ratio"][-1] > 0.5 and rows["height"][-1] > 0
    # Soil in flight is in neither, and a little shifts across the map's ends.
    missing = lost / capacity - rows["fill_ratio"]
    assert missing.min() > -1e-3 and np.median(missing) < 0.005 and missing.max() < 0.1
    np.testing.assert_allclose(rows["cut_volume"] - rows["spilled_volume"], rows["fill_ratio"] * capacity, atol=1e-5)
    assert np.array_equal(np.isnan(first), np.isnan(env.final_particles[0]))


@slow
def test_a_dig_costs_work_that_the_joints_deliver(dig):
    env, rows, *_ = dig
    assert np.abs(rows["soil_force"][:, 0]).max() > 5e3
    assert 4000 * rows["cut_volume"][-1] < rows["soil_work"][-1] < rows["joint_work"][-1]
    assert rows["soil_power"].sum() * env.policy_dt == pytest.approx(rows["soil_work"][-1], rel=1e-3)
    solves, unconverged = env.sim.collect_solves()[0]
    assert solves > len(rows) and unconverged <= 0.02 * solves


@slow
def test_hard_ground_stalls_the_boom_without_chatter_and_a_snapshot_repeats_it_in_any_env():
    """Measured: the edge sinks about 6 cm into asphalt, springs back at under 3 cm/s and creeps at up to 5."""
    rock = "+soil.layers.rock={depth:0,thickness:2,added_cohesion:500000}"
    level = ["terrain.ground.relief=0", "task.starts.clearance=0.05", "task.starts.partial_share=0"]
    env = particle_env("soil=soft", rock, *level, "task.rules.grace_time=5", envs=2)
    press = torch.tensor([[0.2, 0.0, 0.0, 0.0]] * 2)
    env.sim.wanted[1] = False
    rows, _ = watch(env, lambda _: press, 7)
    saved = env.snapshot()
    later, _ = watch(env, lambda _: press, 3)
    assert len(later) == 3 and (later["tau_clipped"][:, 1] > 0.99).all() and (later["soil_force"][:, 2] > 40e3).all()
    assert later["edge_velocity"][:, 2].max() < 0.03  # it does not bounce, and in free air it would sink 7 cm
    assert np.ptp(later["height"]) < 0.01 and -later["height"].min() < env.sim.ground.voxel
    assert min(rows["soil_work"].min(), later["soil_work"].min()) >= 0

    env.restore(saved, rows=[1, 0])
    env.sim.wanted[:] = torch.tensor([False, True])
    env.step(press)
    assert env.signals.numpy()[1].tobytes() == later[0].tobytes()


@slow
def test_a_start_in_mid_cut_lays_its_load_in_the_bucket_of_a_small_machine():
    env = particle_env("machine=mini_2t", "task.starts.partial_share=1", "task.starts.partial_fill=0.2", *FIRM)
    before = env.heights.clone()
    env.step(torch.zeros(1, env.num_actions))
    [now], capacity = env.signals.numpy(), env.cfg.machine.bucket.capacity
    heaped = float((env.heights - before).sum()) * env.grid.cell_area / capacity  # what lies over the edge is ground
    assert now["fill_ratio"] + heaped == pytest.approx(0.2, abs=0.01) and now["fill_ratio"] > 0.08
    assert now["cut_volume"] >= 0


@slow
def test_training_logs_solves_that_did_not_converge(caplog):
    trainer = Trainer(hardpan.load_config(["soil_model=particles", "smoke=true", "agent.steps_per_env=2", *STARVED]))
    scalars = trainer.iterate()
    assert 0 < scalars["Soil/unconverged_solves"] <= scalars["Soil/solves"] == 2 * 2 * 3
    assert "of 12 solves of the soil did not converge" in caplog.text


@slow
def test_a_benchmark_and_its_replay_report_solves_that_did_not_converge(cli):
    tested = cli(*SCRIPT, *STARVED, "contract.num_envs=1", "task.starts.count=64", "json=true")
    [path] = tested.json["results"]
    summary = read_result(Path(path))["summary"]
    assert f"{summary['unconverged_solves']} of 6 solves" in tested.err and summary["unconverged_solves"] > 0
    played = cli("mode=play", f"results={path}", "viewer=none", "snapshots=[-1]", "json=true")
    assert "did not converge" in played.err and not played.json["divergences"]
    assert read_trajectory(Path(played.json["trajectory"])).particles.shape[0] == 3
