"""Times `mode=identify` on a noisy 100 Hz log of four joints: python -m benchmarks.identify_speed [MINUTES]

The log is of the tests' plant, with a shared pump. The whole process is timed, with its kernel already compiled.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.builders.plant import Axis, noisy_run, write_log

AXES = {
    "swing": Axis(delay=0.5, lag=0.4, dead_band=0.05, up=1.1, down=1.0),
    "boom": Axis(delay=0.9, lag=0.15, dead_band=0.2),
    "stick": Axis(delay=0.1, lag=0.3, dead_band=0.4, up=0.55, down=0.5, open_at=0.8),
    "bucket": Axis(delay=0.2, lag=0.1, dead_band=0.1, up=0.8, down=0.9, stops=(-0.6, 2.5)),
}


def identify(folder: Path, seconds: float) -> tuple[float, float, dict]:
    """The seconds on the clock and on the CPU, and the result."""
    log = write_log(folder / "log.csv", noisy_run(AXES, seconds, flow=1.6))
    command = [sys.executable, "-m", "app", "mode=identify", f"logs=[{log}]", "machine=tracked_22t", "json=true"]
    command += [f"output={folder / 'fitted.yaml'}", f"output_root={folder}"]
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return time.perf_counter() - start, cpu, json.loads(printed)


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 10
    for seconds in (20, 60 * minutes):  # The first compiles the kernel.
        with tempfile.TemporaryDirectory() as folder:
            wall, cpu, result = identify(Path(folder), seconds)
    pairs = list(zip(result["joints"].values(), AXES.values(), strict=True))
    print(f"mode=identify on {minutes:g} minutes of logs, the whole process: {wall:.1f} s, and {cpu:.1f} s of CPU time")
    for key in ("delay", "lag", "dead_band"):
        print(f"Largest error in {key}: {max(abs(fitted[key] - getattr(axis, key)) for fitted, axis in pairs):.3f}")


if __name__ == "__main__":
    main()
