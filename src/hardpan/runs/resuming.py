"""What may change when a run is resumed."""

from hardpan.config import Config, differences
from hardpan.config.names import RECIPE
from hardpan.errors import HardpanError


def check_resumable(run_id: str, stored: Config, new: Config) -> None:
    """Budgets, devices and logging may change. The recipe may not, or the run's records would no longer describe it."""
    for key, (old, _) in differences(stored, new).items():
        if key.split(".")[0] in (*RECIPE, "smoke") and key != "task.starts.cache":
            raise HardpanError(
                f"{key}: a resumed run keeps its recipe, and {run_id} has {key}={old}. "
                f"To go on from its weights under another config, use init_from={run_id}"
            )
