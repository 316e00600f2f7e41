"""The machine as a MuJoCo model, built from the config alone. The tests of the dynamics use the same model."""

import time

import numpy as np

from hardpan.config import Config
from hardpan.config.schema.machine import Link, MachineConfig
from hardpan.errors import import_extra

_BATCH, _STEPS = 256, 24  # of one rollout call: long enough to hide its overhead, small enough to stay in the cache


def _rod(link: Link, start: float = 0.0) -> str:
    across, place = link.mass * link.length**2 / 12, start + link.centre * link.length
    return f'<inertial pos="{place} 0 0" mass="{link.mass}" diaginertia="1e-6 {across} {across}"/>'


def arm_xml(machine: MachineConfig, dt: float, *, turns: bool, payload: float = 0.0, driven: bool = False) -> str:
    """`payload` [kg] is a point in the bucket. A `driven` arm has the joints' stops and velocity servos.

    The servos are implicit and gravity is off, which is what the simulator's gravity compensation comes to.
    """
    bucket, spin = machine.bucket, machine.base.turn_inertia
    joints, servos = {}, []
    for name, drive in zip(list(machine.joints.by_name)[1:], machine.joints.arm, strict=True):
        motion = 'type="slide" axis="1 0 0"' if name == "J_TELE" else 'axis="0 1 0"'
        stops = f'range="{drive.range[0]} {drive.range[1]}"' if driven else ""
        joints[name] = f'<joint name="{name}" {motion} {stops}/>'
        gain = drive.effort / (machine.hydraulics.servo_droop * drive.speed)
        servos.append(f'<velocity joint="{name}" kv="{gain}" forcerange="{-drive.effort} {drive.effort}"/>')
    slide = joints["J_TELE"] + _rod(machine.telescope, -machine.telescope.length) if machine.telescope else ""
    load = f"""<body pos="{bucket.load_centre * bucket.length} 0 0">
                 <inertial pos="0 0 0" mass="{payload}" diaginertia="1e-9 1e-9 1e-9"/></body>"""
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="{dt}" {'integrator="implicitfast" gravity="0 0 0"' if driven else 'integrator="Euler"'}>
        <flag contact="disable"/>
      </option>
      <worldbody>
        <body>{'<joint axis="0 0 1"/>' if turns else ""}
          <inertial pos="0 0 0" mass="1" diaginertia="{spin} {spin} {spin}"/>
          <body pos="{machine.boom_pivot[0]} 0 {machine.boom_pivot[1]}">{joints["J_BOOM"]}{_rod(machine.boom)}
            <body pos="{machine.boom.length} 0 0">{joints["J_STICK"]}{_rod(machine.stick)}
              <body pos="{machine.stick.length} 0 0">{slide}
                <body>{joints["J_EE_PITCH"]}{_rod(bucket)}
                  <site pos="{bucket.length} 0 0"/>{load if payload else ""}
                </body>
              </body>
            </body>
          </body>
        </body>
      </worldbody>
      <actuator>{"".join(servos) if driven else ""}</actuator>
    </mujoco>"""


class MujocoRollouts:
    """The planar arm with no soil, rewards or resets, swinging gently about the middle of its ranges."""

    def __init__(self, cfg: Config) -> None:
        self._mujoco, self._rollout = import_extra("mujoco", "speed"), import_extra("mujoco.rollout", "speed")
        self._model = self._mujoco.MjModel.from_xml_string(
            arm_xml(cfg.machine, cfg.sim.substep, turns=False, driven=True)
        )
        arm, substeps = cfg.machine.joints.arm, _STEPS * cfg.sim.decimation
        self._start = np.tile([0, *(np.mean(joint.range) for joint in arm), *np.zeros(len(arm))], (_BATCH, 1))
        phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (_BATCH, 1, len(arm)))
        seconds = cfg.sim.substep * np.arange(substeps)[:, None]
        self.commands = 0.5 * np.sin(seconds) * np.sin(seconds + phases) * [joint.speed for joint in arm]
        self.states = np.empty((_BATCH, substeps, self._start.shape[1]))

    def steps_per_second(self, threads: int, seconds: float) -> float:
        """Policy steps, each of as many substeps as the simulator takes."""
        data = [self._mujoco.MjData(self._model) for _ in range(threads)]
        with self._rollout.Rollout(nthread=threads if threads > 1 else 0) as pool:
            began, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - began < seconds:
                pool.rollout(self._model, data, self._start, self.commands, state=self.states)
                calls += 1
            return calls * _BATCH * _STEPS / (time.perf_counter() - began)
