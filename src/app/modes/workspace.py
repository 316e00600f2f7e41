"""`mode=workspace`: a whole trench or pit, scoop by scoop."""

import contextlib
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from app.command import Command
from hardpan.config import Config, stored_config
from hardpan.config.keys import leaves
from hardpan.config.modes.workspace import Options
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.exam import machine_warning, policy_settings, settle_task
from hardpan.formats.workspace import Attempt
from hardpan.report.tables import say
from hardpan.runs.locks import LockedError
from hardpan.studies.workspace.folder import (
    WORKSPACES_FOLDER,
    Workspace,
    holding,
    interrupted_workspaces,
    locate_workspace,
)
from hardpan.studies.workspace.site import lay_out_site, with_map_for
from hardpan.terrain.grid import Grid

if TYPE_CHECKING:
    from hardpan.learning.policy import Policy

_SITE_KEYS = ("workspace.target", "workspace.survey", "workspace.design")


def run(command: Command, options: Options) -> dict[str, Any]:
    if not (options.policy or options.resume):
        raise HardpanError(f"mode=workspace needs policy=..., as in: mode=workspace {options.example}")
    with contextlib.ExitStack() as held:
        workspace, cfg, policy = (_reopened if options.resume else _begun)(command, options, held)
        return _dig_and_report(command, workspace, cfg, policy)


def _begun(command: Command, options: Options, held: contextlib.ExitStack) -> tuple[Workspace, Config, "Policy"]:
    """A new workspace, or the one that this same command was killed in."""
    from hardpan.studies.workspace.legs import first_leg

    cfg, policy = _with_policy(command, command.cfg, str(options.policy))
    cfg = with_map_for(cfg, options.workspace.design)
    site = lay_out_site(cfg, options.workspace)
    leg = first_leg(cfg, options, policy, site)
    for folder in interrupted_workspaces(cfg.output_root, leg):
        with contextlib.suppress(LockedError):
            held.enter_context(holding(folder))
            return _carried_on(command, Workspace(folder), cfg, policy)
    name = Batch.new(cfg.output_root, cfg.label or policy.name).folder.name
    folder = cfg.output_root.absolute() / WORKSPACES_FOLDER / name
    held.enter_context(holding(folder))
    return Workspace.create(folder, site, leg), cfg, policy


def _reopened(command: Command, options: Options, held: contextlib.ExitStack) -> tuple[Workspace, Config, "Policy"]:
    folder = locate_workspace(str(options.resume), command.cfg.output_root)
    held.enter_context(holding(folder))
    workspace = Workspace(folder)
    stored, defaults = stored_config(workspace.leg.config, folder), command.compose(["mode=workspace"])
    before, usual, given = (
        dict(leaves({"workspace": c.to_dict()["workspace"]})) for c in (stored, defaults, command.cfg)
    )
    kept = {key: value for key, value in before.items() if given[key] == usual[key] and not command.cfg.typed(key)}
    cfg = command.applied_to(stored).updated(kept)
    cfg, policy = _with_policy(command, cfg, options.policy or workspace.leg.reference)
    cfg = cfg if command.cfg.typed("task.map") else cfg.updated({"task.map": stored.task.map})

    same_site = Grid.of(cfg.task.map, cfg.machine) == Grid.of(stored.task.map, stored.machine)
    if same_site and any(key.startswith(_SITE_KEYS) for key in before.keys() - kept.keys()):
        site, old = lay_out_site(cfg, cast(Options, cfg.options).workspace), workspace.site
        same_site = np.array_equal(site.ground, old.ground) and np.array_equal(site.target, old.target)
    if not same_site:
        raise HardpanError(
            f"{folder.name} keeps its design, survey and map. For others begin a new workspace, which may take this "
            f"one's ground: {shlex.quote(f'workspace.survey={folder}/final_surface.csv')}"
        )
    return _carried_on(command, workspace, cfg, policy)


def _carried_on(
    command: Command, workspace: Workspace, cfg: Config, policy: "Policy"
) -> tuple[Workspace, Config, "Policy"]:
    from hardpan.studies.workspace.legs import next_leg

    if leg := next_leg(workspace, cfg, cast(Options, cfg.options), policy):
        workspace.begin_leg(leg)
    say(command.console, f"Resuming after scoop {len(workspace.scoops)}.")
    return workspace, cfg, policy


def _with_policy(command: Command, cfg: Config, reference: str) -> tuple[Config, "Policy"]:
    """The policy, and the config with the task that it brings. All misfits are refused here."""
    from hardpan.learning.policies import load_policy
    from hardpan.runtime import resolve_device

    settings = cast(Options, cfg.options).workspace
    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so no trench would come of it.")
    for key in cfg.typed_keys if settings.target else ():
        if key.startswith("workspace.design.") and key != "workspace.design.width":
            raise HardpanError(f"{key} has no effect: the profile comes from workspace.target={settings.target}.")
    resolve_device(cfg.device)
    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    # No table of start states is made, so its size must not limit the map's.
    cfg = settle_task(cfg, [policy]).updated({"task.starts.count": 1})
    policy_settings(cfg, policy)
    if warning := machine_warning(cfg, policy):
        say(command.console, f"warning: {warning}", "yellow")
    return cfg, policy


def _dig_and_report(command: Command, workspace: Workspace, cfg: Config, policy: "Policy") -> dict[str, Any]:
    from hardpan.report.workspace_report import summarise_workspace, summary_table, write_workspace_report
    from hardpan.studies.workspace.job import dig_workspace

    settings, folder = cast(Options, cfg.options).workspace, workspace.folder
    say(command.console, f"{policy.name} digs in {folder}")
    ledger = workspace.write_ledger()
    stopped = dig_workspace(workspace, cfg, settings, policy, lambda attempt: say(command.console, _progress(attempt)))

    site, surface, scoops = workspace.site, workspace.surface(), workspace.scoops
    summary = summarise_workspace(site, surface, scoops, settings)
    table = summary_table(summary, settings)
    files: dict[str, Path] = write_workspace_report(folder, site, surface, scoops, table, stopped)
    workspace.mark_stopped(stopped)
    say(command.console, f"Stopped. {stopped}", "bold")
    table.print(command.console)
    say(command.console, f"\nReport: {files['report']}\nLedger: {ledger}")
    if not summary["accepted"]:
        again = shlex.join(["mode=workspace", f"resume={folder}"])
        say(
            command.console,
            f"To go back: python -m app {again} from_scoop=N policy=P problem=... change=... reason=...",
        )
    places = {"workspace": folder, "scoop_ledger": ledger, **files}
    return summary | {"attempts": len(workspace.attempts), "stopped": stopped} | places


def _progress(attempt: Attempt) -> str:
    return (
        f"scoop {attempt.scoop:3}  from {attempt.aim_reach_m:.1f} m at {attempt.aim_bearing_rad:+.2f} rad  "
        f"{attempt.outcome:22}  removed {attempt.removed_m3:.3f} m³, {attempt.remaining_after_m3:.3f} left"
    )
