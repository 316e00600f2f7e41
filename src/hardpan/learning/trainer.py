"""Training, one iteration at a time. A checkpoint holds all that the next iteration depends on."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from hardpan.config import Config
from hardpan.config.names import FINISHING_KINDS, PHYSICS_VERSION, SCOOP_OUTCOMES
from hardpan.config.schema.task import TaskConfig
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.summary import unconverged_note
from hardpan.learning.distributed.ranks import ALONE, Ranks
from hardpan.learning.ppo import build_runner
from hardpan.output import warn
from hardpan.policies.checkpoints import Checkpoint
from hardpan.policies.trained import differs_by_size_alone, require_same_interface
from hardpan.task.curriculum import CurriculumState, advance_curriculum
from hardpan.task.env import FinishedEpisodes, joined, make_env, rows_of

Scalars = dict[str, float | None]


def episode_scalars(finished: FinishedEpisodes, task: TaskConfig, policy_dt: float) -> Scalars:
    """Counts, shares and means over the episodes that ended in one iteration. With none, only counts are measured."""

    def for_each_episode(total: float) -> float | None:
        return total / finished.total if finished.total else None

    def of_kind(*kinds: str) -> dict[str, int]:
        return {name: count for name, count in finished.counts.items() if task.outcome_kinds[name] in kinds}

    finishes = dict.fromkeys(SCOOP_OUTCOMES if task.is_scoop else (), 0) | of_kind(*FINISHING_KINDS)
    finishes = {name.removeprefix("desired_"): count for name, count in finishes.items()}
    negatives = of_kind("negative")
    ended = {
        **finishes,
        **of_kind("truncation"),
        "success": sum(of_kind("success").values()),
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


class Diverged(HardpanError):
    """The learner's weights are no longer finite."""


@dataclass
class Progress:
    iteration: int = 0
    samples: int = 0
    episodes: int = 0
    episodes_at_top_level: int = 0
    seconds: float = 0.0


