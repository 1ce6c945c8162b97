"""One row times a large matrix, which is most of the work of generating text.

On some CPUs MKL gives that a single thread, and reads the matrix at half of the speed that memory allows. PyTorch's
kernels for embedding bags do the same sums on every core, at nearly the full speed.
"""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from ..views import CPU

_FEWEST_ELEMENTS = 1 << 18
_SHORTEST_SIDE = 128
_SUM = 0  # a bag's mode
_sum_bags = torch._embedding_bag_forward_only
_dot_products = torch.ops.aten._embedding_bag_per_sample_weights_backward.default._op


def suits(row: Tensor, matrix: Tensor, bias: Tensor | None = None) -> bool:
    """Anything that PyTorch would refuse is left to it."""
    if matrix.numel() < _FEWEST_ELEMENTS or matrix.dim() != 2 or matrix.dtype != torch.float32:
        return False
    depth, columns = matrix.shape
    if bias is not None and (bias.shape != (columns,) or bias.dtype != matrix.dtype):
        return False
    is_row = row.shape == (1, depth) and row.dtype == matrix.dtype
    return is_row and min(depth, columns) >= _SHORTEST_SIDE and (matrix.is_contiguous() or matrix.stride(0) == 1)


@functools.lru_cache(64)
def _counting(end: int, step: int = 1) -> Tensor:
    return torch.arange(0, end, step, device=CPU)


@functools.lru_cache(64)
def _zeros(count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.int64, device=CPU)


def _by_rows(row: Tensor, matrix: Tensor) -> Tensor:
    """A bag is the sum of some rows of the matrix, each with a weight. Each thread gets one."""
    depth = matrix.shape[0]
    starts = _counting(depth, -(-depth // torch.get_num_threads()))
    bags = _sum_bags(matrix, _counting(depth), starts, False, _SUM, False, row.view(depth))[0]
    return bags.sum(0, keepdim=True)


def _by_columns(row: Tensor, matrix: Tensor) -> Tensor:
    """The gradient of such a weight is a dot product: of its entry in the table, with the gradient of its bag."""
    columns = matrix.shape[1]
    return _dot_products(row, matrix.t(), _counting(columns), _zeros(1), _zeros(columns), _SUM).view(1, columns)


def product(row: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    result = (_by_rows if matrix.is_contiguous() else _by_columns)(row.contiguous(), matrix)
    return result if bias is None else result.add_(bias)
