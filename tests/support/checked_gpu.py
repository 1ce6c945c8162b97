"""Two blocks of two warps, with the state that the checks' native code needs and no kernel. A test plays the kernel."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
from types import SimpleNamespace

import numpy as np

from vgpu.checks.runtime import barriers, blocks, definedness, warps
from vgpu.checks.runtime.pages import ALL_UNDEFINED, page_of
from vgpu.checks.runtime.state import CELL_RECORDS, PAGE, BlockState, Page, Probe
from vgpu.checks.shadow import ShadowMemory
from vgpu.compiler.cache import fingerprint
from vgpu.ir.spaces import Space
from vgpu.native.functions import NativeFunction
from vgpu.native.types import Ptr
from vgpu.runtime.state import AddressTable, Cluster, Code, Grid, Region, Strand, ThreadBlock, Warp, Worker
from vgpu.runtime.tool_slots import ToolSlot

BLOCKS = WARPS = 2
PAGES = 2  # of global memory, and of each block's shared memory
SIZE = PAGES * PAGE - 1040  # of each of those memories, so that an access can overrun it within a page
GLOBAL_START = 0x2000_0001_0000


def array_at(address, count, dtype):
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address), dtype)


class CheckedGpu:
    def __init__(self, jit, width):
        self.width = width
        self._jit = jit
        self._kept = []
        self.shadow = ShadowMemory()
        self._memory = mmap.mmap(-1, (1 + BLOCKS) * PAGES * PAGE)
        self.host = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))  # global memory, then the shared ones
        hosts = range(self.host, self.host + len(self._memory), PAGE)
        self.pages = [Page(self.call(page_of, self.shadow.state, host)) for host in hosts]
        self._first_piece = self.shadow.state.arena.next
        self._probes = ctypes.create_string_buffer(Probe.sizeof())
        self._launches = []  # the time at which each began
        self._blocks_begun = 0
        self.run = None
        self._build_engine()

    def _array(self, struct, count=1):
        self._kept.append(ctypes.create_string_buffer(count * struct.sizeof()))
        return Ptr(ctypes.addressof(self._kept[-1]), struct)

    def _new(self, struct, **fields):
        made = self._array(struct)[0]
        for name, value in fields.items():
            setattr(made, name, value)
        return made

    def _build_engine(self):
        region = self._new(Region, start=GLOBAL_START, size=SIZE, delta=self.host - GLOBAL_START, writable=1)
        self._tools = (ctypes.c_uint64 * len(ToolSlot))()
        self.worker = self._new(
            Worker,
            code=self._new(Code, warp_size=self.width),
            grid=self._new(Grid, tools=Ptr(ctypes.addressof(self._tools))),
            table=self._new(AddressTable, version=2, count=1, regions=region),
            shared_limit=SIZE,
            warp_count=WARPS,
        )
        self._blocks = self._array(ThreadBlock, BLOCKS)
        self.strands = []
        for number in range(BLOCKS):
            block = self._blocks[number]
            block.shared, block.warps = self.host + (1 + number) * PAGES * PAGE, self._array(Warp, WARPS)
            for warp in (block.warps[index] for index in range(WARPS)):
                warp.block, warp.alive = block, (1 << self.width) - 1
                self.strands.append(self._new(Strand, worker=self.worker, warp=warp))

    @functools.cache  # noqa: B019
    def _compiled(self, function, count, **constants):
        if not function.__module__.startswith("vgpu."):
            constants["checks"] = fingerprint("checks")  # the cache would follow only the test's own source
        return self._jit.callable(NativeFunction.of(function, **constants), count)

    def call(self, function, *args, **constants):
        return self._compiled(function, len(args), **constants)(*(getattr(arg, "address", arg) for arg in args))

    # What a program does

    def allocate(self, undefined):
        """Global memory starts afresh."""
        self.call(definedness.forget, self.shadow.state, self.host, PAGES * PAGE)
        self.call(definedness.mark, self.shadow.state, self.host, PAGES * PAGE, undefined)

    def launch(self, overlaps, clustered):
        """With `overlaps`, nothing orders the launch before this one ahead of it."""
        if self.run:
            self.shadow.end(self.run)
        number = len(self._launches)
        self._launches.append(self.shadow.state.now)
        ordered = max(number - overlaps, 0)
        item = SimpleNamespace(queue=SimpleNamespace(slot=0), position=number + 1)
        self.run, _ = self.shadow.begin(item, [], "a kernel", {0: ordered}, 1, self._launches[ordered])
        self.run.use_probes(self._probes)
        self.run.state.tracks_definedness = 1
        self._tools[ToolSlot.CHECKS] = self.run.address
        self.worker.cluster_blocks = BLOCKS if clustered else 1
        self.next_blocks()

    def next_blocks(self):
        for number in range(BLOCKS):
            block, first = self._blocks[number], number - number % self.worker.cluster_blocks
            block.cluster, block.number, block.tool = (
                self._new(Cluster, blocks=self._blocks[first:]),
                self._blocks_begun,
                0,
            )
            self._blocks_begun += 1
        for strand in self.strands:
            self.call(blocks.enter, strand, strand.warp.alive)

    def barrier(self, number):
        strands = self.strands[number * WARPS : (number + 1) * WARPS]
        phases = [self.call(barriers.arrive, strand, strand.warp.alive, -1, 0, 1) for strand in strands]
        self._blocks[number].barriers[0].phase += 1
        for strand, phase in zip(strands, phases, strict=True):
            self.call(barriers.depart, strand, strand.warp.alive, 0, 0, 0, 1, phase)

    def sync_warp(self, strand, mask):
        self.call(warps.synchronise, strand, mask, mask)

    def set_probe(self, warm, **fields):
        """Probe 0. A warm one has been through the general path, which notes its range of global memory."""
        if warm:
            fields |= {"start": GLOBAL_START, "length": SIZE, "delta": self.host - GLOBAL_START, "version": 2}
        self._probes.raw = Probe.pack(**fields)
        return self.run.state.probes[0]

    # What the checks know

    def horizon(self, strand, space):
        """The time before which every access to a memory is ordered before the warp."""
        block = BlockState(strand.warp.block.tool)
        if space == Space.GLOBAL:
            return self.run.state.horizon
        return block.leader.began if block.leader else block.last_barrier

    def cells(self, memory):
        """The three records of each byte of a memory: 0 is global memory, and the blocks' follow."""
        records = np.zeros((CELL_RECORDS, PAGES, PAGE), np.int64)
        for index, page in enumerate(self.pages[memory * PAGES : (memory + 1) * PAGES]):
            if page.cells:
                cells = array_at(page.cells.address, CELL_RECORDS << page.cell_bits, np.int64)
                records[:, index] = cells.reshape(CELL_RECORDS, -1).repeat(PAGE >> page.cell_bits, axis=1)
        return records.reshape(CELL_RECORDS, -1)

    def undefined(self, memory):
        parts = [
            array_at(page.undefined, PAGE, np.uint8)
            if page.undefined > ALL_UNDEFINED
            else np.full(PAGE, page.undefined)
            for page in self.pages[memory * PAGES : (memory + 1) * PAGES]
        ]
        return np.concatenate(parts) != 0

    def take_findings(self):
        run = self.run.state
        events = [run.events[index] for index in range(run.event_count)]
        found = [(each.problem, each.thread, each.accessed, each.other, each.repeats) for each in events]
        run.event_count = run.reported[0].used = 0
        run.reported[0].generation += 1
        return found

    @contextlib.contextmanager
    def undoing(self):
        """Whatever the checks learn within this is forgotten after it."""
        shadow, run = self.shadow.state, self.run.state
        structs = [shadow, shadow.arena, run.arena, run.probes[0], *self.pages]
        ranges = [(each.address, each.sizeof()) for each in structs]
        ranges += [
            (self._first_piece, shadow.arena.next - self._first_piece),
            (run.address, run.arena.next - run.address),
        ]
        saved = [(address, ctypes.string_at(address, size)) for address, size in ranges]
        yield
        for address, content in saved:
            ctypes.memmove(address, content, len(content))
