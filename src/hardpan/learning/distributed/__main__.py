"""A rank that rank 0 has started: `python -m hardpan.learning.distributed STORE_FILE RANK`."""

import gc
import os
import shutil
import sys
import threading
from pathlib import Path


def _end_with_rank_0(store_path: Path) -> None:
    """It holds the other end of stdin, which closes however it dies."""
    os.read(0, 1)
    shutil.rmtree(store_path.parent, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_rank_0, args=[Path(sys.argv[1])], daemon=True).start()
    gc.set_threshold(20_000)  # as the command line does, for faster imports

    from hardpan.learning.distributed.follower import follow_as_child

    sys.exit(follow_as_child(sys.argv[1], int(sys.argv[2])))
