"""Invariants 1, 2, 5 and 6 of docs/physics.md. The others are in test_hard_ground.py and test_rigid_body.py."""

import functools

import numpy as np
import pytest
import torch

from tests.builders.players import LAWLESS, UNLIMITED, env_for, player, steps_of
from tests.builders.rig import FIELD, GENERIC, TASKS, TRACKED, Rig, machine_of, posture, soil_of

pytestmark = pytest.mark.slow

ROUNDING_M3 = 2e-6  # of float32 sums over an episode, with generic_14t's bucket
ROUNDING_J = 1.0  # a stalled edge keeps a speed of about 1e-7 m/s against 1e5 N

tasks = pytest.mark.parametrize("task", TASKS)
kinds = pytest.mark.parametrize(
    ("world", "kind"),
    [
        *(((f"machine={GENERIC}",), kind) for kind in ("scripted", "random", "trained")),
        *(((f"machine={name}",), "random") for name in TRACKED),
        *((("soil_model=field",), kind) for kind in ("random", "trained")),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
# A third of the episodes are on asphalt and a tenth on the hard cap.
ALL_SOILS = ("soil=default_hard_soil_mix", "soil.mixture.asphalt_like.probability=0.33")
# The least that cutting can cost: no weight worth the name, no adhesion, no teeth, and a smooth blade.
CHEAPEST = (
    "soil=fixed_soil_random_hard_cap",
    "soil.cohesion=[20000,105000]",
    "soil.adhesion=0",
    "soil.tool_friction_angle=0.2",
    "soil.unit_weight=5000",
    "machine.bucket.teeth_area=0",
)
PLAYS = {
    "scripted": ("scripted:dig", 64, ALL_SOILS, {}),
    "scripted to spill": ("scripted:spill", 32, (), {}),
    "trained": ("trained", 256, ALL_SOILS, {}),
    "trained on cheap soil": ("trained", 128, CHEAPEST, {}),
    "random": ("random", 512, ALL_SOILS, {}),
    "random and lawless": ("random", 512, ALL_SOILS, LAWLESS),
    "random on cheap soil": ("random", 256, CHEAPEST, LAWLESS),
    "jittering and lawless": ("jitter", 256, (*ALL_SOILS, "machine.hydraulics.lag=0.02"), LAWLESS),
}
TRACKED_PLAYS = {
    "jittering and lawless": ("jitter", 128, (*ALL_SOILS, "machine.hydraulics.lag=0.02"), UNLIMITED),
    "random and lawless": ("random", 128, ALL_SOILS, UNLIMITED),
    "random on cheap soil": ("random", 128, CHEAPEST, UNLIMITED),
}
plays = pytest.mark.parametrize(
    ("machine", "play"),
    [*((GENERIC, play) for play in PLAYS), *((name, play) for name in TRACKED for play in TRACKED_PLAYS)],
)


def bucket_share(machine):
    """The factor on volumes."""
    return machine_of(machine).bucket.capacity / 0.6


@functools.cache
def accounts(task, machine, play):
    """After every step of every episode: the simulator's accounts, and the volume that is missing from the map."""
    kind, envs, overrides, changes = (PLAYS if machine == GENERIC else TRACKED_PLAYS)[play]
    env, rows = env_for(task, f"machine={machine}", *overrides, envs=envs, changes=changes), []
    at_start = env.starts.surface.sum(axis=(1, 2), dtype=float)
    for done in steps_of(env, player(kind, env), 150):

        def latest(name, done=done):
            return torch.where(done, env.final_signals[name], env.signals[name]).numpy()

        left = torch.where(
            done, *(maps.sum(dim=(1, 2), dtype=torch.float64) for maps in (env.final_heights, env.heights))
        )
        start, names = latest("start"), ("soil_work", "soil.cohesion", "cut_volume", "spilled_volume")
        rows.append({name: latest(name) for name in names})
        rows[-1]["missing"] = (at_start[start] - left.numpy()) * env.grid.cell_area
        rows[-1]["gained"] = (latest("fill_ratio") - env.starts.fill[start]) * env.cfg.machine.bucket.capacity
        rows[-1]["unsolved"] = env.sim.states["unsolved_substeps"].numpy().copy()
    assert env.collect_finished().counts["invalid_state"] == 0
    found = {name: np.stack([row[name] for row in rows]).astype(float) for name in rows[0]}
    assert np.mean(found["missing"].max(axis=0) > 0.005 * bucket_share(machine)) > 0.25, (
        "too few envs dug for this to be a test"
    )
    return found


@tasks
@plays
def test_soil_is_paid_for_at_half_its_cohesion_at_every_moment(task, machine, play):
    """For δ ≥ 0.2 and φ from 0.3 to 0.8 the wedge costs 0.59 or more, and its pull returns at most 15% of that."""
    found = accounts(task, machine, play)
    owed = 0.5 * found["soil.cohesion"] * found["missing"]
    assert np.min(found["soil_work"] - owed) > -ROUNDING_J


@tasks
@plays
def test_what_leaves_the_map_is_in_the_bucket_or_spilled(task, machine, play):
    found = accounts(task, machine, play)
    rounding = ROUNDING_M3 * bucket_share(machine)
    np.testing.assert_allclose(found["gained"] + found["spilled_volume"], found["missing"], rtol=2e-5, atol=rounding)
    np.testing.assert_allclose(found["cut_volume"], found["missing"], rtol=2e-5, atol=rounding)


@tasks
@plays
def test_the_solver_never_gives_up(task, machine, play):
    assert accounts(task, machine, play)["unsolved"].max() == 0


@tasks
@pytest.mark.parametrize("model", ["basic", "field"])
@pytest.mark.parametrize("soil", ["random", "fixed_soil_random_hard_cap"])
def test_halving_the_substep_barely_moves_a_scripted_digs_fill_and_peak_force(task, soil, model):
    """The script is a feedback loop, so this is no bound: among other digs, a rare one lies just outside it."""

    def dig(*overrides):
        env = env_for(task, f"soil={soil}", f"soil_model={model}", *overrides, envs=32)
        act, running = player("scripted:dig", env), torch.ones(32, dtype=torch.bool)
        fill, peak = torch.zeros(32), torch.zeros(32)
        for done in steps_of(env, act, 150):
            fill = torch.where(running & done, env.final_signals["fill_ratio"] * 0.6, fill)
            running &= ~done
            peak = torch.maximum(peak, running * env.signals["soil_force"].norm(dim=1))
            if not running.any():
                break
        return fill.numpy(), peak.numpy()

    (fill, peak), (finer_fill, finer_peak) = dig(), dig("sim.substep=0.0125", "sim.decimation=12")
    assert np.median(fill) > 0.15
    assert np.all(np.abs(finer_fill - fill) < np.maximum(0.05 * fill, 0.01))
    np.testing.assert_allclose(finer_peak, peak, rtol=0.05)


@tasks
@pytest.mark.parametrize(("name", "model"), [*((name, {}) for name in TRACKED), (TRACKED[-1], FIELD)])
def test_halving_the_substep_barely_moves_a_tracked_machines_fill_and_peak_force(task, name, model):
    """Open loop: through valves this late, a script's feedback makes another dig of any small difference.

    Measured in basic soil: at most 0.8% on mini_2t, 0.5% on tracked_12t and 0.4% on tracked_22t.
    """
    machine = machine_of(name)
    arms = posture(machine, 6.0 * machine.size, 0.0, np.tile([0.6, 0.8, 1.0, 1.2], 6))
    soil = soil_of("soft", cohesion=np.linspace(1e4, 105e3, 6).repeat(4), adhesion=1e4)

    def dig(changes):
        rig, peak = Rig(arms, soil, task, changes | model, machine=name), 0
        for _ in range(30):  # to past the landing of the heel, whose first step depends on when it begins
            rig.step([0, -0.1, 0.4, 0, 0.2])
            peak = np.maximum(peak, np.linalg.norm(rig.mean("soil_force"), axis=1))
        return rig["cut_volume"], peak

    (fill, peak), (finer_fill, finer_peak) = dig({}), dig({"sim.substep": 0.0125, "sim.decimation": 12})
    assert np.median(fill) > 0.01 * bucket_share(name)
    assert np.all(np.abs(finer_fill - fill) < np.maximum(0.05 * fill, 0.01 * bucket_share(name)))
    np.testing.assert_allclose(finer_peak, peak, rtol=0.05)


@tasks
@kinds
def test_both_soil_backends_take_the_same_step_from_the_same_state(task, world, kind):
    fused, split = (
        env_for(task, *world, *ALL_SOILS, f"sim.soil_backend={name}", envs=32) for name in ("warp", "torch")
    )
    act, in_soil = player(kind, fused), 0
    for _ in range(45):
        split.restore(fused.snapshot())
        actions = act(fused.get_observations())
        (_, reward, done, _), (_, other_reward, other_done, _) = fused.step(actions), split.step(actions)
        act.reset(done)
        assert torch.equal(done, other_done)
        torch.testing.assert_close(other_reward, reward, atol=1e-3, rtol=0)
        torch.testing.assert_close(split.heights, fused.heights, atol=1e-4 * fused.cfg.machine.size, rtol=0)
        for name, tolerance in (("q", 1e-5), ("fill_ratio", 1e-4), ("soil_force", 200), ("failure_angle", 1e-4)):
            torch.testing.assert_close(split.signals[name], fused.signals[name], atol=tolerance, rtol=0)
        in_soil += int(fused.signals["in_soil"].sum())
    assert in_soil > 50


def bits(env):
    return b"".join(tensor.numpy().tobytes() for tensor in env.snapshot()["tensors"].values())


@tasks
@kinds
def test_a_seed_gives_the_same_bits_at_any_thread_count(task, world, kind):
    def played(*overrides):
        env = env_for(task, *world, *ALL_SOILS, *overrides, envs=389)
        list(steps_of(env, player(kind, env), 30))
        assert env.signals["cut_volume"].max() > 0
        return bits(env)

    assert played("threads=1") == played("threads=2") == played("threads=3") != played("seed=1")


@tasks
@kinds
@pytest.mark.parametrize("backend", ["warp", "torch"])
def test_a_restored_snapshot_repeats_the_future_exactly(task, world, kind, backend):
    mid_cut = "task.episode_seconds=4.5", "task.starts.partial_share=0.5"
    env, elsewhere = (env_for(task, *world, f"sim.soil_backend={backend}", *mid_cut, envs=16) for _ in range(2))
    act = player(kind, env)
    list(steps_of(env, act, 20))
    saved, future = env.snapshot(), []
    assert env.signals["cut_volume"].max() > 0
    for _ in range(15):  # past the time limit, so that resets are repeated too
        actions = act(env.get_observations())
        _, reward, done, _ = env.step(actions)
        act.reset(done)
        future.append((actions, reward, bits(env)))
    for other in (env, elsewhere):
        other.restore(saved)
        for actions, reward, state in future:
            assert torch.equal(other.step(actions)[1], reward)
            assert bits(other) == state
