"""Digging scoop by scoop, each an ordinary episode, until the design is met or nothing more comes of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hardpan.config import Config
from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.evaluation.rollout import sealed, seed_global_generators, side_effects_undone
from hardpan.evaluation.setting import policy_settings
from hardpan.output import say
from hardpan.policies.base import Policy
from hardpan.sim.backend import SoilModel
from hardpan.sim.terrain.maps import Grid, Terrains
from hardpan.studies.workspace.folder import Attempt, Patch, Workspace, map_file
from hardpan.studies.workspace.options import Planner, WorkspaceConfig
from hardpan.studies.workspace.site import Earthwork, Map, Site, measure_earthwork
from hardpan.task.env import ExcavationEnv, make_env
from hardpan.task.starts import StartStates, place_machine

_AS_GOOD = 0.9  # of the best start's worth; among such starts the farthest goes first, as a stroke only runs inward
_DOUBT = 0.5  # a start's worth is multiplied by this for each fruitless scoop from about there
_NEARBY = 1.5  # spacings
_POSES = 16  # drawn for an aim before it counts as out of reach


@dataclass(frozen=True)
class Aim:
    reach: float  # [m]
    bearing: float  # [rad]
    expected_m3: float  # above the design along the stroke, up to a bucketful


def rank_aims(cfg: Config, settings: WorkspaceConfig, site: Site, surface: Map, tried: Sequence[Attempt]) -> list[Aim]:
    """The starts whose stroke passes soil that stands above the tolerance, best first."""
    grid, planner = Grid.of(cfg.task.map, cfg.machine), settings.planner
    reach, bearing = _starts(planner, grid, site)
    travel = np.arange(grid.cell / 2, planner.stroke, grid.cell)
    stroke = reach[:, None] - travel
    depth = _under_bucket(np.maximum(surface - site.target, 0), grid, stroke, bearing)
    depth[stroke <= cfg.task.rules.min_reach] = 0
    soil = grid.cell_area * depth.sum(axis=2, dtype=float)
    expected = np.minimum(soil.sum(axis=1), cfg.machine.bucket.capacity)

    # A start on finished floor would skim it and leave it too deep. Soil nearer than any start is left to the nearest.
    unfinished = depth.max(axis=2) > settings.tolerance
    meets_soil = unfinished[:, travel <= max(planner.lead_in, travel[0])].any(axis=1) | (reach == reach.min())
    useful = meets_soil & unfinished.any(axis=1)
    worth, places = expected * useful, reach * np.exp(1j * bearing)
    for attempt in tried:
        if attempt.useful_m3 < planner.min_progress_m3:
            aimed_at = attempt.aim_reach_m * np.exp(1j * attempt.aim_bearing_rad)
            worth[np.abs(places - aimed_at) <= _NEARBY * planner.spacing] *= _DOUBT
    order = np.lexsort((-worth, -reach, -np.minimum(worth, _AS_GOOD * worth.max())))
    return [Aim(float(reach[i]), float(bearing[i]), float(expected[i])) for i in order if useful[i]]


def _starts(planner: Planner, grid: Grid, site: Site) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Reaches and bearings that put the bucket between the design's side walls, where a stroke inward keeps it."""
    spare_lanes = max(0, int((site.target < site.ground).any(axis=1).sum()) - grid.lanes_per_bucket)
    sideways = grid.lane_width * (np.arange(spare_lanes + 1) - spare_lanes / 2)
    nearest, farthest = planner.reach
    reaches = np.arange(nearest, farthest + planner.spacing / 1000, planner.spacing).round(6)
    reach, side = (values.ravel() for values in np.meshgrid(reaches, sideways))
    possible = np.abs(side) < reach
    return reach[possible], np.arcsin(side[possible] / reach[possible])


def _under_bucket(
    values: Map, grid: Grid, reach: NDArray[np.float64], bearing: NDArray[np.float64]
) -> NDArray[np.float32]:
    """A map's values across the bucket's width at each place of each stroke, shape (starts, places, tines)."""
    leftward = grid.lane_width * (np.arange(grid.lanes_per_bucket) - (grid.lanes_per_bucket - 1) / 2)
    tines = (reach[..., None] + 1j * leftward) * np.exp(1j * bearing)[:, None, None]
    return values[grid.lane_of(tines.imag), grid.cell_of(tines.real)]


@dataclass(frozen=True)
class Scoop:
    aim: Aim
    outcome: str
    seconds: float
    surface: Map
    bucket_m3: float
    spilled_m3: float


