"""One scoop: an ordinary episode, on the ground as the scoops before it left it."""

from dataclasses import dataclass, replace

import numpy as np

from hardpan.config import Config
from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.evaluation.rollout import sealed, seed_global_generators, side_effects_undone
from hardpan.evaluation.setting import policy_settings
from hardpan.policies.base import Policy
from hardpan.sim.terrain.maps import Terrains
from hardpan.studies.workspace.maps import Patch
from hardpan.studies.workspace.planning.plan import Aim, NextScoop
from hardpan.studies.workspace.site import Map
from hardpan.studies.workspace.window import Window
from hardpan.task.env import ExcavationEnv, make_env
from hardpan.task.starts import StartStates, place_machine

_POSES = 16  # drawn for an aim before it counts as out of reach


@dataclass(frozen=True)
class Scoop:
    planned: NextScoop
    aim: Aim
    outcome: str
    seconds: float
    patch: Patch
    bucket_m3: float = 0.0  # as it lay in the ground
    spilled_m3: float = 0.0
    spoil_m3: float = 0.0  # the bucket's, swelled
    energy_j: float = 0.0


class Digger:
    """Between scoops the bucket empties and the arm is set down at the next start; neither is simulated."""

    def __init__(self, cfg: Config, policy: Policy) -> None:
        self.cfg = cfg.updated({"num_envs": 1, "task.starts.partial_share": 0} | policy_settings(cfg, policy))
        self.policy = policy
        self._env: ExcavationEnv | None = None

    def dig(self, planned: NextScoop, surface: Map, firm: Map, number: int) -> Scoop | None:
        """Scoop number `number`, from the first aim that the arm can reach. None if there is none."""
        rng = np.random.default_rng([self.cfg.seed, number])
        for aim in planned.aims:
            if start := self._start_at(planned, aim, planned.window.read(surface), rng):
                with side_effects_undone():
                    seed_global_generators(self.cfg.seed, number)
                    return self._play(planned, aim, start, surface, firm)
        return None

    def _start_at(self, planned: NextScoop, aim: Aim, surface: Map, rng: np.random.Generator) -> StartStates | None:
        # Over a hole that was dug too deep, the edge is held above the design.
        grounds, surfaces, targets = (
            np.repeat(heights[None], _POSES, axis=0)
            for heights in (
                planned.window.read(planned.window.site.ground),
                np.maximum(surface, planned.target),
                planned.target,
            )
        )
        labels = TARGET_KINDS.index("profile"), TRENCH_PARTS.index("continuing")
        kind, part = (np.full(_POSES, label, dtype=np.int8) for label in labels)
        terrains = Terrains(grounds, surfaces, targets, kind, part)
        poses, rejections = place_machine(self.cfg, terrains, np.full(_POSES, aim.reach), rng, aim.bearing)
        valid = np.flatnonzero(~np.any(list(rejections.values()), axis=0))
        return replace(poses.rows(valid[:1]), surface=surface[None].copy()) if len(valid) else None

    def _play(self, planned: NextScoop, aim: Aim, start: StartStates, surface: Map, firm: Map) -> Scoop:
        if self._env is None:
            self._env = make_env(self.cfg, level=TOP_LEVEL, starts=start, held_out=True)
        env, window = self._env, planned.window
        # Particles are seeded by the reset, so they cannot take over what an earlier scoop loosened.
        sim, has_strata = env.sim, self.cfg.soil_model.has_strata and not self.cfg.soil_model.has_particles
        env.set_starts(start)
        # Every scoop is episode 0 of the seed, which gives the whole site one soil, and the machine one set of errors.
        observations, act = env.reset(), self.policy.for_env(sealed(env))
        if has_strata:
            sim.firm.copy_(sim.firm.minimum(sim.firm.new_tensor(window.read(firm))))
            _hold_hard_spots(env, window)
        swell = float(sim.loose["swell"][0]) if has_strata else 0.0
        done = False
        while not done:
            before_step = sim.snapshot() if has_strata else {}
            observations, _, ended, _ = env.step(act(observations))
            done = bool(ended)

        final = env.final_signals.numpy()[0]
        outcome, seconds = env.outcomes[final["outcome"]], round(int(final["steps"]) * env.policy_dt, 6)
        left, first = env.final_heights[0].cpu().numpy().copy(), window.cells.start
        if not (final["finite"] and np.isfinite(left).all()):
            return Scoop(planned, aim, outcome, seconds, Patch(first, surface[:, window.cells].copy()))
        bucket, spilled = float(final["fill_ratio"]) * self.cfg.machine.bucket.capacity, float(final["spilled_volume"])
        lost, firm_left = 0.0 if sim.keeps_spill else spilled, None
        if has_strata:
            # The env has begun its next episode by now, so the last step is repeated without the task.
            sim.restore(before_step)
            sim.stepper()()
            lost += float(sim.loose["heap"][0]) * (1 + swell)  # it stood before the bucket, and so on no map
            firm_left = window.written(firm, sim.firm[0].cpu().numpy())
        left = with_spill_returned(start.surface[0], left, lost / window.site.cell_area)
        patch = Patch(first, window.written(surface, left), firm_left)
        return Scoop(
            planned, aim, outcome, seconds, patch, bucket, spilled, bucket * (1 + swell), float(final["joint_work"])
        )


def _hold_hard_spots(env: ExcavationEnv, window: Window) -> None:
    """An episode draws them around the machine. On a site they stay where they are, and repeat every map's length."""
    grid, low, high = window.grid, env.sim.inclusions["low"][0], env.sim.inclusions["high"][0]
    along = (low[:, 0] + high[:, 0]) / 2 - grid.near
    shift = (along - window.x) % (grid.cell * grid.cells) - along
    for corner in (low, high):
        corner[:, 0] += shift
        corner[:, 1] -= window.y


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
