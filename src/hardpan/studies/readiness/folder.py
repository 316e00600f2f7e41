"""Writing an audit's folder. Summaries are always made from the saved tables, so a rebuild gives the same ones."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hardpan.analysis.readiness import Summary, summarise_audit
from hardpan.formats.atomic import replacing
from hardpan.formats.columns import Columns
from hardpan.formats.documents import read_json, write_json
from hardpan.formats.readiness import BRANCH, EPISODE, SETUP, SETUP_FILE, SUMMARY, SUMMARY_FILE, read_tables


def write_summaries(folder: Path, thresholds: Mapping[str, float | None]) -> tuple[Summary, list[Summary]]:
    summary, episodes = summarise_audit(read_tables(folder), thresholds)
    setup = read_json(folder / SETUP_FILE, SETUP) if (folder / SETUP_FILE).exists() else {}
    summary = {"policy": setup.get("policy")} | summary
    for episode in episodes:
        write_json(episode_stem(folder, episode["episode"]).with_suffix(".json"), EPISODE, episode)
    write_json(folder / SUMMARY_FILE, SUMMARY, summary)
    return summary, episodes


def episode_stem(folder: Path, number: int) -> Path:
    return folder / "episodes" / f"episode_{number:04}"


def write_debug_log(path: Path, attempts: Columns) -> None:
    """A line for each attempt, which tells why a label is what it is."""

    def plain(column: Any) -> Any:
        if column.dtype.kind == "f":
            values = column.astype(float).round(5).astype(object)
            values[~np.isfinite(column)] = None
            return values.tolist()
        return [value if value != "" else None for value in column.tolist()]

    with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8") as file:
        for row in zip(*map(plain, attempts.values()), strict=True):
            file.write(json.dumps(BRANCH.stamp(dict(zip(attempts, row, strict=True)))) + "\n")
