"""Running a benchmark. `mode=benchmark`, `hardpan.evaluate` and the end of training all plan and play it here."""

import contextlib
import shlex
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardpan.config import Config
from hardpan.config.particles import announce_benchmark
from hardpan.config.schema.benchmark import SuiteConfig
from hardpan.errors import HardpanError, ModeFailed, in_words
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.contracts import chosen_cases
from hardpan.evaluation.leaderboard.pages import write_batch_page, write_global_page
from hardpan.evaluation.options import BenchmarkOptions, SuiteOptions
from hardpan.evaluation.progress import tracking
from hardpan.evaluation.promotion.recording import record_benchmark
from hardpan.evaluation.report import write_report
from hardpan.evaluation.results import ARCHIVE_FOLDER, Result, group_by_policy, read_header, read_result
from hardpan.evaluation.robustness.curves import robustness_table
from hardpan.evaluation.rubrics import Rubric, load_rubric
from hardpan.evaluation.scenario import Scenario, build_scenario
from hardpan.evaluation.setting import for_policy, lead_policy
from hardpan.evaluation.tables import compact_tables
from hardpan.output import others_output_to, say
from hardpan.runs.references import select_runs
from hardpan.storage.atomic import WriteError

if TYPE_CHECKING:
    from hardpan.policies.base import Policy


@dataclass
class Played:
    batch: Batch
    results: dict[Path, Result] = field(default_factory=dict)
    failures: list[dict[str, str]] = field(default_factory=list)

    def document(self) -> dict[str, Any]:
        document = {"batch_dir": self.batch.folder, "results": list(self.results), "failures": self.failures}
        curves = {one["policy"]["name"]: one["robustness"] for one in self.results.values() if "robustness" in one}
        return document | ({"robustness": curves} if curves else {})

    def raise_if_any_failed(self) -> None:
        if self.failures:
            first, total = self.failures[0], len(self.failures) + len(self.results)
            raise ModeFailed(
                f"{len(self.failures)} of {total} cases failed; {first['case']}: {first['error']}\n"
                f"Details are in {self.batch.log_path}. To run only what is missing, add "
                f"{shlex.quote(f'batch={self.batch.folder}')}",
                self.document(),
            )


def evaluate(
    policy: "Policy | Callable[[Any], Any] | str | Path",
    cfg: Config,
    output_dir: str | Path | None = None,
    *,
    rubric: Rubric | None = None,
) -> dict[str, Result]:
    """Benchmark a policy on the config's suite and contract, and return each case's result by its name.

    `policy` may also be a reference, or any function from the actor's observations to actions. The same call gives
    the same episodes, and leaves networks, random state and other envs as they were. Only `output_dir` is written
    to: it receives the result files and the report.
    """
    from hardpan.evaluation.rollout import side_effects_undone

    with side_effects_undone():  # building a network draws its first weights
        scenarios = plan(cfg.updated({"task.starts.cache": False}), [policy], rubric)
    batch = None if output_dir is None else Batch(Path(output_dir).expanduser())
    results = {}
    for scenario in scenarios:
        result = results[scenario.case["name"]] = _run(scenario)
        if batch:
            batch.add(result)
    if batch:
        write_report(batch.folder)
    return results


def run_benchmark(cfg: Config, options: BenchmarkOptions) -> dict[str, Any]:
    references = named_policies(cfg, options)
    if cfg.label and len(references) > 1:
        raise HardpanError("label names one policy. Benchmark each with its own label into the same batch=DIR.")
    scenarios = plan(cfg, references)
    if cfg.dry_run:
        for scenario in scenarios:
            say(f"{scenario.name} would play {scenario.case['name']}")
        return {"batch_dir": None, "results": []}
    return benchmark(cfg, scenarios, batch_for(cfg, scenarios[0].name), leaderboard=options.leaderboard).document()


def named_policies(cfg: Config, options: SuiteOptions) -> list[str]:
    runs = select_runs(cfg.output_root, options.runs, options.sweep) if options.runs or options.sweep else []
    return [*options.references, *(str(run.path) for run in runs)]


def batch_for(cfg: Config, subject: str) -> Batch:
    """The folder that `batch=` names, or a new one."""
    given = getattr(cfg.options, "batch", None)
    batch = Batch(given.absolute()) if given else Batch.new(cfg.output_root, subject)
    say(f"Batch: {batch.folder}", "dim")
    if not given and cfg.options.accepts("batch"):
        say("If this is cut short, repeat it with that folder as batch=DIR.", "dim")
    return batch


