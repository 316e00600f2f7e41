"""A batch's report.md, made from its result files alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hardpan.analysis.diagnosis import diagnose
from hardpan.analysis.sittings import group_by_sitting
from hardpan.config import fingerprint
from hardpan.formats import markdown
from hardpan.formats.atomic import write_text
from hardpan.formats.result import Result, read_results
from hardpan.report.benchmark_plots import plot_cases
from hardpan.report.benchmark_tables import case_label, full_tables, sitting_title
from hardpan.report.diagnosis_tables import diagnosis_tables
from hardpan.runs.locks import locked


def write_report(batch_dir: Path) -> Path:
    """A section for each policy and contract in the batch. Damaged files are listed and skipped."""
    report = batch_dir / "report.md"
    # Of several jobs that end together, the last to write has then seen the results of all.
    with locked(batch_dir / ".report.lock", wait=600, refusal=f"Another process keeps {report} locked."):
        results, skipped = read_results(batch_dir)
        lines = [f"# Benchmark {markdown.plain(batch_dir.resolve().name)}", ""]
        for problem in skipped:
            lines += [f"Skipped: {markdown.plain(str(problem).replace(f'{batch_dir}/', ''))}", ""]
        stale = set(batch_dir.glob("plots/overview_*.png"))
        for sitting in group_by_sitting(results):
            # Named by what it shows, so that adding a policy to a batch draws one picture and not all.
            picture = f"plots/overview_{fingerprint([(case_label(one), one['summary']) for one in sitting])}.png"
            if not (batch_dir / picture).exists():
                plot_cases(sitting, batch_dir / picture)
            stale.discard(batch_dir / picture)
            lines += _section(sitting, picture)
        write_text(report, "\n".join(lines))
        for path in stale:
            path.unlink(missing_ok=True)
    return report


def _section(results: Sequence[Result], picture: str) -> Iterator[str]:
    yield from (f"## {markdown.plain(sitting_title(results[0]))}", "", _provenance(results[0]), "")
    yield from (f"![Outcomes, depths and torques by case]({picture})", "")
    for table in full_tables(results):
        yield from table.as_markdown()
    for result in results:
        diagnosis = diagnose([result])
        yield from (f"### Diagnosis: {markdown.plain(case_label(result))}", "")
        for table in diagnosis_tables(diagnosis):
            yield from table.as_markdown(level=4)
        yield from (f"**{markdown.plain(diagnosis.verdict)}**", "")
        yield from (*(f"- {markdown.plain(line)}" for line in diagnosis.evidence), "")


def _provenance(result: Result) -> str:
    policy, contract = result["policy"], result["contract"]
    facts = {
        "Policy": policy.get("reference"),
        "iteration": policy.get("iteration"),
        "samples": policy.get("samples"),
        "SHA-256": (policy.get("sha256") or "")[:16] or None,
        "control period [s]": policy.get("policy_dt"),
        "compensation": policy.get("compensation"),
        "task": contract["task"],
        "contract hash": contract["hash"],
        "physics version": contract["physics_version"],
    }
    return ", ".join(
        f"{markdown.plain(name)} {markdown.code(str(value))}" for name, value in facts.items() if value is not None
    )
