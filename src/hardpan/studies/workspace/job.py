"""`mode=workspace`: begin or reopen a workspace, dig it and report."""

import contextlib
import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import numpy as np

from hardpan.config import Config, differences, fingerprint
from hardpan.config.keys import leaves
from hardpan.config.root import without_added_keys
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.setting import for_policy
from hardpan.output import say
from hardpan.policies.base import Policy
from hardpan.policies.loading import load_policy
from hardpan.sim.terrain.maps import Grid
from hardpan.storage.atomic import LockedError
from hardpan.storage.redaction import on_every_text, without_secrets
from hardpan.studies.workspace.comparison import compare_on_a_job
from hardpan.studies.workspace.diggers import (
    WORLD,
    Diggers,
    diggers_for,
    finish_policy_of,
    fit_to_dig,
    in_their_world,
    in_world_of,
)
from hardpan.studies.workspace.digging import dig_workspace
from hardpan.studies.workspace.folder import (
    WORKSPACES_FOLDER,
    Workspace,
    holding,
    interrupted_workspaces,
    locate_workspace,
)
from hardpan.studies.workspace.layout import lay_out_site, with_map_for
from hardpan.studies.workspace.options import MAX_SCOOPS, WorkspaceOptions, why_idle
from hardpan.studies.workspace.records import Segment
from hardpan.studies.workspace.report import summarise_workspace, summary_table, write_workspace_report
from hardpan.studies.workspace.scoop_ledger import NOTES
from hardpan.studies.workspace.site import Site
from hardpan.studies.workspace.survey.as_built import write_as_built
from hardpan.studies.workspace.survey.preview import preview

_SITE_KEYS = ("workspace.target", "workspace.survey", "workspace.design", "workspace.line")
# What decides how a scoop goes.
_SHAPING = ("seed", "machine", "task", "sensors", "soil_model", "soil", "sim", "workspace")


def run_workspace(cfg: Config, options: WorkspaceOptions) -> dict[str, Any]:
    if options.is_comparison:
        return compare_on_a_job(cfg, options, run_workspace)
    if cfg.dry_run:
        return preview(*_site_of(cfg, options))
    with contextlib.ExitStack() as held:
        workspace, cfg, diggers = (_reopened if options.resume else _begun)(cfg, options, held)
        settings, folder = _options(cfg).workspace, workspace.folder
        say(f"{diggers.bulk.policy.name} digs in {folder}")
        ledger = workspace.write_ledger()
        held.callback(workspace.write_ledger)
        stopped = dig_workspace(workspace, settings, *diggers)
        summary = summarise_workspace(workspace, settings)
        table = summary_table(summary, settings)
        files = write_as_built(folder, workspace.site, workspace.surface(), workspace.scoops)
        files |= write_workspace_report(workspace, settings, summary, stopped)  # it links to those
        workspace.mark_stopped(stopped)
    say(f"Stopped. {stopped}", "bold")
    say(table)
    say(f"\nReport: {files['report']}\nLedger: {ledger}")
    if not summary["accepted"]:
        blanks = "from_scoop=N", "policy=P", *(f"{note}=..." for note in NOTES)
        say(f"To go back: {cfg.next_command('mode=workspace', f'resume={folder}', *blanks)}")
    places = {"workspace": folder, "scoop_ledger": ledger, **files}
    return summary | {"attempts": len(workspace.attempts), "stopped": stopped} | places


def _site_of(cfg: Config, options: WorkspaceOptions) -> tuple[Site, str]:
    """What the same command would dig, and with which machine. Without any policy, that is the config's."""
    if options.resume:
        with holding(folder := locate_workspace(options.resume, cfg.output_root)):
            workspace = Workspace(folder)
            return workspace.site, _going_on(cfg, options, workspace)[0].machine.name
    bulk, finish = options.crews[0]
    finisher = finish_policy_of(cfg, finish)
    policy = load_policy(bulk, cfg.output_root, cfg.ledger_dir) if options.policy or options.policies else None
    cfg = fit_to_dig(in_their_world(cfg, policy, finisher), policy) if policy else in_world_of(cfg, finisher)
    cfg, site = _laid_out(cfg)
    if policy:
        diggers_for(cfg, policy, finisher)
    return site, cfg.machine.name


