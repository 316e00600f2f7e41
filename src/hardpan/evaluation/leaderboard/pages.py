"""Writing a batch's page and the global one."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from hardpan.errors import HardpanError
from hardpan.evaluation.leaderboard import hardness, render
from hardpan.evaluation.leaderboard.columns import TABS, Column, Figure, Tab, cell, unit_of
from hardpan.evaluation.leaderboard.ranking import MISTYPED, Board, Entry, grouped, rank_boards, read_entries
from hardpan.evaluation.report import refresh_report_page
from hardpan.evaluation.results import find_results
from hardpan.output import warn
from hardpan.storage.atomic import locked, write_text

BATCH_PAGE = "fee_category_leaderboard.html"
GLOBAL_PAGE = "fee_category_leaderboard_latest.html"

_LOCK_SECONDS = 300


@dataclass(frozen=True)
class Page:
    path: Path
    results: int
    damaged: dict[Path, str]
    """Why each skipped file was skipped."""


def write_batch_page(batch_dir: Path) -> Page:
    return _write(batch_dir / BATCH_PAGE, f"Batch {batch_dir.resolve().name}")


def write_global_page(archive: Path) -> Page:
    """The page of every result in and below `archive`."""
    # Of several benchmarks that end together, the last to write has then seen the results of all.
    refusal = f"Another process has been writing the leaderboard in {archive} for {_LOCK_SECONDS} s."
    with locked(archive / ".leaderboard.lock", wait=_LOCK_SECONDS, refusal=refusal):
        return _write(archive / GLOBAL_PAGE, "Leaderboard")


def _write(path: Path, title: str) -> Page:
    folder = path.parent
    entries, damaged = read_entries(find_results(folder))
    boards = rank_boards(entries)
    labels = _policy_labels(entries)
    leaders = (row.policy_key for board in boards for ranking in board.rankings for row in ranking.rows)
    columns = {tab.name: [(board, shown) for board in boards if (shown := _shown_columns(tab, board))] for tab in TABS}

    @cache
    def link(target: Path) -> str:
        return quote(os.fsencode(target.relative_to(folder).as_posix()))

    text = render(
        "page.html",
        title=title,
        entries=entries,
        boards=boards,
        tabs=[tab for tab in TABS if columns[tab.name]],
        columns=columns,
        labels=labels,
        colours={key: place for place, key in enumerate(dict.fromkeys([*leaders, *labels]))},
        damaged=[why.replace(str(file), str(file.relative_to(folder))) for file, why in damaged.items()],
        reports={batch: _report(batch) for batch in grouped(entries, lambda entry: entry.path.parent)},
        batch_page=cache(lambda batch: (page := batch / BATCH_PAGE) != path and page.is_file() and page),
        link=link,
        relative=lambda target: target.relative_to(folder).as_posix(),
        cell=lambda *arguments: Markup(cell(*arguments)),
        cells=_cells,
        unit_of=unit_of,
        hardness=hardness,
    )
    write_text(path, text)
    return Page(path, len(entries), damaged)


def _policy_labels(entries: list[Entry]) -> dict[str, str]:
    """Each policy's name. Where different policies share one, their keys tell them apart."""
    names = {entry.policy_key: entry.header["policy"]["name"] for entry in entries}
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} ({key[:6]})" for key, name in names.items()}


def _report(batch: Path) -> Path | None:
    try:
        return refresh_report_page(batch)
    except (HardpanError, OSError, *MISTYPED) as error:
        warn(f"The leaderboard links no report of {batch}, as none could be made: {error}")
        return None


def _shown_columns(tab: Tab, board: Board) -> list[tuple[int, Column]]:
    """A tab's columns, less those that do not apply, and the joints and categories that no result here has."""
    return [
        (view, column)
        for view, column in board.entries[0].columns[tab.name]
        if any(("data-v" if column.part else "<td") in entry.cells.get(column, "") for entry in board.entries)
    ]


def _cells(entry: Entry, columns: list[tuple[int, Column]]) -> Markup:
    return Markup("".join([entry.cells.get(one) or cell(one.metric, Figure(), f"v{view}") for view, one in columns]))
