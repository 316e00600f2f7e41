"""Sitting an exam: play its episodes, measure and judge each, and sum them up."""

from collections.abc import Sequence

from hardpan.analysis.episodes import episode_record, storable, without_invalid_end
from hardpan.analysis.summary import summarise
from hardpan.config.names import SOIL_PARAMETERS
from hardpan.errors import HardpanError
from hardpan.evaluation.exam import Exam, result_header
from hardpan.evaluation.isolation import side_effects_undone
from hardpan.evaluation.judge import Rubric
from hardpan.evaluation.rollout import roll_out
from hardpan.evaluation.rubrics import SCOOP
from hardpan.formats.result import RESULT, Episode, Result
from hardpan.formats.trajectory import Trajectory
from hardpan.learning.policy import Policy
from hardpan.sim.capability import sustainable_depth
from hardpan.task.env import ExcavationEnv


def exam_env(exam: Exam) -> ExcavationEnv:
    """Its start states and soils follow the contract's seed, and training never draws them."""
    return ExcavationEnv(exam.config, level=exam.config.contract.level, held_out=True)


def sit(exam: Exam, policy: Policy, name: str, rubric: Rubric = SCOOP) -> Result:
    """Every episode of the exam. `name` is what the policy is listed as."""
    episodes: list[Episode] = []
    with side_effects_undone():
        env = exam_env(exam)
        for index in range(exam.config.contract.episodes):
            episodes += _records(exam, list(roll_out(env, policy, index).values()), rubric)
    measured = {"summary": summarise(episodes, env.outcomes), "episodes": episodes}
    return RESULT.stamp(result_header(exam, policy, name, rubric) | measured)


def play_episodes(
    exam: Exam, policy: Policy, entries: Sequence[tuple[int, int]], *, heights: bool = True, name: str | None = None
) -> list[tuple[Episode, Trajectory]]:
    """The episodes with these (env, index), exactly as `sit` plays them, each with its record."""
    envs = exam.config.num_envs
    for number, index in entries:
        if not 0 <= number < envs or index < 0:
            raise HardpanError(f"There is no episode {index} of env {number}: this contract has envs 0 to {envs - 1}.")
    waves = {}
    with side_effects_undone():
        env = exam_env(exam)
        for wave in sorted({index for _, index in entries}):
            chosen = [number for number, index in entries if index == wave]
            waves[wave] = roll_out(
                env,
                policy,
                wave,
                envs=chosen,
                heights=heights,
                policy_name=name or policy.name,
                case=exam.case["name"],
                out_of_distribution=exam.out_of_distribution,
            )
    trajectories = [waves[index][number] for number, index in entries]
    return list(zip(_records(exam, trajectories, SCOOP), trajectories, strict=True)) if entries else []


def _records(exam: Exam, trajectories: Sequence[Trajectory], rubric: Rubric) -> list[Episode]:
    cfg = exam.config
    soils = {name: [played[f"soil.{name}"][0] for played in trajectories] for name in SOIL_PARAMETERS}
    depths = sustainable_depth(cfg.machine, soils, cfg.task.rules)
    return [
        episode_record(played, float(depth), cfg.contract.action_rate_weights)
        | storable(rubric.judge(without_invalid_end(played)))
        for played, depth in zip(trajectories, depths, strict=True)
    ]
