"""Time and memory of a trench against one ten times as long: python benchmarks/job_length.py [METRES]

Each is a whole command, start-up and report included, after a short one that compiles the kernels.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

JOB = "mode=workspace policy=bundled:field workspace.finish_policy=bundled:grading workspace.design.depth=1 json=true"


def dig(metres: float, folder: str) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    command = [sys.executable, "-m", "app", *JOB.split(), f"workspace.design.length={metres}", f"output_root={folder}"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds, megabytes, result = time.perf_counter() - start, usage.ru_maxrss / 1024, json.loads(printed)
    if status or not result["accepted"]:
        raise SystemExit(f"The trench of {metres:g} m was not finished: {result}")
    print(
        f"{metres:5g} m: {seconds:.0f} s, {megabytes:.0f} MB, {result['scoops']} scoops, "
        f"{result['failed_scoops']} failed, RMSE {result['rmse_m']:.3f} m"
    )
    return seconds, megabytes


if __name__ == "__main__":
    length = float(sys.argv[1]) if len(sys.argv) > 1 else 42.0
    with tempfile.TemporaryDirectory() as scratch:
        _, short, long = (dig(metres, scratch) for metres in (5, length, 10 * length))
    print(
        f"Ten times the length takes {long[0] / short[0]:.1f} times the time and {long[1] / short[1]:.2f} the memory."
    )
