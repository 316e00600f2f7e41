"""What a run that goes on may change, here or on a cluster."""

from hardpan.config import Config, differences
from hardpan.config.names import RECIPE
from hardpan.errors import HardpanError
from hardpan.runs.folder import Run
from hardpan.runs.scalars import ITERATION, SECONDS, read_rows


def check_resumable(run: Run, stored: Config, new: Config) -> None:
    """Budgets, devices and logging may change. The recipe may not, or the run's records would no longer describe it."""
    for key, (old, _) in differences(stored, new).items():
        if key.split(".")[0] in (*RECIPE, "smoke") and key not in ("task.name", "task.starts.cache"):
            raise HardpanError(
                f"{key}: a resumed run keeps its recipe, and {run.id} has {key}={old}. "
                f"To go on from its weights under another config, use init_from={run.id}"
            )
    # Whoever gives a budget that the run has passed means "so much more", and would see it end as if complete.
    for key, spent in _spent(run).items():
        budget = getattr(new, key)
        if budget not in (None, getattr(stored, key)) and budget < spent:
            raise HardpanError(
                f"{key}={budget:g} is the whole run's budget, and {run.id} has already spent {spent:.6g}. "
                f"For that much more, give {key}={spent + budget:.8g}"
            )


def _spent(run: Run) -> dict[str, float]:
    """Of each budget, by the last checkpoint."""
    iteration = max(run.checkpoints(), default=0)
    rows = [row for row in read_rows(run.metrics_path) if row[ITERATION] == iteration]
    seconds = rows[-1].get(SECONDS) if rows else None
    return {"max_iterations": iteration, "max_minutes": round((seconds or 0) / 60, 2)}
