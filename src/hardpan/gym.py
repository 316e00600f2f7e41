"""The tasks as Gymnasium envs. Importing this registers their ids, as `gymnasium.make("hardpan.gym:ID")` does."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from hardpan.config import Config, load_config
from hardpan.config.names import GRADING_TASK, PLANAR_TASK, TURN_TASK
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.errors import HardpanError, import_extra, nearest_choice
from hardpan.task.env import make_env, restore_some, rows_of

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = import_extra("gymnasium", "gym")

Array = NDArray[Any]
Info = dict[str, Any]

TASKS = {
    "FeeExcavation-v0": PLANAR_TASK,
    "SharedTurn-v0": TURN_TASK,
    "SharedTurnNoAoaActor-v0": f"{TURN_TASK}_no_aoa_actor",
    "Grading-v0": GRADING_TASK,
}

_SAME_STEP, _NEXT_STEP = gymnasium.vector.AutoresetMode.SAME_STEP, gymnasium.vector.AutoresetMode.NEXT_STEP
_FINITE = float(np.finfo(np.float32).max)  # observations have no other bound


class VectorDig(gymnasium.vector.VectorEnv[Array, ArrayLike, Array]):
    """All envs in one simulator. `overrides` are those of the command line; `config` may stand in their place.

    No curriculum runs: the level is the benchmark's unless one is given, and `set_level` changes it.

    `max_episode_steps` ends episodes sooner than the task does, as `time_out`. `native` is the rsl_rl env underneath.

    With `autoreset_mode` SameStep, `step` returns the next episode's first observation, and the last is in
    `info["final_obs"]`. With NextStep, which some wrappers need, the next call ignores that env's action and resets it.

    `copy.deepcopy` and `pickle` give an env that goes on exactly as this one would. `native.snapshot()` is cheaper.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "autoreset_mode": _SAME_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        task: str = PLANAR_TASK,
        overrides: Sequence[str] = (),
        config: Config | None = None,
        level: float | None = None,
        render_mode: str | None = None,
        autoreset_mode: Any = _SAME_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise HardpanError(f"render_mode: there is no '{render_mode}', only 'rgb_array'.")
        if autoreset_mode not in (_SAME_STEP, _NEXT_STEP, _SAME_STEP.value, _NEXT_STEP.value):
            raise HardpanError(f"autoreset_mode: must be '{_SAME_STEP.value}' or '{_NEXT_STEP.value}'.")
        limit = None if max_episode_steps == -1 else max_episode_steps  # Gymnasium's way to say that there is none
        if limit is not None and not (isinstance(limit, int | np.integer) and limit > 0):
            raise HardpanError(f"max_episode_steps={max_episode_steps!r}: must be a whole number above 0.")
        self.config = cfg = _config_of(task, overrides, config)
        if level is None:
            level = cfg.curriculum.level if cfg.pins("curriculum.level") else TOP_LEVEL
        self.native = make_env(cfg.updated({"num_envs": num_envs}), level)
        if limit is not None and limit < self.native.max_episode_length:
            self.native.max_episode_length = int(limit)
            self.native.set_level(level)  # which hands the limit to the kernel
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = self.metadata | {
            "autoreset_mode": gymnasium.vector.AutoresetMode(autoreset_mode),
            "render_fps": 1 / cfg.sim.policy_dt,
        }

        width = sum(term.size for term in self.native.terms.policy)
        self.single_observation_space = gymnasium.spaces.Box(-_FINITE, _FINITE, (width,), np.float32)
        self.single_action_space = gymnasium.spaces.Box(-1, 1, (self.native.num_actions,), np.float32)
        self.observation_space = gymnasium.vector.utils.batch_space(self.single_observation_space, num_envs)
        self.action_space = gymnasium.vector.utils.batch_space(self.single_action_space, num_envs)
        # Envs whose last observation was a final one. The simulator has already begun their next episodes.
        self._waiting = np.zeros(num_envs, bool)

    def set_level(self, level: float) -> None:
        self.native.set_level(level)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """`options` may hold a `level`. Env i's episodes follow from the seed and i, however many envs there are."""
        if isinstance(seed, Sequence):
            raise HardpanError("seed: give one number. Each env draws from its own stream of it.")
        for name in (options or {}).keys() - {"level"}:
            raise HardpanError(f"options: there is no '{name}'. {nearest_choice(name, ['level'])}")
        if options:
            self.set_level(options["level"])
        if seed is None and self._np_random is None and self.config.pins("seed"):
            seed = self.config.seed
        super().reset(seed=seed)
        self._waiting[:] = False
        observations = self.native.reset(seed=int(self.np_random.integers(2**31)))
        return observations["policy"].cpu().numpy(), {}

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Info]:
        native, waiting = self.native, self._waiting
        held = torch.as_tensor(np.flatnonzero(waiting), device=native.device)
        starts = rows_of(native.snapshot(), held) if len(held) else None
        groups, reward, done, extras = native.step(torch.from_numpy(np.array(actions, np.float32)))
        if starts is not None:  # for these envs, this call is only the reset
            restore_some(native, held, starts)
            groups, reward[held], done[held] = native.get_observations(), 0.0, False

        observations, ended = groups["policy"].cpu().numpy(), done.cpu().numpy()
        truncated = ended & extras["time_outs"].cpu().numpy()
        info: Info = {}
        if ended.any():
            final, info = extras["final_obs"]["policy"].cpu().numpy(), self._endings(ended)
            if self.metadata["autoreset_mode"] is _NEXT_STEP:
                observations[ended] = final[ended]
            else:
                finals = np.full(self.num_envs, None, object)
                for env in np.flatnonzero(ended):
                    finals[env] = final[env]
                info = _masked({"final_obs": finals, "final_info": info}, ended)
        self._waiting = ended & (self.metadata["autoreset_mode"] is _NEXT_STEP)
        return observations, reward.cpu().numpy(), ended & ~truncated, truncated, info

    def _endings(self, ended: Array) -> Info:
        final = self.native.final_signals
        outcomes = np.where(ended, np.array(self.native.outcomes, object)[final["outcome"].cpu().numpy()], None)
        values = {
            "outcome": outcomes,
            "is_success": np.isin(outcomes, self.config.task.successes),
            "fill_ratio": np.where(ended, final["fill_ratio"].cpu().numpy(), 0),
        }
        return _masked(values, ended)

    def render(self) -> Any:
        """A frame for each env, as Gymnasium asks. For one among many, call `native.render(env=i)`."""
        if self.render_mode is None:
            return None
        return tuple(self.native.render(env=env, final=bool(final)) for env, final in enumerate(self._waiting))


