"""Factorisations whose options or layouts differ on a card."""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaring import on_host
from .aliases import Results

aten = torch.ops.aten


@on_host("_linalg_svd", "_linalg_svd.U")
def singular_values(matrix: Tensor, full: bool = False, vectors: bool = True, *, driver: str | None = None) -> Results:
    if driver not in (None, "gesvd", "gesvdj", "gesvda"):
        raise RuntimeError(f"torch.linalg.svd: unknown svd driver {driver} in svd_cusolver computation")
    left, values, right = aten._linalg_svd(matrix, full, vectors)
    return left, values, right.contiguous()


@on_host("linalg_eig")
def eigenvectors(matrix: Tensor) -> Results:
    values, vectors = aten.linalg_eig(matrix)
    return values, vectors.contiguous()


@on_host("linalg_lu_factor_ex", "linalg_lu_factor_ex.out")
def lu_factors(matrix: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Results:
    factors, rows, failures = aten.linalg_lu_factor_ex(matrix, check_errors=check_errors and pivot)
    if pivot:
        return factors, rows, failures
    factors.copy_(matrix)
    failures.zero_()
    for step in range(rows.shape[-1]):
        rows[..., step] = step + 1
        is_zero = factors[..., step, step] == 0
        failures.masked_fill_(is_zero & (failures == 0), step + 1)
        column = factors[..., step + 1 :, step : step + 1]
        column /= factors[..., step, step].masked_fill(is_zero, 1)[..., None, None]
        factors[..., step + 1 :, step + 1 :] -= column * factors[..., step : step + 1, step + 1 :]
    if check_errors:
        aten._linalg_check_errors(failures, "torch.linalg.lu_factor_ex", is_matrix=matrix.dim() == 2)
    return factors, rows, failures


@on_host("linalg_lu", "linalg_lu.out")
def lu(matrix: Tensor, *, pivot: bool = True) -> Results:
    return aten.lu_unpack(*lu_factors(matrix, pivot=pivot)[:2], True, pivot)


@on_host("linalg_lstsq.out")
def least_squares(
    matrix: Tensor, targets: Tensor, cutoff: float | None = None, *, driver: str | None = None, **outs: Tensor
) -> Results:
    if driver not in (None, "gels"):
        raise RuntimeError("torch.linalg.lstsq: `driver` other than `gels` is not supported on CUDA")
    return aten.linalg_lstsq.out(matrix, targets, cutoff, driver="gels", **outs)
