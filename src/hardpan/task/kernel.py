"""Builds the kernel that follows the physics: terminations, rewards, resets and observations.

The config's terms are unrolled into it, so it is compiled once for each list of terms.
"""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import warp as wp

from hardpan.errors import HardpanError, nearest_choice
from hardpan.sim.hints import never_negative
from hardpan.sim.runtime import STEP_OPTIONS
from hardpan.sim.state import Model, World, as_planar
from hardpan.task.hints import assume_dense_rows, prefetch_next
from hardpan.task.observer import Columns, columns_of, finite_or_zero, observer
from hardpan.task.resets import begin_episode, copy_map
from hardpan.task.rules import Rules
from hardpan.task.sensing import sense
from hardpan.task.sensors import through_sensors
from hardpan.task.signals import NEGATIVE, RUNNING, TIMED_OUT, Signals
from hardpan.task.state import Task
from hardpan.task.terms import EVERY_STAGE, Terms

_PLACE = re.compile(r'Error while parsing function "(\w+)" at ([^\n]+):\n([^\n]*)\n;')
_NO_FIELD = re.compile(r"`(\w+)` is not an attribute of '\w+' \([\w.]*\.(Signals|Rules)\)")


@contextmanager
def explaining_term_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        *outer, cause = _PLACE.split(str(error.args[0]) if error.args else "")
        if not outer:
            raise
        function, place, line = outer[-3:]
        if missing := _NO_FIELD.search(cause):
            fields = (Signals if missing[2] == "Signals" else Rules).vars  # type: ignore[union-attr]
            cause = f"{missing[2]} has no field '{missing[1]}'. {nearest_choice(missing[1], fields)}"
        raise HardpanError(
            f"A term does not compile. In '{function}' at {place}:\n  {line.strip()}\n{cause}"
        ) from error


@explaining_term_errors()
def task_kernel(terms: Terms, planar: bool, ideal_sensors: bool = True) -> Any:
    """The kernel for these terms. Their numbers are left out here, since the kernel reads them from arrays."""
    return _build(
        planar,
        ideal_sensors,
        columns_of(terms.policy),
        columns_of(terms.privileged),
        tuple((term.func, term.kind, term.threshold is not None, term.stage) for term in terms.rewards),
        tuple((test.func, test.stage, test.ends_alternative) for test in terms.conditions),
        bool(terms.bonuses),
        tuple((end.func, end.ending, end.has_threshold) for end in terms.terminations),
    )


def termination_judge(terminations: tuple[tuple[Any, int, bool], ...]) -> Any:
    funcs, endings, has_threshold = zip(*terminations, strict=True)

    @wp.func(module="unique")
    def judge(s: wp.ref[Signals], rules: Rules, thresholds: wp.array[float]) -> None:
        fires = bool(False)
        s.masks = 0
        s.outcome = -1
        s.ending = RUNNING
        for i in range(wp.static(len(funcs))):
            if wp.static(has_threshold[i]):
                fires = wp.static(funcs[i])(s, rules, thresholds[i])
            else:
                fires = wp.static(funcs[i])(s, rules)
            if fires:
                s.masks = s.masks | wp.static(1 << i)
                if s.outcome < 0:
                    s.outcome = i
                    s.ending = wp.static(endings[i])

    return judge


def _reward_function(rewards: tuple[tuple[Any, str, bool, int], ...]) -> Any:
    @wp.func(module="unique")
    def pay(s: Signals, rules: Rules, task: Task, env: int, starting: bool) -> None:
        """Write each term's reward. At an episode's start, only note the potentials."""
        value = float(0.0)
        for i in range(wp.static(len(rewards))):
            if wp.static(rewards[i][2]):
                value = wp.static(rewards[i][0])(s, rules, task.numbers.thresholds[i])
            else:
                value = wp.static(rewards[i][0])(s, rules)
            if wp.static(rewards[i][1] == "potential"):
                previous = task.potentials[env, i]
                task.potentials[env, i] = value
                value -= previous
            if wp.static(rewards[i][1] == "dense"):
                value *= rules.time_scale
            if wp.static(rewards[i][3] != EVERY_STAGE):
                value = wp.where(s.stage == wp.static(rewards[i][3]), value, 0.0)
            if not starting:
                task.term_rewards[env, i] = finite_or_zero(task.numbers.weights[i] * value)

    return pay


