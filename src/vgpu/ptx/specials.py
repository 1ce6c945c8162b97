"""The special registers: %tid, %clock and the like."""

from __future__ import annotations

from collections.abc import Callable

from vgpu.errors import Unsupported
from vgpu.ir.attributes import ClockUnit
from vgpu.ir.builder import Builder
from vgpu.ir.specials import Special
from vgpu.ir.values import U32, U64, Value
from vgpu.ptx.frames import Frame
from vgpu.ptx.syntax import Name
from vgpu.ptx.tokens import Malformed

_AXES = ("x", "y", "z")


def _along(first: Special) -> Callable[[Frame, int], Value]:
    return lambda frame, axis: frame.builder.special(first.along(axis))


def _plain(which: Special) -> Callable[[Frame], Value]:
    return lambda frame: frame.builder.special(which)


def _fixed(number: int) -> Callable[[Frame], Value]:
    return lambda frame: frame.builder.constant(number, U32)


def _lane_mask(includes: Callable[[int, int], bool]) -> Callable[[Frame], Value]:
    def mask(frame: Frame) -> Value:
        masks = [sum(includes(other, lane) << other for other in range(32)) for lane in range(32)]
        return frame.builder.by_lane(masks, U32)

    return mask


def _cluster_blocks(builder: Builder) -> Value:
    return (
        builder.special(Special.CLUSTER_SIZE_X)
        * builder.special(Special.CLUSTER_SIZE_Y)
        * builder.special(Special.CLUSTER_SIZE_Z)
    )


def _most_warps(frame: Frame) -> Value:
    capability = frame.lowering.target.capability
    holds_48 = capability in (86, 87, 89) or capability > 103
    return frame.builder.constant(32 if capability == 75 else 48 if holds_48 else 64, U32)


def _total_shared(frame: Frame) -> Value:
    """Without the reserved part, in the units that shared memory is handed out in."""
    lowering = frame.lowering
    unit = 128 if lowering.target.capability >= 80 else 256
    return frame.builder.special(Special.DYNAMIC_SHARED_BYTES) + (lowering.shared.static_bytes + unit - 1) & -unit


def _reserved_shared(offset: int) -> Callable[[Frame], Value]:
    def read(frame: Frame) -> Value:
        frame.lowering.kernel.shared_start = 0  # cooperative groups keep their scratch space there
        return frame.builder.constant(offset, U32)

    return read


_block_id, _grid_size, _cluster_size = (
    _along(Special.BLOCK_ID_X),
    _along(Special.GRID_SIZE_X),
    _along(Special.CLUSTER_SIZE_X),
)

VECTORS: dict[str, Callable[[Frame, int], Value]] = {
    "%tid": lambda frame, axis: frame.builder.thread_id(axis, frame.lowering.target),
    "%ntid": lambda frame, axis: frame.builder.block_size(axis, frame.lowering.target),
    "%ctaid": _block_id,
    "%nctaid": _grid_size,
    "%clusterid": lambda frame, axis: _block_id(frame, axis) / _cluster_size(frame, axis),
    "%nclusterid": lambda frame, axis: _grid_size(frame, axis) / _cluster_size(frame, axis),
    "%cluster_ctaid": lambda frame, axis: _block_id(frame, axis) % _cluster_size(frame, axis),
    "%cluster_nctaid": _cluster_size,
}

SCALARS: dict[str, Callable[[Frame], Value]] = {
    "%laneid": lambda frame: frame.builder.lane(),
    "%warpid": _plain(Special.WARP_INDEX),
    "%nwarpid": _most_warps,
    "%smid": _plain(Special.MULTIPROCESSOR),
    "%nsmid": _plain(Special.MULTIPROCESSORS),
    "%gridid": _plain(Special.LAUNCH_NUMBER),
    "%is_explicit_cluster": _plain(Special.EXPLICIT_CLUSTER),
    "%cluster_ctarank": _plain(Special.CLUSTER_RANK),
    "%cluster_nctarank": lambda frame: _cluster_blocks(frame.builder),
    "%lanemask_eq": _lane_mask(int.__eq__),
    "%lanemask_lt": _lane_mask(int.__lt__),
    "%lanemask_le": _lane_mask(int.__le__),
    "%lanemask_gt": _lane_mask(int.__gt__),
    "%lanemask_ge": _lane_mask(int.__ge__),
    "%clock": lambda frame: frame.builder.clock(ClockUnit.CYCLES).to(U32),
    "%clock_hi": lambda frame: frame.builder.clock(ClockUnit.CYCLES) >> 32,
    "%clock64": lambda frame: frame.builder.clock(ClockUnit.CYCLES),
    "%globaltimer": lambda frame: frame.builder.clock(ClockUnit.NANOSECONDS),
    "%globaltimer_lo": lambda frame: frame.builder.clock(ClockUnit.NANOSECONDS).to(U32),
    "%globaltimer_hi": lambda frame: frame.builder.clock(ClockUnit.NANOSECONDS) >> 32,
    "%dynamic_smem_size": _plain(Special.DYNAMIC_SHARED_BYTES),
    "%total_smem_size": _total_shared,
    "%aggr_smem_size": lambda frame: _total_shared(frame) + frame.lowering.reserved_shared,
    # Cooperative groups find the workspace of a grid-wide barrier through these.
    "%envreg1": lambda frame: frame.builder.special(Special.GRID_WORKSPACE) >> 32,
    "%envreg2": lambda frame: frame.builder.special(Special.GRID_WORKSPACE).to(U32),
    # The others are the driver's own, and no manual gives them a meaning.
    **{f"%envreg{number}": _fixed(0) for number in (0, *range(3, 32))},
    "%current_graph_exec": lambda frame: frame.builder.constant(0, U64),  # only a graph for device launch has one
    "%reserved_smem_offset_begin": _reserved_shared(0),
    "%reserved_smem_offset_0": _reserved_shared(0),
    "%reserved_smem_offset_1": _reserved_shared(0),
    "%reserved_smem_offset_end": _reserved_shared(288),
    "%reserved_smem_offset_cap": _reserved_shared(1024),
}


def special_register(frame: Frame, name: Name) -> Value:
    if name.text in VECTORS and name.selector in _AXES:
        return VECTORS[name.text](frame, _AXES.index(name.selector))
    if name.text in SCALARS and not name.selector:
        return SCALARS[name.text](frame)
    if name.text in VECTORS or name.text.startswith("%pm"):
        spelling = ".".join(filter(None, (name.text, name.selector)))
        raise Unsupported(f"vgpu does not implement the special register {spelling}")
    raise Malformed(f"{name.text} is not declared, or no linked PTX defines it")