def plan(
    cfg: Config,
    given: Sequence["Policy | Callable[[Any], Any] | str | Path"],
    rubric: Rubric | None = None,
    suites: Sequence[SuiteConfig] = (),
) -> list[Scenario]:
    """Load every policy and build its scenarios, so that all refusals come before anything is written.

    `suites` stand in for the config's, or for the one that a policy brings.
    """
    from hardpan.policies.loading import as_policy, load_policy
    from hardpan.sim.runtime import resolve_device

    resolve_device(cfg)
    rubric = rubric or load_rubric(getattr(cfg.options, "rubric", None))
    policies = [
        load_policy(one, cfg.output_root, cfg.ledger_dir) if isinstance(one, str | Path) else as_policy(one)
        for one in given
    ]
    lead = lead_policy(policies)
    settings = {id(policy): for_policy(cfg, policy) for policy in policies if policy.config or policy is lead}
    scenarios, names = [], [cfg.label or policy.name for policy in policies]
    for place, (name, policy) in enumerate(zip(names, policies, strict=True)):
        own, repeats = settings.get(id(policy), settings[id(lead)]), names[:place].count(name)
        listed = f"{name} ({repeats + 1})" if repeats else name
        sized = [cfg.with_defaults({"suite": suite}).for_machine(own.machine).suite for suite in suites]
        played: list[Scenario] = []
        for with_suite in [own.with_defaults({"suite": suite}) for suite in sized] or [own]:
            cases = chosen_cases(with_suite, getattr(cfg.options, "cases", None))
            played += [build_scenario(with_suite, case, policy, listed, rubric) for case in cases]
        for scenario in played:
            scenario.config.require_modelled_ground()
        scenarios += [replace(played[0], robustness=_wants_curves(played[0].config)), *played[1:]]
    announce_benchmark([scenario.config for scenario in scenarios])
    return scenarios


def _wants_curves(cfg: Config) -> bool:
    wanted = cfg.contract.robustness or cfg.suite.robustness
    if wanted and cfg.soil_model.is_slow:
        say(f"No robustness curves are measured in {cfg.soil_model.name}, where they would take hours.", "dim")
        return False
    return wanted


def _run(scenario: Scenario) -> Result:
    from hardpan.evaluation import rollout
    from hardpan.evaluation.robustness.measure import measure_robustness

    result = rollout.run_case(scenario)
    return result | {"robustness": measure_robustness(scenario)} if scenario.robustness else result


def benchmark(cfg: Config, scenarios: Sequence[Scenario], batch: Batch, *, leaderboard: bool) -> Played:
    """Play, show and publish. If a case failed, it raises once the others are stored."""
    played = play(scenarios, batch)
    for results in group_by_policy(played.results.values()):
        for table in [*compact_tables(results), *(robustness_table(one) for one in results if "robustness" in one)]:
            say(table)
    publish(cfg, played, leaderboard=leaderboard)
    played.raise_if_any_failed()
    return played


def play(scenarios: Sequence[Scenario], batch: Batch) -> Played:
    """Play each scenario that the batch does not hold yet. One that fails is noted, and the others go on."""
    from hardpan.evaluation.robustness.measure import episodes_in_curves

    missing = [scenario for scenario in scenarios if not _held(scenario, batch)]
    episodes = sum(one.config.contract.num_envs * one.config.contract.episodes for one in missing)
    with tracking(episodes + sum(episodes_in_curves(one) for one in missing if one.robustness)):
        return _play(scenarios, batch)


def _held(scenario: Scenario, batch: Batch) -> Path | None:
    path = batch.find(scenario.header())
    return path if path and (not scenario.robustness or "robustness" in read_header(path)) else None


def _play(scenarios: Sequence[Scenario], batch: Batch) -> Played:
    played, several = Played(batch), len({scenario.name for scenario in scenarios}) > 1
    for number, scenario in enumerate(scenarios, start=1):
        case, began = scenario.case["name"], time.perf_counter()
        progress = f"[{number}/{len(scenarios)}] {case}{f', {scenario.name}' if several else ''}"
        if path := _held(scenario, batch):
            played.results[path] = read_result(path)
            say(f"{progress}: already in the batch", "dim")
            continue
        result, problem = None, ""
        with _output_to(batch.log_path):
            print(f"{progress}, contract {scenario.contract['hash']}, case {scenario.case['hash']}")
            try:
                result = _run(scenario)
            except Exception as error:
                traceback.print_exc()
                problem = in_words(error)
        if result is None:
            played.failures.append({"policy": scenario.name, "case": case, "error": problem})
            say(f"{progress}: failed. {problem}", "red")
        else:
            played.results[batch.add(result, name_policy=several)] = result
            say(f"{progress}: {time.perf_counter() - began:.1f} s", "dim")
    return played


def publish(cfg: Config, played: Played, *, leaderboard: bool) -> None:
    """Write the batch's report and page, refresh the global page, and tell the ledger."""
    if not played.results:
        return
    folder, archive = played.batch.folder, cfg.output_root.absolute() / ARCHIVE_FOLDER
    say(f"\nReport: {write_report(folder)}")
    page = write_batch_page(folder)
    archived = folder.resolve().is_relative_to(archive.resolve())
    say(f"Leaderboard: {(write_global_page(archive) if leaderboard and archived else page).path}")
    if leaderboard and not archived:
        say(f"To put it on the global page: {cfg.next_command('mode=archive', f'batch={folder}')}")
    for line in record_benchmark(cfg, list(played.results)):
        say(line)


@contextlib.contextmanager
def _output_to(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace") as log, others_output_to(log):
            yield
    except OSError as error:
        raise WriteError(f"Cannot write in {path.parent}: {error.strerror}.") from error
