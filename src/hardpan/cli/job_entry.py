"""What a job runs, from the code snapshot: `python -m hardpan.cli.job_entry SUBMISSION_FOLDER POINT|--probe`."""

import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # On a slow file system the imports can outlast Slurm's warning, which must wait until it can be handled.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    from hardpan.cli.console import printing
    from hardpan.cli.job import probe, run_job

    with printing():
        folder, point = Path(sys.argv[1]), sys.argv[2]
        sys.exit(probe(folder) if point == "--probe" else run_job(folder, int(point)))
