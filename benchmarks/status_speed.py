"""Times `python -m app mode=status` over many runs: python benchmarks/status_speed.py [RUNS]

The runs are written, not trained. Each has 300 iterations of scalars, a diff of 20 kB and four ledger records. One in
ten is a running job, for which a script stands in for `sacct`, so the time that Slurm takes to answer is left out.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hardpan.config import load_config
from hardpan.runs.folder import create_run, state_change
from hardpan.runs.info import RUN, Code, Job, now
from hardpan.runs.ledger.records import Note
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.scalars import SHARE_PREFIX, append_row
from hardpan.storage.documents import write_json

ITERATIONS, SCALARS, REPEATS = 300, 45, 5


def write_runs(folder: Path, count: int) -> None:
    cfg = load_config(["+experiment=hard_soil", f"output_root={folder / 'template'}"])
    template = create_run(cfg, command="python -m app +experiment=hard_soil", sweep="sweep", checkout=folder)
    scalars = {f"{SHARE_PREFIX}{name}": 1 / 3 for name in ("full", *map(str, range(SCALARS)))}
    for iteration in range(1, ITERATIONS + 1):
        append_row(template.metrics_path, {"iteration": iteration} | scalars)
    described, code = template.info(), Code(commit="0" * 40, diff="+ a changed line of code\n" * 800)
    infos = [described.model_copy(update={"run_id": f"run-{number:04}", "code": code}) for number in range(count)]
    ledger, rows = Ledger(folder / "ledger"), []
    ledger.publish(infos, [Note(run_id=info.run_id, text="A finding.") for info in infos])
    for number, info in enumerate(infos):
        running = number % 10 == 0
        job = Job(job_id=f"1_{number}", name="sweep", cluster="slurm", settled=not running)
        infos[number] = info.model_copy(update=state_change("RUNNING" if running else "COMPLETED", None) | {"job": job})
        rows.append(f"{job.job_id}|sweep|{infos[number].state}|0:0|{now():%Y-%m-%dT%H:%M:%S}|Unknown|Unknown|0|0|node1")
        run = folder / "outputs" / "runs" / info.run_id
        write_json(run / "run.json", RUN, infos[number].model_dump(mode="json"))
        (run / "metrics.jsonl").hardlink_to(template.metrics_path)
    ledger.publish(infos)
    (folder / "sacct").write_text("\n".join(["#!/bin/sh", "cat <<END", *rows, "END\n"]))
    (folder / "sacct").chmod(0o755)


def time_status(folder: Path, count: int) -> float:
    command = [sys.executable, "-m", "app", "mode=status", "json=true"]
    command += [f"output_root={folder / 'outputs'}", f"ledger_dir={folder / 'ledger'}"]
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    # Bytecode is cached, as it is for a user after the first command.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    start = time.perf_counter()
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    seconds, document = time.perf_counter() - start, json.loads(printed)
    if len(document["runs"]) != count or document["unreachable"] or document["problems"]:
        raise SystemExit("mode=status did not report every run")
    return seconds


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as folder:
        write_runs(Path(folder), count)
        times = [time_status(Path(folder), count) for _ in range(REPEATS + 1)][1:]
    print(
        f"mode=status over {count:,} runs, the whole process: median {statistics.median(times):.2f} s "
        f"({min(times):.2f} to {max(times):.2f} s, {REPEATS} repeats)"
    )


if __name__ == "__main__":
    main()
