"""The bucket's heel and back."""

import numpy as np
import pytest

from hardpan.viewing.excavator import Excavator
from tests.builders.players import UNLIMITED, env_for, player, steps_of
from tests.builders.rig import DIRECT, FIELD, GENERIC, TASKS, TRUE_VALVES, Rig, machine_of, posture, soil_of

pytestmark = pytest.mark.slow

tasks = pytest.mark.parametrize("task", TASKS)
machines = pytest.mark.parametrize("name", [GENERIC, "tracked_22t", "mini_2t"])


def outline(machine, pivot, edge):
    """The bucket as it is drawn, without its edge: complex points, a row for each env."""
    return pivot[:, None] + Excavator(machine, lambda _: 0.0).shell[1:] * ((edge - pivot) / abs(edge - pivot))[:, None]


def lowest(rig):
    reach, height, rake = rig.edge.T
    edge, angle = reach + 1j * height, np.pi - rake - rig.machine.bucket.plate_angle
    return outline(rig.machine, edge - rig.machine.bucket.length * np.exp(-1j * angle), edge).imag.min(axis=1)


def curled_at_ground_level(task, name, model):
    machine = machine_of(name)
    arm = posture(machine, 4.6 * machine.size, 0.02, 0.2)
    rig = Rig(arm, soil_of("soft"), task, DIRECT | model | ({} if name == GENERIC else TRUE_VALVES), machine=name)
    for _ in range(120):
        rig.move_edge(rake_rate=-0.3)
    return rig, lowest(rig)[0] / machine.size


@tasks
@machines
def test_curling_about_the_edge_cannot_put_the_heel_through_the_ground(task, name):
    assert curled_at_ground_level(task, name, {})[1] < -0.25, "under basic it does"
    rig, depth = curled_at_ground_level(task, name, FIELD)
    assert -0.06 < depth < 0
    assert rig["soil_work"][0] > -1 and not rig["cut_volume"].any()


@tasks
@machines
def test_a_bucket_set_down_on_its_back_rests_there_without_bouncing_and_lifts_off_freely(task, name):
    machine = machine_of(name)
    arms = posture(machine, 3.8 * machine.size, 0.7 * machine.size, [0.0, -0.2, -0.4], 0.2)
    rig, heights, forces = Rig(arms, soil_of("soft"), task, FIELD | {"sim.decimation": 1}, machine=name), [], []
    for _ in range(400):
        rig.step([0, 0.3, 0, 0, 0])
        heights.append(lowest(rig) / machine.size)
        forces.append(rig.mean("soil_force")[:, 2])
    assert np.min(heights) > -0.06 and np.max(heights[-1]) < 0
    assert np.min(forces[-80:]) > machine.base.mass
    assert np.all(np.min(forces[-80:], axis=0) > 0.5 * np.median(forces[-80:], axis=0)), "it bounced"
    rig.step([0, -1, 0, 0, 0], times=60)
    assert np.all(lowest(rig) > 0) and not rig.mean("soil_force").any()


def test_the_base_feels_the_push_where_it_acts():
    machine = machine_of(GENERIC)
    rig = Rig(posture(machine, 3.8, 0.6, -0.3, 0.2), soil_of("soft"), changes=DIRECT | FIELD, ground=0.25)
    rig.step([0, 0.2, 0, 0, 0], times=100)
    pressed, force = rig.mean("base.forward")[0], rig.mean("soil_force")[0]
    rig.sim.heights[:] = rig.sim.firm[:] = -2
    rig.step(0)
    assert force[2] > 1e4
    assert 0.3 < (rig.mean("base.forward")[0] - pressed) / force[2] - rig.edge[0, 0] < 1.1, "behind the edge"


@pytest.mark.parametrize("kind", ["random", "jitter"])
def test_no_thrashing_gets_the_back_far_into_firm_ground(kind):
    """It may follow the edge down a slot, so only what lies below the edge counts. A substep can be 5 cm long."""

    def deepest(model):
        overrides = f"soil_model={model}", "soil=fixed_soil_random_hard_cap", "task.starts.partial_share=0"
        env, found = env_for(TASKS[0], *overrides, "task.starts.rake=[0.1,0.6]", envs=256, changes=UNLIMITED), 0.0
        for _ in steps_of(env, player(kind, env), 150):
            pivot, edge = (env.signals[name].numpy() @ [1, 1j] for name in ("bucket_pivot", "edge"))
            points = outline(env.cfg.machine, pivot, edge)
            ground = np.take_along_axis(env.heights[:, 0].numpy(), env.grid.cell_of(points.real), axis=1)
            found = max(found, (np.minimum(ground, edge.imag[:, None]) - points.imag).max())
        return found

    assert deepest("field") < 0.15 < 0.6 < deepest("basic")


def test_the_edge_backs_freely_out_of_its_own_cut_but_not_out_of_a_stab():
    rig = Rig(posture(machine_of(GENERIC), [5.21] * 2, -0.2, 0.5), soil_of("soft"), changes=DIRECT | FIELD)
    rig.sim.heights[0, :, rig.sim.grid.x > 5.25] = rig.sim.firm[0, :, rig.sim.grid.x > 5.25] = -0.2
    for _ in range(4):
        rig.move_edge(outward=0.2, up=0.15)
    in_cut, in_stab = rig.mean("soil_force")[:, 0]
    assert in_stab < -1e4 and abs(in_cut) < 0.1 * -in_stab
