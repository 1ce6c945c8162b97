"""Products of 8-bit and 4-bit floats with scales, and products in groups."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import torch
from torch import Tensor

from ..bridging import not_supported
from ..declaring import on_host
from .precision import capability

_ADA, _HOPPER, _BLACKWELL = (8, 9), (9, 0), (10, 0)
_FP4 = torch.float4_e2m1fn_x2
_FP4_SIZES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
_FACTOR_TYPES = {torch.float8_e4m3fn, torch.float8_e5m2, _FP4}


class Recipe(enum.IntEnum):
    """PyTorch's `ScalingType`: which elements of a factor share a scale."""

    TENSOR, ROW, RUN_OF_16, RUN_OF_32, RUN_OF_128, SQUARE_OF_128 = range(6)


_SWIZZLED_RUNS = {Recipe.RUN_OF_16: 16, Recipe.RUN_OF_32: 32}
_SWIZZLED_RECIPES = {torch.float8_e4m3fn: Recipe.RUN_OF_16, torch.float8_e8m0fnu: Recipe.RUN_OF_32}


def _count(size: int, block: int) -> int:
    return -(-size // block)


def _decoded(factor: Tensor) -> Tensor:
    """Its rows run along the sum, here and below."""
    if factor.dtype != _FP4:
        return factor.float()
    pairs, sizes = factor.view(torch.uint8).long(), torch.tensor(_FP4_SIZES)
    return torch.cat([sizes, -sizes])[torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)]


def _unswizzled(scales: Tensor, rows: int, columns: int) -> Tensor:
    """cuBLAS stores them in tiles of 128 by 4, with rows that are 32 apart next to each other."""
    down, across = _count(rows, 128), _count(columns, 4)
    if scales.numel() != down * across * 512:
        raise RuntimeError(
            f"Invalid scaling configuration: expected {down * across * 512} scales, got {scales.numel()}"
        )
    tiles = scales.float().reshape(down, across, 32, 4, 4)
    return tiles.permute(0, 3, 2, 1, 4).reshape(down * 128, across * 4)


def _spread(scales: Tensor, recipe: Recipe, rows: int, inner: int) -> Tensor:
    """A scale for each element."""
    if recipe in _SWIZZLED_RUNS:
        if capability() < _BLACKWELL:
            raise RuntimeError("Scales for runs of 16 or 32 elements need compute capability 10.0 or later")
        run = _SWIZZLED_RUNS[recipe]
        return _unswizzled(scales, rows, _count(inner, run)).repeat_interleave(run, 1)[:rows, :inner]
    if recipe not in _fitting_recipes(scales, rows, inner):
        raise RuntimeError(f"Invalid scaling configuration: {recipe.name} with scales of {tuple(scales.shape)}")
    if recipe in (Recipe.TENSOR, Recipe.ROW):
        return scales.reshape(-1, 1)
    if not _HOPPER <= capability() < _BLACKWELL:
        raise RuntimeError("Scales for blocks of 128 elements need compute capability 9.0")
    return scales.repeat_interleave(128, 1).repeat_interleave(1 if recipe is Recipe.RUN_OF_128 else 128, 0)[
        :rows, :inner
    ]


def _fitting_recipes(scales: Tensor, rows: int, inner: int) -> list[Recipe]:
    if scales.dtype != torch.float32:
        return [_SWIZZLED_RECIPES[scales.dtype]] if scales.dtype in _SWIZZLED_RECIPES else []
    runs = _count(inner, 128)
    squares = [(_count(rows, 128), across) for across in (runs, _count(runs, 4) * 4)]
    fits = {
        Recipe.TENSOR: scales.numel() == 1,
        Recipe.ROW: scales.shape == (rows, 1),
        Recipe.RUN_OF_128: scales.shape == (rows, runs) and scales.stride(0) == 1,
        Recipe.SQUARE_OF_128: scales.shape in squares and scales.stride(1) == 1,
    }
    return [recipe for recipe, does in fits.items() if does]


def _transposed(scales: Tensor) -> Tensor:
    return scales.t() if scales.dtype == torch.float32 else scales


