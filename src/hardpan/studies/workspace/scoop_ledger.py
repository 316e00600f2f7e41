"""A workspace's attempts as tables for people to read.

The CSV's columns are the fields of `Attempt`, with `leg` for `segment`. Then come `kept`, which is 0 for an attempt
that was gone back on, and the user's notes, on the first attempt after them.
"""

import csv
import io
from collections.abc import Sequence

from hardpan.studies.workspace.records import Attempt, Segment, stored_name
from hardpan.viewing.markdown import code, plain, table

NOTES = {"problem": "What went wrong", "change": "What was changed", "reason": "Why"}
_HEADER = (
    *("attempt", "scoop", "reach [m]", "bearing [rad]", "outcome", "expected [m³]", "bucket [m³]", "removed [m³]"),
    *("left before [m³]", "left after [m³]", "design met", "RMSE [m]", "map"),
)


def as_csv(segments: Sequence[Segment], attempts: Sequence[Attempt], kept: set[int]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*map(stored_name, Attempt.model_fields), "kept", *NOTES])
    previous = 0
    for attempt in attempts:
        notes = [getattr(segments[attempt.segment - 1], key) if attempt.segment != previous else None for key in NOTES]
        writer.writerow(map(_cell, [*attempt.model_dump().values(), int(attempt.attempt in kept), *notes]))
        previous = attempt.segment
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 9) + 0.0:.9g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def as_markdown(name: str, segments: Sequence[Segment], attempts: Sequence[Attempt], kept: set[int]) -> str:
    lines = [f"# Scoop ledger of {plain(name)}", ""]
    for number, segment in enumerate(segments, start=1):
        start = "the undug site"
        if segment.from_attempt:
            start = f"the map after scoop {attempts[segment.from_attempt - 1].scoop} (attempt {segment.from_attempt})"
        lines += [f"## Segment {number}: {plain(segment.policy)}", "", f"- Began {plain(segment.began)}, on {start}."]
        lines += [f"- {title}: {plain(note)}" for key, title in NOTES.items() if (note := getattr(segment, key))]
        if segment.changed:
            lines.append(f"- Differs from the segment before: {', '.join(map(code, segment.changed))}")
        rows = [_row(attempt, attempt.attempt in kept) for attempt in attempts if attempt.segment == number]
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
