"""cuFFT."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from vgpu.api.handles import find_stream
from vgpu.api.libraries.elements import Dtype, Values, dtype_of, real_of
from vgpu.api.libraries.operands import Array, Computation
from vgpu.api.libraries.versions import nvidia_library, tell_version
from vgpu.api.thread import Thread
from vgpu.api.types import Int, Long, Out, Passed, Pointer, Ref, Size
from vgpu.device.status import LibraryError, Status, require
from vgpu.errors import Unsupported

INVALID_PLAN, INVALID_TYPE, INVALID_SIZE = 1, 3, 8
_EXECUTION_FAILED = 6
_RESULTS = {
    Status.OUT_OF_MEMORY: 2,
    Status.INVALID_VALUE: 4,
    Status.UNKNOWN: 5,
    Status.NO_DEVICE: 7,
    Status.NOT_SUPPORTED: 16,
}
_RELEASES = {12: (12, 0, 0), 11: (11, 4, 1), 10: (10, 9, 0)}
_FORWARD = -1
_HALF_PAIR = 6  # CUDA_C_16F, which NumPy has no type for
_TYPES = {
    0x2A: ("f4", "c8"),
    0x2C: ("c8", "f4"),
    0x29: ("c8", "c8"),
    0x6A: ("f8", "c16"),
    0x6C: ("c16", "f8"),
    0x69: ("c16", "c16"),
}

cufft = nvidia_library(
    "cuFFT", _RELEASES, lambda status: _RESULTS.get(status, _EXECUTION_FAILED), "libraries/fft_names.txt"
)


class Layout(NamedTuple):
    """Of the input or the output. With no `embedding`, the transforms lie one after another with no gaps."""

    dtype: Dtype
    embedding: Sequence[int] | None = None
    stride: int = 1
    distance: int = 0


class Transform(NamedTuple):
    sizes: Sequence[int]
    batch: int
    source: Layout
    target: Layout

    def array(self, layout: Layout, address: int, in_place: bool) -> Array:
        half = self.sizes[-1] // 2 + 1
        is_half = layout.dtype.kind == "c" and self.source.dtype != self.target.dtype
        shape = (*self.sizes[:-1], half if is_half else self.sizes[-1])
        embedding, stride, distance = layout[1:]
        if embedding is None:
            # In place, a real row is padded to hold its complex result.
            embedding = (*shape[:-1], 2 * half) if in_place and layout.dtype.kind == "f" else shape
            stride, distance = 1, math.prod(embedding)
        strides = (stride * math.prod(embedding[axis + 1 :]) for axis in range(len(shape)))
        return Array(address, layout.dtype, (self.batch, *shape), (distance, *strides))


class Plan:
    def __init__(self) -> None:
        self.transform: Transform | None = None
        self.stream = 0
        self.allocates = True


_plans: dict[int, Plan] = {}
_numbers = itertools.count(1)


def _find(thread: Thread, number: int) -> Plan:
    if number not in _plans:
        raise LibraryError(INVALID_PLAN, f"{number} is not a live plan")
    return _plans[number]


def _types(thread: Thread, number: int) -> tuple[Dtype, Dtype]:
    if number not in _TYPES:
        raise LibraryError(INVALID_TYPE, f"{number:#x} is no type of transform")
    return np.dtype(_TYPES[number][0]), np.dtype(_TYPES[number][1])


PlanHandle = Annotated[Plan, Passed("i", "int32_t", _find)]
Types = Annotated[tuple[Dtype, Dtype], Passed("i", "int32_t", _types)]


def _checked(sizes: Sequence[int], batch: int, source: Layout, target: Layout) -> Transform:
    if not 1 <= len(sizes) <= 3 or min(*sizes, batch, source.stride, target.stride) < 1:
        raise LibraryError(INVALID_SIZE, "a rank, size, stride or batch count is out of range")
    return Transform(sizes, batch, source, target)


def _simple(sizes: Sequence[int], types: tuple[Dtype, Dtype], batch: int = 1) -> Transform:
    return _checked(sizes, batch, Layout(types[0]), Layout(types[1]))


def _many(rank: int, sizes: Ref[int], batch: int, *sides: tuple[Dtype, Ref[int], int, int]) -> Transform:
    count = rank if 1 <= rank <= 3 else 0
    is_advanced = all(embedding for _, embedding, _, _ in sides)
    layouts = [
        Layout(dtype, embedding.get_many(count), stride, distance) if is_advanced else Layout(dtype)
        for dtype, embedding, stride, distance in sides
    ]
    return _checked(sizes.get_many(count), batch, *layouts)


def _add(thread: Thread, created: Ref[int], transform: Transform | None) -> None:
    thread.context.check()
    number = next(_numbers)
    _plans[number] = Plan()
    _plans[number].transform = transform
    created.set(number)


def _make(thread: Thread, plan: Plan, transform: Transform, work: Ref[int]) -> None:
    """The GetSize calls take the same parameters, and leave the plan alone. We need no work area on the device."""
    if "MakePlan" in thread.binding.name:
        plan.transform = transform
    work.set_if_given(0)


@cufft.entry
def cufftGetVersion(thread: Thread, version: Out[Int]) -> None:
    tell_version(thread, version, _RELEASES, 1000)


@cufft.entry
def cufftCreate(thread: Thread, created: Out[Int]) -> None:
    _add(thread, created, None)


@cufft.entry
def cufftDestroy(thread: Thread, number: Int) -> None:
    _find(thread, number)
    del _plans[number]


@cufft.entry
def cufftPlan1d(thread: Thread, created: Out[Int], x: Int, types: Types, batch: Int) -> None:
    _add(thread, created, _simple([x], types, batch))


@cufft.entry
def cufftPlan2d(thread: Thread, created: Out[Int], x: Int, y: Int, types: Types) -> None:
    _add(thread, created, _simple([x, y], types))


@cufft.entry
def cufftPlan3d(thread: Thread, created: Out[Int], x: Int, y: Int, z: Int, types: Types) -> None:
    _add(thread, created, _simple([x, y, z], types))


@cufft.entry
def cufftPlanMany(
    thread: Thread, created: Out[Int], rank: Int, sizes: Ref[Int], in_embedding: Ref[Int], in_stride: Int,
    in_distance: Int, out_embedding: Ref[Int], out_stride: Int, out_distance: Int, types: Types, batch: Int,
) -> None:  # fmt: skip
    sides = (types[0], in_embedding, in_stride, in_distance), (types[1], out_embedding, out_stride, out_distance)
    _add(thread, created, _many(rank, sizes, batch, *sides))


@cufft.entry("cufftMakePlan1d", "cufftGetSize1d")
def make_1d(thread: Thread, plan: PlanHandle, x: Int, types: Types, batch: Int, work: Ref[Size]) -> None:
    _make(thread, plan, _simple([x], types, batch), work)


@cufft.entry("cufftMakePlan2d", "cufftGetSize2d")
def make_2d(thread: Thread, plan: PlanHandle, x: Int, y: Int, types: Types, work: Ref[Size]) -> None:
    _make(thread, plan, _simple([x, y], types), work)


@cufft.entry("cufftMakePlan3d", "cufftGetSize3d")
def make_3d(thread: Thread, plan: PlanHandle, x: Int, y: Int, z: Int, types: Types, work: Ref[Size]) -> None:
    _make(thread, plan, _simple([x, y, z], types), work)


@cufft.entry("cufftMakePlanMany", "cufftGetSizeMany")
def make_many(
    thread: Thread, plan: PlanHandle, rank: Int, sizes: Ref[Int], in_embedding: Ref[Int], in_stride: Int,
    in_distance: Int, out_embedding: Ref[Int], out_stride: Int, out_distance: Int, types: Types, batch: Int,
    work: Ref[Size],
) -> None:  # fmt: skip
    sides = (types[0], in_embedding, in_stride, in_distance), (types[1], out_embedding, out_stride, out_distance)
    _make(thread, plan, _many(rank, sizes, batch, *sides), work)


@cufft.entry("cufftMakePlanMany64", "cufftGetSizeMany64")
def make_many_64(
    thread: Thread, plan: PlanHandle, rank: Int, sizes: Ref[Long], in_embedding: Ref[Long], in_stride: Long,
    in_distance: Long, out_embedding: Ref[Long], out_stride: Long, out_distance: Long, types: Types, batch: Long,
    work: Ref[Size],
) -> None:  # fmt: skip
    layouts = in_embedding, in_stride, in_distance, out_embedding, out_stride, out_distance
    make_many(thread, plan, rank, sizes, *layouts, types, batch, work)


@cufft.entry("cufftXtMakePlanMany", "cufftXtGetSizeMany")
def make_typed(
    thread: Thread, plan: PlanHandle, rank: Int, sizes: Ref[Long], in_embedding: Ref[Long], in_stride: Long,
    in_distance: Long, in_type: Int, out_embedding: Ref[Long], out_stride: Long, out_distance: Long, out_type: Int,
    batch: Long, work: Ref[Size],
) -> None:  # fmt: skip
    if _HALF_PAIR in (in_type, out_type):
        raise Unsupported("transforms in half precision are not supported")
    types = dtype_of(in_type), dtype_of(out_type)
    if (types[0].str[1:], types[1].str[1:]) not in _TYPES.values():
        raise LibraryError(INVALID_TYPE, f"no transform takes {types[0]} to {types[1]}")
    layouts = in_embedding, in_stride, in_distance, out_embedding, out_stride, out_distance
    make_many(thread, plan, rank, sizes, *layouts, types, batch, work)


@cufft.entry
def cufftGetSize(thread: Thread, plan: PlanHandle, work: Out[Size]) -> None:
    work.set(0)


@cufft.entry
def cufftSetAutoAllocation(thread: Thread, plan: PlanHandle, allocates: Int) -> None:
    plan.allocates = bool(allocates)


@cufft.entry
def cufftSetWorkArea(thread: Thread, plan: PlanHandle, area: Pointer) -> None:
    """Any area holds the 0 bytes that the plan asked for."""
    require(not area or thread.system.memory.find(area), "the work area is not device memory")


@cufft.entry
def cufftSetStream(thread: Thread, plan: PlanHandle, stream: Pointer) -> None:
    find_stream(thread, stream)
    plan.stream = stream


def _transform(sizes: Sequence[int], direction: int, source: Values, target: Values) -> None:
    from scipy import fft

    # cuFFT scales in neither direction.
    options: dict[str, Any] = {"axes": tuple(range(1, source.ndim)), "workers": -1}
    if source.dtype.kind == "f":
        target[...] = fft.rfftn(source, **options)
    elif target.dtype.kind == "f":
        target[...] = fft.irfftn(source, sizes, norm="forward", **options)
    else:
        target[...] = (
            fft.fftn(source, **options) if direction == _FORWARD else fft.ifftn(source, norm="forward", **options)
        )


@cufft.entry("cufftExecC2C", "cufftExecZ2Z", "cufftXtExec")
def execute(thread: Thread, plan: PlanHandle, source: Pointer, target: Pointer, direction: Int) -> None:
    transform = plan.transform
    if transform is None:
        raise LibraryError(INVALID_PLAN, "the plan has not been made")
    require(source and target, "a pointer is null")
    kinds = "2".join({"f4": "R", "f8": "D", "c8": "C", "c16": "Z"}[side.dtype.str[1:]] for side in transform[2:])
    require(thread.binding.name in ("cufftXtExec", f"cufftExec{kinds}"), f"the plan is for {kinds}")
    require(kinds not in ("C2C", "Z2Z") or abs(direction) == 1, "the direction is neither forward nor inverse")
    require(
        (source | target) % (2 * real_of(transform.source.dtype).itemsize) == 0,
        "a pointer is not aligned for complex numbers",
    )
    arrays = (
        transform.array(transform.source, source, source == target),
        transform.array(transform.target, target, source == target).output,
    )
    Computation(thread.site, _transform, (transform.sizes, direction, *arrays)).start(find_stream(thread, plan.stream))


@cufft.entry("cufftExecR2C", "cufftExecC2R", "cufftExecD2Z", "cufftExecZ2D")
def execute_real(thread: Thread, plan: PlanHandle, source: Pointer, target: Pointer) -> None:
    execute(thread, plan, source, target, 0)
