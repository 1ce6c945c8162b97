"""Holds the fast paths to the race rule, on random accesses.

Each access is checked twice from the same state: by `rule.check_cell` alone, and as a kernel's would be. The two must
report the same and remember the same, and a fast path may take only lanes that are in range, defined and free of races.
"""

from __future__ import annotations

import functools
import linecache
import os
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from support.checked_gpu import BLOCKS, GLOBAL_START, PAGES, SIZE, WARPS, CheckedGpu

from vgpu.checks.runtime.access import check_read, check_store, find_memory
from vgpu.checks.runtime.cells import prepare_cells
from vgpu.checks.runtime.codes import Queue, Strength, Trait
from vgpu.checks.runtime.fast_paths import dispatch, full_rows, lane_groups, obvious, one_cell, scattered_reads
from vgpu.checks.runtime.pages import page_of
from vgpu.checks.runtime.records import for_lane, record_of_access
from vgpu.checks.runtime.rule import check_cell
from vgpu.checks.runtime.state import (
    FIRST,
    LAST,
    LEASE_SHIFT,
    PAGE,
    PAGE_SHIFT,
    PLACES,
    QUEUE_SHIFT,
    STRENGTH,
    STRENGTH_SHIFT,
    THREAD_SHIFT,
    THREADS,
    TIME_SHIFT,
    TIMES,
    WRITE,
    WRITES,
    WarpState,
    access_of,
    warp_of,
)
from vgpu.compiler.jit import Jit, shared_jit
from vgpu.ir.spaces import CLUSTER_SHIFT, Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, stack_array, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Action, Region, Strand

CHECKS = Trait.SHARED_RACES | Trait.GLOBAL_RACES | Trait.DEFINEDNESS
STEPS = 40  # between one fresh memory and the next


