"""Writing a batch's page and the global one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hardpan.evaluation.leaderboard import hardness
from hardpan.evaluation.leaderboard.columns import TABS, Column, Tab, cell, unit_of
from hardpan.evaluation.leaderboard.ranking import Board, Entry, policy_labels, rank_boards, read_entries
from hardpan.evaluation.results import find_results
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
    labels = policy_labels(entries)
    leaders = (row.policy_key for board in boards for suite in board.suites for row in suite.standings)

    @cache
    def link(target: Path) -> str:
        return quote(os.fsencode(target.relative_to(folder).as_posix()))

    text = (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            entries=entries,
            boards=boards,
            tabs=TABS,
            labels=labels,
            colours={key: place for place, key in enumerate(dict.fromkeys([*leaders, *labels]))},
            damaged={
                link(file): why.replace(str(file), str(file.relative_to(folder))) for file, why in damaged.items()
            },
            link=link,
            companions=cache(lambda batch: _companions(batch, path)),
            relative=lambda target: target.relative_to(folder).as_posix(),
        )
    )
    write_text(path, text)
    return Page(path, len(entries), damaged)


def _companions(batch: Path, page: Path) -> dict[str, Path]:
    files = {"batch page": batch / BATCH_PAGE, "report": batch / "report.md"}
    return {name: file for name, file in files.items() if file != page and file.is_file()}


def _shown_columns(tab: Tab, board: Board) -> list[tuple[int, Column]]:
    """A tab's columns, less the joints and categories that no result here has."""
    return [
        (view, column)
        for view, column in tab.columns
        if not column.part or any("data-v" in entry.cells[column] for entry in board.entries)
    ]


def _cells(entry: Entry, columns: Sequence[tuple[int, Column]]) -> Markup:
    return Markup("".join([entry.cells[column] for _, column in columns]))


@lru_cache(maxsize=1)
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        cache=cache,
        cell=lambda *arguments: Markup(cell(*arguments)),
        cells=_cells,
        shown_columns=_shown_columns,
        all=all,
        unit_of=unit_of,
        hardness=hardness,
    )
    return templates
