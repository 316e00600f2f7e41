"""Digging scoop by scoop, until the design is met or nothing more comes of it."""

from itertools import takewhile

from hardpan.output import say
from hardpan.studies.workspace.cycle import Cycle
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.maps import map_file
from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.planning.moving import MovingPlanner
from hardpan.studies.workspace.planning.one_spot import OneSpotPlanner
from hardpan.studies.workspace.planning.plan import ScoopPlanner
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.scoop import Digger, Scoop
from hardpan.studies.workspace.site import measure_earthwork


def dig_workspace(workspace: Workspace, settings: WorkspaceConfig, bulk: Digger, finisher: Digger | None) -> str:
    """Go on from the workspace's present map, and return why the digging stopped."""
    site, surface, firm, scoops = workspace.site, workspace.surface(), workspace.firm(), workspace.scoops
    moves = bool(site.frame or finisher)
    planner: ScoopPlanner = (
        MovingPlanner(bulk.cfg, settings, site, finisher.cfg.task if finisher else None)
        if moves
        else OneSpotPlanner(bulk.cfg, settings, site)
    )
    cycle = Cycle(bulk.cfg, site, settings.travel_speed)
    # What another policy or config failed at is worth another try.
    recipes = [segment.recipe for segment in workspace.journal.segments]
    tried = list(takewhile(lambda attempt: recipes[attempt.segment - 1] == recipes[-1], reversed(scoops)))[::-1]
    work = measure_earthwork(site, surface, settings.tolerance)

    def next_scoop() -> tuple[Scoop, Digger] | str:
        for planned in planner.options(surface, tried):
            if len(scoops) >= settings.max_scoops:
                return f"It reached workspace.max_scoops={settings.max_scoops}."
            digger = finisher if finisher and planned.finishing else bulk
            if scoop := digger.dig(planned, surface, firm, len(scoops) + 1):
                return scoop, digger
        is_met = work.is_accepted(settings.tolerance, settings.accepted_share)
        return "The design is met." if is_met else planner.why_stopped(work, surface, tried)

    while not isinstance(dug := next_scoop(), str):
        scoop, digger = dug
        window, previous, number = scoop.planned.window, scoops[-1] if scoops else None, len(workspace.attempts) + 1
        scoop.patch.lay_on(surface, firm)
        before, work = work, measure_earthwork(site, surface, settings.tolerance)
        spoil_x, spoil_y = cycle.dump_place(window)
        attempt = Attempt(
            attempt=number,
            scoop=len(scoops) + 1,
            from_attempt=previous.attempt if previous else 0,
            segment=len(recipes),
            policy=str(workspace.segment.finish_policy) if digger is finisher else workspace.segment.policy,
            aim_reach_m=scoop.aim.reach,
            aim_bearing_rad=scoop.aim.bearing,
            outcome=scoop.outcome,
            seconds=scoop.seconds,
            expected_useful_m3=scoop.aim.expected_m3,
            bucket_m3=scoop.bucket_m3,
            spilled_m3=scoop.spilled_m3,
            removed_m3=work.removed_m3 - before.removed_m3,
            overdug_m3=work.overdig_m3 - before.overdig_m3,
            remaining_before_m3=before.remaining_m3,
            remaining_after_m3=work.remaining_m3,
            met_share=work.met_share,
            rmse_m=work.rmse_m,
            max_error_m=work.max_error_m,
            map_file=map_file(number),
            stand_x_m=window.x,
            stand_y_m=window.y,
            stand_height_m=window.height,
            finishing=digger is finisher,
            # From one spot, `dump_seconds` is all of the time between two scoops.
            drive_seconds=cycle.drive_seconds(window, previous) if moves else 0.0,
            swing_seconds=cycle.swing_seconds(window) if moves else 0.0,
            energy_j=scoop.energy_j,
            spoil_m3=scoop.spoil_m3,
            spoil_x_m=spoil_x,
            spoil_y_m=spoil_y,
        )
        workspace.add(attempt, scoop.patch)
        scoops.append(attempt)
        tried.append(attempt)
        place = f"from {scoop.aim.reach:.1f} m at {scoop.aim.bearing:+.2f} rad"
        if site.frame:
            place = f"from {site.frame.station(window.x + scoop.aim.reach):5.1f} m"
        if finisher:
            place += ", finishing" if attempt.finishing else ", in bulk  "
        say(
            f"scoop {attempt.scoop:3}  {place}  {scoop.outcome:22}  "
            f"removed {attempt.removed_m3:.3f} m³, {work.remaining_m3:.3f} left"
        )
    return dug
