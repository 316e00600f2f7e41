"""Writing a batch's page and the global one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hardpan.analysis.catalogue import Metric
from hardpan.formats.atomic import write_text
from hardpan.formats.result import find_results
from hardpan.report.leaderboard import hardness
from hardpan.report.leaderboard.columns import TABS, Column, Figure, Tab, unit_of
from hardpan.report.leaderboard.entries import Entry, read_entries
from hardpan.report.leaderboard.ranking import Board, policy_labels, rank_boards
from hardpan.runs.locks import locked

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
    """Each column with the number of its view, less the joints and categories that no result here has."""
    return [
        (view, column)
        for view, columns in enumerate(tab.views.values())
        for column in columns
        if not column.part or any(entry.figures[column].value is not None for entry in board.entries)
    ]


def _cells(entry: Entry, columns: Sequence[tuple[int, Column]]) -> Markup:
    return Markup("".join(_cell(column.metric, entry.figures[column], view) for view, column in columns))


def _cell(metric: Metric, figure: Figure, view: int = 0, rank: int | None = None) -> str:
    """Numbers only, so nothing needs escaping. A template macro would take several times as long."""
    value, low, high = figure
    opening = f'<td class="v{view}{" best" if rank == 1 else ""}"'
    if value is None:
        return f"{opening}>{metric.show(None)}</td>"
    interval = "" if low is None else f"{metric.show(low, unit=False)}–{metric.show(high, unit=False)}"
    return f'{opening} data-v="{value:.6g}">{metric.show(value, unit=False)} <small>{interval}</small></td>'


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
        cell=lambda *arguments, **options: Markup(_cell(*arguments, **options)),
        cells=_cells,
        shown_columns=_shown_columns,
        all=all,
        unit_of=unit_of,
        hardness=hardness,
    )
    return templates
