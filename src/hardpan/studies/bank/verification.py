"""Verifying a bank: an env that is reset onto an entry must hold the ground that its source episode ended on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.sim.terrain.bank import Bank, bank_terrains, read_bank, write_bank
from hardpan.sim.terrain.maps import Grid, Maps
from hardpan.storage.atomic import write_text
from hardpan.task.env import make_env
from hardpan.task.starts import place_machine
from hardpan.viewing.figures import save_figure
from hardpan.viewing.ground import Heights, draw_plan, draw_section
from hardpan.viewing.markdown import code, plain
from hardpan.viewing.tables import Table

_ENVS_AT_ONCE = 1024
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


@dataclass(frozen=True)
class Verification:
    bank: Bank
    checks: dict[str, float]  # [m]
    problems: list[str]
    report: Path


def verify_bank(path: Path, cfg: Config) -> Verification:
    """Check the bank, write a report beside it, and stamp it if it passed. `cfg` gives only device and threads."""
    bank = read_bank(path)
    entries, exported = bank.entries, _exported(bank, cfg)
    loading, capture, digging = (
        _greatest_change(entries.surface, exported),
        _greatest_change(exported, entries.source_last),
        _greatest_change(entries.source_first, entries.source_last),
    )
    checks = {
        "saved_bank_to_exported_max_abs_change": float(loading.max()),
        "exported_to_terminal_selected_surface_max_abs_change": float(capture.max()),
        "initial_to_terminal_max_abs_change": float(digging.max()),
    }
    faults = {
        "the env did not take the saved surface": loading != 0,
        "the surface is not the one that the source episode ended on": capture != 0,
        "the source episode left the ground as it was": digging == 0,
    }
    problems = [
        f"In {where.sum():,} of {len(entries):,} entries, first in entry {where.argmax()}, {fault}."
        for fault, where in faults.items()
        if where.any()
    ]
    if bank.is_altered:
        problems.append("The bank was altered after collection.")

    stamp = None if problems else bank.content
    if stamp != bank.verified_as:
        write_bank(path, replace(bank, verified_as=stamp))
    grid, faulty = Grid(**bank.grid), np.flatnonzero(np.any(list(faults.values()), axis=0))
    report = write_bank_report(path, bank, exported, grid.x, grid.y, checks, problems, faulty)
    return Verification(bank, checks, problems, report)


def _exported(bank: Bank, cfg: Config) -> Maps:
    """The map that an env holds after a reset onto each entry."""
    grid, count = Grid(**bank.grid), len(bank.entries)
    layout = {key: value for key, value in bank.grid.items() if key != "lane_width"}
    on_its_grid = {
        "task.map": layout,
        "task.rules.min_reach": grid.near,
        "task.rules.max_reach": grid.near + grid.cell * grid.cells,
        "task.starts.count": 1,
        "task.starts.partial_share": 0,  # a start in mid-cut changes the surface on purpose
        "machine.bucket.width": grid.lane_width * grid.lanes_per_bucket,
        "num_envs": min(count, _ENVS_AT_ONCE),
    }
    cfg = cfg.updated(on_its_grid)
    reach = bank.entries.source_reach.astype(float)
    starts, _ = place_machine(cfg, bank_terrains(bank, np.arange(count)), reach, np.random.default_rng(0))
    env, maps = make_env(cfg, starts=starts), []
    for first in range(0, count, env.num_envs):
        env.reset(start_rows=(first + np.arange(env.num_envs)) % count)
        maps.append(env.heights.cpu().numpy().copy())
    return np.concatenate(maps)[:count]


def _greatest_change(before: Maps, after: Maps) -> NDArray[np.float32]:
    change: NDArray[np.float32] = np.abs(after - before).max(axis=(1, 2))
    return change
