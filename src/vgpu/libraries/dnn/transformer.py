"""The spatial transformer: a grid of points from an affine map, and an image sampled at them."""

from __future__ import annotations

from typing import Annotated

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.library import Blend, Descriptors, Handle, at, compute, cudnn, submit
from vgpu.libraries.dnn.tensors import (
    BFLOAT16,
    CHANNELS_FIRST,
    DataType,
    Tensor,
    packed,
    require_alike,
    require_one_type,
)
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Values, widened
from vgpu.maths.sampling import affine_gradient, affine_grid, sampled, sampling_gradients
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, handle

_transformers: Descriptors[Array] = Descriptors("SpatialTransformer")
Output = Annotated[Array, handle(_transformers.find)]  # the descriptor has the type and the shape of the output


@cudnn.entry
def cudnnSetSpatialTransformerNdDescriptor(
    thread: Thread, value: Pointer, sampler: Annotated[str, Choice("sampler", {0: "bilinear"})], dtype: DataType,
    count: Int, shape: Out[Int],
) -> None:  # fmt: skip
    require(dtype != BFLOAT16 and count > 0, "the type is bfloat16, or there are no dimensions")
    require(dtype.kind == "f", "the type is no floating-point one", Status.NOT_SUPPORTED)
    _transformers.set(thread, value, Array(0, dtype, tuple(shape.get_many(count))))


def _grid(output: Array, address: int) -> Array:
    require(len(output.shape) == 4, "only images of 2 dimensions are transformed", Status.NOT_SUPPORTED)
    batch, _, height, width = output.shape
    return at(packed(output.dtype, CHANNELS_FIRST, (batch, height, width, 2)), address)


def _maps(output: Array, address: int) -> Array:
    return at(packed(output.dtype, CHANNELS_FIRST, (output.shape[0], 2, 3)), address)


@cudnn.entry
def cudnnSpatialTfGridGeneratorForward(
    thread: Thread, settings: Handle, output: Output, maps: Pointer, grid: Pointer
) -> None:
    def run(grid: Values, maps: Values) -> None:
        grid[...] = affine_grid(grid.shape[1], grid.shape[2], widened(maps))

    submit(thread, settings, run, _grid(output, grid).output, _maps(output, maps))


@cudnn.entry
def cudnnSpatialTfGridGeneratorBackward(
    thread: Thread, settings: Handle, output: Output, by_grid: Pointer, by_maps: Pointer
) -> None:
    def run(by_grid: Values, by_maps: Values) -> None:
        by_maps[...] = affine_gradient(widened(by_grid))

    submit(thread, settings, run, _grid(output, by_grid), _maps(output, by_maps).output)


def _check(x: Array, y: Array) -> None:
    require(len(x.shape) == len(y.shape) == 4, "the tensors have not 4 dimensions")
    require(x.shape[:2] == y.shape[:2], "the tensors differ in their batch or channels")
    require_one_type(x, y)


@cudnn.entry
def cudnnSpatialTfSamplerForward(
    thread: Thread, settings: Handle, output: Output, alpha: Pointer, x: Tensor, x_data: Pointer, grid: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    _check(x, y)
    compute(thread, settings, alpha, beta, at(y, y_data), sampled, at(x, x_data), _grid(y, grid))


@cudnn.entry
def cudnnSpatialTfSamplerBackward(
    thread: Thread, settings: Handle, output: Output, alpha: Pointer, x: Tensor, x_data: Pointer, beta: Pointer,
    dx: Tensor, dx_data: Pointer, grid_alpha: Pointer, dy: Tensor, dy_data: Pointer, grid: Pointer, grid_beta: Pointer,
    by_grid: Pointer,
) -> None:  # fmt: skip
    _check(x, dy)
    require_alike(x, dx)
    require(dy.shape == output.shape, "the output has not the shape in the transformer's descriptor")
    blends = Blend(thread, alpha, beta, x), Blend(thread, grid_alpha, grid_beta, x)

    def run(dx: Values, by_grid: Values, *inputs: Values) -> None:
        for blend, target, found in zip(blends, (dx, by_grid), sampling_gradients(*map(widened, inputs)), strict=True):
            blend.store(target, found)

    outputs = at(dx, dx_data).output, _grid(dy, by_grid).output
    submit(thread, settings, run, *outputs, at(x, x_data), _grid(dy, grid), at(dy, dy_data))