class Dig(gymnasium.Env[Array, ArrayLike]):
    """One excavator. It takes the arguments of `VectorDig`, but for the number of envs and their reset.

    Under `device=auto` it takes the CPU: one env gains nothing from a GPU, and async vector envs fork, which CUDA does
    not survive. To run those with `device=cuda`, pass `vector_kwargs={"context": "spawn"}`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        task: str = PLANAR_TASK,
        overrides: Sequence[str] = (),
        config: Config | None = None,
        level: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        cfg = _config_of(task, overrides, config)
        if cfg.device == "auto":
            cfg = cfg.with_defaults({"device": "cpu"})
        self._vector = vector = VectorDig(1, task, (), cfg, level, render_mode, _NEXT_STEP)
        self.config, self.native, self.render_mode = vector.config, vector.native, render_mode
        self.metadata = self.metadata | {"render_fps": vector.metadata["render_fps"]}
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space

    def set_level(self, level: float) -> None:
        self._vector.set_level(level)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        if self._np_random is not None:
            self._vector.np_random = self._np_random
        observations, _ = self._vector.reset(seed=seed, options=options)
        if self._vector.np_random is not self._np_random:
            self._np_random, self._np_random_seed = self._vector.np_random, self._vector.np_random_seed
        return observations[0], {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        observations, rewards, terminated, truncated, infos = self._vector.step(np.asarray(action)[None])
        info = {name: values.item() for name, values in infos.items() if not name.startswith("_")}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        frames = self._vector.render()
        return frames[0] if frames else None


def _config_of(task: str, overrides: Sequence[str], config: Config | None) -> Config:
    if isinstance(overrides, str):
        raise HardpanError(f"overrides: give a list, as in overrides=[{overrides!r}].")
    if config is not None and overrides:
        raise HardpanError("Give either overrides or a config. config.updated({...}) changes one.")
    # The id's task is only a default: the overrides, or their experiment, may choose a variant of it.
    choices = [word for word in overrides if word.lstrip("+").startswith(("task=", "experiment="))]
    chosen = task == PLANAR_TASK or any("task=" in word for word in choices) or "task" in load_config(choices).pinned
    cfg = config or load_config(overrides if chosen else [f"task={task}", *overrides])
    if cfg.task.turn != task.startswith(TURN_TASK):
        other = next(name for name, its_task in TASKS.items() if its_task.startswith(TURN_TASK) == cfg.task.turn)
        raise HardpanError(f"task={cfg.task.name} drives other joints than this id's. Make hardpan.gym:{other}.")
    return cfg


def _masked(values: Info, ended: Array) -> Info:
    """Gymnasium's vector infos mark the envs that have a value under `_name`."""
    return values | {f"_{name}": ended.copy() for name in values}


for _id, _task in TASKS.items():
    gymnasium.register(_id, f"{__name__}:Dig", vector_entry_point=f"{__name__}:VectorDig", kwargs={"task": _task})
