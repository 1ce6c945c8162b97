"""One row times a large matrix, which is most of the work of generating text.

MKL gives that a single thread on some CPUs, but does share out a batch. So the matrix is cut into one.
"""

from __future__ import annotations

import torch
from torch import Tensor

_FEWEST_ELEMENTS = 1 << 18
_FEWEST_COLUMNS = 64  # for each thread


def suits(row: Tensor, matrix: Tensor, bias: Tensor | None = None) -> bool:
    """Anything that PyTorch would refuse is left to it."""
    if matrix.numel() < _FEWEST_ELEMENTS or matrix.dim() != 2 or matrix.dtype != torch.float32:
        return False
    depth, columns = matrix.shape
    if bias is not None and (bias.shape != (columns,) or bias.dtype != matrix.dtype):
        return False
    is_row = row.shape == (1, depth) and row.dtype == matrix.dtype
    return is_row and 1 in matrix.stride() and 1 < torch.get_num_threads() <= columns // _FEWEST_COLUMNS


def _by_rows(row: Tensor, matrix: Tensor, parts: int) -> Tensor:
    return torch.bmm(row.reshape(parts, 1, -1), matrix.view(parts, -1, matrix.shape[1])).sum(0)


def _by_columns(row: Tensor, matrix: Tensor, parts: int) -> Tensor:
    (depth, columns), (down, across) = matrix.shape, matrix.stride()
    width, left_over = divmod(columns, parts)
    batch = matrix.as_strided((parts, depth, width), (width * across, down, across))
    result = torch.bmm(row.expand(parts, 1, depth), batch).view(1, -1)
    return torch.cat((result, row.mm(matrix[:, -left_over:])), 1) if left_over else result


def product(row: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """It is fastest if each thread's part is in one piece."""
    parts = torch.get_num_threads()
    is_cut_by_rows = matrix.is_contiguous() and matrix.shape[0] % parts == 0
    result = (_by_rows if is_cut_by_rows else _by_columns)(row, matrix, parts)
    return result if bias is None else result.add_(bias)
