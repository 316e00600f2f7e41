"""The report of a bank's verification."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hardpan.formats.atomic import write_text
from hardpan.formats.bank import Bank
from hardpan.formats.markdown import code, plain
from hardpan.report.ground_pictures import Heights, draw_plan, draw_section, save_figure
from hardpan.report.tables import Table

_PICTURED = 4  # entries
_PICTURE = "before_after.png"


def checks_table(checks: Mapping[str, float]) -> Table:
    rows = [[name, f"{value:.6g}", "> 0" if name.startswith("initial") else "0"] for name, value in checks.items()]
    return Table("Checks", ["check", "found [m]", "required"], rows)


def write_bank_report(
    path: Path,
    bank: Bank,
    exported: Heights,
    x: Heights,
    y: Heights,
    checks: Mapping[str, float],
    problems: Sequence[str],
    faulty: NDArray[np.intp],
) -> Path:
    """Write into a folder beside the bank at `path`. `exported` holds the maps that an env made of the entries."""
    folder, entries, provenance = path.with_name(f"{path.stem}_report"), bank.entries, bank.provenance
    spread = np.linspace(0, len(entries) - 1, _PICTURED).astype(int)
    shown = list(dict.fromkeys([*faulty[:_PICTURED], *spread]))[:_PICTURED]
    save_figure(_before_and_after(bank, exported, x, y, shown), folder / _PICTURE)

    names = {key: value.get("name") if isinstance(value, dict) else value for key, value in provenance.items()}
    facts = [[key.replace("_", " "), str(value)] for key, value in names.items() if value is not None]
    facts += [["entries", f"{len(entries):,}, of which {entries.scoring.sum():,} are kept for scoring"]]
    lines = [
        f"# Terrain bank {code(path.name)}",
        "",
        "**Verification failed.**" if problems else f"**Verified**, and stamped {code(bank.content)}.",
        *map(plain, problems),
        "",
        *checks_table(checks).as_markdown(2),
        *Table("Provenance", ["what", "value"], facts).as_markdown(2),
        "## Before and after",
        "",
        f"![The ground of {len(shown)} entries before their source episode, and as an env loads it]({_PICTURE})",
    ]
    write_text(folder / "report.md", "\n".join(lines) + "\n")
    return folder / "report.md"


def _before_and_after(bank: Bank, exported: Heights, x: Heights, y: Heights, shown: Sequence[int]) -> Figure:
    entries, columns = bank.entries, 3 if len(y) > 1 else 2
    figure = Figure(figsize=(5 * columns, 0.8 + 1.8 * len(shown)), layout="constrained")
    for axes, row in zip(figure.subplots(len(shown), columns, squeeze=False, sharex=True), shown, strict=True):
        first = entries.source_first[row]
        draw_section(axes[0], x, entries.ground[row], first, entries.target[row])
        draw_section(axes[1], x, entries.ground[row], exported[row], entries.target[row])
        axes[0].set_title(f"entry {row}: before", loc="left", fontsize=10)
        axes[1].set_title(f"after {entries.source_outcome[row]}", loc="left", fontsize=10, parse_math=False)
        if columns == 3:
            change = exported[row] - first
            draw_plan(axes[2], x, y, change, max(float(np.abs(change).max()), 0.01), "change [m]")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.supxlabel("distance from the turn axis [m]", fontsize=10)
    figure.supylabel("height [m]", fontsize=10)
    return figure
