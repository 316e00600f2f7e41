"""What a promotion keeps of a result: its summary, and the few numbers of each episode that the rule pairs."""

from pathlib import Path
from typing import Any

import numpy as np

from hardpan.evaluation.metrics.summary import METRICS
from hardpan.evaluation.promotion.rule import GUARDED
from hardpan.evaluation.results import Result, kind_of
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format, read_json, write_json

SUMMARY = Format("promoted_summary", version=1)
PAIRING = Format("promoted_pairing", version=1, max_megabytes=256)
SUMMARY_PREFIX = "summary_"

_LEFT_OUT = ("episodes", "config", "training")  # the training config lies beside the weights
# These name an episode and its terrain categories, and give every rate of outcomes.
_DESCRIBING = ("env", "index", "target_kind", "trench_part", "partial_state", "outcome", "outcome_kind", "scoop")


def keep_result(folder: Path, name: str, result: Result) -> None:
    path = folder / f"{SUMMARY_PREFIX}{name}.json"
    write_json(path, SUMMARY, {key: value for key, value in result.items() if key not in _LEFT_OUT}, indent=None)
    episodes = [{"scoop": True} | episode | {"outcome_kind": kind_of(episode)} for episode in result["episodes"]]
    columns = {
        key: np.array(["" if episode[key] is None else episode[key] for episode in episodes]) for key in _DESCRIBING
    }
    measures = _measures(result["case"]["headline"])
    columns |= {key: np.array([episode.get(key) for episode in episodes], dtype=float) for key in measures}
    write_archive(_pairing_beside(path), PAIRING, {}, columns)


def read_summary(path: Path) -> Result:
    return read_json(path, SUMMARY)


def read_kept_result(path: Path, headline: str) -> Result | None:
    """With episodes that hold just what the rule reads. None if the case has got a headline that was not kept."""
    _, arrays = read_archive(_pairing_beside(path), PAIRING)
    if not arrays.keys() >= set(_measures(headline)):
        return None
    columns = {key: [_measured(value) for value in array.tolist()] for key, array in arrays.items()}
    episodes = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return read_summary(path) | {"episodes": episodes}


def _measures(headline: str) -> list[str]:
    """The fields of an episode that the guarded metrics and the headline read, besides those that describe it."""
    metrics = [METRICS[key] for key in (*GUARDED, headline)]
    fields = (field for metric in metrics for field in (metric.source or metric.key, metric.per))
    return list(dict.fromkeys(field for field in fields if isinstance(field, str)))


def _measured(value: Any) -> Any:
    return None if value == "" or (isinstance(value, float) and np.isnan(value)) else value


def _pairing_beside(summary: Path) -> Path:
    return summary.with_name(f"pairing_{summary.stem.removeprefix(SUMMARY_PREFIX)}.npz")
