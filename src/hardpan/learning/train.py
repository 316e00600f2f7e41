"""A training run, from its config to the end of its budget, and the benchmark that closes it."""

import contextlib
import itertools
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from hardpan.config import Config, departures
from hardpan.config.keys import get_key
from hardpan.config.particles import announce_training
from hardpan.errors import HardpanError, ModeFailed, Stopped
from hardpan.evaluation.benchmark import batch_for, benchmark, plan
from hardpan.learning.distributed.launchers import launched_place
from hardpan.learning.options import TrainOptions, check_processes
from hardpan.output import as_plain_data, say, warn
from hardpan.runs.folder import Run, check_resumable, create_run, open_run
from hardpan.runs.info import BenchmarkFailure
from hardpan.runs.provenance import first_line
from hardpan.runs.references import bring_checkpoint
from hardpan.runs.scalars import Show
from hardpan.runs.tracking import StopRequest, track
from hardpan.storage.redaction import without_secrets

Progress = Callable[[], AbstractContextManager[Show | None]]

_SCOOP_SUITES = ("default", "hard_soil")
_KEPT_FOR_THE_BENCHMARK = ("sim.substep", "sim.soil_backend", "task.starts.cache", "device", "threads")


def train(cfg: Config) -> dict[str, Any]:
    """Train from this process, or go on with `resume`, and then benchmark the last checkpoint.

    It writes a run folder and a ledger entry as the command line does, and returns what `json=true` prints.

    That has `run_id`, `run_dir`, `checkpoint`, `samples`, `episodes`, `train_seconds` and the benchmark's `results`.
    """
    if not isinstance(cfg, Config):
        raise HardpanError(f"train takes a config from hardpan.load_config([...]), not a {type(cfg).__name__}.")
    if not isinstance(cfg.options, TrainOptions):
        raise HardpanError(f"train needs a config of mode=train, and this is one of mode={cfg.mode}.")
    if cfg.cluster.scheduler != "none":
        raise HardpanError(f"train runs in this process. To submit to {cfg.choices['cluster']}, use the command line.")
    cfg.options.check(cfg)
    if (place := launched_place(cfg)) and place.rank and not cfg.dry_run:
        from hardpan.learning.distributed.follower import follow

        if (result := follow(place)) is None:
            raise HardpanError("Training has ended early. Rank 0 says why.")
        return result
    document: dict[str, Any] = as_plain_data(run_train(cfg, cfg.options, command="hardpan.train(cfg)"))
    return document


def run_train(
    given: Config,
    options: TrainOptions,
    *,
    command: str,
    sweep: str | None = None,
    swept: dict[str, str] | None = None,
    run_dir: Path | None = None,
    stop: StopRequest | None = None,
    progress: Progress = contextlib.nullcontext,
) -> dict[str, Any]:
    """`command` is recorded with the run. `run_dir` is its folder, if that was made when its job was submitted."""
    cfg, stop, existing = given, stop or StopRequest(), run_dir or options.resume
    if place := launched_place(given):
        if sweep and not run_dir:
            raise HardpanError(f"{place.launcher} starts one run. For a sweep, leave it out: processes= is enough.")
        if place.rank and not given.dry_run:
            from hardpan.learning.distributed.follower import follow_to_exit

            raise SystemExit(follow_to_exit(place))
        cfg = given = given.updated({"processes": place.count})
    run = open_run(existing, cfg.output_root) if existing else None
    if run and not run_dir:
        bring_checkpoint(run, cfg.output_root)
        stored = run.config()
        cfg = given.laid_over(stored)
        check_resumable(run, stored, cfg)
    check_processes(cfg)
    if cfg.soil_model.has_particles:
        announce_training(cfg, max(run.checkpoints(), default=0) if run else 0)
    if cfg.dry_run:
        changes = ", ".join(f"{key}={value}" for key, value in departures(cfg).items()) or "nothing"
        say("The config is valid, and nothing was trained. --cfg job prints all of it.")
        say(f"Differs from the defaults: {changes}")
        return {"config": cfg.to_dict()}

    from hardpan.learning.distributed.leader import Team  # refusals above need no torch
    from hardpan.learning.loop import train_to_budget, trainer_for

    with contextlib.ExitStack() as held:
        # All that can be refused happens before a new folder is made.
        team = held.enter_context(Team(cfg, place).assembled())
        trainer, parent = trainer_for(cfg, run, team.ranks)
        run = run or create_run(cfg, command=command, sweep=sweep or options.sweep, swept=swept, parent=parent)
        say(f"Training {run.id} {_where(cfg, trainer.env.device, trainer.env.sim.threads)}.")
        tracker = held.enter_context(track(run, cfg, command=command, device=trainer.env.device))
        with team.disbanding(), stop.listening(), progress() as show:
            checkpoint = train_to_budget(trainer, run, tracker, stop, show)
        done = trainer.progress
        document = {
            "run_id": run.id,
            "run_dir": run.path,
            "checkpoint": checkpoint,
            "samples": done.samples,
            "episodes": done.episodes,
            "train_seconds": done.seconds,
            "results": [],
        }
        if trainer.budget_used >= 1:
            say(f"{done.samples:,} samples in {done.seconds:.0f} s. Saved {checkpoint}")
            document["results"] = _closing_benchmark(cfg, run, checkpoint, command)
            _suggest_next_commands(cfg, run, done.seconds)
            team.document = document
            return document
        tracker.end_as(*stop.fate())
    raise Stopped(f"Saved {checkpoint.name}. Continue with resume={run.id}", document)


