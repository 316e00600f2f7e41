"""A job's figures. Scoops that it has gone back past count in none of them.

design_m3, remaining_m3, overdig_m3, removed_m3   on the maps: design − remaining + overdig = removed
carried_m3      the bucketfuls as they lay in the ground. It equals removed_m3 unless loosened soil swells
spoil_m3        the same soil as it lies on the heap, loose
negatives       the failed scoops, less those that ran out of time
moves           the changes of stand
cycle_seconds   for all, bulk and finishing scoops, the mean seconds of each phase and their total
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from statistics import fmean
from typing import Any

from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import measure_earthwork
from hardpan.viewing.tables import Table

PHASES = ("dig", "swing", "dump", "drive")


def summarise_workspace(workspace: Workspace, settings: WorkspaceConfig) -> dict[str, Any]:
    work, scoops = measure_earthwork(workspace.site, workspace.surface(), settings.tolerance), workspace.scoops
    bulk, finishing = ([scoop for scoop in scoops if scoop.finishing == kind] for kind in (False, True))
    kinds = {"all": scoops, "bulk": bulk, "finishing": finishing}
    return {
        "scoops": len(scoops),
        "finishing_scoops": len(finishing),
        "negatives": len(workspace.negatives()),
        "failed_scoops": len(failed_scoops(workspace)),
        "moves": sum(stand_of(before) != stand_of(after) for before, after in pairwise(scoops)),
        **asdict(work),
        "dug_share": work.dug_share,
        "spoil_m3": sum(scoop.spoil_m3 for scoop in scoops),
        **output_of(scoops, settings),
        "cycle_seconds": {name: mean_cycle(some, settings) if some else None for name, some in kinds.items()},
        "tolerance_m": settings.tolerance,
        "accepted": work.is_accepted(settings.tolerance, settings.accepted_share),
    }


def output_of(scoops: Sequence[Attempt], settings: WorkspaceConfig) -> dict[str, Any]:
    """A bucket's load counts as it lay in the ground."""
    seconds = sum(sum(phase_seconds(scoop, settings)) for scoop in scoops)
    carried, energies = sum(scoop.bucket_m3 for scoop in scoops), [scoop.energy_j for scoop in scoops]
    return {
        "carried_m3": carried,
        "working_seconds": seconds,
        "hours": seconds / 3600,
        "m3_per_hour": 3600 * carried / seconds if seconds else None,
        "energy_j_per_m3": sum(filter(None, energies)) / carried if carried > 0 and None not in energies else None,
    }


def failed_scoops(workspace: Workspace) -> list[Attempt]:
    """Those that ended in neither a success nor a partial of their task, so also those that ran out of time."""
    return [scoop for scoop in workspace.scoops if workspace.outcome_kind(scoop) not in ("success", "partial")]


def as_clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def stand_of(scoop: Attempt) -> tuple[float, float]:
    return scoop.stand_x_m, scoop.stand_y_m


def phase_seconds(scoop: Attempt, settings: WorkspaceConfig) -> tuple[float, ...]:
    """In the order of `PHASES`."""
    return scoop.seconds, scoop.swing_seconds, settings.dump_seconds, scoop.drive_seconds


def mean_cycle(scoops: Sequence[Attempt], settings: WorkspaceConfig) -> dict[str, float]:
    means = [fmean(phase) for phase in zip(*(phase_seconds(scoop, settings) for scoop in scoops), strict=True)]
    return dict(zip(PHASES, means, strict=True)) | {"total": sum(means)}


def summary_table(summary: dict[str, Any], settings: WorkspaceConfig) -> Table:
    rate, energy = summary["m3_per_hour"], summary["energy_j_per_m3"]
    rows = [
        ["Scoops", "{scoops}, of which {failed_scoops} failed"],
        ["Removed", "{removed_m3:.3f} m³"],
        ["Remaining", "{remaining_m3:.3f} of {design_m3:.3f} m³ ({dug_share:.1%} dug)"],
        ["Over-dig", "{overdig_m3:.3f} m³, at most {max_overdig_m:.3f} m deep"],
        ["Error against the design", "RMSE {rmse_m:.3f} m, at most {max_error_m:.3f} m"],
        ["Area within tolerance", "{met_share:.1%}"],
        ["Output", "not measured" if rate is None else f"{rate:.1f} m³/h, with {settings.dump_seconds:g} s to dump"],
        ["Working time", as_clock(summary["working_seconds"]) + ", with {moves} move" + "s" * (summary["moves"] != 1)],
        ["Digging energy", "not measured" if energy is None else f"{energy / 1000:.0f} kJ/m³"],
        ["Within tolerance", "yes" if summary["accepted"] else "no"],
    ]
    rule = f"That takes {settings.accepted_share:.0%} of the area, and the RMSE, within {settings.tolerance:g} m."
    return Table("Result", ["what", "value"], [[what, value.format(**summary)] for what, value in rows], rule)
