"""On trial, reads of shared memory go unrecorded while no store comes near them between two barriers.

A block's shared memory is cut into at most 64 zones, and masks say which have been read and stored to since its last
barrier. If a store does reach a zone that was skimmed, the trial is tried again with those reads recorded.
"""

from __future__ import annotations

from vgpu.checks.runtime.arrays import array_end, array_start, is_array
from vgpu.checks.runtime.codes import Trait
from vgpu.checks.runtime.definedness import count_defined
from vgpu.checks.runtime.fast_paths.obvious import ROW, spread
from vgpu.checks.runtime.records import queue_of
from vgpu.checks.runtime.state import BlockState, Probe, Run, WarpState, Zones, access_of, warp_of
from vgpu.checks.runtime.trials.accesses import ask_for_care
from vgpu.ir.spaces import WINDOW_BYTES
from vgpu.native.functions import apart, cold, inlined, native
from vgpu.native.intrinsics import OnlyNative, intrinsic, lanes, leading_zeros, rarely, shift_right
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.state import Strand

_WORDS = "<{count} x i32>"
_SMALLEST_ZONE_SHIFT = 4


@intrinsic(
    "{r}.loaded = load <{count} x i{bits}>, ptr {addresses}, align 4",
    "{r}.wide = zext <{count} x i{bits}> {r}.loaded to <{count} x i128>",
    f"{{r}}.all = trunc <{{count}} x i128> {{r}}.wide to {_WORDS}",
    *spread("idle"),
    f"{{r}}.idles = trunc {ROW} {{r}}.idle to {_WORDS}",
    "{r}.extended = zext i64 {mask} to i128",
    "{r}.bits = trunc i128 {r}.extended to i{count}",
    "{r}.runs = bitcast i{count} {r}.bits to <{count} x i1>",
    f"{{r}}.chosen = select <{{count}} x i1> {{r}}.runs, {_WORDS} {{r}}.all, {_WORDS} {{r}}.idles",
    f"{{r}}.word = call i32 @llvm.vector.reduce.{{which}}({_WORDS} {{r}}.chosen)",
    "{r} = zext i32 {r}.word to i64",
)
def _extreme(addresses: Ptr[U32], mask: int, idle: int, *, count: int, bits: int, which: str) -> int:
    """Of 32-bit addresses that are stored in so many `bits`. `idle` stands in for the lanes outside the mask."""
    raise OnlyNative


@native
def begin_zones(block: BlockState, host: int, start: int, end: int) -> None:
    """Its shared memory lies from `start` to `end`, counted from `host`."""
    zones = block.zones[0]
    zones.host, zones.start, zones.end = host, start, end
    zones.shift = max(64 - leading_zeros(end - 1) - 6, _SMALLEST_ZONE_SHIFT)


@inlined
def _current_zones(block: BlockState) -> Zones:
    zones = block.zones[0]
    if rarely(zones.time != block.last_barrier):
        zones.time, zones.stored = block.last_barrier, zones.ever_copied_to
        zones.skimmed = zones.skimmers = zones.tested = 0
    return zones


@inlined
def _mask_of(zones: Zones, start: int, end: int) -> int:
    return (-1 << (start >> zones.shift & 63)) & shift_right(-1, 63 - ((end - 1) >> zones.shift))


@cold
def _test_definedness(block: BlockState, wanted: int) -> None:
    """Each zone at most once between two barriers."""
    zones = block.zones[0]
    for zone in lanes(wanted & ~zones.defined & ~zones.tested):
        start, end = max(zone << zones.shift, zones.start), min((zone + 1) << zones.shift, zones.end)
        if count_defined(block.run.shadow, zones.host + start, end - start) == end - start:
            zones.defined |= 1 << zone
    zones.tested |= wanted


@native
def skim(
    strand: Strand, mask: int, probe: int, places: int, base: int, span: int, starts: Ptr[U32], *, width: int
) -> int:
    """Gives 1 if plain reads within `span` bytes of each lane's start need no further check.

    `probe` is that of the first, and `places` has a bit for the place of each, modulo 64.
    """
    run = Run(strand.worker.trial)
    if not run or run.probes[probe].traits & Trait.CAREFUL or strand.worker.cluster_blocks > 1:
        return 0
    block = warp_of(strand).block
    zones, lowest = _current_zones(block), _extreme(starts[:width], mask, -1, count=width, bits=32, which="umin")
    end = _extreme(starts[:width], mask, 0, count=width, bits=32, which="umax") + span
    wanted = _mask_of(zones, lowest, end)
    if lowest < zones.start or end > zones.end or lowest >= end or wanted & zones.stored:
        return 0
    if is_array(base) and (lowest < array_start(base, 0) or end > array_end(run, base, end)):
        return 0
    if rarely(wanted & ~zones.defined):
        _test_definedness(block, wanted)
        if wanted & ~zones.defined:
            return 0
    zones.skimmed |= wanted
    zones.skimmers |= places
    return 1


@cold
def _record_skimmers(block: BlockState) -> None:
    run, skimmers = block.run, block.zones[0].skimmers
    for index in range(run.probe_count):
        probe = run.probes[index]
        if skimmers >> (probe.stamp & 63) & 1:
            ask_for_care(run.trial, probe.stamp)
    block.zones[0].skimmed = 0


@inlined
def _note_store(block: BlockState, start: int, end: int) -> int:
    zones = _current_zones(block)
    reached = _mask_of(zones, start, end) if end <= zones.end else -1
    zones.stored |= reached
    if rarely(reached & zones.skimmed):
        _record_skimmers(block)
    return reached


@inlined
def note_plain_store(block: BlockState, mask: int, probe: Probe, addresses: Ptr[U64], *, width: int) -> None:
    if mask:
        words = Ptr[U32](addresses.address)
        end = _extreme(words, mask, 0, count=width, bits=64, which="umax") + probe.size
        _note_store(block, _extreme(words, mask, -1, count=width, bits=64, which="umin"), end)


@native
def note_any_store(block: BlockState, address: int, size: int, record: int) -> None:
    """Its value may be undefined. If it is asynchronous, it may land after any number of barriers."""
    zones, start = block.zones[0], address & (WINDOW_BYTES - 1)
    reached = _note_store(block, start, start + size)
    zones.defined &= ~reached
    if queue_of(record):
        zones.ever_copied_to |= reached


@apart
def note_group_store(warp: WarpState, group: int) -> None:
    access = access_of(warp)
    for lane in lanes(group):
        note_any_store(warp.block, access.addresses[lane], access.probe.size, access.probe.stamp)
