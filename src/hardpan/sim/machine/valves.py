"""From commands to desired joint speeds: delay, dead band, gain, the shared pump, and lag, in that order."""

from typing import Any

import warp as wp

from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import DIRECTIONS, MachineConfig
from hardpan.sim.hints import never_negative
from hardpan.sim.machine.model import JointVector
from hardpan.sim.primitives import at_least, at_most, within


@wp.struct
class Valves:
    """One direction of every joint."""

    speed: JointVector  # [rad/s or m/s] when fully open
    dead_band: JointVector  # the share of the command that opens nothing
    gain: JointVector
    delay: JointVector  # [s]
    lag: JointVector  # [s]


@wp.struct
class Circuit:
    """One episode's hydraulics."""

    positive: Valves
    negative: Valves
    flow: float  # how many valves the pump feeds when they are fully open
    power: float  # [W]
    torque: JointVector  # [N·m or N] applied in the previous substep


def has_circuit(machine: MachineConfig) -> bool:
    """False where all joints share one delay and lag and nothing else. `delayed_command` alone is quicker there."""
    hydraulics, drives = machine.hydraulics, machine.joints.by_name.values()
    ideal = (hydraulics.dead_band, hydraulics.gain, hydraulics.pump) == ((0, 0), (1, 1), None)
    return not ideal or hydraulics.independent or any(drive.positive or drive.negative for drive in drives)


def circuit_bounds(machine: MachineConfig, device: str) -> Any:
    """Two circuits, with the lower and the upper end of every range."""
    bounds, pump = [Circuit(), Circuit()], machine.hydraulics.pump
    for end, circuit in enumerate(bounds):
        for direction in DIRECTIONS:
            # An absent joint is never commanded, so any valve serves in its slot.
            ranges = [machine.valve(name if getattr(machine.joints, name) else JOINTS[0], direction) for name in JOINTS]
            valves = Valves()
            for key in ranges[0]:
                setattr(valves, key, JointVector(*(joint[key][end] for joint in ranges)))
            setattr(circuit, direction, valves)
        circuit.flow, circuit.power = (pump.flow[end], pump.power[end]) if pump else (1e30, 1e30)
    return wp.array(bounds, dtype=Circuit, device=device)


@wp.func
def _draw_valves(low: Valves, high: Valves, shares: Valves) -> Valves:
    return Valves(
        low.speed + wp.cw_mul(shares.speed, high.speed - low.speed),
        low.dead_band + wp.cw_mul(shares.dead_band, high.dead_band - low.dead_band),
        low.gain + wp.cw_mul(shares.gain, high.gain - low.gain),
        low.delay + wp.cw_mul(shares.delay, high.delay - low.delay),
        low.lag + wp.cw_mul(shares.lag, high.lag - low.lag),
    )


@wp.func
def _shares(seed: wp.uint32, quantity: int, independent: int) -> JointVector:
    rng = wp.rand_init(int(seed), quantity)  # `wp.randf` would not advance a generator that came by reference
    shares = JointVector(wp.randf(rng))
    if independent != 0:
        for joint in range(1, len(shares)):
            shares[joint] = wp.randf(rng)
    return shares


@wp.func
def draw_circuit(bounds: wp.array[Circuit], independent: int, seed: wp.uint32) -> Circuit:
    """A joint's two directions lie at the same place in their ranges."""
    low, high, rng = bounds[0], bounds[1], wp.uint32(seed)
    shares = Valves()
    shares.speed = _shares(seed, 0, independent)
    shares.dead_band = _shares(seed, 1, independent)
    shares.gain = _shares(seed, 2, independent)
    shares.delay = _shares(seed, 3, independent)
    shares.lag = _shares(seed, 4, independent)
    circuit = Circuit()
    circuit.positive = _draw_valves(low.positive, high.positive, shares)
    circuit.negative = _draw_valves(low.negative, high.negative, shares)
    circuit.flow = wp.randf(rng, low.flow, high.flow)
    circuit.power = wp.randf(rng, low.power, high.power)
    return circuit


@wp.func
def _arriving(slots: int, delay: float, substeps: float) -> tuple[int, float]:
    """The newer of the two commands that arrive during a substep, and the wait [substeps] until it does.

    `delay` [substeps] is what is left of the valve's delay when the substep begins. A command lasts for `substeps`.
    """
    newer = never_negative(int(within(delay * (1.0 / substeps), 0.0, float(slots - 2))))
    return newer, delay - float(newer) * substeps


