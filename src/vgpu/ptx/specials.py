"""The special registers: %tid, %clock and the like."""

from __future__ import annotations

from collections.abc import Callable

from vgpu.errors import Unsupported
from vgpu.ir.builder import Builder
from vgpu.ir.values import U32, U64, Value
from vgpu.ptx.frames import Frame
from vgpu.ptx.syntax import Name
from vgpu.ptx.tokens import Malformed

_AXES = ("x", "y", "z")


def _along(name: str) -> Callable[[Frame, int], Value]:
    return lambda frame, axis: frame.builder.special(f"{name}_{_AXES[axis]}")


def _plain(name: str) -> Callable[[Frame], Value]:
    return lambda frame: frame.builder.special(name)


def _fixed(number: int) -> Callable[[Frame], Value]:
    return lambda frame: frame.builder.constant(number, U32)


def _lane_mask(includes: Callable[[int, int], bool]) -> Callable[[Frame], Value]:
    def mask(frame: Frame) -> Value:
        masks = [sum(includes(other, lane) << other for other in range(32)) for lane in range(32)]
        return frame.builder.by_lane(masks, U32)

    return mask


def _cluster_blocks(builder: Builder) -> Value:
    return builder.special("cluster_size_x") * builder.special("cluster_size_y") * builder.special("cluster_size_z")


def _most_warps(frame: Frame) -> Value:
    capability = frame.lowering.target.capability
    return frame.builder.constant({75: 32, 86: 48, 87: 48, 89: 48}.get(capability, 48 if capability > 103 else 64), U32)


def _total_shared(frame: Frame) -> Value:
    """Without the reserved part, in the units that shared memory is handed out in."""
    lowering = frame.lowering
    unit = 128 if lowering.target.capability >= 80 else 256
    return frame.builder.special("dynamic_shared_bytes") + (lowering.shared.static_bytes + unit - 1) & -unit


def _reserved_shared(offset: int) -> Callable[[Frame], Value]:
    def read(frame: Frame) -> Value:
        frame.lowering.kernel.shared_start = 0  # cooperative groups keep their scratch space there
        return frame.builder.constant(offset, U32)

    return read


_block_id, _grid_size, _cluster_size = _along("block_id"), _along("grid_size"), _along("cluster_size")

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
    "%warpid": _plain("warp_index"),
    "%nwarpid": _most_warps,
    "%smid": _plain("multiprocessor"),
    "%nsmid": _plain("multiprocessors"),
    "%gridid": _plain("launch_number"),
    "%is_explicit_cluster": _plain("explicit_cluster"),
    "%cluster_ctarank": _plain("cluster_rank"),
    "%cluster_nctarank": lambda frame: _cluster_blocks(frame.builder),
    "%lanemask_eq": _lane_mask(int.__eq__),
    "%lanemask_lt": _lane_mask(int.__lt__),
    "%lanemask_le": _lane_mask(int.__le__),
    "%lanemask_gt": _lane_mask(int.__gt__),
    "%lanemask_ge": _lane_mask(int.__ge__),
    "%clock": lambda frame: frame.builder.clock("cycles").to(U32),
    "%clock_hi": lambda frame: frame.builder.clock("cycles") >> 32,
    "%clock64": lambda frame: frame.builder.clock("cycles"),
    "%globaltimer": lambda frame: frame.builder.clock("nanoseconds"),
    "%globaltimer_lo": lambda frame: frame.builder.clock("nanoseconds").to(U32),
    "%globaltimer_hi": lambda frame: frame.builder.clock("nanoseconds") >> 32,
    "%dynamic_smem_size": _plain("dynamic_shared_bytes"),
    "%total_smem_size": _total_shared,
    "%aggr_smem_size": lambda frame: _total_shared(frame) + frame.lowering.reserved_shared,
    # Cooperative groups find the workspace of a grid-wide barrier through these.
    "%envreg1": lambda frame: frame.builder.special("grid_workspace") >> 32,
    "%envreg2": lambda frame: frame.builder.special("grid_workspace").to(U32),
    **{
        f"%envreg{number}": _fixed(0) for number in (0, *range(3, 32))
    },  # the driver's own; no manual gives them a meaning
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