def _where(cfg: Config, device: str, threads: int) -> str:
    means = f"cpu, {threads} thread{'s' * (threads > 1)}" if device == "cpu" else device
    if cfg.processes == 1:
        return f"on {means}, with {cfg.num_envs:,} envs"
    each = f"{means} each" if device == "cpu" else "a GPU each"
    return f"in {cfg.processes} processes on {each}, with {cfg.num_envs:,} envs in all"


def _closing_benchmark(cfg: Config, run: Run, checkpoint: Path, command: str) -> list[Path]:
    """`mode=benchmark` on the checkpoint. A failure is recorded, and does not fail the run, whose work is saved."""
    say("\nBenchmarking on episodes that training never saw.")
    cases: tuple[str, ...] = ()
    failure = None
    try:
        data = cfg.to_dict()
        kept = {key: get_key(data, key) for key in (*_KEPT_FOR_THE_BENCHMARK, "contract", "output_root", "ledger_dir")}
        usual = cfg.compose(["mode=benchmark", f"smoke={cfg.smoke}"])
        usual = usual.with_pins_of(cfg, ("contract", "output_root", "ledger_dir"), under=kept)
        suites = {name: cfg.compose([f"suite={name}"]).suite for name in _SCOOP_SUITES}
        own = cfg.for_machine(usual.machine).suite
        is_slow = cfg.soil_model.is_slow
        if cfg.pins("suite") or not cfg.task.is_scoop or own != suites["default"] or is_slow:
            suites = {own.name: own}
        cases = tuple(case for suite in suites.values() for case in suite.cases)
        scenarios = plan(usual, [checkpoint], suites=list(suites.values()))
        results = list(benchmark(usual, scenarios, batch_for(cfg, run.id), leaderboard=not cfg.smoke).results)
    except Exception as error:
        results = []
        if isinstance(error, ModeFailed):
            results, cases = error.document["results"], tuple(failed["case"] for failed in error.document["failures"])
        cause = without_secrets(first_line(error)).removeprefix("ModeFailed: ")
        again = without_secrets(_command_to_repeat(cfg, run, command))
        failure = BenchmarkFailure(cause=cause, command=again, cases=cases, iteration=max(run.checkpoints()))
        warn(f"The checkpoint is saved, but its benchmark failed ({failure.cause}). Repeat it with: {again}")
    run.edit(lambda _: {"benchmark_failure": failure})
    return results


def _command_to_repeat(cfg: Config, run: Run, command: str) -> str:
    """A run whose budget is spent resumes straight into its closing benchmark, with the same cases and contract."""
    if cfg.cluster.scheduler == "none":
        return cfg.next_command(f"resume={run.id}")
    # A job's config names the folders on the cluster, and its command those of whoever submitted it.
    places = [
        word
        for before, word in itertools.pairwise(shlex.split(command))
        if "--config-dir" in (before, word) or word.startswith(("output_root=", "ledger_dir=", "cluster."))
    ]
    return shlex.join(["python", "-m", "app", *places, f"resume={run.id}", f"cluster={cfg.choices['cluster']}"])


def _suggest_next_commands(cfg: Config, run: Run, seconds: float) -> None:
    minutes = [f"max_minutes={2 * max(cfg.max_minutes, round(seconds / 60, 2)):g}"] if cfg.max_minutes else []
    suite = ["suite=leaderboard"] if cfg.task.is_scoop else []
    suggestions = {
        "watch it dig": ["mode=play", f"policy={run.id}"],
        "test its precision" if suite else "benchmark it again": ["mode=benchmark", *suite, f"policy={run.id}"],
        "train on": [f"resume={run.id}", f"max_iterations={2 * cfg.max_iterations}", *minutes],
    }
    say("\nNext:")
    for purpose, words in suggestions.items():
        say(f"  {cfg.next_command(*words)}  # {purpose}")
