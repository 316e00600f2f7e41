"""A workspace's scoop ledger, as CSV and as Markdown."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from hardpan.formats.atomic import write_text
from hardpan.formats.markdown import code, plain, table
from hardpan.formats.workspace import Attempt, Leg

_NOTES = {"problem": "What went wrong", "change": "What was changed", "reason": "Why"}
_HEADER = (
    *("attempt", "scoop", "reach [m]", "bearing [rad]", "outcome", "expected [m³]", "bucket [m³]", "removed [m³]"),
    *("left before [m³]", "left after [m³]", "design met", "RMSE [m]", "map"),
)


def write_scoop_ledger(folder: Path, legs: Sequence[Leg], attempts: Sequence[Attempt], kept: Sequence[Attempt]) -> Path:
    """`kept` are the attempts that led to the present map. Returns the CSV file."""
    numbers = {attempt.attempt for attempt in kept}
    write_text(folder / "scoop_ledger.csv", _as_csv(legs, attempts, numbers))
    write_text(folder / "scoop_ledger.md", _as_markdown(folder.name, legs, attempts, numbers))
    return folder / "scoop_ledger.csv"


def _as_csv(legs: Sequence[Leg], attempts: Sequence[Attempt], kept: set[int]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*Attempt.model_fields, "kept", *_NOTES])
    previous_leg = 0
    for attempt in attempts:
        notes = [getattr(legs[attempt.leg - 1], name) if attempt.leg != previous_leg else None for name in _NOTES]
        writer.writerow(map(_cell, [*attempt.model_dump().values(), int(attempt.attempt in kept), *notes]))
        previous_leg = attempt.leg
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.9g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _as_markdown(name: str, legs: Sequence[Leg], attempts: Sequence[Attempt], kept: set[int]) -> str:
    lines = [f"# Scoop ledger of {plain(name)}", ""]
    for number, leg in enumerate(legs, start=1):
        start = "the undug site"
        if leg.from_attempt:
            start = f"the map after scoop {attempts[leg.from_attempt - 1].scoop} (attempt {leg.from_attempt})"
        lines += [f"## Leg {number}: {plain(leg.policy)}", "", f"- Began {plain(leg.began)}, on {start}."]
        lines += [f"- {title}: {plain(note)}" for key, title in _NOTES.items() if (note := getattr(leg, key))]
        lines += [f"- Differs from the leg before: {', '.join(map(code, leg.changed))}"] if leg.changed else []
        rows = [_row(attempt, attempt.attempt in kept) for attempt in attempts if attempt.leg == number]
        lines += ["", *(table(_HEADER, rows) if rows else ["No attempts."]), ""]
    return "\n".join(lines)


def _row(attempt: Attempt, kept: bool) -> list[str]:
    volumes = attempt.expected_useful_m3, attempt.bucket_m3, attempt.removed_m3
    return [
        str(attempt.attempt),
        str(attempt.scoop) if kept else f"{attempt.scoop} (undone)",
        f"{attempt.aim_reach_m:.2f}",
        f"{attempt.aim_bearing_rad:.3f}",
        plain(attempt.outcome),
        *(f"{volume:.3f}" for volume in (*volumes, attempt.remaining_before_m3, attempt.remaining_after_m3)),
        f"{attempt.met_share:.0%}",
        f"{attempt.rmse_m:.3f}",
        code(attempt.map_file),
    ]
