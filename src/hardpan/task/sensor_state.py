"""The memory of imperfect sensors. An env with ideal ones has none of it."""

import math
from typing import Any

import numpy as np
import torch
import warp as wp
from torch import Tensor

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.config.schema.sensors import MapSensor
from hardpan.sim.launch import StructArray, shared
from hardpan.task.perception import Measurement

# A `Measurement` as one vector. Each of its numbers has a sensor of its own.
READINGS = 3 * len(JOINTS) + 1
Readings: Any = wp.types.vector(READINGS, float)


@wp.struct
class MapErrors:
    noise: float
    bias: float
    gain_error: float


@wp.struct
class SensorState:
    key: int  # from which all of the episode's errors follow
    bias: Readings
    gain: Readings
    latency: Readings  # [steps]
    measured: Measurement  # the latest
    ever_in_soil: int  # as perceived, like the next
    overload_time: float


@wp.struct
class Sensors:
    noise: Readings
    bias: Readings
    gain_error: Readings
    least_latency: Readings  # [steps]
    most_latency: Readings
    ground_errors: MapErrors
    target_errors: MapErrors
    steps_between_scans: int  # 0 for no scan after the first

    # From here on, the first dimension is the env.
    states: wp.array[SensorState]
    past: wp.array2d[Readings]  # the true values of the steps before, newest first
    surface: wp.array3d[float]  # the maps that the actor is shown
    ground: wp.array3d[float]
    target: wp.array3d[float]


class SensorMemory:
    """`states` and `maps` share their memory with `sensors`."""

    def __init__(self, cfg: Config, heights: Tensor) -> None:
        given, policy_dt, device = cfg.sensors, cfg.sim.policy_dt, str(heights.device)
        self.sensors = sensors = Sensors()
        sensors.ground_errors, sensors.target_errors = _map_errors(given.ground), _map_errors(given.target)
        if given.scan_interval is not None:
            sensors.steps_between_scans = max(1, round(given.scan_interval / policy_dt))

        # A joint that is absent or locked reads true.
        driven = [float(name in cfg.joints) for name in JOINTS]
        efforts = [getattr(cfg.machine.joints, name).effort if name in cfg.joints else 0.0 for name in JOINTS]
        of_reading = [*(kind for kind in (given.angle, given.velocity, given.torque) for _ in JOINTS), given.fill]
        sensed, unit = np.array([*driven * 3, 1.0]), np.array([*driven * 2, *efforts, 1.0])
        sensors.noise = Readings(*unit * [sensor.noise for sensor in of_reading])
        sensors.bias = Readings(*unit * [sensor.bias for sensor in of_reading])
        sensors.gain_error = Readings(*sensed * [sensor.gain_error for sensor in of_reading])
        least, most = sensed * np.transpose([sensor.latency for sensor in of_reading]) / policy_dt
        sensors.least_latency, sensors.most_latency = Readings(*least), Readings(*most)

        self.states = StructArray(SensorState, (cfg.num_envs,), device)
        slots = max(math.ceil(most.max()), 1)
        self._past = torch.zeros((cfg.num_envs, slots, READINGS), device=device)
        self.maps = {name: torch.zeros_like(heights) for name in ("surface", "ground", "target")}
        sensors.states, sensors.past = self.states.warp, shared(self._past, Readings)
        for name, tensor in self.maps.items():
            setattr(sensors, name, shared(tensor))

    def tensors(self) -> dict[str, Tensor]:
        scans = {f"scanned_{name}": tensor for name, tensor in self.maps.items()}
        return {"sensors": self.states.words, "past_readings": self._past, **scans}


def _map_errors(given: MapSensor) -> MapErrors:
    errors = MapErrors()
    errors.noise, errors.bias, errors.gain_error = given.noise, given.bias, given.gain_error
    return errors
