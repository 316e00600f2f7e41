"""How long `mode=leaderboard` takes over an archive of 1,000 result files. The goal is about 5 s.

The archive holds copies of one real `leaderboard` batch under the `fast` contract, each under another policy's name.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hardpan.evaluation.results import ARCHIVE_FOLDER, find_results, read_result, write_result

FILES = 1000
REPEATS = 3


def hardpan(output_root: Path, *arguments: str) -> dict[str, Any]:
    folders = [f"output_root={output_root}", f"ledger_dir={output_root / 'ledger'}"]
    command = [sys.executable, "-m", "app", *arguments, *folders, "json=true"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def fill_archive(output_root: Path) -> None:
    batch = hardpan(output_root, "mode=benchmark", "policy=scripted:dig", "suite=leaderboard", "leaderboard=false")
    originals = {Path(path).name: read_result(Path(path)) for path in batch["results"]}
    shutil.rmtree(batch["batch_dir"])
    for number in range(FILES):
        policy, case = divmod(number, len(originals))
        name, result = list(originals.items())[case]
        renamed = result | {"policy": result["policy"] | {"name": f"policy_{policy}"}}
        write_result(output_root / ARCHIVE_FOLDER / f"batch_{policy}" / name, renamed)
    hardpan(output_root, "mode=leaderboard")  # writes each batch's report page, as its benchmark would have


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        output_root = Path(folder)
        fill_archive(output_root)
        seconds = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            built = hardpan(output_root, "mode=leaderboard")
            seconds.append(time.perf_counter() - began)
        megabytes = sum(path.stat().st_size for path in find_results(output_root)) / 1e6
        page = Path(built["page"]).stat().st_size / 1e6
        each = ", ".join(f"{one:.2f}" for one in seconds)
        print(f"{built['results']} results ({megabytes:.0f} MB) make a page of {page:.1f} MB")
        print(f"median {statistics.median(seconds):.2f} s, start-up included ({each})")


if __name__ == "__main__":
    main()
