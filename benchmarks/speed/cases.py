"""The inputs and launch shape of each kernel. The first array is its output."""

from typing import Any, NamedTuple

import numpy as np

M = 1 << 20


class Array(NamedTuple):
    dtype: str
    length: int
    below: int = 0  # filled with whole numbers below this, or with zeros
    is_sorted: bool = False

    def make(self, seed: int) -> Any:
        numbers = np.random.default_rng(seed).integers(0, self.below or 1, self.length, np.int32).astype(self.dtype)
        return np.sort(numbers) if self.is_sorted else numbers


class Case(NamedTuple):
    arrays: tuple[Array, ...]
    size: int  # the kernel's last argument
    grid: tuple[int, int]
    block: tuple[int, int]

    def make(self) -> list[Any]:
        return [array.make(seed) for seed, array in enumerate(self.arrays)]


def _arrays(dtype: str, length: int, inputs: int, below: int = 64) -> tuple[Array, ...]:
    return Array(dtype, length), *[Array(dtype, length, below)] * inputs


def _flat(arrays: tuple[Array, ...], size: int, threads: int = 0) -> Case:
    return Case(arrays, size, ((threads or size) // 256, 1), (256, 1))


def _square(arrays: tuple[Array, ...], side: int, block: tuple[int, int]) -> Case:
    return Case(arrays, side, (side // block[0], side // block[1]), block)


TUNED = {
    "saxpy": _flat(_arrays("f4", 16 * M, 2), 16 * M),
    "stream4": _flat(_arrays("f4", 16 * M, 1), 16 * M, M // 4),
    "stencil": _square(_arrays("f4", 16 * M, 1), 4096, (32, 8)),
    "blur": _square(_arrays("f4", 4 * M, 1), 2048, (16, 16)),
    "transpose": Case(_arrays("f4", 16 * M, 1), 4096, (128, 128), (32, 8)),
    "product_naive": _square(_arrays("f4", 640 * 640, 2), 640, (16, 16)),
    "product_tiled": _square(_arrays("f4", M, 2), 1024, (16, 16)),
    "reduce_tree": _flat(_arrays("i4", 8 * M, 1), 8 * M),
    "reduce_warp": _flat(_arrays("i4", 16 * M, 1), 16 * M),
    "scan": _flat(_arrays("i4", 4 * M, 1), 4 * M),
    "sort_bitonic": _flat(_arrays("i4", M, 1, M), M),
    "median_local": _flat(_arrays("i4", M // 2 + 15, 1, M), M // 2),
    "histogram": _flat(_arrays("i4", 16 * M, 1, M), 16 * M, M // 4),
    "sparse_rows": _flat((Array("f4", M), Array("i4", 16 * M, 1 << 16), Array("f4", 16 * M, 64)), M),
    "collatz": _flat(_arrays("i4", M, 0), M),
    "mandelbrot": _square(_arrays("i4", M, 0), 1024, (16, 16)),
    "transcendental": _flat(_arrays("f4", 8 * M, 1), 8 * M),
    "nbody": _flat(_arrays("f4", 8192, 2), 8192),
    "hash": _flat(_arrays("u4", M // 4, 0), 512, M // 4),
    "half_axpy": _flat(_arrays("f2", 16 * M, 2), 16 * M, 8 * M),
    "tensor_product": Case((Array("f4", M // 4), *[Array("f2", M // 4, 8)] * 2), 512, (32, 32), (32, 1)),
}
# These show how the compiler does on kernels that nobody has looked at. One that it is tuned on must move up.
UNTUNED = {
    "queens": _flat(_arrays("i4", 1 << 16, 0), 12, 1 << 16),
    "binary_search": _flat((Array("i4", M), Array("i4", 1 << 16, M, True), Array("i4", M, M)), 1 << 16, M),
    "crc_table": _flat((Array("u4", M // 4), Array("u1", 16 * M, 256)), 64, M // 4),
    "options_double": _flat(_arrays("f8", 2 * M, 2), 2 * M),
    "scatter_max": _flat((Array("i4", 1 << 16), Array("i4", 4 * M, 1 << 16), Array("i4", 4 * M, M)), 4 * M),
}
CASES = TUNED | UNTUNED
