"""After a benchmark: record it in the ledger, and say when it beats a holder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.evaluation.promotion.promote import Ineligible, eligible_candidate, judge
from hardpan.evaluation.promotion.rule import Headers, Standings, by_checkpoint, read_headers, score_of
from hardpan.evaluation.results import ARCHIVE_FOLDER
from hardpan.runs.folder import Run, runs_folder
from hardpan.runs.ledger.records import Benchmark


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
    standings, (first_path, first) = Standings(cfg), next(iter(headers.items()))
    policy, ledger = first["policy"], standings.ledger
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
    )
    repeated = history and any(type(known) is Benchmark and known.repeats(record) for known in history.records)
    ledger.publish([run.info()] if run else [], [] if repeated else [record])
    if run:
        yield from _invitations(cfg, standings, run, record, headers)


def _invitations(cfg: Config, standings: Standings, run: Run, record: Benchmark, headers: Headers) -> Iterator[str]:
    at_home = run.path.parent == runs_folder(cfg.output_root)
    reference = record.checkpoint if at_home else f"{run.path}@{record.iteration}"
    if record.iteration not in run.checkpoints():
        return
    try:
        candidate = eligible_candidate(reference, cfg, standings)
    except Ineligible:
        return
    for name in standings.conditions_sat(headers):
        requirement = standings.requirement(name)
        if not (results := requirement.load(headers, candidate.identities)):
            continue
        try:
            decision = judge(candidate, requirement, results, standings)
        except Ineligible:
            continue
        if decision.ruling.passed:
            batch = next(iter(headers)).parent.absolute()
            elsewhere = [] if cfg.output_root.absolute() / ARCHIVE_FOLDER in batch.parents else [f"results={batch}"]
            arguments = ["mode=promote", f"policy={reference}", f"condition={name}", *elsewhere]
            standing = f"beats {decision.holder}, the holder of" if decision.holder else "would be the first holder of"
            yield f"{record.checkpoint} {standing} '{name}'. To promote it:"
            yield f"  {cfg.next_command(*arguments)}"
