"""One job dug by several policies over several seeds. A seed gives each the same soil, so differences are paired."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from hardpan.config import Config, differences, fingerprint
from hardpan.errors import HardpanError
from hardpan.evaluation.comparison import Difference
from hardpan.evaluation.metrics.statistics import mean, paired_rates
from hardpan.evaluation.metrics.summary import Metric
from hardpan.output import as_plain_data, say
from hardpan.policies.base import Policy
from hardpan.policies.loading import load_policy
from hardpan.runs.folder import dated_name, slug
from hardpan.storage.atomic import LockedError, write_text
from hardpan.storage.documents import Format, FormatError, read_json, write_json
from hardpan.storage.redaction import without_secrets
from hardpan.studies.workspace.diggers import WORLD, finish_policy_of, fit_to_dig, in_their_world
from hardpan.studies.workspace.folder import WORKSPACES_FOLDER, holding
from hardpan.studies.workspace.options import WorkspaceOptions
from hardpan.viewing import markdown
from hardpan.viewing.tables import Table

Job = dict[str, Any]  # what `mode=workspace` returns

JOB_COMPARISON = Format(kind="job_comparison", version=1)
_RESULT, _PAGE = "comparison.json", "comparison.md"
_ONE_WORLD = (*WORLD, "soil", "workspace")
# A job that gives up early is quick too, so time and counts of scoops are neither better nor worse.
_FIGURES = (
    Metric("accepted", "Accepted", "share", "outcomes", "higher", "rate"),
    Metric("met_share", "Within tolerance", "share", "precision", "higher"),
    Metric("rmse_m", "RMSE", "m", "precision", "lower"),
    Metric("remaining_m3", "Left", "m³", "precision", "lower"),
    Metric("overdig_m3", "Over-dig", "m³", "precision", "lower"),
    Metric("scoops", "Scoops", "ratio", "productivity"),
    Metric("failed_scoops", "Failed scoops", "ratio", "outcomes", "lower"),
    Metric("hours", "Hours", "", "productivity"),
    Metric("m3_per_hour", "Output", "m³/h", "productivity", "higher"),
    Metric("energy_j_per_m3", "Energy", "J/m³", "productivity", "lower"),
)


@dataclass(frozen=True)
class _Crew:
    """The policies of one job."""

    bulk: Policy
    finish: Policy | None

    @property
    def name(self) -> str:
        return without_secrets(" + ".join(policy.name for policy in (self.bulk, self.finish) if policy))

    def identity(self, key: str) -> list[Any]:
        return [policy and policy.describe()[key] for policy in (self.bulk, self.finish)]

    def config(self, cfg: Config, seed: int, label: str) -> Config:
        """A run that is still training is pinned to one checkpoint for all seeds."""
        bulk, finish = self.identity("reference")
        alone = dict.fromkeys(("policies", "finish_policies", "seeds"))
        return cfg.with_defaults(
            alone | {"policy": bulk, "workspace.finish_policy": finish, "seed": seed, "label": label}
        )


def compare_on_a_job(cfg: Config, options: WorkspaceOptions, dig: Callable[[Config, Any], Job]) -> dict[str, Any]:
    crews, seeds = _crews(cfg, options), list(range(cfg.seed, cfg.seed + options.seed_count))
    planned = [(seed, number, crew) for seed in seeds for number, crew in enumerate(crews, start=1)]
    recipe = _recipe(cfg, options, crews)
    with contextlib.ExitStack() as held:
        folder, jobs = _interrupted(cfg.output_root, recipe, held)
        for place, (seed, number, crew) in enumerate(planned):
            if place < len(jobs) and Path(jobs[place]["report"]).is_file():
                continue
            say(f"[{place + 1}/{len(planned)}] {crew.name}, seed {seed}", "bold")
            own = crew.config(cfg, seed, f"s{seed}_p{number}_{slug(cfg.label or crew.name)}")
            job = dig(own, own.options)
            if cfg.dry_run:
                return job
            jobs[place : place + 1] = [as_plain_data({"policy": crew.name, "seed": seed} | job)]
            if folder is None:
                folder = cfg.output_root.absolute() / WORKSPACES_FOLDER / dated_name(slug(cfg.label or "comparison"))
                held.enter_context(holding(folder))
            write_json(folder / _RESULT, JOB_COMPARISON, {"recipe": recipe, "jobs": jobs})
        assert folder is not None
        by_crew = [jobs[place :: len(crews)] for place in range(len(crews))]
        result = {"seeds": seeds, "policies": [_figures(own, by_crew[0]) for own in by_crew], "jobs": jobs}
        table = _table(by_crew)
        write_text(folder / _PAGE, "\n".join(_page(table, jobs)))
        write_json(folder / _RESULT, JOB_COMPARISON, {"recipe": recipe} | result)
    say(table)
    say(f"\nReport: {folder / _PAGE}")
    return result | {"report": folder / _PAGE, "file": folder / _RESULT}


def _crews(cfg: Config, options: WorkspaceOptions) -> list[_Crew]:
    crews = [
        _Crew(load_policy(bulk, cfg.output_root, cfg.ledger_dir), finish_policy_of(cfg, finish))
        for bulk, finish in options.crews
    ]
    first, *others = (fit_to_dig(in_their_world(cfg, crew.bulk, crew.finish), crew.bulk).to_dict() for crew in crews)
    for crew, other in zip(crews[1:], others, strict=True):
        if groups := [group for group in _ONE_WORLD if differences(first[group], other[group])]:
            # The design follows the machine, and needs no naming once that is named.
            names = " ".join(f"{group}=NAME" for group in groups if group != "workspace") or "task=NAME"
            raise HardpanError(
                f"{crews[0].name} and {crew.name} would not dig the same job: they differ in "
                f"{', '.join(groups)}. Name what to compare them on, with {names}."
            )
    return crews


def _recipe(cfg: Config, options: WorkspaceOptions, crews: Sequence[_Crew]) -> str:
    """Equal for commands that would dig the same jobs."""
    data, files = cfg.to_dict(), filter(None, (options.workspace.survey, options.workspace.target))
    shaping = {key: data[key] for key in (*_ONE_WORLD, "task", "sim", "seed", "label")}
    # A survey may be far too large to hash.
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file()]
    policies = [crew.identity(key) for crew in crews for key in ("reference", "sha256")]
    pinned = sorted(key for key in cfg.pinned if key.partition(".")[0] in (*_ONE_WORLD, "task"))
    return fingerprint(shaping, pinned, stamps, policies, options.seed_count)


def _interrupted(output_root: Path, recipe: str, held: contextlib.ExitStack) -> tuple[Path | None, list[Job]]:
    """The comparison that this same command was killed in, and its finished jobs."""
    for path in sorted((output_root.absolute() / WORKSPACES_FOLDER).glob(f"*/{_RESULT}"), reverse=True):
        with contextlib.suppress(FormatError, LockedError):
            stored = read_json(path, JOB_COMPARISON)
            if stored.get("recipe") == recipe and "policies" not in stored:
                held.enter_context(holding(path.parent))
                return path.parent, stored["jobs"]
    return None, []


def _spread(figure: Metric, jobs: Sequence[Job]) -> dict[str, float | None]:
    values = [float(job[figure.key]) for job in jobs if job[figure.key] is not None]
    return {
        "mean": float(np.mean(values)) if values else None,
        "std": float(np.std(values, ddof=1)) if len(values) > 1 else None,
        "min": min(values, default=None),
        "max": max(values, default=None),
    }


def _difference(figure: Metric, jobs: Sequence[Job], first: Sequence[Job]) -> Difference | None:
    """Over the seeds on which both were measured."""
    values = np.array([[job[figure.key] for job in own] for own in (first, jobs)], dtype=float)
    before, after = values[:, ~np.isnan(values).any(axis=0)]
    if jobs is first or not len(before):
        return None
    found = paired_rates(before, after) if figure.combine == "rate" else mean((after - before).tolist())
    return Difference.of(figure, found)


def _figures(jobs: Sequence[Job], first: Sequence[Job]) -> dict[str, Any]:
    changes = filter(None, (_difference(figure, jobs, first) for figure in _FIGURES))
    return {
        "name": jobs[0]["policy"],
        "jobs_accepted": sum(job["accepted"] for job in jobs),
        "figures": {figure.key: _spread(figure, jobs) for figure in _FIGURES},
        "differences": [change.to_dict() for change in changes],
    }


def _table(by_crew: Sequence[Sequence[Job]]) -> Table:
    rows, first = [], by_crew[0]
    for figure in _FIGURES:
        for jobs in by_crew:
            spread = _spread(figure, jobs)
            cells = [figure.show(spread["mean"]), figure.show(spread["std"], unit=False)]
            if figure.combine == "rate":
                cells = [f"{sum(job[figure.key] for job in jobs)} of {len(jobs)}", ""]
            if change := _difference(figure, jobs, first):
                interval = figure.show_interval(change.low, change.high, signed=True)
                cells += [figure.show(change.value, signed=True), interval, change.reading]
            rows.append([figure.label if jobs is first else "", jobs[0]["policy"], *cells, *[""] * (5 - len(cells))])
    header = ["Figure", "Policy", "Mean", "SD", "Difference", "95% interval", "Reading"]
    title = f"One job over the seeds {first[0]['seed']} to {first[-1]['seed']}"
    if len(by_crew) == 1:
        return Table(title, header[:4], [row[:4] for row in rows], labels=2)
    note = f"Differences are from {first[0]['policy']}, seed by seed. A job that stopped early counts as it stood."
    return Table(title, header, rows, note, labels=2)


def _page(table: Table, jobs: Sequence[Job]) -> Iterator[str]:
    yield from ("# Comparison", "", *table.as_markdown(2), "## Jobs", "")
    listed = jobs_table([(f"{job['policy']}, seed {job['seed']}", job) for job in jobs])
    rows = [
        [
            f"[{markdown.plain(name)}](../{quote(Path(job['workspace']).name)}/report.md)",
            *cells,
            markdown.plain(job["stopped"]),
        ]
        for (name, *cells), job in zip(listed.rows, jobs, strict=True)
    ]
    yield from (*markdown.table([*listed.header, "Stopped"], rows), "")


def jobs_table(jobs: Sequence[tuple[str, Job]]) -> Table:
    """A row for each job, under its name."""

    def cell(figure: Metric, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return str(value) if isinstance(value, int) else figure.show(value)

    rows = [[name, *(cell(figure, job[figure.key]) for figure in _FIGURES)] for name, job in jobs]
    return Table("Jobs", ["Job", *(figure.label for figure in _FIGURES)], rows)
