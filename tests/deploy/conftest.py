import warnings

import pytest

import hardpan
from hardpan.deploy.export import export_policy
from tests.builders.recurrent import recurrent_checkpoint

ROBOT_JOINTS = {
    "J_TURN": {"name": "swing", "sign": -1, "zero": 0.5},
    "J_BOOM": {"name": "boom", "sign": -1, "zero": 0.25},
    "J_STICK": {"name": "arm", "sign": 1, "zero": 1.5},
    "J_EE_PITCH": {"name": "bucket", "sign": -1, "zero": -0.75},
}


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """By name: a policy, and its export's folder.

    `tracked` has four joints with the robot's own names, signs and zeros, field sensors, history and a GRU.
    """
    folder = tmp_path_factory.mktemp("exports")
    tracked = hardpan.load_policy(recurrent_checkpoint(folder, "machine=tracked_22t", "sensors=field"))
    tracked.config = tracked.config.updated({f"machine.joints.{name}.urdf": one for name, one in ROBOT_JOINTS.items()})
    policies = {
        "planar": hardpan.load_policy("bundled:fee_excavation"),
        "turning": hardpan.load_policy("bundled:shared_turn"),
        "tracked": tracked,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.jit")
        cfg = hardpan.load_config(["threads=1"])
        return {name: (policy, export_policy(policy, cfg, folder / name).folder) for name, policy in policies.items()}