def _laid_out(cfg: Config) -> tuple[Config, Site]:
    settings = _options(cfg).workspace  # its defaults have followed the policy's machine
    cfg = with_map_for(cfg, settings.design)
    site = lay_out_site(cfg, settings)
    # A comparison's keys may be meant for another of its jobs, so a job from one spot refuses none here.
    _refuse_idle_keys(cfg, moves=bool(site.frame) or None, finishes=None)
    return cfg, site


def _refuse_idle_keys(cfg: Config, *, moves: bool | None, finishes: bool | None) -> None:
    for key in cfg.typed_keys:
        if reason := why_idle(key, moves=moves, finishes=finishes):
            raise HardpanError(reason)


def _begun(cfg: Config, options: WorkspaceOptions, held: contextlib.ExitStack) -> tuple[Workspace, Config, Diggers]:
    """A new workspace, or the one that this same command was killed in."""
    policy = load_policy(str(options.policy), cfg.output_root, cfg.ledger_dir)
    finisher = finish_policy_of(cfg, options.workspace.finish_policy)
    cfg, site = _laid_out(fit_to_dig(in_their_world(cfg, policy, finisher), policy))
    if site.frame and not cfg.pins("workspace.max_scoops"):
        cfg = cfg.with_defaults({"workspace.max_scoops": _ample_scoops(cfg, site)})
    diggers = diggers_for(cfg, policy, finisher)
    segment = _segment(cfg, diggers, site)
    for folder in interrupted_workspaces(cfg.output_root, segment):
        with contextlib.suppress(LockedError):
            held.enter_context(holding(folder))
            return _carried_on(Workspace(folder), cfg, diggers), cfg, diggers
    name = Batch.new(cfg.output_root, cfg.label or policy.name).folder.name
    folder = cfg.output_root.absolute() / WORKSPACES_FOLDER / name
    held.enter_context(holding(folder))
    return Workspace.create(folder, site, segment), cfg, diggers


def _reopened(
    given: Config, options: WorkspaceOptions, held: contextlib.ExitStack
) -> tuple[Workspace, Config, Diggers]:
    folder = locate_workspace(str(options.resume), given.output_root)
    held.enter_context(holding(folder))
    workspace = Workspace(folder)
    cfg, diggers = _going_on(given, options, workspace)
    return _carried_on(workspace, cfg, diggers), cfg, diggers


def _going_on(given: Config, options: WorkspaceOptions, workspace: Workspace) -> tuple[Config, Diggers]:
    """The workspace keeps its machine and its task, but a policy that drives other joints brings its own task."""
    folder = workspace.folder
    stored, reference = workspace.config(), options.policy or workspace.segment.reference
    before = dict(leaves({"workspace": stored.to_dict()["workspace"]}))
    kept = {key: value for key, value in before.items() if not given.pins(key)}
    cfg = given.laid_over(stored).with_defaults(kept)

    policy = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    task = {} if policy.config and policy.config.task.turn != cfg.task.turn else {"task": cfg.task}
    world = {group: getattr(cfg, group) for group in WORLD}
    settled = for_policy(cfg.updated(world | task), policy)
    layout = {} if given.pins("task.map") else {"task.map": stored.task.map}
    cfg = fit_to_dig(cfg.with_defaults({"task": settled.task, **task, **layout}), policy)

    same_site = Grid.of(cfg.task.map, cfg.machine) == Grid.of(stored.task.map, stored.machine)
    if same_site and any(key.startswith(_SITE_KEYS) for key in before.keys() - kept.keys()):
        site, old = lay_out_site(cfg, _options(cfg).workspace), workspace.site
        same_site = site.frame == old.frame and np.array_equal([site.ground, site.target], [old.ground, old.target])
    if not same_site:
        anew = cfg.next_command("mode=workspace", f"policy={reference}", *_on_its_ground(cfg, workspace))
        raise HardpanError(f"{folder.name} keeps its design, survey and map. Begin another on its ground: {anew}")
    diggers = diggers_for(cfg, policy, finish_policy_of(cfg, _options(cfg).workspace.finish_policy))
    _refuse_idle_keys(given, moves=bool(workspace.site.frame or diggers.finisher), finishes=bool(diggers.finisher))
    return cfg, diggers


