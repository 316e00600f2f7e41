"""The fit as a table, and predicted against logged motion as a plot."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hardpan.config.schema.machine import DIRECTIONS
from hardpan.storage.atomic import write_text
from hardpan.studies.identify.findings import Estimate, Findings
from hardpan.studies.identify.logs import NAMES
from hardpan.viewing import markdown, palette
from hardpan.viewing.figures import save_figure
from hardpan.viewing.tables import Table

_COLUMNS = {"speed": "Top speed [rad/s]", "dead_band": "Dead band", "delay": "Delay [s]", "lag": "Lag [s]"}
_PANELS = 5  # for each joint


def fit_table(found: Findings) -> Table:
    rows = [
        [
            joint,
            way,
            *(_cell(valves[way].get(key)) for key in _COLUMNS),
            _error(found, joint) if way == "positive" else "",
        ]
        for joint, valves in found.valves.items()
        for way in DIRECTIONS
    ]
    flow = f" The pump feeds {_cell(found.flow)} joints at their top speed." if found.flow else ""
    note = f"In brackets: the range that covers the scatter. A dash keeps the machine's own value.{flow}"
    return Table("Fitted hydraulics", ["Joint", "Direction", *_COLUMNS.values(), "Held-out error"], rows, note, 2)


def remarks(found: Findings) -> dict[str, list[str]]:
    left_out = [f"{path}: {reason}." for path, reason in found.left_out.items()]
    return {"Left out": left_out, "The logs cannot tell": found.untold, "Note": found.notes}


def write_report(found: Findings, title: str, folder: Path) -> tuple[Path, Path | None]:
    """The page, and its plot if the logs were long enough to hold anything out."""
    page, plot = folder / "report.md", folder / "held_out.png" if any(found.predictions.values()) else None
    lines = [f"# {markdown.plain(title)}", "", *fit_table(found).as_markdown(2)]
    for heading, texts in remarks(found).items():
        lines += [f"## {heading}", "", *(f"- {markdown.plain(text)}" for text in texts), ""] if texts else []
    lines += ["## Predicted against logged motion", ""]
    if plot:
        _plot(found, plot)
    lines.append(f"![Held-out windows]({plot.name})" if plot else "The logs are too short to hold any motion out.")
    write_text(page, "\n".join([*lines, ""]))
    return page, plot


def _cell(estimate: Estimate | None) -> str:
    return "{:.2f} ({:.2f}–{:.2f})".format(estimate.value, *estimate.range) if estimate else "-"


def _unit(joint: str) -> str:
    return "m" if joint == "J_TELE" else "rad"


def _error(found: Findings, joint: str) -> str:
    return "-" if (error := found.error(joint)) is None else f"{error:.4f} {_unit(joint)}"


def _plot(found: Findings, path: Path) -> None:
    shown = {joint: windows for joint, windows in found.predictions.items() if windows}
    figure = Figure(figsize=(15, 0.9 + 2.4 * len(shown)), layout="constrained")
    figure.suptitle("Windows held out of the fit, from the best predicted to the worst", fontsize=13)
    for row, (joint, windows) in zip(figure.subfigures(len(shown), squeeze=False)[:, 0], shown.items(), strict=True):
        ranked = sorted(windows, key=lambda one: np.mean((one.predicted - one.logged) ** 2))
        chosen = np.unique(np.linspace(0, len(ranked) - 1, _PANELS).round().astype(int))
        summary = f"{joint} ({NAMES[joint]}): error {_error(found, joint)} over {len(windows)} windows"
        row.suptitle(summary, x=0.01, ha="left", fontsize=11, fontweight="bold")
        for column, one in enumerate(ranked[index] for index in chosen):
            panel = row.add_subplot(1, _PANELS, column + 1)
            behind = panel.twinx()
            drawn = [
                *panel.plot(one.time, one.logged, ".", color=palette.INK, markersize=4),
                *panel.plot(one.time, one.predicted, color=palette.FORCE),
                behind.fill_between(one.time, one.command, step="mid", color=palette.TARGET, alpha=0.12, linewidth=0),
            ]
            behind.set(ylim=(-1.05, 1.05), yticks=[])
            panel.set_xlabel(f"[s] in {one.log.name[-30:]}", parse_math=False)
            panel.set_ylabel("" if column else f"[{_unit(joint)}]")
    figure.legend(
        drawn, ["logged", "predicted", "command, −1 to 1"], loc="outside lower center", ncols=3, frameon=False
    )
    save_figure(figure, path)
