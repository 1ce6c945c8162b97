"""The calls that precede loads and stores. They offer plain accesses to the fast paths, and the rest to `access.py`."""

from __future__ import annotations

from vgpu.checks.runtime.access import check_read, check_store
from vgpu.checks.runtime.arrays import array_end, array_start, is_array
from vgpu.checks.runtime.codes import Trait
from vgpu.checks.runtime.fast_paths.full_rows import try_full_row
from vgpu.checks.runtime.fast_paths.lane_groups import take_lane_groups
from vgpu.checks.runtime.pages import page_of
from vgpu.checks.runtime.records import for_lane, record_of_probe, shared_horizon
from vgpu.checks.runtime.state import PAGE, PAGE_SHIFT, TIME_SHIFT, WRITE, Probe, Row, Run, is_full, warp_of
from vgpu.ir.spaces import Space
from vgpu.native.functions import apart, inlined, vectorized
from vgpu.native.intrinsics import below, fill_bytes, lanes, rarely, shift_right, trailing_zeros
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.state import Action, Strand

_SHORT_ROW = 16  # lanes, as in a row of a 16x16 block
_SHORT_MASK = (1 << _SHORT_ROW) - 1


@apart
def _any_written(run: Run, mask: int, probe: Probe, addresses: Ptr[U64]) -> bool:
    """Whether a lane reads what has been written since the horizon."""
    horizon, unwritten_page = run.horizon << TIME_SHIFT, -1
    for lane in lanes(mask):
        host = addresses[lane] + probe.delta
        if host >> PAGE_SHIFT == unwritten_page or not below(addresses[lane] - probe.start, probe.length):
            continue
        page, offset = page_of(run.shadow, host), host & (PAGE - 1)
        if page.latest_write < horizon or not page.cells:
            unwritten_page = host >> PAGE_SHIFT
            continue
        shift = PAGE_SHIFT - page.cell_bits
        for cell in range(offset >> shift, (min(offset + probe.size, PAGE) - 1 >> shift) + 1):
            if page.cells[(WRITE << page.cell_bits) + cell] >= horizon:
                return True
    return False


@inlined
def knows_range(strand: Strand, run: Run, probe: Probe, base: int) -> bool:
    """Whether the range of global memory that the general path last found for a probe still holds."""
    return probe.version == strand.worker.table.version + run.piece_version and (not base or base == probe.base)


@inlined
def take_plain_lanes(
    strand: Strand, mask: int, probe: Probe, base: int, addresses: Ptr[U64], *, writes: int, width: int
) -> int:
    """Tries the fast paths, the fastest first. Gives the lanes that are left."""
    warp, worker = warp_of(strand), strand.worker
    run, size, traits = warp.block.run, probe.size, probe.traits
    if rarely(not traits & Trait.PLAIN or is_full(run)):
        return mask

    # The range that the addresses must lie in. In global memory it is the one that the general path last found here.
    start, length, delta, lane_stride = probe.start, probe.length, probe.delta, 0
    races, horizon = int(traits & Trait.GLOBAL_RACES), run.horizon << TIME_SHIFT
    if probe.space == Space.SHARED:
        start, delta = worker.code.shared_start, strand.warp.block.shared
        length = worker.shared_limit - start
        races, horizon = traits & Trait.SHARED_RACES, shared_horizon(warp.block) << TIME_SHIFT
    elif probe.space == Space.LOCAL:
        start, length, delta = 0, strand.local_limit, strand.warp.local
        lane_stride, races = worker.local_stride, 0
    elif rarely(not knows_range(strand, run, probe, base)):
        return mask
    elif writes:
        warp.has_stored = 1
    elif traits & Trait.READ_ONLY and warp.has_stored and _any_written(run, mask, probe, addresses):
        return mask  # the fast paths would take a thread's own write for ordered
    if is_array(base):
        end = array_end(run, base, start + length)
        start = array_start(base, start)
        length = max(end - start, 0)

    warp.accessed_since_sync = 1
    if races:
        shadow, shift, record = run.shadow, trailing_zeros(size), record_of_probe(warp, probe)
        may_be_one_row = (
            mask == shift_right(-1, 64 - width) and addresses[width - 1] - addresses[0] == (width - 1) * size
        )
        if may_be_one_row and try_full_row(
            shadow, addresses, start, length, delta, shift, record, horizon, writes=writes, count=width
        ):
            return 0
        for lane in range(0, width, _SHORT_ROW):
            row, own = addresses[lane:], for_lane(record, lane)
            if (mask >> lane) & _SHORT_MASK == _SHORT_MASK and try_full_row(
                shadow, row, start, length, delta, shift, own, horizon, writes=writes, count=_SHORT_ROW
            ):
                mask &= ~(_SHORT_MASK << lane)
    if not mask:
        return 0
    return take_lane_groups(
        warp, mask, probe, addresses, start, length, delta, lane_stride, races, horizon, writes=writes, width=width
    )


@inlined
def clear_results(size: int, bits: Row, origins: Ptr[U32], *, width: int) -> None:
    """Says that a load gives only defined bits."""
    fill_bytes(origins.address, 0, 4 * width)
    for start in range(0, size, 4):  # a short row spills into the origins, which come next
        fill_bytes(bits.address + start * width, 0, 4 * width)


@apart
def before_load(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], bits: Row, origins: Ptr[U32], *, width: int
) -> None:
    """Gives the undefined bits of each element, and each lane's origin."""
    found = warp_of(strand).block.run.probes[probe]
    clear_results(found.size, bits, origins, width=width)
    left = take_plain_lanes(strand, mask, found, base, addresses[:width], writes=0, width=width)
    if rarely(left):
        check_read(strand, left, probe, base, addresses, bits, origins, action=Action.READ)


@inlined
def stores_undefined(probe: Probe, rows: Row, *, width: int) -> bool:
    """In any lane, running or not."""
    undefined = 0
    if probe.traits & Trait.SHADOWED:
        origins = Ptr[U32](rows.address + 2 * probe.size * width)
        for lane in range(width):
            undefined |= origins[lane]
    return undefined != 0


@apart
@vectorized
def before_store(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], rows: Row, *, width: int
) -> None:
    """The rows are the values and, if they may be undefined, those bits of each and then the origins."""
    found, left = warp_of(strand).block.run.probes[probe], mask
    if not stores_undefined(found, rows, width=width):
        left = take_plain_lanes(strand, mask, found, base, addresses[:width], writes=1, width=width)
    if rarely(left):
        check_store(strand, left, mask, probe, base, addresses, rows)