def _check(left: Tensor, right: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
    if capability() < _ADA:
        raise RuntimeError("torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9")
    if not {left.dtype, right.dtype} <= _FACTOR_TYPES:
        raise RuntimeError(f"Invalid scaling configuration: a and b should be float8, got {left.dtype}, {right.dtype}")
    if left.dtype == right.dtype == torch.float8_e5m2:
        raise ValueError("Multiplication of two Float8_e5m2 matrices is not supported")
    if left.shape[-1] % 16:
        raise RuntimeError(
            f"Expected trailing dimension of mat1 to be divisible by 16 but got mat1 shape: {left.shape}"
        )
    if right.shape[-1] % 16:
        raise RuntimeError(f"mat2 shape {tuple(right.shape)} must be divisible by 16")
    if left.stride(-1) != 1 or right.stride(-2) != 1:
        raise RuntimeError("Only multiplication of row-major and column-major matrices is supported by cuBLASLt")
    if bias is not None and dtype == torch.float32:
        raise RuntimeError("Bias is not supported when out_dtype is set to Float32")


def _scaled(factor: Tensor, scales: Sequence[Tensor], recipes: Sequence[int]) -> Tensor:
    values = _decoded(factor)
    for each, recipe in zip(scales, recipes, strict=True):
        values = values * _spread(each, Recipe(recipe), *values.shape)
    return values


def _finished(product: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    product = product if bias is None else product + bias
    if dtype.itemsize == 1:
        product = product.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max)
    return product.to(dtype)


def _guessed_recipe(factor: Tensor, scales: Tensor) -> list[Recipe]:
    if recipes := _fitting_recipes(scales, *factor.shape):
        return recipes[:1]
    raise RuntimeError(f"Invalid scaling configuration: scales of {scales.shape} for a factor of {factor.shape}")


@on_host("_scaled_mm", "_scaled_mm.out")
def scaled_product(
    left: Tensor,
    right: Tensor,
    left_scales: Tensor,
    right_scales: Tensor,
    bias: Tensor | None = None,
    result_scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    fast_sums: bool = False,
) -> Tensor:
    dtype = dtype or left.dtype
    _check(left, right, bias, dtype)
    pairs = (left, left_scales), (right.t(), _transposed(right_scales))
    rows, columns = (_scaled(factor, [scales], _guessed_recipe(factor, scales)) for factor, scales in pairs)
    return _finished(rows @ columns.t(), bias, dtype)


def _by_rows(scales: Tensor, recipe: int, is_right: bool) -> Tensor:
    """The second version lays out the scales of blocks in the same way for both factors."""
    return scales.t() if recipe == Recipe.SQUARE_OF_128 or (is_right and recipe == Recipe.ROW) else scales


@on_host("_scaled_mm_v2", "_scaled_mm_v2.out")
def scaled_product_by_recipe(
    left: Tensor,
    right: Tensor,
    left_scales: Sequence[Tensor],
    left_recipes: Sequence[int],
    left_swizzles: Sequence[int],
    right_scales: Sequence[Tensor],
    right_recipes: Sequence[int],
    right_swizzles: Sequence[int],
    bias: Tensor | None,
    dtype: torch.dtype | None,
    summed_axes: Sequence[int] = (),
    fast_sums: bool = False,
) -> Tensor:
    dtype = dtype or left.dtype
    _check(left, right, bias, dtype)
    for recipes, swizzles in ((left_recipes, left_swizzles), (right_recipes, right_swizzles)):
        if recipes[0] in _SWIZZLED_RUNS and not any(swizzles):
            raise ValueError("Scales for runs of 16 or 32 elements must be swizzled to SWIZZLE_32_4_4 format")
    left_scales = [_by_rows(*pair, False) for pair in zip(left_scales, left_recipes, strict=True)]
    right_scales = [_by_rows(*pair, True) for pair in zip(right_scales, right_recipes, strict=True)]
    rows, columns = _scaled(left, left_scales, left_recipes), _scaled(right.t(), right_scales, right_recipes)
    return _finished(rows @ columns.t(), bias, dtype)


def _scaled_by_rows(factor: Tensor, scales: Tensor, lengths: Tensor | None) -> Tensor:
    """With `lengths`, the groups divide the sum, and each has scales of its own."""
    if lengths is None:
        return factor.float() * scales.reshape(*factor.shape[:-1], 1)
    spread = scales.reshape(len(lengths), len(factor)).repeat_interleave(lengths, 0).t()
    return factor.float() * torch.nn.functional.pad(spread, (0, factor.shape[1] - spread.shape[1]))


@on_host("_scaled_grouped_mm")
def scaled_grouped_product(
    left: Tensor,
    right: Tensor,
    left_scales: Tensor,
    right_scales: Tensor,
    ends: Tensor | None = None,
    bias: Tensor | None = None,
    result_scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    fast_sums: bool = False,
) -> Tensor:
    if capability() not in (_HOPPER, _BLACKWELL):
        raise RuntimeError("torch._scaled_grouped_mm is only supported on CUDA devices with compute capability 9 or 10")
    if left_scales.dtype != torch.float32:
        raise not_supported("_scaled_grouped_mm", "only scales for whole rows are implemented")
    if bias is not None or result_scale is not None or dtype not in (None, torch.bfloat16):
        raise RuntimeError("Grouped products take no bias and no scale_result, and only give bfloat16")
    _check(left, right, None, torch.bfloat16)
    lengths = ends.diff(prepend=ends.new_zeros(1)) if ends is not None and left.dim() == right.dim() == 2 else None
    rows, columns = _scaled_by_rows(left, left_scales, lengths), _scaled_by_rows(right.mT, right_scales, lengths)
    return torch._grouped_mm(rows, columns.mT, ends).bfloat16()


@on_host("_scaled_grouped_mm_v2", "_scaled_grouped_mm_v2.out")
def scaled_grouped_product_by_recipe(
    left: Tensor,
    right: Tensor,
    left_scales: Sequence[Tensor],
    left_recipes: Sequence[int],
    left_swizzles: Sequence[int],
    right_scales: Sequence[Tensor],
    right_recipes: Sequence[int],
    right_swizzles: Sequence[int],
    ends: Tensor | None = None,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    summed_axes: Sequence[int] = (),
    fast_sums: bool = False,
) -> Tensor:
    return scaled_grouped_product(left, right, left_scales[0], right_scales[0], ends, bias, None, dtype)
