"""What `soil_model=particles` refuses, and what a request of it will cost."""

import math
import os
from collections.abc import Sequence

from hardpan.config.root import Config
from hardpan.config.schema.sim import VOXELS_IN_A_BUCKET
from hardpan.errors import HardpanError, import_extra
from hardpan.output import say, warn

_SECONDS_FOR_A_SOLVE = 0.4  # at the default voxel, on the core that docs/particles.md names
_USUAL_EPISODE = 8.0  # [s]
_MOST_HOURS_UNASKED = 3
_COPIES = 3  # of the envs' state: their own, a snapshot's, and a checkpoint's


def require_possible_in_particles(cfg: Config) -> None:
    import_extra("newton", "particles")
    if cfg.task.turn or cfg.task.map.lanes != 1:
        raise HardpanError(
            f"soil_model=particles is a plane slice of soil, and task={cfg.task.name} turns the cabin or has several "
            "lanes. Choose a planar task, such as task=fee_excavation, or soil_model=field."
        )
    cfg.require_modelled_ground()
    if cfg.soil_model.voxel_for(length := cfg.machine.bucket.length) > length / 6:
        raise HardpanError(f"soil_model.voxel: at over {length / 6:.3g} m, no soil could flow in this bucket.")


def require_memory(cfg: Config, bytes_for_an_env: int, bytes_for_a_solve: int) -> None:
    needed = _COPIES * cfg.num_envs * bytes_for_an_env + bytes_for_a_solve
    if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise HardpanError(
            f"soil_model=particles needs about {needed / 2**30:,.0f} GB for {cfg.num_envs:,} envs at a voxel of "
            f"{cfg.soil_model.voxel_for(cfg.machine.bucket.length):.3g} m, and this machine has {memory / 2**30:,.0f}. "
            "Choose fewer envs (num_envs, or contract.num_envs in a benchmark) or a larger soil_model.voxel."
        )


def seconds_for_steps(cfg: Config, steps: float) -> float:
    """Of one core, for this many steps of any env."""
    model, length = cfg.soil_model, cfg.machine.bucket.length
    solves = steps * cfg.sim.decimation / model.substeps_in_a_solve(cfg.sim)
    # A finer grid has more voxels, and takes more iterations to carry a force across them.
    fineness = length / model.voxel_for(length) / VOXELS_IN_A_BUCKET
    return solves * _SECONDS_FOR_A_SOLVE * (0.4 + 0.6 * fineness**3)


def seconds_for_episodes(cfg: Config, episodes: int) -> float:
    return seconds_for_steps(cfg, episodes * min(_USUAL_EPISODE, cfg.task.episode_seconds) / cfg.sim.policy_dt)


def _cost(what: str, seconds: float) -> str:
    spans = (("days", 86_400), ("hours", 3600), ("minutes", 60))
    unit, span = next(((unit, span) for unit, span in spans if seconds >= 2 * span), ("seconds", 1))
    return f"In particles, {what} will take about {float(f'{seconds / span:.2g}'):,.0f} {unit} of one core."


def warn_of_many_envs(cfg: Config) -> None:
    """For whatever builds envs without a known budget, such as `make_env`, a bank or an audit."""
    if (seconds := seconds_for_episodes(cfg, cfg.num_envs)) > _MOST_HOURS_UNASKED * 3600:
        warn(_cost(f"one episode in each of {cfg.num_envs:,} envs", seconds))


def announce_cost(what: str, seconds: float, *, chosen: bool = True, advice: str = "") -> None:
    """A long request goes ahead only if its size was `chosen`, since the defaults are for far faster models."""
    cost = _cost(what, seconds)
    if not chosen and seconds > _MOST_HOURS_UNASKED * 3600:
        raise HardpanError(f"{cost} {advice}")
    say(cost)


def announce_benchmark(cases: Sequence[Config]) -> None:
    if not (slow := [cfg for cfg in cases if cfg.soil_model.has_particles]):
        return
    for cfg in slow:
        require_possible_in_particles(cfg)
    counts = [cfg.contract.num_envs * cfg.contract.episodes for cfg in slow]
    announce_cost(
        f"{sum(counts):,} episode{'s' * (sum(counts) > 1)}",
        sum(map(seconds_for_episodes, slow, counts)),
        chosen=all("contract.num_envs" in cfg.pinned for cfg in slow),
        advice=f"Choose fewer cases or envs, or confirm it with contract.num_envs={slow[0].contract.num_envs}.",
    )


def announce_training(cfg: Config, iterations_done: int) -> None:
    require_possible_in_particles(cfg)
    each = seconds_for_steps(cfg, cfg.num_envs * cfg.agent.steps_per_env)
    iterations = max(cfg.max_iterations - iterations_done, 0)
    if cfg.max_minutes:  # an iteration that has begun is finished
        iterations = min(iterations, math.ceil(60 * cfg.max_minutes / each))
    announce_cost(
        f"{iterations:,} iteration{'s' * (iterations != 1)} of {cfg.num_envs:,} envs",
        iterations * each,
        chosen=cfg.pins("num_envs") and (cfg.pins("max_iterations") or cfg.pins("max_minutes")),
        advice="Choose its size, as in num_envs=8 max_minutes=60, or train in soil_model=field and test in particles.",
    )