class _Report(NamedTuple):
    """One rank's part of an iteration."""

    finished: FinishedEpisodes
    losses: dict[str, float]
    solves: list[int] | None  # all, and the unconverged
    seconds: float

    @staticmethod
    def of_all(reports: Sequence["_Report"]) -> "_Report":
        def totals(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
            return {name: sum(part[name] for part in parts) for name in parts[0]}

        episodes, losses, solves, seconds = zip(*reports, strict=True)
        counts, returns = totals([own.counts for own in episodes]), totals([own.returns for own in episodes])
        return _Report(
            FinishedEpisodes(counts, returns, sum(own.steps for own in episodes)),
            {name: total / len(reports) for name, total in totals(losses).items()},
            solves[0] and np.sum(solves, axis=0).tolist(),
            max(seconds),
        )


class Trainer:
    """With several ranks, each has a trainer for its share of the envs, and all call the same methods together."""

    def __init__(self, cfg: Config, ranks: Ranks = ALONE) -> None:
        self.cfg, self.ranks, self.env = cfg, ranks, make_env(ranks.share_of(cfg))
        self._envs = torch.tensor(ranks.envs(cfg.num_envs))
        torch.manual_seed(cfg.seed)
        self.runner = build_runner(self.env, ranks)
        self.runner.iteration_callbacks.append(self._note_losses)
        self.progress, self._curriculum = Progress(), CurriculumState(cfg.curriculum.level)
        self._losses: dict[str, float] = {}
        if ranks.count > 1:
            self.runner.alg.broadcast_parameters()
        if ranks.rank:
            self.env.reset(streams=self._envs)
            self._seed_own_noise()

    def _seed_own_noise(self) -> None:
        entropy = [self.cfg.seed, self.ranks.rank, self.progress.iteration]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    @property
    def budget_used(self) -> float:
        """The share of whichever budget, iterations or minutes, will run out first."""
        minutes = self.progress.seconds / 60 / (self.cfg.max_minutes or math.inf)
        return max(self.progress.iteration / self.cfg.max_iterations, minutes)

    def iterate(self) -> Scalars:
        """Collect one rollout and learn from it."""
        began, env, progress = time.perf_counter(), self.env, self.progress
        if self.cfg.agent.schedule == "linear":
            self._set_learning_rate(self.cfg.agent.learning_rate * max(1 - self.budget_used, 0))
        self._learn()

        counts = env.sim.collect_solves()
        solves = None if counts is None else counts.sum(dim=0).tolist()
        own = _Report(env.collect_finished(), self._losses, solves, time.perf_counter() - began)
        finished, losses, solves, seconds = _Report.of_all(self.ranks.from_all(own))
        samples, level = self.cfg.num_envs * self.cfg.agent.steps_per_env, env.level
        progress.iteration += 1
        progress.seconds += seconds
        progress.samples += samples
        progress.episodes += finished.total
        progress.episodes_at_top_level += finished.total if level == TOP_LEVEL else 0

        kinds = self.cfg.task.outcome_kinds
        finishes = sum(count for name, count in finished.counts.items() if kinds[name] in FINISHING_KINDS)
        curriculum = advance_curriculum(
            self.cfg.curriculum, self._curriculum, progress.iteration, finished.total, finishes
        )
        self._curriculum = curriculum
        if curriculum.level != level:
            env.set_level(curriculum.level)

        return {
            **episode_scalars(finished, self.cfg.task, env.policy_dt),
            **losses,
            **(self._solve_scalars(*solves) if solves else {}),
            "Curriculum/level": level,
            "Task/policy_dt": env.policy_dt,
            "Task/reward_time_scale": env.time_scale,
            "Performance/samples_per_second": samples / seconds,
            **{f"Progress/{name}": value for name, value in asdict(progress).items() if name != "iteration"},
        }

    def _solve_scalars(self, solves: int, unconverged: int) -> Scalars:
        if unconverged:
            note = unconverged_note([{"solves": solves, "unconverged_solves": unconverged}])
            warn(f"Iteration {self.progress.iteration}: {note}")
        return {"Soil/solves": solves, "Soil/unconverged_solves": unconverged}

    def _set_learning_rate(self, rate: float) -> None:
        algorithm = self.runner.alg
        algorithm.learning_rate = algorithm.optimizer.param_groups[0]["lr"] = rate

    def _learn(self) -> None:
        """If the update spoils the networks, they and their optimiser are put back as they were."""
        algorithm = self.runner.alg
        weights = algorithm.optimizer.param_groups[0]["params"]
        moments = [tensor for state in algorithm.optimizer.state.values() for tensor in state.values()]
        before = [tensor.detach().clone() for tensor in (*weights, *moments)]
        self.runner.learn(1)
        if torch.nn.utils.parameters_to_vector(weights).isfinite().all():
            return
        for tensor, good in zip((*weights, *moments), before, strict=True):
            tensor.detach().copy_(good)
        if not moments:
            algorithm.optimizer.state.clear()
        raise Diverged(f"The learner diverged in iteration {self.progress.iteration + 1}: its weights are not finite.")

    def _note_losses(self, runner: Any, iteration: int, losses: dict[str, float], statistics: dict[str, float]) -> None:
        self._losses = {**{f"Loss/{name}": value for name, value in losses.items()}, **statistics}

    def checkpoint(self, run_id: str) -> Checkpoint:
        """Rank 0's holds the envs of all ranks as one process would, so that any number of them can resume it."""
        algorithm, device = self.runner.alg, self.env.device
        snapshot, memory = self.env.snapshot(), algorithm.actor.get_hidden_state()
        snapshot["tensors"] = {name: tensor.cpu() for name, tensor in snapshot["tensors"].items()}
        random_state = {
            "cpu_random_state": torch.get_rng_state(),
            "cuda_random_state": None if device == "cpu" else torch.cuda.get_rng_state(device),
        }
        own = snapshot, None if memory is None else memory.cpu(), random_state
        snapshots, memories, random_states = zip(*self.ranks.to_first(own), strict=True)
        training = {
            "optimizer": algorithm.optimizer.state_dict(),
            "actor_memory": None if memory is None else torch.cat(memories, dim=1),
            "progress": asdict(self.progress),
            "curriculum": asdict(self._curriculum),
            "env": joined(snapshots),
            **random_state,
            **({"other_ranks": list(random_states[1:])} if self.ranks.count > 1 else {}),
        }
        return Checkpoint(
            config=self.cfg,
            run_id=run_id,
            iteration=self.progress.iteration,
            samples=self.progress.samples,
            level=self.env.level,
            physics_version=PHYSICS_VERSION,
            observation_widths={group: values.shape[1] for group, values in self.env.get_observations().items()},
            actor=algorithm.actor.state_dict(),
            critic=algorithm.critic.state_dict(),
            training=training,
        )

    def resume(self, checkpoint: Checkpoint) -> None:
        state, algorithm, device = checkpoint.training, self.runner.alg, self.env.device
        if state is None or checkpoint.physics_version != PHYSICS_VERSION:
            cause = "holds no training state" if state is None else "was trained under another version of the physics"
            raise HardpanError(f"{checkpoint.run_id} {cause}, so it cannot be resumed. Use init_from= instead.")
        models = {"actor_state_dict": checkpoint.actor, "critic_state_dict": checkpoint.critic}
        algorithm.load(models | {"optimizer_state_dict": state["optimizer"]}, load_cfg=None, strict=True)
        if state["actor_memory"] is not None:
            algorithm.actor.reset(hidden_state=state["actor_memory"][:, self._envs].to(device))
        self.progress, self._curriculum = Progress(**state["progress"]), CurriculumState(**state["curriculum"])
        if self.env.fits(state["env"]):
            self.env.restore(rows_of(state["env"], self._envs))
        else:
            # Another machine gave other start states, or another release other fields. Go on, with new episodes.
            self.env.set_level(self._curriculum.level)
            self.env.reset(streams=self._envs, episodes=self.progress.iteration * self.cfg.agent.steps_per_env)
        if self.ranks.rank:
            self._seed_own_noise()  # for a rank that the run did not have
        for own in [state, *state.get("other_ranks", ())][self.ranks.rank :][:1]:
            torch.set_rng_state(own["cpu_random_state"])
            if device != "cpu" and own["cuda_random_state"] is not None:
                torch.cuda.set_rng_state(own["cuda_random_state"], device)

    def start_from(self, name: str, parent: Checkpoint) -> None:
        """Take over a policy's networks, and the level that it reached unless the config pins one."""
        if not differs_by_size_alone(parent.config, self.cfg):
            require_same_interface(name, parent.config, self.cfg)
        algorithm = self.runner.alg
        try:
            algorithm.actor.load_state_dict(parent.actor)
            algorithm.critic.load_state_dict(parent.critic)
        except RuntimeError as error:
            raise HardpanError(
                f"init_from: the networks of {name} have other shapes than this config's. "
                f"It was trained with agent={parent.config.agent.name} on task={parent.config.task.name}."
            ) from error
        if self.cfg.curriculum.name == "adaptive" and not self.cfg.pins("curriculum.level"):
            self._curriculum = CurriculumState(parent.level)
            self.env.set_level(parent.level)
