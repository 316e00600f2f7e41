"""The machine in MuJoCo, as an oracle for its dynamics."""

import mujoco

from hardpan.studies.speed.mujoco_arm import arm_xml


def mujoco_arm(machine, payload=0.0, turns=True):
    """Joints are in the simulator's order, and the only site is the edge. A locked cabin is too heavy to turn."""
    model = mujoco.MjModel.from_xml_string(arm_xml(machine, 0.025, turns=True, payload=payload))
    model.dof_armature[0] = 0 if turns else 1e15
    return model, mujoco.MjData(model)


def gravity_torques(machine, arms):
    """What holds each row of arm joints against gravity."""
    model, data = mujoco_arm(machine)
    torques = []
    for arm in arms:
        data.qpos[1:] = arm
        mujoco.mj_forward(model, data)
        torques.append(data.qfrc_bias[1:].copy())
    return torques
