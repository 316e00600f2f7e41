"""How long the `leaderboard` suite takes under the `fast` contract, from the command line. The goal is under 20 s.

Arguments are the policies to time; the default is `scripted:dig`. Each repeat starts with no cached start states.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hardpan.evaluation.results import Episode, read_result

REPEATS = 3


def sit_the_suite(policy: str) -> tuple[float, list[list[Episode]]]:
    with tempfile.TemporaryDirectory() as folder:
        suite = ["mode=benchmark", "suite=leaderboard", "contract=fast", "device=cpu", f"policy={policy}"]
        folders = [f"output_root={folder}", f"ledger_dir={folder}/ledger"]
        began = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "app", *suite, *folders, "json=true"], capture_output=True)
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(done.stderr.decode())
        return seconds, [read_result(Path(path))["episodes"] for path in json.loads(done.stdout)["results"]]


def main() -> None:
    for policy in sys.argv[1:] or ["scripted:dig"]:
        _, first = sit_the_suite(policy)  # this one may compile the kernels
        seconds, episodes = zip(*(sit_the_suite(policy) for _ in range(REPEATS)), strict=True)
        repeats = "identical" if all(repeat == first for repeat in episodes) else "DIFFERENT"
        print(
            f"{policy}: median {statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}) "
            f"for {sum(map(len, first))} episodes in {len(first)} cases; the repeats' episodes are {repeats}"
        )


if __name__ == "__main__":
    main()
