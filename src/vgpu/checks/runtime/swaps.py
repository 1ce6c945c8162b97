"""What a compare-and-swap loop leaves undefined. `passes/swap_loops.py` finds such loops."""

from __future__ import annotations

from vgpu.checks.runtime.access import find_memory
from vgpu.checks.runtime.definedness import define_all_but
from vgpu.checks.runtime.state import access_of, is_full, warp_of
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, lanes, stack_array
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Region, Strand


@native
def before_swap(strand: Strand, mask: int, probe: int, addresses: Ptr[U64], carried: Ptr[U64]) -> None:
    """Defines all but the bits that each lane only carries along. A lane whose swap fails is about to try again."""
    warp, found = warp_of(strand), stack_array(Region, 1)[0]
    run, access = warp.block.run, access_of(warp)
    access.probe = run.probes[probe]
    size = access.probe.size
    for lane in lanes(0 if is_full(run) else mask):
        address = addresses[lane]
        find_memory(strand, access, address, found)
        if below(address - found.start, max(found.size - size + 1, 0)) and not address & size - 1:
            define_all_but(run.shadow, address + found.delta, size, carried[lane])
