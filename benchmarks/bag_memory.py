"""Peak memory of replaying a bag, and one ten times as long: python -m benchmarks.bag_memory [EPISODES]

The bags are of both nodes wired together in this process. Each replay is a process of its own.

Measured with 4 and 40 episodes: the second took 1.002 times the peak memory of the first.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import hardpan
from hardpan.deploy.controller import Controller
from hardpan.deploy.ros.loop import exported
from tests.builders.bags import Wired, write_bag

POLICY = "bundled:shared_turn"
# A child's peak begins at its parent's, so a small process stands between this one and the replay.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def replay(export: Path, bag: Path) -> tuple[float, dict]:
    """The peak in MB, and the result."""
    command = [sys.executable, "-m", "app", "mode=parity", f"policy={export}", f"bag={bag}", "json=true"]
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, check=True, text=True)
    return int(done.stderr.split()[-1]) / (1e6 if os.uname().sysname == "Darwin" else 1e3), json.loads(done.stdout)


def main() -> None:
    usual, cfg = int(sys.argv[1]) if len(sys.argv) > 1 else 4, hardpan.load_config(["mode=parity"])
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        export = exported(cfg, POLICY, Path(folder))
        for episodes in (usual, 10 * usual):
            records = Wired(cfg, hardpan.load_policy(POLICY), Controller(export)).dig(episodes)
            bag = write_bag(Path(folder, f"bag_{episodes}"), cfg.options.ros, records)
            size = sum(file.stat().st_size for file in bag.iterdir()) / 1e6
            peak, result = replay(export, bag)
            peaks.append(peak)
            print(
                f"{episodes} episodes, {result['steps']} steps, {size:.0f} MB: a peak of {peak:.0f} MB; "
                f"observations within {result['max_observation_error']:.1e}, actions {result['max_action_error']:.1e}"
            )
    print(f"Ten times the bag takes {peaks[1] / peaks[0]:.3f} times the memory.")


if __name__ == "__main__":
    main()
