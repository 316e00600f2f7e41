"""The level, from 0 to 100, as training goes on."""

from dataclasses import dataclass

from hardpan.config.schema.training import TOP_LEVEL, AdaptiveCurriculum, CurriculumConfig, LinearCurriculum


@dataclass(frozen=True)
class CurriculumState:
    level: float
    episodes: int = 0  # since the level was last judged
    finished: int = 0


def advance_curriculum(
    cfg: CurriculumConfig, state: CurriculumState, iteration: int, episodes: int, finished: int
) -> CurriculumState:
    """The state after `iteration` iterations, in whose last `finished` of `episodes` were full or partial successes."""
    if isinstance(cfg, LinearCurriculum):
        return CurriculumState(cfg.level + (TOP_LEVEL - cfg.level) * min(iteration / cfg.iterations, 1))
    if isinstance(cfg, AdaptiveCurriculum):
        episodes, finished = state.episodes + episodes, state.finished + finished
        if episodes < cfg.min_episodes:
            return CurriculumState(state.level, episodes, finished)
        earned = finished >= cfg.finish_share * episodes
        return CurriculumState(min(state.level + cfg.step * earned, TOP_LEVEL))
    return state
