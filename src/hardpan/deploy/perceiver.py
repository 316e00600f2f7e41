"""Training's own observation terms and terminations, run on one machine's measurements in a kernel on the CPU."""

import functools
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.arm import Values
from hardpan.config.schema.task import TaskConfig, Termination
from hardpan.deploy.estimates import holding_torque, swept_fill
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.launch import Call, Launcher
from hardpan.sim.machine.kinematics import pose_of
from hardpan.sim.machine.model import JointVector, Machine, build_machine
from hardpan.sim.runtime import STEP_OPTIONS, start_warp
from hardpan.sim.terrain.height_map import MapLayout, OpenCut, map_layout
from hardpan.sim.terrain.maps import Grid
from hardpan.task.kernel import explaining_term_errors, termination_judge
from hardpan.task.observer import Columns, columns_of, observer, unmeasured_signals
from hardpan.task.perception import Maps, Measurement, perceive
from hardpan.task.rules import Rules
from hardpan.task.signals import Lookout, Signals
from hardpan.task.terms import End, Terms, resolve_terms


class Joints(NamedTuple):
    """One measurement in Hardpan's conventions. None is what the machine does not measure."""

    q: Values
    qd: Values
    torque: Values | None  # [N·m or N]
    fill_ratio: float | None


@wp.struct
class _Input:
    measured: Measurement
    action: JointVector
    steps: int
    lacks_torque: int
    lacks_fill: int


@wp.struct
class _Memory:
    machine: Machine
    layout: MapLayout
    lookout: Lookout
    rules: Rules
    scales: wp.array[float]
    thresholds: wp.array[float]
    maps: Maps
    swept: wp.array2d[float]  # the scoop's first surface, less what the edge has passed through
    cuts: wp.array[OpenCut]
    given: wp.array[_Input]  # of one element, like `signals`
    signals: wp.array[Signals]
    observation: wp.array[float]


@functools.cache
def _build(columns: Columns, terminations: tuple[tuple[Any, int, bool], ...]) -> Any:
    observe, judge = observer(columns), termination_judge(terminations)

    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def step_controller(first: int, memory: _Memory) -> None:
        for once in range(1):  # so that an edited term is compiled anew, as in the task's kernel
            wp.static(once)
        given, s, machine, rules = memory.given[0], memory.signals[0], memory.machine, memory.rules
        measured, previous_action = given.measured, s.action
        if given.lacks_fill != 0:
            measured.fill_ratio = s.fill_ratio
            if given.steps > 0:
                before, after = pose_of(machine, s.q), pose_of(machine, measured.q)
                measured.fill_ratio = swept_fill(
                    machine, memory.layout, memory.swept, memory.cuts, before, after, s.fill_ratio, rules.policy_dt
                )
        if given.lacks_torque != 0:
            measured.torque = holding_torque(machine, measured.q, measured.fill_ratio)
        s.steps = given.steps
        perceive(s, measured, given.action, previous_action, memory.maps, machine, memory.layout, memory.lookout, rules)
        judge(s, rules, memory.thresholds)
        observe(s, rules, memory.scales, memory.observation, memory.observation)
        memory.signals[0] = s

    return step_controller


class Perceiver:
    """It keeps a scoop's history. The turn that it is given is measured from the strip, along which `maps` lie."""

    def __init__(self, cfg: Config) -> None:
        start_warp()
        task, terms = cfg.task, resolve_terms(cfg.task)
        judged = _measurable_ends(task, terms)
        self.terms, self.grid, self._ends = terms.policy, Grid.of(task.map, cfg.machine), tuple(judged)
        self._memory = memory = _Memory()
        memory.machine, memory.layout = build_machine(cfg.machine), map_layout(self.grid)
        memory.lookout, memory.rules = Lookout(*task.lookout), rules_of(cfg)
        memory.scales = wp.array([term.scale for term in self.terms], dtype=float, device="cpu")
        memory.thresholds = wp.array([end.threshold or 0.0 for end in self._ends], dtype=float, device="cpu")

        def zeros(shape: int | tuple[int, int], dtype: Any = float) -> Any:
            return wp.zeros(shape, dtype, device="cpu")

        maps, shape = Maps(), (self.grid.lanes, self.grid.cells)
        maps.surface, maps.ground, maps.target, memory.swept = (zeros(shape) for _ in range(4))
        memory.maps, memory.cuts = maps, zeros(self.grid.lanes_per_bucket, OpenCut)
        memory.given, memory.signals = zeros(1, _Input), zeros(1, Signals)
        memory.observation = zeros(sum(term.size for term in self.terms))
        # On a CPU these are views.
        self.surface, self.ground, self.target = maps.surface.numpy(), maps.ground.numpy(), maps.target.numpy()
        self.signals, self._given = memory.signals.numpy()[0], memory.given.numpy()[0]
        self._observation = memory.observation.numpy()

        ends = tuple((end.func, end.ending, end.has_threshold) for end in judged.values())
        with explaining_term_errors():
            self._launch = Launcher([Call(_build(columns_of(self.terms), ends), [memory])], 1, "cpu", 1)

    def begin(self, fill_ratio: float) -> None:
        """A scoop on the present maps, with this much in the bucket."""
        self._memory.signals.zero_()
        self._memory.cuts.zero_()
        self._memory.swept.numpy()[:] = self.surface
        self.signals["fill_ratio"], self._given["steps"] = fill_ratio, -1

    def observe(self, joints: Joints, action: Values) -> NDArray[np.float32]:
        """Take a step. `action` is the latest that was commanded."""
        given, measured = self._given, self._given["measured"]
        measured["q"], measured["qd"], given["action"] = joints.q, joints.qd, action
        given["lacks_torque"], given["lacks_fill"] = joints.torque is None, joints.fill_ratio is None
        measured["torque"] = 0.0 if joints.torque is None else joints.torque
        measured["fill_ratio"] = joints.fill_ratio or 0.0
        given["steps"] += 1
        self._launch()
        return np.array(self._observation)

    def endings(self) -> list[Termination]:
        """Those that fired in this step, in order of precedence. None does in a scoop's first, as in training."""
        fired = int(self.signals["masks"]) if self.signals["steps"] else 0
        return [end for index, end in enumerate(self._ends) if fired >> index & 1]


def _measurable_ends(task: TaskConfig, terms: Terms) -> dict[Termination, End]:
    """The outcomes that a machine can tell. A policy that observes what none can is refused."""
    for term in terms.policy:
        if hidden := unmeasured_signals(term.func):
            raise HardpanError(
                f"This policy observes {term.name}, which reads {', '.join(hidden)}. No sensor measures that, so it "
                "runs only in the simulator. Train one with the term under task.observations.privileged."
            )
    ends = {}
    for end, test in zip(task.ends, terms.terminations, strict=True):
        if not (hidden := unmeasured_signals(test.func)):
            ends[end] = test
        elif end.kind == "success":
            warn(f"The controller cannot tell the outcome {end.name}: no sensor measures {', '.join(hidden)}.")
    return ends


def rules_of(cfg: Config) -> Any:
    """The benchmark's rules, as terms read them."""
    rules, period = Rules(), cfg.sim.policy_dt
    for name, value in cfg.task.rules:
        setattr(rules, name, value)
    rules.size, rules.policy_dt, rules.time_scale = cfg.machine.size, period, period / cfg.task.reference_policy_dt
    rules.max_steps = max(1, int(cfg.task.episode_seconds / period + 1e-6))
    return rules
