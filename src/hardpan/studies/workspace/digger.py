"""One scoop: an ordinary episode of the task, begun on the workspace's map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardpan.config import Config
from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.curriculum import TOP_LEVEL
from hardpan.evaluation.exam import policy_settings
from hardpan.evaluation.isolation import sealed, seed_global_generators, side_effects_undone
from hardpan.formats.workspace import Map, Site
from hardpan.learning.policy import Policy
from hardpan.studies.workspace.planner import Aim
from hardpan.task.env import ExcavationEnv
from hardpan.task.starts import StartStates, place_machine
from hardpan.terrain.generator import Terrains

_POSES = 16  # drawn for an aim before it counts as out of reach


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
            self._env = ExcavationEnv(self._cfg, level=TOP_LEVEL, starts=start, held_out=True)
        env = self._env
        env.set_starts(start)
        # Every scoop is episode 0 of the seed, which gives the whole site one soil.
        observations, act = env.reset(), self._policy.for_env(sealed(env))
        done = False
        while not done:
            observations, _, ended, _ = env.step(act(observations))
            done = bool(ended)
        final = env.final_signals.numpy()[0]
        outcome, seconds = env.outcomes[final["outcome"]], round(int(final["steps"]) * env.policy_dt, 6)
        surface = env.final_heights[0].cpu().numpy().copy()
        if not (final["finite"] and np.isfinite(surface).all()):
            return Scoop(aim, outcome, seconds, start.surface[0], 0.0, 0.0)
        bucket = float(final["fill_ratio"]) * self._cfg.machine.bucket.capacity
        spilled = float(final["spilled_volume"])
        surface = with_spill_returned(start.surface[0], surface, spilled / self._site.cell_area)
        return Scoop(aim, outcome, seconds, surface, bucket, spilled)


def with_spill_returned(before: Map, after: Map, spill: float) -> Map:
    """Put back what the bucket lost, from the stroke's near end outward. `spill` is its volume over a cell's area.

    The simulator lets spill vanish. Left at that, ploughing on with a full bucket would dig a trench in one scoop.
    """
    cut = before.astype(float) - after
    by_distance = cut.sum(axis=0)
    returned = np.clip(spill - (np.cumsum(by_distance) - by_distance), 0, by_distance)
    share = np.divide(returned, by_distance, out=np.zeros_like(returned), where=by_distance > 0)
    refilled: Map = np.minimum(after + share * cut, before).astype(np.float32)
    return refilled
