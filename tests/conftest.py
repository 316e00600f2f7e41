import gc
import os
import signal

import pytest

from hardpan.config import own_modules
from tests.builders.cli import Cli

# No test may reach W&B's servers, or a cluster named in the developer's own site file.
os.environ["WANDB_MODE"] = "offline"
os.environ["HARDPAN_SITE"] = os.devnull
# Each core has a worker already, so the idle threads of torch and BLAS would only spin against another one.
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(20_000)  # as `python -m app` does
# A shell's background job ignores Ctrl-C, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def _own_list_of_modules(tmp_path_factory):
    """A module that one file's configs name would otherwise be trusted, and sent with jobs, in every later file."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    own_modules._named_in_this_process.clear()


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
