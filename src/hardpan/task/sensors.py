"""Imperfect sensors: from the truth to the signals that the actor is shown.

A sensor reads `gain × truth(now − latency) + bias + noise`. Every random number is a hash of the episode's key and a
counter, so none waits for another, and a snapshot needs no generator.
"""

import math

import warp as wp

from hardpan.sim.hints import assume_dense
from hardpan.sim.machine.model import JointVector
from hardpan.sim.primitives import at_least
from hardpan.sim.state import Model, World
from hardpan.task.perception import Maps, Measurement, perceive
from hardpan.task.rules import Rules
from hardpan.task.sensing import true_measurement
from hardpan.task.sensor_state import READINGS, MapErrors, Readings, Sensors, SensorState
from hardpan.task.signals import Signals
from hardpan.task.state import Draw, Task

_JOINTS = READINGS // 3
# Counters below zero, since each step's noise takes the step's number.
_ERRORS, _GROUND, _TARGET = -1, -2, -3
_SALT = 0x5E2505  # sets the sensors' numbers apart from those that choose the start and the soil
_PER_BYTE_SUM = 1 / math.sqrt(4 * (256**2 - 1) / 12)


@wp.func
def _normal(key: int, counter: int) -> float:
    """The sum of a hash's four bytes: nearly normal, within ±3.5, and several times cheaper than Box-Muller."""
    bits = int(wp.rand_init(int(wp.uint32(key) + wp.uint32(counter))))
    pairs = (bits & 0x00FF00FF) + ((bits >> 8) & 0x00FF00FF)
    return float((pairs & 0xFFFF) + (pairs >> 16) - 510) * _PER_BYTE_SUM


@wp.func
def _flat(measured: Measurement) -> Readings:
    readings = Readings(measured.fill_ratio)
    for joint in range(_JOINTS):
        readings[joint] = measured.q[joint]
        readings[_JOINTS + joint] = measured.qd[joint]
        readings[2 * _JOINTS + joint] = measured.torque[joint]
    return readings


@wp.func
def _by_name(readings: Readings) -> Measurement:
    q, qd, torque = JointVector(), JointVector(), JointVector()
    for joint in range(_JOINTS):
        q[joint] = readings[joint]
        qd[joint] = readings[_JOINTS + joint]
        torque[joint] = readings[2 * _JOINTS + joint]
    return Measurement(q, qd, torque, at_least(readings[READINGS - 1], 0.0))


@wp.func
def _draw_errors(sensors: Sensors, draw: Draw) -> SensorState:
    episode = wp.rand_init(int(wp.rand_init(draw.seed, draw.stream)), draw.episode)
    state = SensorState()
    state.key = int(wp.rand_init(int(episode), _SALT))
    rng = wp.rand_init(state.key, _ERRORS)
    for index in range(READINGS):
        state.bias[index] = sensors.bias[index] * wp.randf(rng, -1.0, 1.0)
        state.gain[index] = 1.0 + sensors.gain_error[index] * wp.randf(rng, -1.0, 1.0)
        state.latency[index] = wp.randf(rng, sensors.least_latency[index], sensors.most_latency[index])
    return state


@wp.func
def _scan(truth: wp.array2d[float], scan: wp.array2d[float], errors: MapErrors, key: int, which: int) -> None:
    """Scans with one `which` err alike, so that ground that was never dug reads the same on each."""
    rng = wp.rand_init(key, which)
    bias, gain = errors.bias * wp.randf(rng, -1.0, 1.0), 1.0 + errors.gain_error * wp.randf(rng, -1.0, 1.0)
    cells_key = wp.randi(rng)
    for lane in range(scan.shape[0]):
        cell = int(0)
        while cell < scan.shape[1]:
            height = gain * truth[lane, cell] + bias
            if errors.noise > 0.0:
                height += errors.noise * _normal(cells_key, lane * scan.shape[1] + cell)
            scan[lane, cell] = height
            cell += 1


@wp.func
def _begin(s: Signals, truth: Readings, task: Task, env: int) -> None:
    """The machine has stood still until now."""
    sensors = task.sensors
    state = _draw_errors(sensors, task.draws[env])
    sensors.states[env] = state
    for slot in range(sensors.past.shape[1]):
        sensors.past[env, slot] = truth
    _scan(task.starts.ground[s.start], sensors.ground[env], sensors.ground_errors, state.key, _GROUND)
    _scan(task.starts.target[s.start], sensors.target[env], sensors.target_errors, state.key, _TARGET)


@wp.func
def _share_of(latency: Readings, steps_ago: int) -> Readings:
    """Between two steps, the truth is interpolated."""
    share = Readings()
    for index in range(READINGS):
        share[index] = at_least(1.0 - wp.abs(latency[index] - float(steps_ago)), 0.0)
    return share


@wp.func
def _measure(sensors: Sensors, state: SensorState, truth: Readings, steps: int, env: int) -> Measurement:
    """Whole vectors at a time, which a CPU takes in a few instructions each."""
    late, newer = wp.cw_mul(_share_of(state.latency, 0), truth), truth
    slot = int(0)
    while slot < sensors.past.shape[1]:
        older = sensors.past[env, slot]
        sensors.past[env, slot] = newer
        late += wp.cw_mul(_share_of(state.latency, slot + 1), older)
        newer = older
        slot += 1
    noise_key, noise = int(wp.rand_init(state.key, steps)), Readings()
    for index in range(READINGS):
        noise[index] = _normal(noise_key, index)
    return _by_name(wp.cw_mul(state.gain, late) + state.bias + wp.cw_mul(sensors.noise, noise))


@wp.func(inline=True)
def through_sensors(s: Signals, model: Model, world: World, task: Task, rules: Rules, env: int) -> Signals:
    """What a controller would make of this step's measurements. Call it once for each step, the 0th included."""
    sensors = task.sensors
    assume_dense(sensors.surface[env, 0])
    assume_dense(sensors.ground[env, 0])
    assume_dense(sensors.target[env, 0])
    truth = _flat(true_measurement(model, world.states[env]))
    if s.steps == 0:
        _begin(s, truth, task, env)
    state = sensors.states[env]
    if s.steps == 0 or (sensors.steps_between_scans > 0 and s.steps % sensors.steps_between_scans == 0):
        _scan(world.heights[env], sensors.surface[env], sensors.ground_errors, state.key, _GROUND)
    measured = _measure(sensors, state, truth, s.steps, env)

    seen = Signals()
    seen.steps = s.steps
    seen.ever_in_soil = state.ever_in_soil
    seen.overload_time = state.overload_time
    maps = Maps(sensors.surface[env], sensors.ground[env], sensors.target[env], task.starts.bearing[s.start])
    perceive(seen, measured, s.action, s.previous_action, maps, model.machine, model.layout, task.lookout, rules)
    sensors.states[env].measured = measured
    sensors.states[env].ever_in_soil = seen.ever_in_soil
    sensors.states[env].overload_time = seen.overload_time
    return seen
