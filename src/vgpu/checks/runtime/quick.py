"""The calls that precede loads and stores. They settle the plain cases for many lanes at once.

Whatever might be a finding, or is unusual in any way, is left untouched for `access.py`.
"""

from __future__ import annotations

from vgpu.checks.runtime.access import check_read, check_store
from vgpu.checks.runtime.runs import settle_run
from vgpu.checks.runtime.state import (
    ARRAY_BASE,
    THREAD_SHIFT,
    TIME_SHIFT,
    Probe,
    Row,
    Trait,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.stretches import settle_stretches
from vgpu.ir.attributes import WINDOW_BYTES, Space
from vgpu.native.functions import inlined, native, vectorized
from vgpu.native.intrinsics import (
    fill_bytes,
    rarely,
    shift_right,
    trailing_zeros,
)
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.state import Action, Strand

_RUN = 16  # lanes, as in a row of a 16x16 block
_WHOLE_RUN = (1 << _RUN) - 1


@inlined
def _settle(strand: Strand, mask: int, probe: Probe, base: int, addresses: Ptr[U64], *, writes: int, width: int) -> int:
    """Gives the lanes that are left."""
    warp, worker = warp_of(strand), strand.worker
    block, run, size, traits = warp.block, warp.block.run, probe.size, probe.traits
    if rarely(not traits & Trait.PLAIN or is_full(run)):
        return mask
    start, length, delta, floor, stride = probe.start, probe.length, probe.delta, run.horizon, 0
    races = int(traits & Trait.GLOBAL_RACES)
    if probe.space == Space.SHARED:
        start, length = worker.code.shared_start, worker.shared_limit - worker.code.shared_start
        delta, races = strand.warp.block.shared, traits & Trait.SHARED_RACES
        floor = block.leader.birth if block.leader else block.settled
    elif probe.space == Space.LOCAL:
        start, length, delta, stride, races = 0, strand.local_limit, strand.warp.local, worker.local_stride, 0
    elif rarely(probe.version != worker.table.version or (base and base != probe.base)):
        return mask
    if base > 0 and base & ARRAY_BASE:
        array, end = run.probes[(base ^ ARRAY_BASE) >> 32], start + length
        start = max(start, base & WINDOW_BYTES - 1)
        length = max(min(start + array.size, end) if array.size else end, start) - start

    warp.busy = 1
    shadow, horizon, shift = run.shadow, floor << TIME_SHIFT, trailing_zeros(size)
    stamp = probe.stamp | block.now << TIME_SHIFT | warp.first_thread << THREAD_SHIFT
    in_one_row = mask == shift_right(-1, 64 - width) and addresses[width - 1] - addresses[0] == (width - 1) * size
    if (
        races
        and in_one_row
        and settle_run(shadow, addresses, start, length, delta, shift, stamp, horizon, writes=writes, run=width)
    ):
        return 0
    for lane in range(0, width if races else 0, _RUN):
        row, record = Ptr[U64](addresses.address + 8 * lane), stamp + (lane << THREAD_SHIFT)
        if mask >> lane & _WHOLE_RUN == _WHOLE_RUN and settle_run(
            shadow, row, start, length, delta, shift, record, horizon, writes=writes, run=_RUN
        ):
            mask &= ~(_WHOLE_RUN << lane)
    if not mask:
        return 0
    return settle_stretches(
        warp, mask, probe, addresses, start, length, delta, stride, races, horizon, writes=writes, width=width
    )


@native
def before_load(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], bits: Row, origins: Ptr[U32], *, width: int
) -> None:
    """Gives the undefined bits of each element, and each lane's origin."""
    found = warp_of(strand).block.run.probes[probe]
    fill_bytes(origins.address, 0, 4 * width)
    for start in range(0, found.size, 4):  # a short row spills into the origins, which come next
        fill_bytes(bits.address + start * width, 0, 4 * width)
    left = _settle(strand, mask, found, base, addresses, writes=0, width=width)
    if rarely(left):
        check_read(strand, left, probe, base, addresses, bits, origins, action=Action.READ)


@vectorized
def before_store(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], rows: Row, *, width: int
) -> None:
    """The rows are the values and, if they may be undefined, those bits of each and then the origins."""
    found, undefined = warp_of(strand).block.run.probes[probe], 0
    if found.traits & Trait.SHADOWED:
        for lane in range(width):
            undefined |= Ptr[U32](rows.address + 2 * found.size * width)[lane]
    left = mask if undefined else _settle(strand, mask, found, base, addresses, writes=1, width=width)
    if rarely(left):
        check_store(strand, left, mask, probe, base, addresses, rows)
