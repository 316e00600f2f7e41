"""Running a batch from the command line, for `mode=benchmark`, `mode=compare` and the end of training."""

import contextlib
import os
import shlex
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.command import Command, ModeFailed
from hardpan.analysis.sittings import group_by_sitting
from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.exam import Exam, build_exam, machine_warning, result_header, settle_task
from hardpan.evaluation.judge import Rubric
from hardpan.formats.atomic import WriteError
from hardpan.formats.result import ARCHIVE_FOLDER, Result, read_result
from hardpan.report.benchmark_tables import compact_tables
from hardpan.report.tables import say

if TYPE_CHECKING:
    from hardpan.learning.policies import Policy


@dataclass(frozen=True)
class Sitting:
    """One policy, under the name that it is listed as, and one exam."""

    name: str
    policy: "Policy"
    exam: Exam


@dataclass
class Played:
    batch: Batch
    results: dict[Path, Result] = field(default_factory=dict)
    failures: list[dict[str, str]] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        return {"batch_dir": self.batch.folder, "results": list(self.results), "failures": self.failures}

    def raise_if_any_failed(self) -> None:
        if self.failures:
            first, total = self.failures[0], len(self.failures) + len(self.results)
            raise ModeFailed(
                f"{len(self.failures)} of {total} cases failed; {first['case']}: {first['error']}\n"
                f"Details are in {self.batch.log_path}. To run only what is missing, add "
                f"{shlex.quote(f'batch={self.batch.folder}')}",
                self.document(),
            )


def plan(command: Command, cfg: Config, references: Sequence[str], cases: Sequence[str]) -> list[Sitting]:
    """Load every policy and build every exam, so that all refusals come before anything is written."""
    from hardpan.learning.policies import load_policy
    from hardpan.runtime import resolve_device

    resolve_device(cfg.device)
    policies = [load_policy(reference, cfg.output_root, cfg.ledger_dir) for reference in references]
    cfg = settle_task(cfg, policies)
    sittings, names = [], [cfg.label or policy.name for policy in policies]
    for place, (name, policy) in enumerate(zip(names, policies, strict=True)):
        repeats = names[:place].count(name)
        listed = f"{name} ({repeats + 1})" if repeats else name
        sittings += [Sitting(listed, policy, build_exam(cfg, case, policy)) for case in cases]
        if warning := machine_warning(cfg, policy):
            say(command.console, f"warning: {warning}", "yellow")
    return sittings


def play(command: Command, sittings: Sequence[Sitting], batch: Batch, rubric: Rubric) -> Played:
    """Sit each exam that the batch does not hold yet. One that fails is noted, and the others go on."""
    from hardpan.evaluation.sitting import sit

    played, several = Played(batch), len({sitting.name for sitting in sittings}) > 1
    say(command.console, f"Batch: {batch.folder}", "dim")
    if command.cfg.options.accepts("batch") and not command.cfg.typed("batch"):
        say(command.console, "If this is cut short, repeat it with that folder as batch=DIR.", "dim")
    for number, sitting in enumerate(sittings, start=1):
        case, began = sitting.exam.case["name"], time.perf_counter()
        progress = f"[{number}/{len(sittings)}] {case}{f', {sitting.name}' if several else ''}"
        if path := batch.find(result_header(sitting.exam, sitting.policy, sitting.name, rubric)):
            played.results[path] = read_result(path)
            say(command.console, f"{progress}: already in the batch", "dim")
            continue
        result, problem = None, ""
        with _output_to(batch.log_path):
            print(f"{progress}, contract {sitting.exam.contract['hash']}, case {sitting.exam.case['hash']}")
            try:
                result = sit(sitting.exam, sitting.policy, sitting.name, rubric)
            except Exception as error:
                traceback.print_exc()
                problem = str(error) if isinstance(error, HardpanError) else f"{type(error).__name__}: {error}"
        if result is None:
            played.failures.append({"policy": sitting.name, "case": case, "error": problem})
            say(command.console, f"{progress}: failed. {problem}", "red")
        else:
            played.results[batch.add(result, name_policy=several)] = result
            say(command.console, f"{progress}: {time.perf_counter() - began:.1f} s", "dim")
    return played


def show_results(command: Command, played: Played) -> None:
    for results in group_by_sitting(played.results.values()):
        for table in compact_tables(results):
            table.print(command.console)


def publish(command: Command, played: Played, *, leaderboard: bool) -> None:
    """Write the batch's report and page, refresh the global page, and tell the ledger."""
    if not played.results:
        return
    from app.promotion import record_benchmark
    from hardpan.report.benchmark_report import write_report
    from hardpan.report.leaderboard import write_batch_page, write_global_page

    folder, archive = played.batch.folder, command.cfg.output_root.absolute() / ARCHIVE_FOLDER
    say(command.console, f"\nReport: {write_report(folder)}")
    page = write_batch_page(folder)
    archived = folder.resolve().is_relative_to(archive.resolve())
    say(command.console, f"Leaderboard: {(write_global_page(archive) if leaderboard and archived else page).path}")
    if leaderboard and not archived:
        say(command.console, f"To put it on the global page: mode=archive {shlex.quote(f'batch={folder}')}")
    for line in record_benchmark(command, list(played.results)):
        say(command.console, line)


@contextlib.contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """Also at the level of file descriptors, where Warp's compiler and other native code print."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace") as log:
            for descriptor in saved:
                os.dup2(log.fileno(), descriptor)
            with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
                yield
    except OSError as error:
        raise WriteError(f"Cannot write in {path.parent}: {error.strerror}.") from error
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