def _gatekeeper(conditions: tuple[tuple[Any, int, bool], ...]) -> Any:
    @wp.func(module="unique")
    def gate_opens(s: Signals, thresholds: wp.array[float]) -> bool:
        opens, holds = bool(False), bool(True)
        for i in range(wp.static(len(conditions))):
            holds = holds and wp.static(conditions[i][0])(s, thresholds[i])
            if wp.static(conditions[i][2]):
                opens = opens or (holds and s.stage == wp.static(conditions[i][1]))
                holds = True
        return opens

    return gate_opens


@wp.func
def _sum_rewards(task: Task, env: int) -> None:
    total, term = float(0.0), int(0)
    while term < task.term_rewards.shape[1]:
        total += task.term_rewards[env, term]
        task.term_returns[env, term] = task.term_returns[env, term] + task.term_rewards[env, term]
        term += 1
    task.reward[env] = total


@wp.func
def _close_episode(s: Signals, world: World, task: Task, env: int) -> None:
    task.final_signals[env] = s
    copy_map(world.heights[env], task.final_heights[env])
    task.outcome_counts[env, s.outcome] = task.outcome_counts[env, s.outcome] + 1
    task.finished_steps[env] = task.finished_steps[env] + s.steps
    for term in range(task.term_returns.shape[1]):
        task.finished_returns[env, term] = task.finished_returns[env, term] + task.term_returns[env, term]
    task.draws[env].episode = task.draws[env].episode + 1


@functools.cache
def _build(
    planar: bool,
    ideal_sensors: bool,
    policy: Columns,
    privileged: Columns,
    rewards: tuple[tuple[Any, str, bool, int], ...],
    conditions: tuple[tuple[Any, int, bool], ...],
    staged: bool,
    terminations: tuple[tuple[Any, int, bool], ...],
) -> Any:
    observe_policy, observe_privileged = observer(policy), observer(privileged)
    judge, pay, gate_opens = termination_judge(terminations), _reward_function(rewards), _gatekeeper(conditions)

    @wp.func(module="unique")
    def observe(s: Signals, model: Model, world: World, task: Task, rules: Rules, ended: bool, env: int) -> None:
        earlier, numbers = task.observations, task.numbers
        into = wp.where(ended, task.final_observations, task.observations)
        if wp.static(ideal_sensors):
            observe_policy(s, rules, numbers.policy_scales, earlier.policy[env], into.policy[env])
        else:
            seen = through_sensors(s, model, world, task, rules, env)
            observe_policy(seen, rules, numbers.policy_scales, earlier.policy[env], into.policy[env])
            observe_policy(s, rules, numbers.policy_scales, earlier.truth[env], into.truth[env])
        observe_privileged(s, rules, numbers.privileged_scales, earlier.privileged[env], into.privileged[env])

    @wp.func(module="unique")
    def conclude(s: wp.ref[Signals], model: Model, world: World, task: Task, env: int, starting: bool) -> bool:
        """Sense, judge, pay and observe a step, or else an episode's start. Returns whether the episode has ended."""
        rules = task.rules[0]
        sense(s, model, world, task, rules, env)
        if not starting:
            judge(s, rules, task.numbers.termination_thresholds)
        pay(s, rules, task, env, starting)
        ended = s.ending != RUNNING
        if not starting:
            if wp.static(staged):
                bonus = float(0.0)
                if s.ending != NEGATIVE and gate_opens(s, task.numbers.gate_thresholds):
                    bonus = task.numbers.bonuses[s.stage]
                    s.stage += 1
                task.term_rewards[env, wp.static(len(rewards))] = bonus
            _sum_rewards(task, env)
            task.done[env] = ended
            task.timed_out[env] = s.ending == TIMED_OUT
        observe(s, model, world, task, rules, ended, env)
        return ended

    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def step_task(first_env: int, given: Model, world: World, task: Task, resetting: bool) -> None:
        # Warp's cache key sees the terms only if the kernel's own code holds a `wp.static` of a loop variable.
        # Without this, an edited term would run as it was first compiled.
        for once in range(1):
            wp.static(once)
        env = never_negative(first_env + wp.tid())
        assume_dense_rows(world, task, env)
        model = given
        if wp.static(planar):
            model = as_planar(given)
        if not resetting:
            prefetch_next(model, world, task, env, wp.static(not ideal_sensors))
            task.signals[env].steps = task.signals[env].steps + 1
        # A loop, so that the terms are compiled once for both an episode's end and the next one's start.
        starting = bool(resetting)
        while True:
            if starting:
                task.signals[env] = begin_episode(model, world, task, env)
                for term in range(task.term_returns.shape[1]):
                    task.term_returns[env, term] = 0.0
            if not conclude(task.signals[env], model, world, task, env, starting):
                break
            _close_episode(task.signals[env], world, task, env)
            starting = True

    return step_task
