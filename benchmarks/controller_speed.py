"""A controller's step in CPU time, against its period: python -m benchmarks.controller_speed [POLICY ...]

Each policy is exported and digs in the simulator, whose time is left out. Every step brings a new map of 5 cm cells,
20 m square, and estimates the fill. Building that map's `HeightMap` is timed apart.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hardpan
from hardpan.deploy.export import export_policy
from tests.builders.robot import dig, robot_for

EPISODES, GOAL = 10, 2e-3
AXIS = np.arange(-10, 10, 0.05)


class TimedController(hardpan.Controller):
    def __init__(self, export: Path) -> None:
        super().__init__(export)
        self.seconds: dict[str, list[float]] = {"step": [], "HeightMap": []}

    def set_ground(self, ground: hardpan.HeightMap, bearing: float = 0.0) -> None:
        cells, lanes = (np.abs(AXIS[:, None] - axis).argmin(axis=1) for axis in (ground.x, ground.y))
        layers = [layer[cells][:, lanes] for layer in (ground.elevation, ground.desired_elevation)]
        start = time.thread_time()
        super().set_ground(hardpan.HeightMap(AXIS, AXIS, *layers), bearing)
        self.seconds["HeightMap"].append(time.thread_time() - start)

    def step(self, *arguments: object, **readings: object) -> object:
        start = time.thread_time()
        command = super().step(*arguments, **readings)
        self.seconds["step"].append(time.thread_time() - start)
        return command


def main() -> None:
    medians = []
    for policy in sys.argv[1:] or ["bundled:fee_excavation", "bundled:shared_turn"]:
        with tempfile.TemporaryDirectory() as folder:
            export_policy(hardpan.load_policy(policy), hardpan.load_config([]), Path(folder))
            controller = TimedController(Path(folder))
        env = robot_for(controller)
        for episode in range(EPISODES):
            dig(controller, env, episode, without=["fill"])
        for name, seconds in controller.seconds.items():
            median, rare = np.percentile(seconds, [50, 99])
            print(
                f"{policy}, {name}: median {1e3 * median:.2f} ms ({median / controller.period:.2%} of a period), "
                f"99th percentile {1e3 * rare:.2f} ms, {len(seconds)} calls"
            )
        medians.append(np.median(controller.seconds["step"]))
    if max(medians) > GOAL:
        raise SystemExit(f"A step takes more than {1e3 * GOAL:g} ms.")


if __name__ == "__main__":
    main()
