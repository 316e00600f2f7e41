"""The manifest of a trained policy, filled in from its config and from an episode that it digs."""

from typing import Any

import numpy as np

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.deploy.conventions import Conventions
from hardpan.deploy.golden import record_golden
from hardpan.deploy.manifest import (
    Geometry,
    JointAction,
    Manifest,
    ObservationColumns,
    RobotJoint,
)
from hardpan.deploy.perceiver import rules_of
from hardpan.evaluation.setting import name_of, own_rewards_off
from hardpan.policies.trained import TrainedPolicy
from hardpan.task import observations
from hardpan.task.env import make_env
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals
from hardpan.task.terms import Observation

_CANDIDATES = 16  # episodes, of which the most telling becomes the golden one
_SOURCE = ("name", "run_id", "iteration", "samples", "sha256", "level", "soil_mixture")


def describe_policy(policy: TrainedPolicy, cfg: Config) -> Manifest:
    """`cfg` gives the soil and terrain of the golden episode. All else is the policy's own."""
    trained, machine = policy.config, policy.config.machine
    # The ground for a scoop has no design to finish.
    terrain = (
        trained.terrain if trained.task.has_stretch and not cfg.pins("terrain") else cfg.for_machine(machine).terrain
    )
    ground = {
        "soil": cfg.soil,
        "terrain": terrain,
        "seed": cfg.seed,
        "task.starts.cache": False,
    }
    size = {"num_envs": _CANDIDATES, "task.starts.count": min(trained.task.starts.count, 256)}
    changes = ground | size | own_rewards_off(trained.task) | {"device": "cpu", "threads": cfg.threads}
    env = make_env(trained.updated(changes), TOP_LEVEL, held_out=True)

    actions = tuple(
        JointAction(
            joint=joint,
            scale=machine.joints.by_name[joint].speed,
            unit="m/s" if joint == "J_TELE" else "rad/s",
            speed_positive=machine.top_speed(joint, "positive"),
            speed_negative=machine.top_speed(joint, "negative"),
            urdf=machine.joints.by_name[joint].urdf,
        )
        for joint in env.joints
    )
    memory, described, rules = policy.network.memory_size, policy.describe(), rules_of(trained)
    return Manifest(
        source={key: described[key] for key in _SOURCE},
        task=name_of(trained, "task"),
        machine=name_of(trained, "machine"),
        machine_size=machine.size,
        physics_version=policy.checkpoint.physics_version,
        control_period=round(env.policy_dt, 9),
        compensation=machine.compensation,
        lookout=trained.task.lookout,
        joint_names=env.joints,
        inputs={"observations": sum(term.size for term in env.terms.policy)} | ({"memory": memory} if memory else {}),
        outputs={"actions": env.num_actions} | ({"next_memory": memory} if memory else {}),
        normalizer_inside=trained.agent.normalize_observations,
        observations=tuple(_columns(term, rules) for term in env.terms.policy),
        arm_columns=tuple(joint if joint in machine.joints.by_name else None for joint in JOINTS[1:]),
        actions=actions,
        joints=_robot_joints(machine),
        geometry=_geometry(machine),
        map=env.grid,
        live_surface=trained.sensors.scan_interval is not None,
        rules={name: round(float(getattr(rules, name)), 6) for name in Rules.vars},  # type: ignore[attr-defined]
        golden=record_golden(env, policy),
    )


def _columns(term: Observation, rules: Any) -> ObservationColumns:
    """What a built-in term subtracts shows in its value for signals that are all zero."""
    subtract = None
    if term.func.func.__module__ == observations.__name__:
        at_zero = term.func(*(Signals(), rules)[: len(term.func.input_types)])
        subtract = [round(0.0 - value, 6) for value in np.atleast_1d(at_zero).tolist()]
    return ObservationColumns.model_validate(vars(term) | {"subtract": subtract})


def _robot_joints(machine: MachineConfig) -> tuple[RobotJoint, ...]:
    drives = machine.joints.by_name
    return tuple(
        RobotJoint(
            joint=joint,
            **urdf.model_dump(),
            range=getattr(drives[joint], "range", None),
            effort=drives[joint].effort_polynomial(),
        )
        for joint, urdf in Conventions(machine).joints.items()
    )


def _geometry(machine: MachineConfig) -> Geometry:
    return Geometry(
        boom_pivot=machine.boom_pivot,
        boom_length=machine.boom.length,
        stick_length=machine.stick.length,
        bucket_length=machine.bucket.length,
        plate_angle=machine.bucket.plate_angle,
        bucket_width=machine.bucket.width,
        bucket_capacity=machine.bucket.capacity,
    )
