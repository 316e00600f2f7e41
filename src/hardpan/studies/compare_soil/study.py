"""`mode=compare_soil`. Each episode is saved as it ends, and all figures and pictures come from those files."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardpan.config import Config, fingerprint
from hardpan.config.particles import announce_cost, seconds_for_episodes
from hardpan.config.schema.benchmark import STEPS_PER_EPISODE, SuiteConfig
from hardpan.errors import HardpanError, ModeFailed, Stopped, in_words
from hardpan.evaluation.options import MOST_SIDE_BY_SIDE
from hardpan.evaluation.progress import tracking
from hardpan.evaluation.results import RESULT_PREFIX, policy_identity, write_result
from hardpan.evaluation.rollout import env_of, records_of, result_of, roll_out, side_effects_undone
from hardpan.evaluation.scenario import Scenario, build_scenario
from hardpan.evaluation.setting import for_policy, name_of
from hardpan.output import say, warn
from hardpan.policies.loading import Policy, load_policy
from hardpan.runs.folder import dated_name, slug
from hardpan.storage.atomic import WriteError
from hardpan.storage.documents import Format, FormatError, write_json
from hardpan.studies.compare_soil import pictures
from hardpan.studies.compare_soil.comparison import Played, SoilComparison
from hardpan.studies.compare_soil.options import CompareSoilOptions
from hardpan.studies.compare_soil.report import summary_tables, write_report
from hardpan.studies.compare_soil.stroke import without_frames
from hardpan.task.env import ExcavationEnv
from hardpan.viewing.trajectory import Trajectory, read_trajectory, write_trajectory

COMPARISON = Format(kind="soil_comparison", version=1)
_CASE, _FIGURES, _REPORT = "single", "comparison.json", "report.md"


class _Model:
    """One soil model's part of a batch."""

    def __init__(self, name: str, scenario: Scenario, batch: Path) -> None:
        self.name, self.scenario, self.batch = name, scenario, batch
        # Episodes of another policy or setting lie in another folder, so they are neither reused nor overwritten.
        header = self.scenario.header()
        identity = policy_identity(header["policy"]), header["contract"], header["case"], header["config"]["sim"]
        self.folder = self.batch / f"{slug(self.name)}-{fingerprint(identity)[:8]}"
        self.result_path = self.folder / f"{RESULT_PREFIX}{_CASE}.json"
        self.finished: dict[int, Trajectory] = {}
        for number in self.missing:
            with suppress(FormatError):
                self.finished[number] = without_frames(read_trajectory(self.path(number)))

    @property
    def missing(self) -> list[int]:
        return [number for number in range(self.scenario.config.num_envs) if number not in self.finished]

    def path(self, number: int) -> Path:
        return self.folder / f"episode_{number:03}.npz"

    def play(self, env: ExcavationEnv, numbers: Sequence[int]) -> None:
        scenario = self.scenario
        label = {"policy": scenario.name, "soil_model": self.name, "out_of_distribution": scenario.out_of_distribution}
        for number, played in roll_out(env, scenario.policy, 0, envs=numbers, heights=True, label=label).items():
            write_trajectory(self.path(number), played)
            self.finished[number] = without_frames(played)

    def summed_up(self) -> Played:
        """Only all episodes together are the contract's result, and get a file."""
        records = records_of(self.scenario, [self.finished[number] for number in sorted(self.finished)])
        result = result_of(self.scenario, records)
        if not self.missing:
            write_result(self.result_path, result)
        return Played(result, self.finished)


def run_compare_soil(cfg: Config, options: CompareSoilOptions) -> dict[str, Any]:
    policy = load_policy(str(options.policy), cfg.output_root, cfg.ledger_dir)
    batch = (options.batch or cfg.output_root / "soil_comparisons" / dated_name(slug(policy.name))).absolute()
    if (batch / _REPORT).exists() and not (batch / _FIGURES).exists():
        raise HardpanError(f"batch: {batch} holds a {_REPORT} of something else, which would be lost. Name another.")
    models = [_Model(name, scenario, batch) for name, scenario in _scenarios(cfg, options, policy).items()]
    again = f"To play only what is missing, add {shlex.quote(f'batch={batch}')}"
    document: dict[str, Any] = {"batch_dir": batch, "policy": policy.describe(), "failures": []}
    with side_effects_undone():
        # A model that cannot run is refused before another has cost anything.
        envs = [(model, env_of(model.scenario)) for model in models if model.missing]
        for model, env in envs:
            if (own := env.cfg).soil_model.has_particles:
                announce_cost("these episodes", seconds_for_episodes(own, len(model.missing)))
        say(f"Batch: {batch}\nIf this is cut short, repeat it with that folder as batch=DIR.", "dim")
        try:
            for model, env in envs:
                lengths = [played.steps for other in models for played in other.finished.values()]
                document["failures"] += _play(model, env, lengths)
        except KeyboardInterrupt:
            raise Stopped(f"Interrupted. Finished episodes are saved. {again}", document) from None

    played = {model.name: model.summed_up() for model in models if model.finished}
    if len(played) > 1 and (comparison := SoilComparison(played)).numbers:
        document |= _report(cfg, options, comparison, [model for model in models if model.finished], document)
    if failures := document["failures"]:
        count, first = sum(len(failure["episodes"]) for failure in failures), failures[0]
        raise ModeFailed(f"{count} episodes could not be played; {first['model']}: {first['error']}\n{again}", document)
    return document