def _on_its_ground(cfg: Config, workspace: Workspace) -> list[str]:
    """The keys of a new job that digs what `cfg` asks for, where this one left off."""
    settings, frame = _options(cfg).workspace, workspace.site.frame
    keys: dict[str, object] = {
        "finish_policy": settings.finish_policy,
        "survey": workspace.folder / ("as_built.tif" if frame and frame.origin else "final_surface.csv"),
        "target": settings.target,
        "line": settings.line and json.dumps(settings.line, separators=(",", ":")),
    }
    keys |= {f"design.{key}": value for key, value in settings.design if cfg.pins(f"workspace.design.{key}")}
    keys["design.length"] = settings.design.length
    return [f"workspace.{key}={value}" for key, value in keys.items() if value]


def _ample_scoops(cfg: Config, site: Site) -> int:
    """Enough for hard ground, where a bucket comes up a tenth full."""
    bucketfuls = site.cell_area * float((site.ground - site.target).sum()) / cfg.machine.bucket.capacity
    area = site.cell_area * int((site.target < site.ground).sum()) / cfg.machine.bucket.width / cfg.machine.size
    return min(_options(cfg).workspace.max_scoops + round(10 * bucketfuls + 5 * area), MAX_SCOOPS)


def _carried_on(workspace: Workspace, cfg: Config, diggers: Diggers) -> Workspace:
    """A new segment begins, unless the command only goes on with the present one."""
    present, segment = workspace.segment, _segment(cfg, diggers, workspace.site)
    changes = differences(_shaping(workspace.config().to_dict()), _shaping(segment.config))
    changed = [f"policy={segment.policy}"] if segment.policy != present.policy else []
    changed += [f"{key}={new}" for key, (_, new) in changes.items()]
    head, from_scoop = workspace.attempt_of(len(workspace.scoops)), _options(cfg).from_scoop
    start = head if from_scoop is None else workspace.attempt_of(from_scoop)

    new_notes = any(getattr(segment, name) not in (None, getattr(present, name)) for name in NOTES)
    # A command that went back and was then killed is simply typed again.
    repeated = workspace.journal.stopped is None and start == present.from_attempt
    if segment.recipe != present.recipe or changed or new_notes or (start != head and not repeated):
        workspace.begin_segment(segment.model_copy(update={"from_attempt": start, "changed": changed}))
    say(f"Resuming after scoop {len(workspace.scoops)}.")
    return workspace


def _segment(cfg: Config, diggers: Diggers, site: Site) -> Segment:
    """As if it were the first."""
    policy, finisher = diggers.bulk.policy, diggers.finisher
    # The site enters by its maps, and a greater limit on scoops only carries the same work further.
    shaping, config = _shaping(without_added_keys(cfg)), cfg.to_dict()
    shaping["workspace"] = {name: shaping["workspace"][name] for name in ("tolerance", "planner")}
    if finisher:
        shaping["finish"] = _identity(finisher.policy), config["workspace"]["margin"]
        config["workspace"]["finish_policy"] = _reference(finisher.policy)
    maps = hashlib.sha256(site.ground.tobytes() + site.target.tobytes()).hexdigest()
    texts = {"policy": policy.name, "finish_policy": finisher and finisher.policy.name, "config": config}
    return Segment(
        began=datetime.now(UTC).isoformat(timespec="seconds"),
        from_attempt=0,
        reference=_reference(policy),
        recipe=fingerprint(_identity(policy), maps, shaping),
        changed=[],
        finish_outcomes=dict(finisher.cfg.task.outcome_kinds) if finisher else {},
        **on_every_text(texts | cfg.options.model_dump(include=set(NOTES)), without_secrets),
    )


def _reference(policy: Policy) -> str:
    """Loads it again, from any folder."""
    reference: str = policy.describe()["reference"]
    return str(Path(reference).absolute()) if Path(reference).is_file() else reference


def _identity(policy: Policy) -> str:
    described = policy.describe()
    return str(described["sha256"] or described["reference"])


def _shaping(config: dict[str, Any]) -> dict[str, Any]:
    return {name: config[name] for name in _SHAPING if name in config}


def _options(cfg: Config) -> WorkspaceOptions:
    return cast(WorkspaceOptions, cfg.options)
