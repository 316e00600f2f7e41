"""`mode=diagnose`: where a policy fails and why, from result files alone."""

from dataclasses import asdict
from typing import Any

from rich.console import Console

from app.command import Command
from app.stored_results import chosen_results
from hardpan.analysis.diagnosis import Diagnosis, diagnose
from hardpan.analysis.sittings import group_by_sitting
from hardpan.config.modes.diagnose import Options
from hardpan.report.benchmark_tables import case_label
from hardpan.report.diagnosis_tables import diagnosis_tables
from hardpan.report.tables import say


def run(command: Command, options: Options) -> dict[str, Any]:
    assert options.results is not None
    console, results = command.console, chosen_results(command.console, options.results, options.cases)
    cases, verdicts = [], {}
    for sitting in group_by_sitting(results):
        policy = sitting[0]["policy"]["name"]
        for result in sitting:
            diagnosis = diagnose([result])
            say(console, f"\n{policy} on {case_label(result)}", "bold underline")
            for table in diagnosis_tables(diagnosis):
                table.print(console)
            _print_verdict(console, "Verdict", diagnosis)
            case = {"case": result["case"]["name"], "out_of_distribution": result["out_of_distribution"]}
            cases.append({"policy": policy, **case, **asdict(diagnosis)})
        overall = diagnose(sitting)
        verdicts[policy] = overall.verdict
        if len(sitting) > 1:
            _print_verdict(console, f"{policy} over all {len(sitting)} cases", overall)

    document = asdict(diagnose(results)) | {"cases": cases}
    if len(verdicts) > 1:  # counts add up over policies, but causes do not
        verdict = " ".join(f"{policy}: {verdict}" for policy, verdict in verdicts.items())
        document |= {"cause": None, "verdict": verdict, "evidence": []}
    return document


def _print_verdict(console: Console, title: str, diagnosis: Diagnosis) -> None:
    say(console, f"\n{title}: {diagnosis.verdict}", "bold")
    for line in diagnosis.evidence:
        say(console, f"  - {line}")
