"""Builds the function that turns signals into one row of observations, with their history."""

import ast
import functools
import inspect
import textwrap
from typing import Any

import warp as wp

from hardpan.errors import HardpanError
from hardpan.sim.hints import assume_dense
from hardpan.task.perception import PERCEIVED
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals
from hardpan.task.terms import Observation

# Of each observation term: its function, its first column, the width of one value, and its history.
Columns = tuple[tuple[Any, int, int, int], ...]


def columns_of(layout: tuple[Observation, ...]) -> Columns:
    return tuple((term.func, term.offset, term.size // (1 + term.history), term.history) for term in layout)


def require_measurable(policy: tuple[Observation, ...]) -> None:
    """Refuse a term that reads a signal which `perceive` leaves at zero."""
    for term in policy:
        if hidden := unmeasured_signals(term.func):
            raise HardpanError(
                f"task.observations.policy.{term.name} reads {', '.join(hidden)}, which no sensor measures. "
                "Move the term to task.observations.privileged, or use sensors=ideal."
            )


def unmeasured_signals(func: Any) -> list[str]:
    return sorted(_signals_read_by(func) - {*PERCEIVED})


@functools.cache
def _signals_read_by(func: Any) -> set[str]:
    """By its source, and that of the functions that it calls by name."""
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(func.func))))
    holders = {name for name, kind in func.input_types.items() if kind in (Signals, Any)}
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) in holders}
    named = inspect.getclosurevars(func.func)
    called = [one for one in {**named.globals, **named.nonlocals}.values() if isinstance(one, wp.Function)]
    read = read.union(*(_signals_read_by(one) for one in called if one.func and one is not func))
    return read & {*Signals.vars}  # type: ignore[attr-defined]


@wp.func
def finite_or_zero(value: float) -> float:
    return wp.where(wp.abs(value) < wp.inf, value, 0.0)  # `wp.isfinite` is a library call on a CPU


@wp.func
def _write_number(row: wp.array[float], offset: int, value: float) -> None:
    row[offset] = finite_or_zero(value)


@wp.func
def _write_vector(row: wp.array[float], offset: int, value: Any) -> None:
    for index in range(len(value)):
        row[offset + index] = finite_or_zero(value[index])


@wp.func_native("""
#ifdef __CUDA_ARCH__
    for (int column = offset + width * history - 1; column >= offset; --column)
        row.data[column + width] = earlier.data[column];
#else
    __builtin_memmove(row.data + offset + width, earlier.data + offset, width * history * sizeof(float));
#endif
""")
def _age(earlier: wp.array[float], row: wp.array[float], offset: int, width: int, history: int) -> None:
    """Move each value one step into the past. The two rows may be the same."""


@wp.func
def _repeat(row: wp.array[float], offset: int, width: int, history: int) -> None:
    for column in range(offset, offset + width * history):
        row[column + width] = row[column]


def observer(columns: Columns) -> Any:
    """A `@wp.func`. A kernel that calls it needs a `wp.static` of a loop variable, as `kernel.py` explains."""
    funcs, offsets, widths, histories = zip(*columns, strict=True)
    writers = [_write_number if width == 1 else _write_vector for width in widths]
    takes_rules = [len(func.input_types) == 2 for func in funcs]

    @wp.func(module="unique")
    def observe(
        s: Signals, rules: Rules, scales: wp.array[float], earlier: wp.array[float], row: wp.array[float]
    ) -> None:
        """An episode's first value also fills its history."""
        assume_dense(row)
        assume_dense(scales)
        for i in range(wp.static(len(funcs))):
            if wp.static(histories[i] > 0):
                _age(earlier, row, wp.static(offsets[i]), wp.static(widths[i]), wp.static(histories[i]))
            if wp.static(takes_rules[i]):
                wp.static(writers[i])(row, wp.static(offsets[i]), scales[i] * wp.static(funcs[i])(s, rules))
            else:
                wp.static(writers[i])(row, wp.static(offsets[i]), scales[i] * wp.static(funcs[i])(s))
            if wp.static(histories[i] > 0):  # noqa: SIM102 - the outer test is made at compile time
                if s.steps == 0:
                    _repeat(row, wp.static(offsets[i]), wp.static(widths[i]), wp.static(histories[i]))

    return observe
