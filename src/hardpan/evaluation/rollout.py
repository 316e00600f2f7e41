"""Playing a benchmark's episodes, apart from its caller: each is recorded as a trajectory, measured and judged."""

import contextlib
import random
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.module import register_module_forward_pre_hook

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.measures import episode_record, storable, without_invalid_end
from hardpan.evaluation.metrics.summary import summarise
from hardpan.evaluation.progress import tracking
from hardpan.evaluation.results import RESULT, Episode, Result
from hardpan.evaluation.scenario import Scenario
from hardpan.policies.base import Policy
from hardpan.sim.capability import sustainable_depth
from hardpan.task.env import ExcavationEnv, make_env
from hardpan.viewing.trajectory import Array, Trajectory

_NOT_FOR_POLICIES = frozenset({"reset", "restore", "step", "set_level", "set_starts"})
_undoing: ContextVar[contextlib.ExitStack] = ContextVar("undoing")  # of the innermost `side_effects_undone`


class _SealedEnv:
    def __init__(self, env: ExcavationEnv) -> None:
        object.__setattr__(self, "_env", env)

    def __getattr__(self, name: str) -> Any:
        if name not in _NOT_FOR_POLICIES:
            return getattr(self._env, name)

        def refuse(*_: Any, **__: Any) -> None:
            raise HardpanError(f"A controller may read the env during a benchmark, but may not call {name}().")

        return refuse

    def __setattr__(self, name: str, value: Any) -> None:
        raise HardpanError(f"A controller may read the env during a benchmark, but may not set {name}.")


def sealed(env: ExcavationEnv) -> ExcavationEnv:
    """The env as a controller gets it: readable, but with no second tries. It stops mistakes, not malice."""
    return cast(ExcavationEnv, _SealedEnv(env))


def seed_global_generators(*entropy: int) -> None:
    """For policies that draw random numbers. Call it inside `side_effects_undone`."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if _keep_gpu_generators(_undoing.get(contextlib.ExitStack())):  # CUDA may have started since the block began
        torch.cuda.manual_seed_all(seed)


@contextlib.contextmanager
def side_effects_undone() -> Iterator[None]:
    """Every network that is called runs in eval mode. Modes, random state and torch's threads are put back."""

    # A hook also finds a network that a policy only holds in a closure, whose normaliser would go on learning.
    def stop_training(called: torch.nn.Module, _: Any) -> None:
        for module in called.modules() if called.training else ():
            if module.training:
                undo.callback(setattr, module, "training", True)
                module.training = False

    with contextlib.ExitStack() as undo:
        undo.callback(_undoing.reset, _undoing.set(undo))
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        _keep_gpu_generators(undo)
        undo.enter_context(register_module_forward_pre_hook(stop_training))
        # How a matrix product is split among threads can change its last bits.
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        yield


def _keep_gpu_generators(undo: contextlib.ExitStack) -> bool:
    """Whether there are any. Asking for their state would start CUDA in a process that runs on the CPU."""
    if started := bool(torch.cuda.is_initialized()):  # type: ignore[no-untyped-call]
        undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    return started


class _Tape:
    """Rows of a per-env quantity, kept only while an env's episode runs."""

    def __init__(self, live: Tensor, final: Tensor, envs: Tensor) -> None:
        self._live, self._final = live, final
        self._envs, self._rows = [envs], [live[envs]]

    def record(self, envs: Tensor, done: Tensor) -> None:
        """An env that is done has been reset already, so its row comes from the final buffer."""
        rows, ended = self._live[envs], done[envs]
        rows[ended] = self._final[envs[ended]]
        self._envs.append(envs)
        self._rows.append(rows)

    def by_env(self) -> dict[int, Array]:
        envs, order = torch.cat(self._envs).sort(stable=True)
        rows = torch.cat(self._rows)[order].cpu().numpy()
        numbers, firsts = np.unique(envs.cpu().numpy(), return_index=True)
        return dict(zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=True))


class _ParticleTape:
    def __init__(self, env: ExcavationEnv, envs: Tensor) -> None:
        self._env = env
        self._frames: dict[int, list[Any]] = {number: [env.particles(number)] for number in envs.tolist()}

    def record(self, envs: Tensor, done: Tensor) -> None:
        for number in envs.tolist() if self._frames else ():
            frame = self._env.final_particles[number] if done[number] else self._env.particles(number)
            self._frames[number].append(frame)

    def of(self, number: int) -> Array | None:
        return np.stack(self._frames.pop(number)) if number in self._frames else None


