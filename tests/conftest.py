import os

import pytest

from tests.builders.cli import Cli

# No test may reach W&B's servers, or a cluster named in the developer's own site file.
os.environ["WANDB_MODE"] = "offline"
os.environ["HARDPAN_SITE"] = os.devnull


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
