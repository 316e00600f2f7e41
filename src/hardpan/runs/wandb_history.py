"""A run's training scalars, read back through W&B's API."""

import math
import os

from hardpan.errors import HardpanError, import_extra
from hardpan.formats.scalars import ITERATION, Row, measured, one_per_iteration
from hardpan.runs.redaction import without_secrets
from hardpan.runs.wandb_access import logged_in, within


def read_wandb_rows(path: str, timeout: float) -> list[Row]:
    """The rows of the run `entity/project/id`, as `metrics.jsonl` would hold them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    wandb = import_extra("wandb", "wandb")
    if not logged_in():  # the client would prompt
        raise HardpanError(f"Reading {path} from W&B needs a key: run `wandb login`, or set WANDB_API_KEY.")
    try:
        run = within(timeout, lambda: wandb.Api(timeout=math.ceil(timeout)).run(path))
        # Naming keys would skip every row that lacks one of them, such as those in which no episode ended.
        history = list(run.scan_history())
    except Exception as error:  # the client raises many kinds, and has no common base for them
        raise HardpanError(f"Cannot read {path} from W&B: {without_secrets(str(error)).strip()}") from error
    rows = (measured({name: value for name, value in row.items() if not name.startswith("_")}) for row in history)
    return one_per_iteration(row for row in rows if ITERATION in row)
