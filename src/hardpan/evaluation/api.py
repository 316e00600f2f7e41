"""`hardpan.evaluate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.contracts import chosen_cases
from hardpan.evaluation.exam import build_exam, settle_task
from hardpan.evaluation.isolation import side_effects_undone
from hardpan.evaluation.judge import Rubric
from hardpan.evaluation.rubrics import load_rubric
from hardpan.evaluation.sitting import sit
from hardpan.formats.result import Result
from hardpan.learning.policies import Policy, as_policy, load_policy


def evaluate(
    policy: Policy | Callable[[Any], Any] | str | Path,
    cfg: Config,
    output_dir: str | Path | None = None,
    *,
    rubric: Rubric | None = None,
) -> dict[str, Result]:
    """Benchmark a policy on the config's suite and contract, and return each case's result by its name.

    `policy` may also be a reference, or any function from the actor's observations to actions. The same call gives
    the same episodes, and leaves networks, random state and other envs as they were. Only `output_dir` is written
    to: it receives the result files and report.md.
    """
    cases = chosen_cases(cfg, getattr(cfg.options, "cases", None))
    rubric = rubric or load_rubric(getattr(cfg.options, "rubric", None))
    with side_effects_undone():  # building a network draws its first weights
        if isinstance(policy, str | Path):
            policy = load_policy(policy, cfg.output_root, cfg.ledger_dir)
    sitter = as_policy(policy)
    cfg = settle_task(cfg.updated({"task.starts.cache": False}), [sitter])
    batch = None if output_dir is None else Batch(Path(output_dir).expanduser())
    results = {}
    for case in cases:
        results[case] = sit(build_exam(cfg, case, sitter), sitter, cfg.label or sitter.name, rubric)
        if batch:
            batch.add(results[case])
    if batch:
        from hardpan.report.benchmark_report import write_report  # matplotlib is slow to import

        write_report(batch.folder)
    return results
