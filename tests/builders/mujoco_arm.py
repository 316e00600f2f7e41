"""The machine in MuJoCo, as an oracle for its dynamics."""

import mujoco
import numpy as np

from hardpan.config.names import JOINTS
from hardpan.studies.speed.mujoco_arm import arm_xml


def slots_of(machine):
    """Where MuJoCo's joints lie among the simulator's five."""
    return np.array([JOINTS.index(name) for name in machine.joints.by_name])


def mujoco_arm(machine, payload=0.0, turns=True):
    """Joints are in the simulator's order, and the only site is the edge. A locked cabin is too heavy to turn."""
    model = mujoco.MjModel.from_xml_string(arm_xml(machine, 0.025, turns=True, payload=payload))
    model.dof_armature[0] = 0 if turns else 1e15
    return model, mujoco.MjData(model)


def gravity_torques(machine, arms, payload=0.0):
    """What holds each row of arm joints against gravity."""
    model, data = mujoco_arm(machine, payload)
    torques, present = np.zeros((len(arms), 4)), slots_of(machine)[1:] - 1
    for row, arm in enumerate(np.asarray(arms)):
        data.qpos[1:] = arm[present]
        mujoco.mj_forward(model, data)
        torques[row, present] = data.qfrc_bias[1:]
    return torques
