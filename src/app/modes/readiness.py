"""`mode=readiness`: audit a policy's episodes, or rebuild an earlier audit's summaries."""

from pathlib import Path
from typing import Any

from app.command import Command
from hardpan.analysis.readiness import Summary
from hardpan.config.modes.readiness import Options
from hardpan.config.names import PHYSICS_VERSION
from hardpan.errors import HardpanError
from hardpan.formats.documents import write_json
from hardpan.formats.readiness import DEBUG_FILE, SETUP, SETUP_FILE, SUMMARY_FILE, write_tables
from hardpan.report.readiness_tables import readiness_tables, timing_lines
from hardpan.report.tables import say
from hardpan.runs.folder import dated_name, slug
from hardpan.studies.readiness.folder import episode_stem, write_debug_log, write_summaries

_USED_BY_A_REBUILD = ("mode", "audit", "thresholds", "output_root", "ledger_dir", "json")


def run(command: Command, options: Options) -> dict[str, Any]:
    pictures: list[Path] = []
    if options.audit is not None:
        for key in (key for key in command.cfg.typed_keys if key.partition(".")[0] not in _USED_BY_A_REBUILD):
            raise HardpanError(f"{key}: audit= rebuilds summaries from saved tables, and takes only thresholds.")
        folder = (options.audit.parent if options.audit.is_file() else options.audit).absolute()
        summary, _ = write_summaries(folder, options.thresholds.model_dump())
    elif options.policy is not None:
        folder, summary, pictures = _audit(command, options, options.policy)
    else:
        raise HardpanError(f"mode=readiness needs policy=... or audit=DIR, as in: mode=readiness {options.example}")

    for table in readiness_tables(summary):
        table.print(command.console)
    say(command.console, "\n".join(["", *timing_lines(summary), f"Audit: {folder}"]))
    files = {"audit_dir": folder, "summary_file": folder / SUMMARY_FILE, "csv": folder / "steps.csv"}
    return files | {"pictures": pictures, "summary": summary}


def _audit(command: Command, options: Options, reference: str) -> tuple[Path, Summary, list[Path]]:
    from hardpan.evaluation.exam import ENV_SECTIONS, settle_task
    from hardpan.learning.policies import load_policy
    from hardpan.studies.readiness.audit import audit_readiness
    from hardpan.studies.readiness.pictures import draw_episode

    cfg, console = command.cfg, command.console
    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    audit = audit_readiness(
        settle_task(cfg, [policy]),
        options,
        policy,
        on_progress=lambda done: say(
            console, f"Labelled {done} of {options.episodes} episodes of {policy.name}.", "dim"
        ),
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
