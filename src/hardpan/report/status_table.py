"""The table of `mode=status`. It is laid out by hand, since rich's tables take seconds for a thousand rows."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from hardpan.formats.run import LIVE_STATES
from hardpan.runs.overview import Entry

_HEADER = ("Run", "Job", "State", "Iteration", "Level", "Full", "Close", "Partial", "Negative")
_TEXT_COLUMNS = 3
_STYLES = {"COMPLETED": "green", "RUNNING": "cyan", "CANCELLED": "dim"}


def status_table(entries: Sequence[Entry]) -> Text:
    rows = [_cells(entry) for entry in entries]
    widths = [max(map(len, column)) for column in zip(_HEADER, *rows, strict=True)]

    def padded(cells: Sequence[str]) -> list[str]:
        return [
            cell.ljust(width) if column < _TEXT_COLUMNS else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ]

    table = Text()
    table.append("  ".join(padded(_HEADER)) + "\n", "bold")
    for entry, cells in zip(entries, rows, strict=True):
        run, job, state, *figures = padded(cells)
        style = _STYLES.get(entry.state, "yellow" if entry.state in LIVE_STATES else "red")
        table.append(f"{run}  {job}  ").append(state, style).append("  " + "  ".join(figures) + "\n")
        if entry.cause:
            table.append(f"    {entry.cause}\n", style)
    counts = ", ".join(f"{count} {state}" for state, count in Counter(entry.state for entry in entries).items())
    table.append(f"\n{counts}. Shares are training figures from the latest iteration, not benchmarks.", "dim")
    if not all(entry.confirmed for entry in entries):
        table.append("\nA state with ? is the last one known: Slurm could not confirm it.", "dim")
    return table


def _cells(entry: Entry) -> list[str]:
    budget = f"/{entry.max_iterations}" if entry.max_iterations else ""
    return [
        entry.run_id,
        entry.job_id or "-",
        entry.state + ("" if entry.confirmed else "?"),
        "-" if entry.iteration is None else f"{entry.iteration}{budget}",
        "-" if entry.level is None else f"{entry.level:.0f}",
        *("-" if share is None else f"{share:.1%}" for share in entry.training_shares.values()),
    ]
