"""`mode=diagnose`, and the tables that show a diagnosis."""

from dataclasses import asdict
from typing import Any

from hardpan.config import Config
from hardpan.evaluation.diagnosis import GATE_UNITS, Diagnosis, diagnose
from hardpan.evaluation.options import DiagnoseOptions
from hardpan.evaluation.results import chosen_results, group_by_policy
from hardpan.evaluation.tables import case_label
from hardpan.output import say
from hardpan.viewing.tables import Table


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


def run_diagnose(cfg: Config, options: DiagnoseOptions) -> dict[str, Any]:
    assert options.results is not None
    results = chosen_results(options.results, options.cases)
    cases, verdicts = [], {}
    for own in group_by_policy(results):
        policy = own[0]["policy"]["name"]
        for result in own:
            diagnosis = diagnose([result])
            say(f"\n{policy} on {case_label(result)}", "bold underline")
            for table in diagnosis_tables(diagnosis):
                say(table)
            _say_verdict("Verdict", diagnosis)
            case = {"case": result["case"]["name"], "out_of_distribution": result["out_of_distribution"]}
            cases.append({"policy": policy, **case, **asdict(diagnosis)})
        overall = diagnose(own)
        verdicts[policy] = overall.verdict
        if len(own) > 1:
            _say_verdict(f"{policy} over all {len(own)} cases", overall)

    document = asdict(diagnose(results)) | {"cases": cases}
    if len(verdicts) > 1:  # counts add up over policies, but causes do not
        verdict = " ".join(f"{policy}: {verdict}" for policy, verdict in verdicts.items())
        document |= {"cause": None, "verdict": verdict, "evidence": []}
    return document


def _say_verdict(title: str, diagnosis: Diagnosis) -> None:
    say(f"\n{title}: {diagnosis.verdict}", "bold")
    for line in diagnosis.evidence:
        say(f"  - {line}")