@native
def by_the_rule(strand: Strand, mask: int, storing: int, addresses: Ptr[U64], values: int) -> None:
    warp, found = warp_of(strand), stack_array(Region, 1)[0]
    run, access = warp.block.run, access_of(warp)
    access.probe, access.addresses, access.values, access.mask = run.probes[0], addresses, values, storing
    for lane in lanes(mask):
        find_memory(strand, access, addresses[lane], found)
        host, record = addresses[lane] + access.delta, for_lane(record_of_access(warp), lane)
        page = page_of(run.shadow, host)
        prepare_cells(run.shadow, page, PAGE_SHIFT - trailing_zeros(access.probe.size), record)
        cell_bytes = PAGE >> page.cell_bits
        for at in range(host, host + access.probe.size, cell_bytes):
            check_cell(warp, lane, at, record, page.cells[at % PAGE // cell_bytes :], 1 << page.cell_bits)


class Shape(NamedTuple):
    """Who touches which bytes."""

    warp: int
    memory: int  # 0 for global memory, else one more than a block's number
    size: int
    mask: int
    offsets: tuple[int, ...]


def random_mask(rng, width):
    low, high = sorted(rng.choices(range(width), k=2))
    some = [1 << rng.choice([0, 15, width - 1, low]), (2 << high) - (1 << low), rng.getrandbits(width) | 1, 0xFFFF]
    return (1 << width) - 1 if rng.random() < 0.5 else rng.choice(some)


def random_offsets(rng, width, size, near):
    start = near + size * rng.choice([0, 0, 0, 1, -1, 16, width, -width])
    length = rng.choice([2, 5, 16])
    element_of = rng.choice(
        [
            *[lambda lane: lane] * 3,
            *[lambda lane: 0] * 2,
            lambda lane: lane // length,
            lambda lane: lane % length,
            lambda lane: lane + lane // length,
            lambda lane: 2 * lane,
            lambda lane: rng.randrange(4 * width),
        ]
    )
    offsets = [start + size * element_of(lane) for lane in range(width)]
    if rng.random() < 0.15:
        offsets[rng.randrange(width)] += rng.choice([size, -size, 1])
    return tuple(offsets)


def random_shape(rng, gpu, earlier, memories, sizes, near):
    """It is often like an earlier one, since accesses that meet are the ones that matter."""
    warp, mask = rng.randrange(BLOCKS * WARPS), random_mask(rng, gpu.width)
    if earlier and rng.random() < 0.6:
        shape = rng.choice(earlier[-3:])
        shape = rng.choice([shape, shape._replace(mask=mask), shape._replace(mask=mask), shape._replace(warp=warp)])
    else:
        size = rng.choice(sizes)
        shape = Shape(warp, rng.choice(memories), size, mask, random_offsets(rng, gpu.width, size, near))
    if shape.memory and gpu.worker.cluster_blocks == 1:
        return shape._replace(memory=1 + shape.warp // WARPS)
    return shape


def random_probe(rng, place, writes):
    """Its stamp and its traits."""
    stamp = place | (WRITES if writes else 0)
    if rng.random() < 0.85:
        return stamp, CHECKS | Trait.PLAIN
    if writes and rng.random() < 0.3:
        return stamp | Queue.COPIES << QUEUE_SHIFT, CHECKS
    stamp |= rng.choice([Strength.BLOCK, Strength.DEVICE]) << STRENGTH_SHIFT
    return stamp, CHECKS | rng.choice([0, Trait.VOLATILE]) | rng.choice([0, Trait.OBSERVES])


class Trial:
    """One access, checked both ways."""

    def __init__(self, rng, gpu, shape, place, writes):
        self.gpu, self.shape, self.place, self.writes = gpu, shape, place, writes
        self.strand, size = gpu.strands[shape.warp], shape.size
        self.space = Space.SHARED if shape.memory else Space.GLOBAL
        is_peers = shape.memory not in (0, 1 + shape.warp // WARPS)
        start = shape.memory << CLUSTER_SHIFT if is_peers else 0 if shape.memory else GLOBAL_START
        self.offsets = np.array(shape.offsets)
        self.addresses = start + self.offsets
        self.values = np.frombuffer(rng.randbytes(size * gpu.width), np.uint8) * (rng.random() < 0.9)
        stamp, traits = random_probe(rng, place, writes)
        sizes = {"size": size, "alignment": size, "element": min(size, 8)}
        self.probe = gpu.set_probe(rng.random() < 0.95, stamp=stamp, traits=traits, space=self.space, **sizes)
        good = (lane for lane in lanes(shape.mask) if 0 <= shape.offsets[lane] <= SIZE - size)
        self.good = sum(1 << lane for lane in good if shape.offsets[lane] % size == 0)  # the others fault

    def bytes_of(self, mask):
        touched = np.zeros(PAGES * PAGE, bool)
        touched[(self.offsets[list(lanes(mask)), None] + np.arange(self.shape.size)).ravel()] = True
        return touched

    def as_a_kernel(self):
        """Gives the lanes that a fast path for whole warps took."""
        gpu, strand, mask, addresses = self.gpu, self.strand, self.shape.mask, self.addresses.ctypes.data
        constants = {"writes": self.writes, "width": gpu.width}
        left = gpu.call(dispatch.take_plain_lanes, strand, mask, self.probe, 0, addresses, **constants) & mask
        if self.writes:
            gpu.call(check_store, strand, left, mask, 0, 0, addresses, self.values.ctypes.data)
        else:
            bits, origins = np.zeros(16 * gpu.width, np.uint8), np.zeros(gpu.width, np.uint32)
            results = bits.ctypes.data, origins.ctypes.data
            gpu.call(check_read, strand, left, 0, 0, addresses, *results, action=Action.READ)
        return mask & ~left

    def by_the_rule(self, mask):
        values = self.values.ctypes.data if self.writes else 0
        self.gpu.call(by_the_rule, self.strand, mask, self.shape.mask, self.addresses.ctypes.data, values)
        return self.gpu.take_findings()

    def check(self, tally):
        gpu, memory = self.gpu, self.shape.memory
        before, undefined = gpu.cells(memory), gpu.undefined(memory)
        with gpu.undoing():
            taken = self.as_a_kernel()
        assert not taken & ~self.good, "a fast path took a lane that faults"
        assert self.writes or not undefined[self.bytes_of(taken)].any(), "a fast path took an undefined read"
        # Lanes have no order among themselves, so the rule may take them in the fast paths' order.
        with gpu.undoing():
            assert not self.by_the_rule(taken), "a fast path took a lane that races"
            wanted_findings, wanted = self.by_the_rule(self.good & ~taken), gpu.cells(memory)

        self.as_a_kernel()
        assert gpu.take_findings() == wanted_findings, "the findings differ"
        cells = gpu.cells(memory)
        self.compare_cells(before, cells, wanted)
        self.check_summaries(cells)
        if self.writes:
            undefined &= ~self.bytes_of(self.good)
        assert (gpu.undefined(memory) == undefined).all(), "the undefined bytes differ"
        tally.update(taken_writes=bool(taken and self.writes), taken_reads=bool(taken and not self.writes))
        tally.update(races=bool(wanted_findings))

    def is_by_a_lane_here(self, records, at):
        """Whether each record's thread is a lane of this access that touches the byte."""
        warp = WarpState(self.strand.warp.tool)
        lane = (records >> THREAD_SHIFT) % THREADS - warp.first_thread
        in_lease = (records >> TIME_SHIFT) % TIMES >> LEASE_SHIFT == warp.block.now >> LEASE_SHIFT
        distance = at - self.offsets[lane % self.gpu.width]
        return in_lease & np.isin(lane, list(lanes(self.good))) & (distance >= 0) & (distance < self.shape.size)

    def compare_cells(self, before, cells, wanted):
        touched = self.bytes_of(self.good)
        assert (cells == before)[:, ~touched].all(), "a byte that was not touched has changed"
        if self.writes and self.probe.stamp & STRENGTH:  # an idiom asks who has read a flag since, however long ago
            assert (cells == wanted).all(), "a flag's accesses differ"
        # What lies before the horizon can race with nothing, and need not be cleared.
        at, horizon = np.flatnonzero(touched), self.gpu.horizon(self.strand, self.space) << TIME_SHIFT
        before, cells, wanted = (np.where(each[:, at] < horizon, 0, each[:, at]) for each in (before, cells, wanted))
        is_new, wanted_is_new = cells % PLACES == self.place, wanted % PLACES == self.place

        assert (cells[WRITE] == wanted[WRITE]).all(), "the last write differs"
        is_true = np.where(
            is_new, self.is_by_a_lane_here(cells, at), (cells == before) | (cells == 0) | (cells == wanted)
        )
        assert is_true.all(), "an access is remembered that was not made"
        assert is_new.any(axis=0).all(), "this access is not remembered"

        # Which of the lanes that share a cell are remembered is free, but not how many.
        new_count = is_new[FIRST].astype(int) + (is_new[LAST] & (cells[LAST] != cells[FIRST]))
        as_many_new = new_count >= wanted_is_new[FIRST:].sum(axis=0)
        old_kept = (wanted_is_new | (wanted == 0) | (wanted == cells[FIRST]) | (wanted == cells[LAST]))[FIRST:].all(
            axis=0
        )
        # The one difference allowed: a read leaves in `FIRST` an access that only the rule can tell is ordered.
        is_own = self.is_by_a_lane_here(before[FIRST], at) & (before[FIRST] & STRENGTH == 0)
        only_rule_can_tell = (before[FIRST] != 0) & ~is_own & (wanted[FIRST] != before[FIRST])
        left_in_first = only_rule_can_tell & (cells[FIRST] == before[FIRST]) & is_new[LAST] & (not self.writes)
        assert (as_many_new & old_kept | left_in_first).all(), "an access that the rule remembers is forgotten"

    def check_summaries(self, cells):
        pages = self.gpu.pages[self.shape.memory * PAGES :]
        for page, records in zip(pages, np.split(cells >> TIME_SHIFT, PAGES, axis=1), strict=False):
            assert records[WRITE].max() <= page.latest_write >> TIME_SHIFT, "a page's latest write is too early"
            assert records[FIRST:].max() <= page.latest_read >> TIME_SHIFT, "a page's latest read is too early"


def play(gpu, seed, tally):
    """A random program. Its few sizes and its one neighbourhood make its accesses meet."""
    rng, shapes = random.Random(seed), []
    memories = rng.choice([[0], [0], [1, 2]])
    sizes = rng.choice([[4], [4], [1], [8], [16], [4, 8], [2, 4, 16]])
    near = rng.choice([0, 1024, 1024, PAGE - 128, SIZE - 128])
    share_of_writes = rng.choice([0.1, 0.3, 0.6])
    gpu.allocate(undefined=rng.random() < 0.3)
    gpu.launch(overlaps=False, clustered=rng.random() < 0.2)
    for place in range(1, STEPS):
        chance = rng.random()
        if chance < 0.06:
            gpu.launch(overlaps=rng.random() < 0.3, clustered=rng.random() < 0.2)
        elif chance < 0.08:
            gpu.next_blocks()
        elif chance < 0.2:
            gpu.barrier(rng.randrange(BLOCKS))
        elif chance < 0.26:
            gpu.sync_warp(rng.choice(gpu.strands), random_mask(rng, gpu.width))
        else:
            shapes.append(random_shape(rng, gpu, shapes, memories, sizes, near))
            trial = Trial(rng, gpu, shapes[-1], place, writes=rng.random() < share_of_writes)
            try:
                trial.check(tally)
            except AssertionError as error:
                error.add_note(f"seed {seed}, step {place}: {shapes[-1]}")
                raise


def hold_to_the_rule(jit, width, seeds):
    gpu, tally = CheckedGpu(jit, width), Counter()
    for seed in seeds:
        play(gpu, seed, tally)
    assert min(tally["taken_reads"], tally["taken_writes"], tally["races"]) > len(seeds), tally


QUICK = range(100)


@pytest.mark.parametrize(
    "width, seeds",
    [
        (32, QUICK),
        (64, range(100, 130)),
        *(pytest.param(width, range(1000), marks=pytest.mark.slow) for width in (32, 64)),
    ],
)
def test_the_fast_paths_follow_the_rule(width, seeds):
    hold_to_the_rule(shared_jit(), width, seeds)


# In a file, a piece of one line and what it is changed to.
BREAKS = [
    (obvious, "(AUTHOR | STRENGTH) == 0", "(_QUEUE_AND_LEASE | STRENGTH) == 0"),
    (obvious, "LAST - is_ordered(first, record, horizon)", "LAST - 1"),
    (one_cell, " or cell[LAST * stride] >= horizon", ""),
    (one_cell, "if is_strong(record):", "if False:"),
    (one_cell, "lowest == highest and is_ordered", "is_ordered"),
    (one_cell, "highest - lowest + 1)", "1)"),
    (full_rows, " or not all_before(lasts, horizon, count=count)", ""),
    (full_rows, "page.latest_write = max(page.latest_write, record)", "page.latest_write += 0"),
    (full_rows, "if writes or not _are_equal(addresses[:count], address, count=count)", "if writes"),
    (full_rows, "if not is_defined(page, offset, span)", "if not is_defined(page, offset, size)"),
    (lane_groups, "after_write & after_first &", "after_write &"),
    (lane_groups, " or address - start + span > length", ""),
    (lane_groups, "range(1, 1 << shift)", "range(1, 1)"),
    (scattered_reads, " or page.latest_write >= horizon", ""),
    (dispatch, "shared_horizon(warp.block)", "warp.block.last_barrier"),
]


@pytest.fixture(scope="module")
def compile_once():
    return functools.cache(shared_jit().compile)


@pytest.mark.slow
@pytest.mark.parametrize("module, right, wrong", BREAKS)
def test_a_broken_fast_path_is_noticed(module, right, wrong, monkeypatch, compile_once):
    """The compiler of native code reads source through `linecache`, so no file is changed."""
    path, source = module.__file__, "".join(linecache.getlines(module.__file__))
    assert source.count(right) == 1
    monkeypatch.setitem(linecache.cache, path, (0, None, source.replace(right, wrong).splitlines(True), path))
    monkeypatch.setenv("VGPU_CACHE_DIR", os.devnull)
    jit = Jit()
    jit.compile = compile_once
    with pytest.raises(AssertionError) as failure:
        hold_to_the_rule(jit, 32, QUICK)
    assert failure.value.__notes__[0].startswith("seed ")