@wp.func
def delayed_command(commands: wp.array[JointVector], delay: float, substeps: float) -> JointVector:
    """The mean command that arrives during a substep. `commands` runs from newest to oldest."""
    newer, wait = _arriving(commands.shape[0], delay, substeps)
    older_share = within(wait, 0.0, 1.0)
    return older_share * commands[newer + 1] + (1.0 - older_share) * commands[newer]


@wp.func
def opening(command: float, dead_band: float, gain: float) -> float:
    """The share of its top speed at which a valve drives its joint. A command the other way is negative."""
    return within(gain * (command - dead_band) / (1.0 - dead_band), 0.0, 1.0)


@wp.struct
class Openings:
    """One direction of every valve through a step. As a command lasts a step, only two can arrive in it."""

    older: JointVector
    newer: JointVector
    wait: JointVector  # [substeps] from the step's start until the newer arrives
    blend: JointVector  # the share of the way to its target that a speed moves in a substep, behind the lag


@wp.struct
class Arrivals:
    positive: Openings
    negative: Openings


@wp.func
def _openings(
    valves: Valves, sign: float, driven: JointVector, commands: wp.array[JointVector], dt: float, substeps: int
) -> Openings:
    older, newer, wait, blend = JointVector(), JointVector(), JointVector(), JointVector()
    for joint in range(len(driven)):
        if driven[joint] != 0.0:
            slot, left = _arriving(commands.shape[0], valves.delay[joint] / dt, float(substeps))
            older[joint] = opening(sign * commands[slot + 1][joint], valves.dead_band[joint], valves.gain[joint])
            newer[joint] = opening(sign * commands[slot][joint], valves.dead_band[joint], valves.gain[joint])
            wait[joint] = left
            blend[joint] = 1.0 - wp.exp(-dt / valves.lag[joint])
    return Openings(older, newer, wait, blend)


@wp.func
def arrivals_at(
    circuit: Circuit, driven: JointVector, commands: wp.array[JointVector], dt: float, substeps: int
) -> Arrivals:
    """What stays the same through a step. `driven` is 0 for a joint that never moves."""
    positive = _openings(circuit.positive, 1.0, driven, commands, dt, substeps)
    return Arrivals(positive, _openings(circuit.negative, -1.0, driven, commands, dt, substeps))


@wp.func
def _mean_opening(openings: Openings, joint: int, index: int) -> float:
    older_share = within(openings.wait[joint] - float(index), 0.0, 1.0)
    return older_share * openings.older[joint] + (1.0 - older_share) * openings.newer[joint]


@wp.func
def speeds_after(
    circuit: Circuit, driven: JointVector, arrivals: Arrivals, before: JointVector, index: int
) -> JointVector:
    """[rad/s or m/s] desired at the end of the step's substep number `index`."""
    target, flow, power = JointVector(), float(1e-6), float(1e-6)
    for joint in range(len(target)):
        if driven[joint] != 0.0:
            positive = _mean_opening(arrivals.positive, joint, index)
            negative = _mean_opening(arrivals.negative, joint, index)
            target[joint] = positive * circuit.positive.speed[joint] - negative * circuit.negative.speed[joint]
            flow += wp.abs(positive - negative)
            power += at_least(circuit.torque[joint] * target[joint], 0.0)
    supplied = at_most(at_most(circuit.flow / flow, circuit.power / power), 1.0)

    after = JointVector()
    for joint in range(len(target)):
        if driven[joint] != 0.0:
            way = wp.where(target[joint] != 0.0, target[joint], before[joint])
            blend = wp.where(way > 0.0, arrivals.positive.blend[joint], arrivals.negative.blend[joint])
            after[joint] = before[joint] + blend * (supplied * target[joint] - before[joint])
    return after


@wp.func
def desired_speeds(
    circuit: Circuit,
    driven: JointVector,
    commands: wp.array[JointVector],
    before: JointVector,
    dt: float,
    index: int,
    substeps: int,
) -> JointVector:
    """The whole way from the commands, for a caller that takes one substep alone."""
    return speeds_after(circuit, driven, arrivals_at(circuit, driven, commands, dt, substeps), before, index)
