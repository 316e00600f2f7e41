"""After a benchmark: record it in the ledger, and say when it beats a champion."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.evaluation.promotion.promote import eligible_candidate, judge
from hardpan.evaluation.promotion.requirements import Evidence, Headers, Ineligible, by_checkpoint, read_headers
from hardpan.evaluation.promotion.rule import score_of
from hardpan.evaluation.results import ARCHIVE_FOLDER
from hardpan.runs.folder import Run, runs_folder
from hardpan.runs.ledger.records import Benchmark
from hardpan.runs.status import clear_benchmark_failure


def record_benchmark(cfg: Config, result_paths: Sequence[Path]) -> list[str]:
    """Returns lines to print. Scripted policies and smoke runs leave no record, and a broken ledger loses no result."""
    lines: list[str] = []
    try:
        for headers in [] if cfg.smoke else by_checkpoint(read_headers(result_paths)):
            lines += _record(cfg, headers)
    except HardpanError as error:
        lines.append(f"The results are saved, but the ledger could not be used: {error}")
    return lines


def _record(cfg: Config, headers: Headers) -> Iterator[str]:
    evidence, (first_path, first) = Evidence(cfg), next(iter(headers.items()))
    policy, ledger = first["policy"], evidence.ledger
    folders = [Path(policy.get("path") or "").parent, runs_folder(cfg.output_root) / policy["run_id"]]
    run = next((Run(folder) for folder in folders if folder.name and (folder / "run.json").is_file()), None)
    history = ledger.histories().get(policy["run_id"])
    if (run.info().smoke if run else history is None) or policy.get("iteration") is None:
        return
    record = Benchmark(
        run_id=policy["run_id"],
        iteration=policy["iteration"],
        sha256=policy["sha256"],
        batch=first_path.parent.name,
        suite=", ".join(dict.fromkeys(header["suite"] for header in headers.values())),
        contract=first["contract"]["name"],
        contract_hash=first["contract"]["hash"],
        physics_version=first["contract"]["physics_version"],
        scores=tuple(map(score_of, headers.values())),
        machine=first["contract"]["machine"]["name"],
    )
    repeated = history and any(type(known) is Benchmark and known.repeats(record) for known in history.records)
    awaited = history and history.benchmark_failure  # only a record that is newer than the failure clears it
    ledger.publish([run.info()] if run else [], [record] if awaited or not repeated else [])
    if run:
        clear_benchmark_failure(run, run.info(), ledger.histories().get(record.run_id))
        yield from _invitations(evidence, run, record, headers)


def _invitations(evidence: Evidence, run: Run, record: Benchmark, headers: Headers) -> Iterator[str]:
    if record.iteration not in run.checkpoints():
        return
    try:
        candidate = eligible_candidate(f"{run.path}@{record.iteration}", evidence)
    except Ineligible:
        return
    for requirement in evidence.likely(headers, candidate.config):
        if not (results := requirement.load(headers, candidate.identities)):
            continue
        try:
            decision = judge(candidate, requirement, results, evidence)
        except Ineligible:
            continue
        if decision.ruling.passed:
            batch, archive = next(iter(headers)).parent.absolute(), evidence.cfg.output_root.absolute() / ARCHIVE_FOLDER
            elsewhere = [] if archive in batch.parents else [f"results={batch}"]
            arguments = ["mode=promote", f"policy={candidate.reference}", f"condition={requirement.name}", *elsewhere]
            verdict = (
                f"beats {decision.champion}, the champion of" if decision.champion else "would be the first champion of"
            )
            yield f"{record.checkpoint} {verdict} '{requirement.name}'. To promote it:"
            yield f"  {requirement.cfg.next_command(*arguments)}"