def roll_out(
    env: ExcavationEnv,
    policy: Policy,
    index: int,
    *,
    envs: Sequence[int] | None = None,
    heights: bool = False,
    label: Mapping[str, Any] | None = None,
) -> dict[int, Trajectory]:
    """Episode number `index` of these envs, or of all, by env. Call it inside `side_effects_undone`.

    `heights` records the ground too, with its particles if it has any. The policy acts in all envs either way, since
    a network's last bits depend on the size of its batch, but a costly soil model skips those that are not running.
    """
    seed_global_generators(env.cfg.seed, index)
    running = torch.tensor(sorted(set(range(env.num_envs) if envs is None else envs)), device=env.device)
    with tracking(len(running)) as progress, contextlib.ExitStack() as undo:
        undo.callback(env.sim.wanted.fill_, True)
        env.sim.wanted.fill_(False)[running] = True
        observations = env.reset(episodes=index)
        env.sim.collect_solves()
        act = policy.for_env(sealed(env))
        tapes = [_Tape(env.signals.words, env.final_signals.words, running)]
        if heights:
            tapes.append(_Tape(env.heights, env.final_heights, running))
        particles = _ParticleTape(env, running if heights and env.sim.has_particles else running[:0])
        progress.begin_wave(len(running), env.max_episode_length)
        while len(running):
            observations, _, done, _ = env.step(act(observations))
            act.reset(done)
            for tape in tapes:
                tape.record(running, done)
            particles.record(running, done)
            running = running[~done[running]]
            env.sim.wanted &= ~done
            progress.stepped(len(running))

    maps = tapes[1].by_env() if heights else {}
    label = {**(label or {}), "seed": env.cfg.seed, "level": round(env.level), "index": index}
    solves = env.sim.collect_solves()

    def own_label(number: int) -> dict[str, Any]:
        counts = (0, 0) if solves is None else solves[number].tolist()
        return label | {"env": number, "solves": counts[0], "unconverged_solves": counts[1]}

    return {
        number: env.trajectory(
            words.view(env.signals.dtype)[:, 0], maps.get(number), particles.of(number), **own_label(number)
        )
        for number, words in tapes[0].by_env().items()
    }


def env_of(scenario: Scenario) -> ExcavationEnv:
    """Its start states and soils follow the contract's seed, and training never draws them."""
    return make_env(scenario.config, level=scenario.config.contract.level, held_out=True)


def run_case(scenario: Scenario) -> Result:
    """Every episode of the scenario, and their summary."""
    episodes: list[Episode] = []
    contract = scenario.config.contract
    with side_effects_undone(), tracking(contract.num_envs * contract.episodes):
        env = env_of(scenario)
        for index in range(contract.episodes):
            episodes += records_of(scenario, list(roll_out(env, scenario.policy, index).values()))
    return result_of(scenario, episodes)


def result_of(scenario: Scenario, episodes: list[Episode]) -> Result:
    summary = summarise(episodes, scenario.config.task.outcome_kinds)
    return RESULT.stamp(scenario.header() | {"summary": summary, "episodes": episodes})


def play_episodes(scenario: Scenario, entries: Sequence[tuple[int, int]]) -> list[tuple[Episode, Trajectory]]:
    """The episodes with these (env, index), exactly as `run_case` plays them, each with its record."""
    envs = scenario.config.num_envs
    for number, index in entries:
        if not 0 <= number < envs or index < 0:
            raise HardpanError(f"There is no episode {index} of env {number}: this contract has envs 0 to {envs - 1}.")
    label: dict[str, Any] = {"policy": scenario.name, "case": scenario.case["name"]}
    label["out_of_distribution"] = scenario.out_of_distribution
    waves = {}
    with side_effects_undone(), tracking(len(set(entries))):
        env = env_of(scenario)
        for wave in sorted({index for _, index in entries}):
            chosen = [number for number, index in entries if index == wave]
            waves[wave] = roll_out(env, scenario.policy, wave, envs=chosen, heights=True, label=label)
    trajectories = [waves[index][number] for number, index in entries]
    return list(zip(records_of(scenario, trajectories), trajectories, strict=True)) if entries else []


def records_of(scenario: Scenario, trajectories: Sequence[Trajectory]) -> list[Episode]:
    cfg = scenario.config
    soils = {name: [played[f"soil.{name}"][0] for played in trajectories] for name in SOIL_PARAMETERS}
    depths = sustainable_depth(cfg.machine, soils, cfg.task.rules)
    return [
        episode_record(played, float(depth), cfg.contract.action_rate_weights)
        | storable(scenario.rubric.judge(without_invalid_end(played)))
        for played, depth in zip(trajectories, depths, strict=True)
    ]
