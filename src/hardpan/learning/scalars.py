"""The names under which training is logged."""

from hardpan.config.names import FINISHES, TIME_OUT, is_negative
from hardpan.task.env import FinishedEpisodes

Scalars = dict[str, float | None]


def episode_scalars(finished: FinishedEpisodes, policy_dt: float) -> Scalars:
    """Counts, shares and means over the episodes that ended in one iteration. With none, only counts are measured."""

    def for_each_episode(total: float) -> float | None:
        return total / finished.total if finished.total else None

    finishes = {name.removeprefix("desired_"): finished.counts.get(name, 0) for name in FINISHES}
    negatives = {name: count for name, count in finished.counts.items() if is_negative(name)}
    ended = {
        **finishes,
        TIME_OUT: finished.counts[TIME_OUT],
        "total_negative": sum(negatives.values()),
        **{f"negative_{name}": count for name, count in negatives.items()},
    }
    counts = {**finishes, "tot_negative": sum(negatives.values()), "total": finished.total}
    return {
        **{f"Episode Termination/last_{name}": for_each_episode(count) for name, count in ended.items()},
        **{f"Episode Count/{name}": count for name, count in counts.items()},
        "Episode Count/invalid_state": finished.counts["invalid_state"],
        **{f"Reward/{name}": for_each_episode(total) for name, total in finished.returns.items()},
        "Episode/return": for_each_episode(sum(finished.returns.values())),
        "Episode/seconds": for_each_episode(finished.steps * policy_dt),
    }
