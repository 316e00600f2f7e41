"""What a Slurm job runs, from the code snapshot: `python -m hardpan.cli.job_entry SUBMISSION_FOLDER [--probe]`."""

import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # On a slow file system the imports can outlast Slurm's warning, which must wait until it can be handled.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    from hardpan.cli.console import printing
    from hardpan.cli.job import probe, run_job

    with printing():
        sys.exit((probe if "--probe" in sys.argv[2:] else run_job)(Path(sys.argv[1])))
