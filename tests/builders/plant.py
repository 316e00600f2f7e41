"""A hydraulic arm that shares no code with the simulator: numpy, Heun's method at 200 Hz, and a delay line."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

RATE = 200


@dataclass(frozen=True)
class Axis:
    delay: float = 0.3
    lag: float = 0.25
    dead_band: float = 0.15
    up: float = 0.4
    down: float = 0.25
    rescales: bool = True  # otherwise the speed jumps at the dead band's edge, to the command's share
    open_at: float = 1.0  # the command that opens the valve fully
    stops: tuple[float, float] | None = None


def random_steps(rng, seconds, levels=None, idle=0.25):
    """A command for each tick: steps of 0.8 to 2.5 s."""
    count = int(seconds / 0.8) + 1
    values = (rng.uniform(-1.15, 1.15, count).clip(-1, 1) if levels is None else rng.choice(levels, count)) * (
        rng.random(count) > idle
    )
    ticks = 2 * (RATE * rng.uniform(0.8, 2.5, count) / 2).astype(int)
    return np.append(np.zeros(RATE), np.repeat(values, ticks))[: int(seconds * RATE)]


def simulate(axes, commands, flow=np.inf):
    """Columns by heading, at 100 Hz and without noise."""
    shares = {}
    for name, axis in axes.items():
        late = np.append(np.zeros(round(axis.delay * RATE)), commands[name])[: len(commands[name])]
        curve = np.interp(np.abs(late), [axis.dead_band, axis.open_at], [0, 1])
        shares[name] = np.sign(late) * curve if axis.rescales else late * (np.abs(late) > axis.dead_band)
    supply = np.minimum(1, flow / (sum(np.abs(share) for share in shares.values()) + 1e-9))
    columns = {"time": np.arange(len(supply)) / RATE}
    for name, axis in axes.items():
        wanted = supply * shares[name] * np.where(shares[name] > 0, axis.up, axis.down)
        step = 1 / (RATE * axis.lag)
        blend = step - step**2 / 2
        speed = lfilter([0, blend], [1, blend - 1], wanted)
        moves = np.append(0, speed[1:] + speed[:-1]) / (2 * RATE)
        position = 0.5 + np.cumsum(moves)
        for tick in range(1, len(moves) if axis.stops else 0):
            position[tick] = min(max(position[tick - 1] + moves[tick], axis.stops[0]), axis.stops[1])
        columns |= {f"{name}_command": commands[name], f"{name}_position": position}
    return {heading: values[::2].copy() for heading, values in columns.items()}


def noisy_run(axes, seconds=90, seed=0, flow=np.inf, noise=0.002, **steps):
    rng = np.random.default_rng(seed)
    columns = simulate(axes, {name: random_steps(rng, seconds, **steps) for name in axes}, flow)
    for name in axes:
        columns[f"{name}_position"] += rng.normal(0, noise, len(columns["time"]))
    return columns


def write_log(path, columns):
    """A NaN becomes an empty cell."""
    rows = (",".join(f"{value:.15g}" for value in row) for row in np.round(np.transpose([*columns.values()]), 6))
    path.write_text("\n".join([",".join(columns), *rows, ""]).replace("nan", ""))
    return path
