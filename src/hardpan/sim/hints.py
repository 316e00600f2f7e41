"""What a CPU and its compiler cannot know about a kernel. None of these changes a result, and CUDA ignores them all.

A CPU steps one env after another, and would wait for memory at each. A GPU hides that wait itself.

The busiest loops count with `while`. On a CPU, Warp's `range` packs its counter and its stride into one
register, so the compiler cannot even drop a loop over one tine. That would cost a tenth of a step.
"""

from typing import Any

import warp as wp


def _on_a_cpu(code: str, then: str = "") -> str:
    return f"\n#ifndef __CUDA_ARCH__\n{code}\n#endif\n{then}\n"


@wp.func_native(_on_a_cpu("__builtin_prefetch(&wp::index(maps, map, lane, cell));"))
def prefetch(maps: wp.array3d[float], map: int, lane: int, cell: int) -> None:
    """The cell will soon be read."""


@wp.func_native(
    _on_a_cpu("""
    const char* row = (const char*)array.data + (size_t)env * array.strides[0];
    _Pragma("nounroll") for (int byte = 0; byte < array.strides[0]; byte += 64) __builtin_prefetch(row + byte);
""")
)
def prefetch_row(array: Any, env: int) -> None:
    """All of `array[env]` will soon be used. The array may be empty."""


@wp.func_native(_on_a_cpu("__builtin_assume(index >= 0);", then="return index;"))
def never_negative(index: int) -> int:
    """This spares every access the test for an index that counts from the end."""


@wp.func_native(_on_a_cpu("int stride = row.strides[0]; __builtin_assume(stride == sizeof(float));"))
def assume_dense(row: wp.array[float]) -> None:
    """The numbers lie side by side, in this row and so in all of its array's. Loops over them can then use vectors."""