def _scenarios(given: Config, options: CompareSoilOptions, policy: Policy) -> dict[str, Scenario]:
    """They differ in the soil model alone, which an episode's random numbers do not depend on."""
    cfg = for_policy(given, policy)
    case = next(iter(cfg.suite.cases.values()))
    cfg = cfg.with_pins_of(cfg, ("soil", "terrain"), {"soil": cfg.preset("soil", "soft"), "terrain": case.terrain})
    suite = SuiteConfig(name=_CASE, cases={_CASE: case.model_copy(update={"soil": cfg.soil, "terrain": cfg.terrain})})
    size = {"contract.num_envs": options.episodes, "contract.steps": STEPS_PER_EPISODE, "contract.robustness": False}
    cfg = cfg.updated({"suite": suite, **size} | ({"contract.seed": cfg.seed} if cfg.pins("seed") else {}))

    chosen = {name_of(one, "soil_model"): one.soil_model for one in (policy.config, cfg) if one}
    names = options.models or [*dict.fromkeys([*chosen, "particles"])]
    names = names if len(names) > 1 else ["field", *names]
    models = {name: chosen.get(name) or cfg.preset("soil_model", name) for name in names}
    return {name: build_scenario(cfg.updated({"soil_model": one}), _CASE, policy) for name, one in models.items()}


def _play(model: _Model, env: ExcavationEnv, lengths: Sequence[int]) -> list[dict[str, Any]]:
    """Returns the failures. Particles take minutes, so they play only as many episodes at once as there are threads."""
    missing, failures = model.missing, []
    at_once = env.sim.threads if env.sim.has_particles else len(missing)
    say(f"Playing {len(missing)} episode{'s' * (len(missing) > 1)} in {model.name}.")
    with tracking(len(missing), lengths):
        for first in range(0, len(missing), at_once):
            numbers = missing[first : first + at_once]
            try:
                model.play(env, numbers)
            except WriteError:
                raise
            except Exception as error:
                problem = in_words(error)
                failures.append({"model": model.name, "episodes": numbers, "error": problem})
                warn(f"{model.name} failed in the episodes {numbers}. {problem}")
    return failures


def _report(
    cfg: Config, options: CompareSoilOptions, comparison: SoilComparison, models: list[_Model], known: Mapping[str, Any]
) -> dict[str, Any]:
    scenario, batch, numbers = models[0].scenario, models[0].batch, comparison.numbers
    own, starts = scenario.config, models[0].finished
    shown = options.show if options.show in numbers else min(numbers, key=lambda n: starts[n].label.partial_state)
    remarks = [
        f"{len(numbers)} episode{'s' * (len(numbers) > 1)} of {own.task.name} on {own.machine.name}, with "
        f"sensors={own.sensors.name}, soil={own.soil.name}, terrain={own.terrain.name} and seed {own.seed}"
        f"{', out of distribution' if scenario.out_of_distribution else ''}. They begin alike in every model."
    ]
    remarks += [f"Left out: {one['model']} failed in {one['episodes']}. {one['error']}" for one in known["failures"]]
    paths = [model.path(shown) for model in models]
    drawn = {
        f"Episode {shown}, side by side": (picture := batch / f"side_by_side_{shown:03}.png"),
        "Forces": (forces := batch / "forces.png"),
        "Along the stroke": (strokes := batch / "strokes.png"),
    }
    pictures.draw_side_by_side(picture, [read_trajectory(path) for path in paths])
    pictures.plot_forces(forces, comparison)
    pictures.plot_strokes(strokes, comparison)

    figures = comparison.to_dict() | {"out_of_distribution": scenario.out_of_distribution, "shown": shown}
    write_json(file := batch / _FIGURES, COMPARISON, {key: known[key] for key in ("policy", "failures")} | figures)
    write_report(report := batch / _REPORT, comparison, scenario.name, remarks, drawn)
    say("\n".join(["", *remarks]))
    for table in summary_tables(comparison):
        say(table)
    listed = ",".join(f'"{path}"' for path in paths[:MOST_SIDE_BY_SIDE])
    say(f"\nReport: {report}\nPicture: {picture}")
    say(f"To watch it: {cfg.next_command('mode=play', f'trajectory=[{listed}]')}")
    results = {model.name: model.result_path for model in models if not model.missing}
    return figures | {"file": file, "report": report, "picture": picture, "trajectories": paths, "results": results}
