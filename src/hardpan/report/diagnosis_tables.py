"""A diagnosis as tables."""

from typing import Any

from hardpan.analysis.diagnosis import Diagnosis
from hardpan.analysis.phases import GATE_UNITS
from hardpan.report.tables import Table


def diagnosis_tables(diagnosis: Diagnosis) -> list[Table]:
    return [_by_steps(diagnosis), _by_phase(diagnosis)]


def _by_steps(diagnosis: Diagnosis) -> Table:
    bins = diagnosis.in_soil_steps
    negatives = dict.fromkeys(outcome for counts in bins.values() for outcome in counts)
    rows = [[outcome, *(str(counts.get(outcome, 0)) for counts in bins.values())] for outcome in negatives]
    speeds, note = diagnosis.bucket_velocity, ""
    if any(speeds.values()):
        note = (
            f"bucket_velocity: the policy asked for that speed in {speeds['commanded']}, "
            f"and contact threw the arm in {speeds['contact']}."
        )
    return Table("Negatives by steps in the soil", ["Negative", *bins], rows, note)


def _by_phase(diagnosis: Diagnosis) -> Table:
    rows = [
        [name, str(group["episodes"]), f"{group['best_fill_median']:.2f}"]
        + [_miss(group["gates"][gate], unit) for gate, unit in GATE_UNITS.items()]
        for name, group in diagnosis.profiles.items()
    ]
    header = ["Phase", "Episodes", "Best fill", *(f"Missed {gate}" for gate in GATE_UNITS)]
    note = "Fills and distances are medians. Only an episode that entered the soil can miss a gate."
    return Table("Negatives by phase, and other failures", header, rows, note)


def _miss(gate: dict[str, Any], unit: str) -> str:
    return str(gate["missed"]) + ("" if gate["miss_median"] is None else f" by {gate['miss_median']:.2f} {unit}")
