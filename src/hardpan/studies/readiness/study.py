"""`mode=readiness`: audit a policy's episodes, or rebuild an earlier audit's summaries."""

from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.config.names import PHYSICS_VERSION
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.folder import dated_name, slug
from hardpan.storage.documents import write_json
from hardpan.studies.readiness.files import DEBUG_FILE, SETUP, SETUP_FILE, SUMMARY_FILE, write_tables
from hardpan.studies.readiness.options import ReadinessOptions
from hardpan.studies.readiness.report import (
    episode_stem,
    readiness_tables,
    timing_lines,
    write_debug_log,
    write_summaries,
)
from hardpan.studies.readiness.summary import Summary


def run_readiness(cfg: Config, options: ReadinessOptions) -> dict[str, Any]:
    pictures: list[Path] = []
    if options.audit is not None:
        folder = (options.audit.parent if options.audit.is_file() else options.audit).absolute()
        summary, _ = write_summaries(folder, options.thresholds.model_dump())
    else:
        folder, summary, pictures = _audit(cfg, options, str(options.policy))

    for table in readiness_tables(summary):
        say(table)
    say("\n".join(["", *timing_lines(summary), f"Audit: {folder}"]))
    files = {"audit_dir": folder, "summary_file": folder / SUMMARY_FILE, "csv": folder / "steps.csv"}
    return files | {"pictures": pictures, "summary": summary}


def _audit(cfg: Config, options: ReadinessOptions, reference: str) -> tuple[Path, Summary, list[Path]]:
    from hardpan.evaluation.scenario import ENV_SECTIONS
    from hardpan.evaluation.setting import for_policy
    from hardpan.policies.loading import load_policy
    from hardpan.studies.readiness.audit import audit_readiness
    from hardpan.studies.readiness.report import draw_episode

    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    cfg = for_policy(cfg, policy, with_rewards=True)
    if not cfg.task.is_scoop:
        raise HardpanError(f"mode=readiness asks when to lift a scoop out, and the task {cfg.task.name} lifts none.")
    audit = audit_readiness(
        cfg,
        options,
        policy,
        on_progress=lambda done: say(f"Labelled {done} of {options.episodes} episodes of {policy.name}.", "dim"),
    )

    name = dated_name(slug(policy.name))
    folder, stored = cfg.output_root.absolute() / "readiness" / name, audit.config.to_dict()
    setup = {"policy": policy.describe(), "physics_version": PHYSICS_VERSION}
    setup |= {key: stored[key] for key in ("seed", "level", "oracles", *ENV_SECTIONS) if key != "contract"}
    write_json(folder / SETUP_FILE, SETUP, setup)
    write_tables(folder, audit.tables)
    write_debug_log(folder / DEBUG_FILE, audit.attempts)
    summary, episodes = write_summaries(folder, options.thresholds.model_dump())
    pictures = [
        path
        for number, trajectory in audit.shown.items()
        for path in draw_episode(episode_stem(folder, number), trajectory, audit.tables.steps, episodes[number])
    ]
    return folder, summary, pictures
