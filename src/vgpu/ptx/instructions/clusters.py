"""Cluster barriers, addresses in other blocks' shared memory, and the fences between proxies."""

from __future__ import annotations

from vgpu.ir.attributes import BarrierKind, MemoryOrder, MemoryScope, Proxy, Remark
from vgpu.ir.demands import Category
from vgpu.ir.spaces import CLUSTER_SHIFT, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import U32, Value, select
from vgpu.ptx.instructions.memory import SCOPES
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula, instruction
from vgpu.ptx.syntax import Operand

_SCOPES = " ".join(SCOPES)
_OWNER = 0xFF << CLUSTER_SHIFT


@instruction("barrier.cluster.arrive{.order}{.aligned}", "", Category.BARRIER, order="release relaxed")
def cluster_arrive(op: Instruction) -> None:
    if op["order"] == "relaxed":
        op.builder.note(Remark.RELAXED_ARRIVAL)
    op.builder.barrier(BarrierKind.CLUSTER_ARRIVE)


@instruction("barrier.cluster.wait{.acquire}{.aligned}", "", Category.BARRIER)
def cluster_wait(op: Instruction) -> None:
    op.builder.barrier(BarrierKind.CLUSTER_WAIT)


@formula("mapa{.shared::cluster}.type", "type = type, u32", type="u32 u64")
def map_address(op: Instruction, address: Value, rank: Value) -> Value:
    """A rank outside the cluster gives an address that faults when it is used."""
    return address & ~_OWNER | (rank.min(0xFE) + 1 << CLUSTER_SHIFT).to(address.type)


@formula("getctarank{.shared::cluster}.type", "u32 = type", type="u32 u64")
def rank_of(op: Instruction, address: Value) -> Value:
    owner = address.to(U32) >> CLUSTER_SHIFT
    return select(owner.eq(0), op.builder.special(Special.CLUSTER_RANK), owner - 1)


@instruction("fence|membar.proxy.async{.space}", "", Category.FENCE, space="global shared::cta shared::cluster")
def async_proxy_fence(op: Instruction) -> None:
    op.builder.fence(MemoryOrder.ACQ_REL, MemoryScope.SYSTEM, Proxy.ASYNC)


@instruction(
    "fence.proxy.async::generic.order.space.cluster",
    "",
    Category.FENCE,
    order="acquire release",
    space="sync_restrict::shared::cta sync_restrict::shared::cluster",
)
def restricted_proxy_fence(op: Instruction) -> None:
    op.builder.fence(MemoryOrder(op["order"]), MemoryScope.CLUSTER, Proxy.ASYNC)


@instruction("fence.proxy.tensormap::generic.release.scope", "", Category.FENCE, scope=_SCOPES)
@instruction("fence.proxy.tensormap::generic.acquire.scope", "raw, u32", Category.FENCE, scope=_SCOPES)
def tensor_map_fence(op: Instruction, map: Operand | None = None, size: Value | None = None) -> None:
    if map is not None:
        op.address(map, Space.GENERIC)
    op.builder.fence(MemoryOrder(op["release"] or op["acquire"]), SCOPES[op["scope"]], Proxy.TENSORMAP)


@instruction("fence.mbarrier_init.order.cluster", "", Category.FENCE, order="release")
@instruction(
    "fence.order.space.cluster",
    "",
    Category.FENCE,
    order="acquire release",
    space="sync_restrict::shared::cta sync_restrict::shared::cluster",
)
def restricted_fence(op: Instruction) -> None:
    op.builder.fence(MemoryOrder(op["order"]), MemoryScope.CLUSTER)
