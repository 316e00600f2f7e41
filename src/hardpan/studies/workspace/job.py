"""`mode=workspace`: begin or reopen a workspace, dig it and report."""

import contextlib
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hardpan.config import Config, stored_config
from hardpan.config.keys import leaves
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.setting import for_policy, policy_settings
from hardpan.output import say
from hardpan.sim.terrain.maps import Grid
from hardpan.storage.atomic import LockedError
from hardpan.studies.workspace.folder import (
    WORKSPACES_FOLDER,
    Workspace,
    holding,
    interrupted_workspaces,
    locate_workspace,
)
from hardpan.studies.workspace.options import WorkspaceOptions
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import lay_out_site, with_map_for

if TYPE_CHECKING:
    from hardpan.policies.base import Policy


_SITE_KEYS = ("workspace.target", "workspace.survey", "workspace.design")


def run_workspace(cfg: Config, options: WorkspaceOptions) -> dict[str, Any]:
    with contextlib.ExitStack() as held:
        workspace, cfg, policy = (_reopened if options.resume else _begun)(cfg, options, held)
        return _dig_and_report(workspace, cfg, policy)


def _begun(cfg: Config, options: WorkspaceOptions, held: contextlib.ExitStack) -> tuple[Workspace, Config, "Policy"]:
    """A new workspace, or the one that this same command was killed in."""
    from hardpan.studies.workspace.legs import first_leg

    cfg, policy = _with_policy(cfg, str(options.policy))
    cfg = with_map_for(cfg, options.workspace.design)
    site = lay_out_site(cfg, options.workspace)
    leg = first_leg(cfg, options, policy, site)
    for folder in interrupted_workspaces(cfg.output_root, leg):
        with contextlib.suppress(LockedError):
            held.enter_context(holding(folder))
            return _carried_on(Workspace(folder), cfg, policy)
    name = Batch.new(cfg.output_root, cfg.label or policy.name).folder.name
    folder = cfg.output_root.absolute() / WORKSPACES_FOLDER / name
    held.enter_context(holding(folder))
    return Workspace.create(folder, site, leg), cfg, policy


def _reopened(
    given: Config, options: WorkspaceOptions, held: contextlib.ExitStack
) -> tuple[Workspace, Config, "Policy"]:
    folder = locate_workspace(str(options.resume), given.output_root)
    held.enter_context(holding(folder))
    workspace = Workspace(folder)
    stored = stored_config(workspace.leg.config, folder)
    before = dict(leaves({"workspace": stored.to_dict()["workspace"]}))
    kept = {key: value for key, value in before.items() if not given.pins(key)}
    cfg = given.laid_over(stored).with_defaults(kept)
    cfg, policy = _with_policy(cfg, options.policy or workspace.leg.reference, begun=True)
    cfg = cfg if given.pins("task.map") else cfg.with_defaults({"task.map": stored.task.map})
    same_site = Grid.of(cfg.task.map, cfg.machine) == Grid.of(stored.task.map, stored.machine)
    if same_site and any(key.startswith(_SITE_KEYS) for key in before.keys() - kept.keys()):
        site, old = lay_out_site(cfg, cast(WorkspaceOptions, cfg.options).workspace), workspace.site
        same_site = np.array_equal(site.ground, old.ground) and np.array_equal(site.target, old.target)
    if not same_site:
        raise HardpanError(
            f"{folder.name} keeps its design, survey and map. For others begin a new workspace, which may take this "
            f"one's ground: {shlex.quote(f'workspace.survey={folder}/final_surface.csv')}"
        )
    return _carried_on(workspace, cfg, policy)


def _carried_on(workspace: Workspace, cfg: Config, policy: "Policy") -> tuple[Workspace, Config, "Policy"]:
    from hardpan.studies.workspace.legs import next_leg

    if leg := next_leg(workspace, cfg, cast(WorkspaceOptions, cfg.options), policy):
        workspace.begin_leg(leg)
    say(f"Resuming after scoop {len(workspace.scoops)}.")
    return workspace, cfg, policy


def _with_policy(cfg: Config, reference: str, *, begun: bool = False) -> tuple[Config, "Policy"]:
    """The policy, and the config with what it was made for, unless the work has `begun` on a task that it fits.

    All misfits are refused here.
    """
    from hardpan.policies.loading import load_policy
    from hardpan.sim.runtime import resolve_device

    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so no trench would come of it.")
    resolve_device(cfg)
    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    if not begun:
        cfg = for_policy(cfg, policy)
    elif policy.config and policy.config.task.turn != cfg.task.turn:
        cfg = for_policy(cfg.updated({"machine": cfg.machine}), policy)
    if not cfg.task.is_scoop:
        raise HardpanError(f"A workspace is dug in scoops, and the task {cfg.task.name} ends in none.")
    policy_settings(cfg, policy)
    # No table of start states is made, so its size must not limit the map's.
    cfg = cfg.with_defaults({"task.starts.count": 1})
    return cfg, policy


def _dig_and_report(workspace: Workspace, cfg: Config, policy: "Policy") -> dict[str, Any]:
    from hardpan.studies.workspace.digging import dig_workspace
    from hardpan.studies.workspace.report import summarise_workspace, summary_table, write_workspace_report

    settings, folder = cast(WorkspaceOptions, cfg.options).workspace, workspace.folder
    say(f"{policy.name} digs in {folder}")
    ledger = workspace.write_ledger()
    stopped = dig_workspace(workspace, cfg, settings, policy, lambda attempt: say(_progress(attempt)))

    site, surface, scoops = workspace.site, workspace.surface(), workspace.scoops
    summary = summarise_workspace(site, surface, scoops, settings)
    table = summary_table(summary, settings)
    files: dict[str, Path] = write_workspace_report(folder, site, surface, scoops, table, stopped)
    workspace.mark_stopped(stopped)
    say(f"Stopped. {stopped}", "bold")
    say(table)
    say(f"\nReport: {files['report']}\nLedger: {ledger}")
    if not summary["accepted"]:
        again = cfg.next_command("mode=workspace", f"resume={folder}")
        say(f"To go back: {again} from_scoop=N policy=P problem=... change=... reason=...")
    places = {"workspace": folder, "scoop_ledger": ledger, **files}
    return summary | {"attempts": len(workspace.attempts), "stopped": stopped} | places


def _progress(attempt: Attempt) -> str:
    return (
        f"scoop {attempt.scoop:3}  from {attempt.aim_reach_m:.1f} m at {attempt.aim_bearing_rad:+.2f} rad  "
        f"{attempt.outcome:22}  removed {attempt.removed_m3:.3f} m³, {attempt.remaining_after_m3:.3f} left"
    )
