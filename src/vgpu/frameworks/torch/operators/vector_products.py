"""One row times a large matrix, which is most of the work of generating text.

MKL gives that a single thread on some CPUs, but does share out a batch. So the matrix's columns are cut into one.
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


def product(row: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    parts = torch.get_num_threads()
    (depth, columns), (down, across) = matrix.shape, matrix.stride()
    width, left_over = divmod(columns, parts)
    batch = matrix.as_strided((parts, depth, width), (width * across, down, across))
    result = torch.bmm(row.expand(parts, 1, depth), batch).view(1, -1)
    if left_over:
        result = torch.cat((result, row.mm(matrix[:, -left_over:])), 1)
    return result if bias is None else result.add_(bias)
