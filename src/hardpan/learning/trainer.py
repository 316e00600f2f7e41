"""Training, one iteration at a time. A checkpoint holds all that the next iteration depends on."""

import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from hardpan.config import Config
from hardpan.config.names import FINISHING_KINDS, PHYSICS_VERSION, SCOOP_OUTCOMES
from hardpan.config.schema.task import TaskConfig
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.summary import unconverged_note
from hardpan.learning.ppo import build_runner
from hardpan.output import warn
from hardpan.policies.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from hardpan.policies.loading import load_policy
from hardpan.policies.trained import TrainedPolicy, require_same_interface
from hardpan.runs.folder import Run
from hardpan.runs.scalars import Show
from hardpan.runs.tracking import StopRequest, Tracker
from hardpan.task.curriculum import CurriculumState, advance_curriculum
from hardpan.task.env import FinishedEpisodes, make_env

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


class Trainer:
    def __init__(self, cfg: Config) -> None:
        self.cfg, self.env = cfg, make_env(cfg)
        torch.manual_seed(cfg.seed)
        self.runner = build_runner(self.env)
        self.runner.iteration_callbacks.append(self._note_losses)
        self.progress, self._curriculum = Progress(), CurriculumState(cfg.curriculum.level)
        self._losses: Scalars = {}

    @property
    def budget_used(self) -> float:
        """The share of whichever budget, iterations or minutes, will run out first."""
        minutes = self.progress.seconds / 60 / (self.cfg.max_minutes or math.inf)
        return max(self.progress.iteration / self.cfg.max_iterations, minutes)

    def iterate(self) -> Scalars:
        """Collect one rollout and learn from it."""
        began, env, progress = time.perf_counter(), self.env, self.progress
        self._learn()

        finished, level = env.collect_finished(), env.level
        samples = env.num_envs * self.cfg.agent.steps_per_env
        progress.iteration += 1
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

        seconds = time.perf_counter() - began
        progress.seconds += seconds
        return {
            **episode_scalars(finished, self.cfg.task, env.policy_dt),
            **self._losses,
            **self._solves(),
            "Curriculum/level": level,
            "Task/policy_dt": env.policy_dt,
            "Task/reward_time_scale": env.time_scale,
            "Performance/samples_per_second": samples / seconds,
            **{f"Progress/{name}": value for name, value in asdict(progress).items() if name != "iteration"},
        }

    def _solves(self) -> Scalars:
        if (counts := self.env.sim.collect_solves()) is None:
            return {}
        solves, unconverged = counts.sum(dim=0).tolist()
        if unconverged:
            note = unconverged_note([{"solves": solves, "unconverged_solves": unconverged}])
            warn(f"Iteration {self.progress.iteration}: {note}")
        return {"Soil/solves": solves, "Soil/unconverged_solves": unconverged}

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
        algorithm, device = self.runner.alg, self.env.device
        training = {
            "optimizer": algorithm.optimizer.state_dict(),
            "actor_memory": algorithm.actor.get_hidden_state(),
            "progress": asdict(self.progress),
            "curriculum": asdict(self._curriculum),
            "env": self.env.snapshot(),
            "cpu_random_state": torch.get_rng_state(),
            "cuda_random_state": None if device == "cpu" else torch.cuda.get_rng_state(device),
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
            algorithm.actor.reset(hidden_state=state["actor_memory"].to(device))
        self.progress, self._curriculum = Progress(**state["progress"]), CurriculumState(**state["curriculum"])
        if self.env.fits(state["env"]):
            self.env.restore(state["env"])
        else:
            # Another machine gave other start states, or another release other fields. Go on, with new episodes.
            self.env.set_level(self._curriculum.level)
            self.env.reset(episodes=self.progress.iteration * self.cfg.agent.steps_per_env)
        torch.set_rng_state(state["cpu_random_state"])
        if device != "cpu" and state["cuda_random_state"] is not None:
            torch.cuda.set_rng_state(state["cuda_random_state"], device)

    def start_from(self, parent: TrainedPolicy) -> None:
        """Take over a policy's networks, and the level that it reached unless the config pins one."""
        require_same_interface(parent.name, parent.config, self.cfg)
        algorithm = self.runner.alg
        try:
            algorithm.actor.load_state_dict(parent.checkpoint.actor)
            algorithm.critic.load_state_dict(parent.checkpoint.critic)
        except RuntimeError as error:
            raise HardpanError(
                f"init_from: the networks of {parent.name} have other shapes than this config's. "
                f"It was trained with agent={parent.config.agent.name} on task={parent.config.task.name}."
            ) from error
        if self.cfg.curriculum.name == "adaptive" and not self.cfg.pins("curriculum.level"):
            self._curriculum = CurriculumState(parent.checkpoint.level)
            self.env.set_level(parent.checkpoint.level)


def trainer_for(cfg: Config, run: Run | None) -> tuple[Trainer, str | None]:
    """A trainer where the run's last checkpoint left off, and the name of the policy that it was seeded with."""
    if run and (saved := run.checkpoints()):
        checkpoint = read_checkpoint(saved[max(saved)])
        trainer = Trainer(cfg)
        trainer.resume(checkpoint)
        return trainer, None
    if not (reference := getattr(cfg.options, "init_from", None)):
        return Trainer(cfg), None
    parent = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    if not isinstance(parent, TrainedPolicy):
        raise HardpanError(f"init_from={reference}: only a checkpoint has weights to start from.")
    trainer = Trainer(cfg)
    trainer.start_from(parent)
    return trainer, parent.name


def train_to_budget(trainer: Trainer, run: Run, tracker: Tracker, stop: StopRequest, show: Show | None) -> Path:
    """Until the budget is spent or a stop is requested. Returns the last checkpoint."""

    def save() -> Path:
        path = run.checkpoint_path(trainer.progress.iteration)
        if not path.exists():
            write_checkpoint(path, trainer.checkpoint(run.id))
        return path

    while trainer.budget_used < 1 and not stop.requested:
        try:
            scalars = trainer.iterate()
        except Diverged as error:
            raise HardpanError(f"{error} The last good checkpoint is {save()}") from error
        iteration = trainer.progress.iteration
        tracker.log(iteration, scalars)
        if show:
            show(iteration, trainer.budget_used, scalars)
        if iteration % trainer.cfg.save_interval == 0:
            save()
    return save()
