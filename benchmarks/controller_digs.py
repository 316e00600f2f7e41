"""How a policy digs through the controller: python -m benchmarks.controller_digs POLICY [EPISODES]

The same held-out episodes are dug with each sensor left out in turn, and without the depth shield. The simulator
judges them. Then divers take the policy's place, in soft soil, at the longest delay and lag of its machine.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np

import hardpan
from hardpan.deploy.export import export_policy
from tests.builders.robot import deepest_dives, dig, robot_for

CONDITIONS = {
    "all measured": {},
    "no fill": {"without": ["fill"]},
    "no velocities": {"without": ["velocities"]},
    "no efforts": {"without": ["efforts"]},
    "one scan, positions alone": {"without": ["fill", "velocities", "efforts"], "one_scan": True},
}


def report_digs(name: str, controller: hardpan.Controller, episodes: int, **condition: object) -> None:
    env = robot_for(controller, successes_wait=True)
    digs = [dig(controller, env, episode, **condition) for episode in range(episodes)]
    last = [steps[-1] for steps, _ in digs]
    rules, successes = controller.config.task.rules, controller.config.task.successes
    done = np.array([step.command.reason in successes for step in last])
    # What the simulator would have asked of the bucket where the controller stopped.
    needed = [rules.close_fill if step.signals["close"] else rules.full_fill for step in last]
    fills = np.array([step.signals["fill_ratio"] for step in last])
    errors = np.abs(fills - [step.fill for step in last])
    reasons = [{step.command.reason for step in steps} for steps, _ in digs]
    print(
        f"{name:26} done {done.mean():4.0%}, with the true fill enough {(done & (fills >= needed)).mean():4.0%}, "
        f"fill {fills[done].mean():.2f} ± {errors[done].mean():.3f} as perceived, "
        f"{np.mean([len(steps) for steps, _ in digs]):.1f} steps, "
        f"slowed in {np.mean(['depth_limit' in met for met in reasons]):.0%}, "
        f"at a stop in {np.mean(['joint_at_stop' in met for met in reasons]):.0%}",
        flush=True,
    )


def main() -> None:
    episodes = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    with tempfile.TemporaryDirectory() as folder:
        export_policy(hardpan.load_policy(sys.argv[1]), hardpan.load_config([]), Path(folder))
        shielded, bare = hardpan.Controller(folder), hardpan.Controller(folder, depth_margin=math.inf)
    report_digs("no shield", bare, episodes)
    for name, condition in CONDITIONS.items():
        report_digs(name, shielded, episodes, **condition)
    for name, controller in (("no shield", bare), ("shield", shielded)):
        depths = deepest_dives(controller, episodes // 2)
        beyond = (depths > shielded.depth_margin).sum()
        print(f"divers, {name}: {beyond} of {len(depths)} pass {shielded.depth_margin:g} m, to {depths.max():.3f} m")


if __name__ == "__main__":
    main()
