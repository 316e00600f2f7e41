"""A CPU steps one env after another, and would wait for memory at each one's map. A GPU hides that wait itself."""

import warp as wp


@wp.func_native("""
#ifndef __CUDA_ARCH__
    __builtin_prefetch(&wp::index(maps, map, lane, cell));
#endif
""")
def prefetch(maps: wp.array3d[float], map: int, lane: int, cell: int) -> None:
    """A hint that the cell will soon be read. It changes no result."""
