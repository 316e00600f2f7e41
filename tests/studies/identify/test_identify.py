"""`mode=identify` against a plant that shares no code with it, and against the simulator."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import hardpan
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS
from hardpan.studies.identify.findings import identify
from hardpan.studies.identify.logs import NAMES, read_log
from hardpan.studies.identify.sequence import STEP, command_sequence
from tests.builders.envs import SHARED_TURN, small_config
from tests.builders.page_examples import run_examples
from tests.builders.plant import RATE, Axis, noisy_run, random_steps, simulate, write_log

pytestmark = pytest.mark.slow

JOINT_OF = {name: joint for joint, name in NAMES.items()}


@pytest.fixture(scope="module")
def machine():
    return hardpan.load_config(["machine=tracked_22t"]).machine


@pytest.fixture
def fit(machine, tmp_path):
    def findings(*runs):
        paths = [write_log(tmp_path / f"run{number}.csv", run) for number, run in enumerate(runs)]
        return identify([read_log(path, machine) for path in paths], machine)

    return findings


def arguments(log, output):
    return "mode=identify", f"logs=[{log}]", "machine=tracked_22t", f"output={output}"


def machine_in(folder, name):
    return hardpan.load_config([f"machine={name}"], [folder]).machine


def assert_recovers(found, axes):
    for name, axis in axes.items():
        for direction, speed in zip(DIRECTIONS, (axis.up, axis.down), strict=True):
            told = {key: one.value for key, one in found.valves[JOINT_OF[name]][direction].items()}
            assert (told["delay"], told["lag"]) == pytest.approx((axis.delay, axis.lag), abs=0.04), name
            assert told["dead_band"] == pytest.approx(axis.dead_band, abs=0.05), name
            assert told["speed"] == pytest.approx(speed, rel=0.08), name


def test_four_joints_on_one_pump_are_recovered(fit):
    axes = {
        "swing": Axis(delay=0.5, lag=0.4, dead_band=0.03, up=1.1, down=1.0),
        "boom": Axis(delay=0.92, lag=0.15, dead_band=0.2),
        "stick": Axis(delay=0.1, lag=0.3, dead_band=0.4, up=0.55, down=0.5, open_at=0.8),
        "bucket": Axis(delay=0.2, lag=0.1, dead_band=0.1, up=0.8, down=0.9, stops=(-0.6, 1.5)),
    }
    found = fit(noisy_run(axes, flow=1.6))
    assert_recovers(found, axes)
    assert found.flow.value == pytest.approx(1.6, rel=0.04)
    assert found.valves["J_STICK"]["positive"]["gain"].value == pytest.approx(0.6 / 0.4, rel=0.08)
    assert [text for text in found.untold if "against a stop" not in text or "J_EE_PITCH" not in text] == []
    assert len(found.untold) == 1
    assert all(found.error(JOINT_OF[name]) < 0.01 for name in axes)


@pytest.mark.parametrize(
    "axis",
    [
        Axis(delay=0.88, lag=0.5, dead_band=0.0),
        Axis(delay=0.0, lag=0.05),
        Axis(delay=0.6, dead_band=0.2, rescales=False),
    ],
    ids=["slow", "quick", "a dead band that does not rescale"],
)
def test_a_plant_is_recovered_through_noise_dropped_rows_gaps_and_spikes(axis, fit):
    levels = np.outer([-1, 1], [0.08, 0.17, 0.23, 0.4, 0.7, 1, 1]).ravel()
    run, rng = noisy_run({"boom": axis}, 120, noise=0.004, levels=levels), np.random.default_rng(1)
    time = run["time"]
    run["boom_position"][rng.integers(len(time), size=5)] += 1
    run["boom_position"][rng.random(len(time)) < 0.1] = np.nan
    run["boom_command"][(time > 70) & (time < 73)] = np.nan
    kept = (rng.random(len(time)) < 0.7) & ((time < 30) | (time > 34))
    run["time"] = time + 1.7e9 + rng.uniform(-0.003, 0.003, len(time)) + 86_400 * (time > 32)
    assert_recovers(fit({heading: values[kept] for heading, values in run.items()}), {"boom": axis})


def test_a_joint_that_keeps_striking_its_stops_is_recovered(fit):
    axes = {"boom": Axis(stops=(0.3, 0.9))}
    assert_recovers(fit(noisy_run(axes, seed=3)), axes)


def test_a_single_sine_is_enough(fit):
    axes = {"boom": Axis(delay=0.4)}
    assert_recovers(fit(simulate(axes, {"boom": 0.8 * np.sin(1.5 * np.arange(40 * RATE) / RATE)})), axes)


def test_joints_that_never_run_short_of_flow_raise_the_machines_own(cli, tmp_path):
    log = write_log(tmp_path / "log.csv", noisy_run({"boom": Axis(), "stick": Axis()}, 60, levels=[-1, -0.4, 0.4, 1]))
    result = cli.json(*arguments(log, tmp_path / "machine" / "ample.yaml"))
    assert result["pump_flow"] is None
    assert machine_in(tmp_path, "ample").hydraulics.pump.flow == (2, 2)


@pytest.mark.parametrize("column", ["command", "position"])
def test_the_joints_range_decides_which_column_of_a_reversed_joint_is_negated(column, fit):
    axes = {"stick": Axis(stops=(0.5, 2.6))}
    run = noisy_run(axes)
    found = fit(run | {f"stick_{column}": -run[f"stick_{column}"]})
    assert_recovers(found, axes)
    assert f"stick_{column} was negated" in found.notes[0]


def test_ranges_cover_the_runs_and_bad_runs_are_left_out(fit):
    cold, warm = Axis(delay=0.45, lag=0.35, up=0.34), Axis(delay=0.25, lag=0.2, up=0.44)
    runs = [noisy_run({"boom": axis}, 45, seed) for seed, axis in enumerate([cold, warm, Axis(), *[warm] * 4])]
    runs[3]["boom_position"][:] = 0.3
    runs[4]["boom_position"] *= -1
    runs[5]["boom_command"] = np.roll(runs[5]["boom_command"], 700)
    runs[6]["boom_position"] *= 3
    found = fit(*runs)
    assert [path.stem for path in found.left_out] == ["run3", "run4", "run5", "run6"]
    valve = found.valves["J_BOOM"]["positive"]
    for key, (low, high) in {"delay": (0.25, 0.45), "lag": (0.2, 0.35), "speed": (0.34, 0.44)}.items():
        assert low - 0.05 < valve[key].range[0] < low and high < valve[key].range[1] < high + 0.05, key


def test_ranges_cover_a_change_within_one_run(fit):
    before, after = (noisy_run({"boom": Axis(delay=delay)}, 62, seed) for seed, delay in enumerate((0.2, 0.4)))
    after["time"] += 70
    low, high = (
        fit({key: np.append(before[key], after[key]) for key in before}).valves["J_BOOM"]["negative"]["delay"].range
    )
    assert 0.15 < low < 0.2 and 0.4 < high < 0.45


def test_the_plotted_windows_are_no_part_of_the_fit_that_predicts_them(fit):
    run = noisy_run({"boom": Axis()}, 60)
    held = fit(run).predictions["J_BOOM"]
    for window in held:
        inside = run["time"] // 5 == window.time[0] // 5
        run["boom_position"][inside] += 0.1 * (run["boom_position"][inside] - window.logged[0])
    for before, after in zip(held, fit(run).predictions["J_BOOM"], strict=True):
        np.testing.assert_allclose(np.diff(after.predicted), np.diff(before.predicted), atol=1e-5)
        assert np.ptp(after.logged) == pytest.approx(1.1 * np.ptp(before.logged), rel=0.03)


def test_what_the_logs_cannot_tell_is_named_and_keeps_the_machines_values(cli, machine, tmp_path):
    rng, axis = np.random.default_rng(0), Axis(dead_band=0.04)
    levels = {"swing": [-1, 1], "boom": [0.3, 0.6, 1], "stick": [-1, 1], "bucket": [-0.5, -0.2, 0.2, 0.5]}
    commands = {name: random_steps(rng, 40, own) for name, own in levels.items()}
    run = simulate(dict.fromkeys(levels, axis) | {"swing": replace(axis, up=0, down=0)}, commands)
    result = cli.json(*arguments(write_log(tmp_path / "log.csv", run), tmp_path / "machine" / "partly.yaml"))
    untold = "\n".join(result["untold"])
    assert "J_TURN: it never moved" in untold
    assert "J_BOOM, negative direction (speed, dead_band, delay, lag): it was never commanded" in untold
    assert "J_STICK, positive direction (dead_band): only commands of 100%" in untold
    assert "J_EE_PITCH, negative direction (speed): it was never reached" in untold
    assert result["joints"]["J_BOOM"]["speed_negative"] is None
    assert result["joints"]["J_BOOM"]["speed_positive"] == pytest.approx(axis.up, rel=0.02)

    fitted = machine_in(tmp_path, "partly")
    assert fitted.joints.J_TURN == machine.joints.J_TURN
    assert fitted.valve("J_BOOM", "negative") == machine.valve("J_BOOM", "negative")
    assert fitted.valve("J_BOOM", "positive")["gain"] == (1, 1)
    for joint, keys in {"J_STICK": ["dead_band"], "J_EE_PITCH": ["speed", "gain"]}.items():
        new, old = fitted.valve(joint, "positive"), machine.valve(joint, "positive")
        assert [key for key in old if new[key] == old[key]] == keys
    assert Path(result["plot"]).name in Path(result["report"]).read_text()


def test_a_refusal_writes_and_overwrites_nothing(cli, tmp_path):
    run, taken = noisy_run({"boom": Axis()}, 20), tmp_path / "taken.yaml"
    good, frozen = write_log(tmp_path / "good.csv", run), tmp_path / "frozen.csv"
    write_log(frozen, run | {"boom_position": 0 * run["time"]})
    taken.write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "exists already" in cli.refusal(*arguments(good, taken))
    assert "exists already" in cli.refusal("mode=identify", f"output={good}")
    assert "needs logs=" in cli.refusal("mode=identify", f"output={tmp_path / 'new.yaml'}")
    assert "J_BOOM: it never moved" in cli.refusal(*arguments(frozen, tmp_path / "new.yaml"))
    assert "no log file" in cli.refusal(*arguments(f"{good},{tmp_path / 'absent.csv'}", tmp_path / "new.yaml"))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["tracked_22t", "mini_2t", "generic_14t"])
def test_the_commands_keep_every_joint_in_its_range_and_bring_it_back(name):
    machine = hardpan.load_config([f"machine={name}"]).machine
    start, commands = command_sequence(machine)
    axes = {joint: Axis(0.2, 0.2, 0.04, *(machine.top_speed(joint, way) for way in DIRECTIONS)) for joint in start}
    ticks = dict(zip(start, np.repeat(commands, round(STEP * RATE), axis=0).T, strict=True))
    run = simulate(axes, ticks, flow=1.4 if machine.hydraulics.pump else np.inf)
    for joint, drive in machine.joints.by_name.items():
        travel = run[f"{joint}_position"] - run[f"{joint}_position"][0]
        low, high = getattr(drive, "range", (-1, 1))
        assert low < start[joint] + travel.min() and start[joint] + travel.max() < high
        assert abs(travel[-1]) < 0.05 * (high - low)
        assert {-1, -0.08, 0.08, 1} <= set(ticks[joint])


def test_the_pages_commands_recover_the_simulators_own_hydraulics(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hydraulics = (
        "machine.hydraulics.pump.power=1e6",
        "machine.hydraulics.gain=0.9",
        "machine.hydraulics.dead_band=0.1",
    )
    cfg = small_config("machine=tracked_22t", SHARED_TURN, "sim.decimation=2", *hydraulics)
    env = hardpan.make_env(cfg)
    slots, step, q = [JOINTS.index(joint) for joint in env.joints], env.sim.stepper(), env.sim.states["q"]
    assert env.policy_dt == STEP

    def with_a_log(words):
        if "logs=[run.csv]" in words:  # Played without the task, whose episodes would end.
            commands, positions = np.loadtxt("commands.csv", delimiter=",", skiprows=1), []
            q[:, slots] = torch.tensor([*command_sequence(cfg.machine).start.values()])
            for row in torch.tensor(commands[:, 1:]):
                positions.append(q[0, slots].numpy().copy())
                env.sim.actions.copy_(row)
                step()
            names = [f"{joint}_{kind}" for kind in ("command", "position") for joint in env.joints]
            write_log(Path("run.csv"), dict(zip(["time", *names], np.hstack([commands, positions]).T, strict=True)))
        return words

    run_examples("identify.md", with_a_log)
    fitted, drawn = machine_in(tmp_path / "mine", "fitted"), env.sim.circuits.numpy()[0]
    assert np.mean(fitted.hydraulics.pump.flow) == pytest.approx(
        drawn["flow"] / 0.9, rel=0.04
    )  # The gain is in the speeds.
    for joint, slot in list(zip(env.joints, slots, strict=True))[1:]:  # The swing is short of torque, too.
        for direction in DIRECTIONS:
            true = {key: drawn[direction][key][slot] for key in ("speed", "gain", "dead_band", "delay", "lag")}
            found = {key: np.mean(ends) for key, ends in fitted.valve(joint, direction).items()}
            assert (found["delay"], found["lag"]) == pytest.approx((true["delay"], true["lag"]), abs=0.04)
            assert found["dead_band"] == pytest.approx(true["dead_band"], abs=0.02)
            assert found["speed"] * found["gain"] == pytest.approx(true["speed"] * true["gain"], rel=0.04)
