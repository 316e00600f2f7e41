"""Digging until the design is met or nothing more comes of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile

from hardpan.analysis.earthwork import Earthwork, measure_earthwork
from hardpan.config import Config
from hardpan.config.modes.workspace import WorkspaceConfig
from hardpan.formats.workspace import Attempt, map_file
from hardpan.learning.policy import Policy
from hardpan.studies.workspace.digger import Digger
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.planner import rank_aims


def dig_workspace(
    workspace: Workspace, cfg: Config, settings: WorkspaceConfig, policy: Policy, on_attempt: Callable[[Attempt], None]
) -> str:
    """Go on from the workspace's present map, and return why the digging stopped."""
    site, surface, digger = workspace.site, workspace.surface(), Digger(cfg, policy, workspace.site)
    before = measure_earthwork(site, surface, settings.tolerance)
    recipes = [leg.recipe for leg in workspace.journal.legs]
    while True:
        scoops = workspace.scoops
        # What another policy or config failed at is worth another try.
        tried = list(takewhile(lambda attempt: recipes[attempt.leg - 1] == recipes[-1], reversed(scoops)))
        if reason := _reason_to_stop(before, settings, len(scoops), tried):
            return reason
        if not (aims := rank_aims(cfg, settings, site, surface, tried)):
            return _why_no_aim(before, float((surface - site.target).max()), settings.tolerance)
        if (scoop := digger.dig(surface, aims, len(scoops) + 1)) is None:
            return "No progress is possible: the arm reaches none of the starts that have soil ahead of them."

        after, number = measure_earthwork(site, scoop.surface, settings.tolerance), len(workspace.attempts) + 1
        attempt = Attempt(
            attempt=number,
            scoop=len(scoops) + 1,
            from_attempt=workspace.attempt_of(len(scoops)),
            leg=len(workspace.journal.legs),
            policy=workspace.leg.policy,
            aim_reach_m=scoop.aim.reach,
            aim_bearing_rad=scoop.aim.bearing,
            outcome=scoop.outcome,
            seconds=scoop.seconds,
            expected_useful_m3=scoop.aim.expected_m3,
            bucket_m3=scoop.bucket_m3,
            spilled_m3=scoop.spilled_m3,
            removed_m3=after.removed_m3 - before.removed_m3,
            overdug_m3=after.overdig_m3 - before.overdig_m3,
            remaining_before_m3=before.remaining_m3,
            remaining_after_m3=after.remaining_m3,
            met_share=after.met_share,
            rmse_m=after.rmse_m,
            max_error_m=after.max_error_m,
            map_file=map_file(number),
        )
        workspace.add(attempt, scoop.surface)
        on_attempt(attempt)
        surface, before = scoop.surface, after


def _why_no_aim(work: Earthwork, highest_left: float, tolerance: float) -> str:
    if highest_left > tolerance:
        return "No progress is possible: no start within workspace.planner.reach has soil above the tolerance ahead."
    return (
        f"Nothing is left to dig, but {1 - work.met_share:.1%} of the area was dug too deep: up to "
        f"{work.max_overdig_m:.3f} m below the design, where the tolerance is {tolerance:g} m."
    )


def _reason_to_stop(
    work: Earthwork, settings: WorkspaceConfig, scoops: int, newest_first: Sequence[Attempt]
) -> str | None:
    planner = settings.planner
    if work.is_accepted(settings.tolerance, settings.accepted_share):
        return "The design is met."
    latest = newest_first[: planner.patience]
    if len(latest) == planner.patience and all(attempt.useful_m3 < planner.min_progress_m3 for attempt in latest):
        outcomes = Counter(attempt.outcome for attempt in latest).most_common()
        return (
            f"No progress: each of the last {len(latest)} scoops took under {planner.min_progress_m3:g} m³ of what is "
            f"left to dig. They ended: {', '.join(f'{count} {outcome}' for outcome, count in outcomes)}."
        )
    if scoops >= settings.max_scoops:
        return f"It reached workspace.max_scoops={settings.max_scoops}."
    return None
