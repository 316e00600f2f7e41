"""How long `mode=readiness` takes over 100 episodes on two threads. The goal is under a minute.

Start-up, files and one episode's pictures are included. Arguments name other policies to time.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

POLICIES = ("bundled:fee_excavation", "bundled:shared_turn", "scripted:dig")
EPISODES = 100
REPEATS = 3


def audit(policy: str, episodes: int, output_root: str) -> tuple[float, int]:
    """Seconds taken, and steps labelled."""
    settings = [f"policy={policy}", f"episodes={episodes}", "device=cpu", "threads=2", f"output_root={output_root}"]
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "app", "mode=readiness", *settings, "json=true"], check=True, capture_output=True
    )
    return time.perf_counter() - began, json.loads(done.stdout)["summary"]["steps"]


def main() -> None:
    with tempfile.TemporaryDirectory() as output_root:
        for policy in sys.argv[1:] or POLICIES:
            audit(policy, 1, output_root)  # compiles kernels, which happens once on a machine
            seconds, steps = zip(*(audit(policy, EPISODES, output_root) for _ in range(REPEATS)), strict=True)
            runs = ", ".join(f"{one:.1f}" for one in seconds)
            print(f"{policy}: {steps[0]:,} steps labelled in a median of {statistics.median(seconds):.1f} s ({runs})")


if __name__ == "__main__":
    main()
