"""An exported policy without Hardpan: from a robot's raw measurements to its joint velocity commands.

python examples/port.py exported

It replays the export's golden episode, and fails where it departs. Translate it to port a policy to another language.
All is in SI units. Points in the arm's plane are (outward from the turn axis, up), and angles grow downward.
A joint that the machine lacks reads zero. Efforts are means over the step, with the arm's weight.
The maps lie along the strip to dig, so count the turn from that strip. It is 0 in a planar task.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Json = dict[str, Any]
ByJoint = dict[str, float]

ARM = ["J_BOOM", "J_STICK", "J_TELE", "J_EE_PITCH"]


def direction(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), -np.sin(angle)])


def swung(lever: np.ndarray) -> np.ndarray:
    """The velocity of a lever's end at 1 rad/s."""
    return np.array([lever[1], -lever[0]])


def height(grid: Json, layer: np.ndarray, x: float, y: float, smooth: bool) -> float:
    """In the nearest lane. Beyond the map, its border continues."""
    lane = int(np.clip(np.floor(y / grid["lane_width"] + grid["lanes"] / 2), 0, grid["lanes"] - 1))
    if smooth:
        return np.interp(x, grid["near"] + grid["cell"] * (np.arange(grid["cells"]) + 0.5), layer[:, lane])
    return layer[int(np.clip(np.floor((x - grid["near"]) / grid["cell"]), 0, grid["cells"] - 1)), lane]


def terms_of(manifest: Json, q: ByJoint, qd: ByJoint, load: ByJoint, action: ByJoint, fill: float, maps: Json) -> Json:
    """Each term before scaling. `load` is a share of the effort limit, and `action` the last one, zero at first."""
    shape, grid = manifest["geometry"], manifest["map"]
    boom, stick = q["J_BOOM"], q["J_BOOM"] + q["J_STICK"]
    bucket = stick + q["J_EE_PITCH"]
    foot = np.array(shape["boom_pivot"])
    tip = foot + shape["boom_length"] * direction(boom)
    pivot = tip + (shape["stick_length"] + q["J_TELE"]) * direction(stick)
    edge = pivot + shape["bucket_length"] * direction(bucket)
    velocity = qd["J_BOOM"] * swung(edge - foot) + qd["J_STICK"] * swung(edge - tip)
    velocity += qd["J_TELE"] * direction(stick) + qd["J_EE_PITCH"] * swung(edge - pivot)
    plate = direction(bucket + shape["plate_angle"])

    def highest(layer: str, inward: float = 0.0) -> float:
        """Across the bucket's width, this far inward of the edge."""
        tines, turn, reach = grid["lanes_per_bucket"], q["J_TURN"], edge[0] - inward
        sides = grid["lane_width"] * (np.arange(tines) - (tines - 1) / 2)
        points = zip(
            reach * np.cos(turn) - sides * np.sin(turn), reach * np.sin(turn) + sides * np.cos(turn), strict=True
        )
        return max(height(grid, maps[layer], x, y, smooth=layer != "elevation") for x, y in points)

    near = 0.2 * manifest["machine_size"]
    return {
        "arm_joint_pos": [q[joint] for joint in ARM],
        "arm_joint_vel": [qd[joint] for joint in ARM],
        "arm_joint_torque": [load[joint] for joint in ARM],
        "arm_last_action": [action[joint] for joint in ARM],
        "edge_position": edge,
        "edge_velocity": velocity,
        "rake": np.pi - bucket - shape["plate_angle"],
        "angle_of_attack": np.arctan(velocity @ swung(plate) / (max(velocity @ plate, 0) + 0.02)),
        "fill_ratio": fill,
        "edge_height": edge[1] - highest("original_elevation"),
        "surface_ahead": [highest("elevation", inward) - edge[1] for inward in manifest["lookout"]],
        "target_ahead": [highest("desired_elevation", inward) - edge[1] for inward in manifest["lookout"]],
        "target_error_near": np.clip(edge[1] - highest("desired_elevation"), -near, near),
        "bearing_error": (q["J_TURN"] + np.pi) % (2 * np.pi) - np.pi,
        "turn_vel": qd["J_TURN"],
        "turn_torque": load["J_TURN"],
        "turn_last_action": action["J_TURN"],
    }


def replay_golden_episode(folder: Path) -> int:
    manifest = json.loads((folder / "policy.json").read_text())
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    raw, joints, zeros = manifest["golden"]["raw"], manifest["joints"], dict.fromkeys(["J_TURN", *ARM], 0.0)
    maps = {layer: np.array(raw[layer]) for layer in ("elevation", "original_elevation", "desired_elevation")}
    inputs = {key: np.zeros((1, width), np.float32) for key, width in manifest["inputs"].items()}
    action, past = dict(zeros), {}

    for step, observation in enumerate(manifest["golden"]["observations"]):
        for cell, lane, elevation in raw["elevation_changes"][step]:
            maps["elevation"][cell, lane] = elevation
        q, qd, load = dict(zeros), dict(zeros), dict(zeros)
        for column, joint in enumerate(joints):
            ours, sign = joint["joint"], joint["sign"]
            q[ours] = joint["zero"] + sign * raw["positions"][step][column]
            qd[ours] = sign * raw["velocities"][step][column]
            load[ours] = sign * raw["efforts"][step][column] / np.polyval(joint["effort"][::-1], q[ours])
        values = terms_of(manifest, q, qd, load, action, raw["fill"][step], maps)
        for term in manifest["observations"]:
            now = term["scale"] * (np.atleast_1d(values[term["name"]]) - term["subtract"])
            past[term["name"]] = [now, *past.get(term["name"], [now] * term["history"])[: term["history"]]]
            inputs["observations"][0, term["offset"] : term["offset"] + term["size"]] = np.hstack(past[term["name"]])
        np.testing.assert_allclose(inputs["observations"][0], observation, rtol=0, atol=raw["tolerance"])

        actions, *memory = session.run(None, inputs)
        inputs |= dict(zip(["memory"], memory, strict=False))
        speeds = dict(zeros)
        for share, driven in zip(actions[0], manifest["actions"], strict=True):
            action[driven["joint"]] = share
            speeds[driven["joint"]] = share * driven["speed_positive" if share > 0 else "speed_negative"]
        commands = [joint["sign"] * speeds[joint["joint"]] for joint in joints]
        np.testing.assert_allclose(commands, raw["commands"][step], rtol=0, atol=raw["tolerance"])
    return len(raw["commands"])


if __name__ == "__main__":
    print(f"All {replay_golden_episode(Path(sys.argv[1]))} steps match.")
