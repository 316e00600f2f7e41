"""The rubric that benchmarks use by default, and the way to name another."""

import pkgutil

import numpy as np

from hardpan.analysis.metrics import DWELL_BAND, soil_on_offer
from hardpan.config.names import FINISHES
from hardpan.evaluation.judge import Rubric, RubricError, Stage
from hardpan.formats.trajectory import Array, Trajectory

# No single pass takes the corners: the edge needs some way to get down to the target.
_SHARE_OF_THE_OFFER = 0.8


def _load(trajectory: Trajectory) -> Array:
    """The fill, as a share of what was there to take. A thin cut cannot fill the bucket, and need not."""
    rules, (_, offered) = trajectory.setting.rules, soil_on_offer(trajectory)
    wanted = min(max(_SHARE_OF_THE_OFFER * offered, rules.close_fill), rules.full_fill)
    return np.minimum(trajectory["fill_ratio"] / max(wanted, 1e-6), 1)


def _curled(trajectory: Trajectory) -> Array:
    load: Array = _load(trajectory) * trajectory["curl"]
    return load


def _lifted(trajectory: Trajectory) -> Array:
    load: Array = _load(trajectory) * trajectory["high"]
    return load


def _kept_to_the_target(trajectory: Trajectory) -> bool:
    return not np.any(trajectory["target_error"] < -DWELL_BAND)


SCOOP = Rubric(
    name="scoop",
    description="Enter the soil, take what lies above the target, and lift it out curled, without digging too deep.",
    stages=(
        Stage("entered", "once", lambda trajectory: trajectory["ever_in_soil"], 1, "The edge has been in the soil."),
        Stage("loaded", "live", _load, 5, "The bucket is full, or holds most of what lay above the target."),
        Stage("curled", "live", _curled, 2, "That load is in a curled bucket."),
        Stage("lifted", "live", _lifted, 2, "That load is clear of the ground."),
        Stage("finished", "final", lambda trajectory: trajectory.outcome in FINISHES, 1, "A desired outcome ended it."),
        Stage("no_over_dig", "final", _kept_to_the_target, 1, "The edge never went 5 cm below the target."),
    ),
)


def load_rubric(reference: str | None) -> Rubric:
    """The rubric at `package.module:NAME`, or the default for None."""
    if reference is None:
        return SCOOP
    try:
        rubric = pkgutil.resolve_name(reference)
    except RubricError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise RubricError(f"rubric: cannot load '{reference}' ({error}). Write it as package.module:NAME.") from error
    if not isinstance(rubric, Rubric):
        raise RubricError(f"rubric: '{reference}' is a {type(rubric).__name__}, not a hardpan.evaluation.Rubric.")
    return rubric