class Digger:
    """Between scoops the bucket empties and the arm is set down at the next start; neither is simulated."""

    def __init__(self, cfg: Config, policy: Policy, site: Site) -> None:
        self._cfg = cfg.updated({"num_envs": 1, "task.starts.partial_share": 0} | policy_settings(cfg, policy))
        self._policy, self._site = policy, site
        self._env: ExcavationEnv | None = None

    def dig(self, surface: Map, aims: Sequence[Aim], number: int) -> Scoop | None:
        """Scoop number `number`, from the first aim that the arm can reach. None if there is none."""
        rng = np.random.default_rng([self._cfg.seed, number])
        for aim in aims:
            if start := self._start_at(aim, surface, rng):
                with side_effects_undone():
                    seed_global_generators(self._cfg.seed, number)
                    return self._play(aim, start)
        return None

    def _start_at(self, aim: Aim, surface: Map, rng: np.random.Generator) -> StartStates | None:
        site = self._site
        # Over a hole that was dug too deep, the edge is held above the design.
        grounds, surfaces, targets = (
            np.repeat(heights[None], _POSES, axis=0)
            for heights in (site.ground, np.maximum(surface, site.target), site.target)
        )
        labels = TARGET_KINDS.index("profile"), TRENCH_PARTS.index("continuing")
        kind, part = (np.full(_POSES, label, dtype=np.int8) for label in labels)
        terrains = Terrains(grounds, surfaces, targets, kind, part)
        poses, rejections = place_machine(self._cfg, terrains, np.full(_POSES, aim.reach), rng, aim.bearing)
        valid = np.flatnonzero(~np.any(list(rejections.values()), axis=0))
        return replace(poses.rows(valid[:1]), surface=surface[None].copy()) if len(valid) else None

    def _play(self, aim: Aim, start: StartStates) -> Scoop:
        if self._env is None:
            self._env = make_env(self._cfg, level=TOP_LEVEL, starts=start, held_out=True)
        env = self._env
        env.set_starts(start)
        # Every scoop is episode 0 of the seed, which gives the whole site one soil.
        observations, act = env.reset(), self._policy.for_env(sealed(env))
        done = False
        while not done:
            before_step = env.sim.snapshot() if self._cfg.soil_model.name == "field" else None
            observations, _, ended, _ = env.step(act(observations))
            done = bool(ended)
        final = env.final_signals.numpy()[0]
        outcome, seconds = env.outcomes[final["outcome"]], round(int(final["steps"]) * env.policy_dt, 6)
        surface = env.final_heights[0].cpu().numpy().copy()
        if not (final["finite"] and np.isfinite(surface).all()):
            return Scoop(aim, outcome, seconds, start.surface[0], 0.0, 0.0)
        bucket = float(final["fill_ratio"]) * self._cfg.machine.bucket.capacity
        spilled = float(final["spilled_volume"])
        lost = 0.0 if env.sim.keeps_spill else spilled
        lost += _heap_left(env.sim, before_step) if before_step else 0.0
        surface = with_spill_returned(start.surface[0], surface, lost / self._site.cell_area)
        return Scoop(aim, outcome, seconds, surface, bucket, spilled)


def _heap_left(sim: SoilModel, before_last_step: Mapping[str, Tensor]) -> float:
    """[m³, swelled] that stood before the bucket, and so on no map, when a scoop ended in the soil.

    The env has begun its next episode by now, so the last step is repeated without the task.
    """
    sim.restore(before_last_step)
    sim.stepper()()
    return float(sim.loose["heap"][0] * (1 + sim.loose["swell"][0]))


def with_spill_returned(before: Map, after: Map, spill: float) -> Map:
    """Put back what the bucket lost, from the stroke's near end outward. `spill` is its volume over a cell's area.

    The basic soil lets spill vanish. Left at that, ploughing on with a full bucket would dig a trench in one scoop.
    """
    cut = np.maximum(before.astype(float) - after, 0)
    by_distance = cut.sum(axis=0)
    returned = np.clip(spill - (np.cumsum(by_distance) - by_distance), 0, by_distance)
    share = np.divide(returned, by_distance, out=np.zeros_like(returned), where=by_distance > 0)
    refilled: Map = np.minimum(after + share * cut, np.maximum(before, after)).astype(np.float32)
    return refilled


def dig_workspace(workspace: Workspace, cfg: Config, settings: WorkspaceConfig, policy: Policy) -> str:
    """Go on from the workspace's present map, and return why the digging stopped."""
    site, surface, digger = workspace.site, workspace.surface(), Digger(cfg, policy, workspace.site)
    before = measure_earthwork(site, surface, settings.tolerance)
    recipes = [segment.recipe for segment in workspace.journal.segments]
    while True:
        scoops = workspace.scoops
        # What another policy or config failed at is worth another try.
        tried = list(takewhile(lambda attempt: recipes[attempt.segment - 1] == recipes[-1], reversed(scoops)))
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
            segment=len(workspace.journal.segments),
            policy=workspace.segment.policy,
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
        workspace.add(attempt, Patch(0, scoop.surface))
        say(
            f"scoop {attempt.scoop:3}  from {scoop.aim.reach:.1f} m at {scoop.aim.bearing:+.2f} rad  "
            f"{scoop.outcome:22}  removed {attempt.removed_m3:.3f} m³, {after.remaining_m3:.3f} left"
        )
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
