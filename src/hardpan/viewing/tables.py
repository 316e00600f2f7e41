"""Tables of plain text that print the same in a terminal and in Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from hardpan.viewing import markdown

_UNWRAPPED = 400  # columns; a log file or a pipe has no width to fit


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1  # leading columns that hold names; the others hold figures

    def as_markdown(self, level: int = 3) -> list[str]:
        if not self.rows:
            return []
        header, *rows = ([markdown.plain(cell) for cell in row] for row in (self.header, *self.rows))
        note = [markdown.plain(self.note), ""] if self.note else []
        return [f"{'#' * level} {markdown.plain(self.title)}", "", *markdown.table(header, rows), "", *note]

    def __str__(self) -> str:
        return "\n".join(self.as_markdown())

    def print(self, console: Console) -> None:
        if not self.rows:
            return
        print_line(console, f"\n{self.title}", "bold")
        if not console.is_terminal:
            console = type(console)(file=console.file, width=_UNWRAPPED)
        # Figures stay on one line. Their headers give way, then the gaps between columns, and last the names.
        widths = [max(map(len, [*cells, *name.split()])) for name, *cells in zip(self.header, *self.rows, strict=True)]
        gap = int(sum(widths) + 2 * (len(widths) - 1) <= console.width)
        table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, gap))
        for name in self.header[: self.labels]:
            table.add_column(_text(name), overflow="fold")
        for name, width in zip(self.header[self.labels :], widths[self.labels :], strict=True):
            table.add_column(_text(name), justify="right", width=width)
        for row in self.rows:
            table.add_row(*map(_text, row))
        console.print(table)
        if self.note:
            print_line(console, self.note, "dim")


def print_line(console: Console, line: str, style: str = "") -> None:
    """Print a line that may hold users' text or a command to copy: no markup, and no inserted line breaks."""
    console.print(Text("\n".join(_text(part).plain for part in line.split("\n")), style), soft_wrap=True)


def _text(cell: str) -> Text:
    return Text("".join(character if character.isprintable() else " " for character in cell))
