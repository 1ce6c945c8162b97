"""The engine's face: map memory, and run launches."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.compiler.activity import compiling
from vgpu.compiler.cache import fingerprint
from vgpu.compiler.jit import shared_jit
from vgpu.compiler.program import Program
from vgpu.engine.instrumentation import Instrument, Supervisor
from vgpu.engine.launch import EngineOptions, KernelFault, Launch, LoadedKernel
from vgpu.engine.threads import Helpers
from vgpu.engine.variant import Variant
from vgpu.engine.workers import HostServer, WorkerMemory, fault_of, reserve
from vgpu.errors import VgpuError
from vgpu.ir.inspection import after_pass, is_dumped, is_verifying
from vgpu.ir.module import Dim3, LaunchFacts, Target
from vgpu.native.functions import NativeFunction
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.state import AddressTable, Grid, Region, Status

TOOL_SLOTS = 4
_RUNTIME = "vgpu.runtime."
_FIRST_QUOTA = 512  # turns and loop iterations that a launch takes alone, before it is worth waking other cores
_SLICE_SECONDS, _BRIEF_SECONDS = 0.004, 0.00005
_WORKSPACE, _WORKSPACE_STRIDE = 0xFFFF << 32, 64  # device addresses for cooperative launches, which no allocator uses
_WORKSPACE_BLOCKS = 40  # the offset at which AMD's device library reads how many blocks there are
_ONE = (1, 1, 1)
_pack_grid = Grid.packer().pack_into
_NEXT_CLUSTER, _NUMBER = (Grid.field(name).offset // 8 for name in ("next_cluster", "number"))


class _Prepared(NamedTuple):
    variant: Variant
    code: int
    symbols: ctypes.Array[ctypes.c_uint64]
    symbols_address: int
    resident_blocks: int
    workers: int


class Engine:
    def __init__(
        self, options: EngineOptions, instruments: Sequence[Instrument] = (), supervisor: Supervisor | None = None
    ) -> None:
        self.options = options
        self.instruments = list(instruments)
        self._threads = options.threads or len(os.sched_getaffinity(0))
        self._jit = shared_jit()
        self._regions, regions = reserve(1 << 32, 1 << 24)
        self._table = AddressTable.new()
        self._table.regions, self._table.lenient = Region(regions), options.lenient  # type: ignore[assignment]
        self._table_lock = threading.Lock()
        self._change_region = self._native("regions", "change_region", 5, hold_gil=True)
        self._schedule = self._native("scheduler", "run", 3)
        # Handing the GIL to another thread and back takes longer than a brief kernel does.
        self._schedule_briefly = self._native("scheduler", "run", 3, hold_gil=True)
        if supervisor:
            self._schedule = self._schedule_briefly = functools.partial(supervisor.supervise, self._schedule)
        self._marks_arrays = supervisor is not None and supervisor.marks_arrays
        self._variants: dict[str, Variant] = {}
        self._idle: list[WorkerMemory] = []
        self._helpers = Helpers()
        self._numbers = itertools.count()
        self._cancelled = False

    def _native(self, module: str, name: str, parameters: int, hold_gil: bool = False) -> Callable[..., int]:
        return self._jit.callable(NativeFunction(_RUNTIME + module, name), parameters, hold_gil)

    def map(self, address: int, size: int, host_address: int, writable: bool = True) -> None:
        """Lets kernels reach a range. Its host pages must stay mapped for as long as any kernel runs."""
        if size:
            with self._table_lock:
                if (self._table.count + 1) * Region.sizeof() > len(self._regions):
                    raise VgpuError("too many allocations are live at once")
                self._change_region(self._table.address, address, size, host_address - address, writable)

    def unmap(self, address: int) -> None:
        with self._table_lock:
            self._change_region(self._table.address, address, 0, 0, 0)

    def cancel(self) -> None:
        """Ends the launches in progress, and any later one that does not end at once."""
        self._cancelled = True

    def run(self, launch: Launch) -> None:
        """Returns when the kernel has ended. Several threads may call it at once."""
        prepared = launch.kernel.variants.get(launch.block) or self.prepare(launch.kernel, launch.block)
        assert isinstance(prepared, _Prepared)
        if self.instruments or launch.cooperative:
            self._run_with_extras(launch, prepared)
        else:
            self._run(launch, prepared, 0, 0)

    @compiling()
    def prepare(self, kernel: LoadedKernel, block: Dim3) -> _Prepared:
        """Compiles a kernel, or finds it in the cache. `run` does so by itself."""
        hardware = kernel.hardware
        target = _target(hardware.capability, block)._replace(
            marks_arrays=self._marks_arrays, instrumented=bool(self.instruments)
        )
        tools = [instrument.key for instrument in self.instruments]
        sources = fingerprint("ptx", "amdgpu", "binaries"), fingerprint("checks", "profiler") if tools else ""
        # What was compiled without the verifier is not taken for verified.
        key = self._jit.key(kernel.module.digest, kernel.name, target, tools, sources, is_verifying())
        with self._jit.lock:
            if key not in self._variants:
                program = None if is_dumped(kernel.name) else self._jit.cache.get(key, Program)
                if program is None:
                    program = self._build(kernel, target)
                    self._jit.cache.put(key, program)
                self._variants[key] = Variant(self._jit, key, program, self.options.tier)
        variant = self._variants[key]
        symbols = (ctypes.c_uint64 * len(variant.program.symbols))(
            *[kernel.symbols[s] for s in variant.program.symbols]
        )
        fitting = hardware.threads_per_multiprocessor // (block[0] * block[1] * block[2])
        resident = hardware.multiprocessors * max(min(fitting, hardware.blocks_per_multiprocessor), 1)
        alone = (variant.program.ordered and not self.options.unordered) or any(i.ordered for i in self.instruments)
        workers = 1 if alone else self._threads
        prepared = _Prepared(variant, variant.code.address, symbols, ctypes.addressof(symbols), resident, workers)
        kernel.variants[block] = prepared
        return prepared

    def _build(self, kernel: LoadedKernel, target: Target) -> Program:
        from vgpu.compiler.pipeline import build_program

        lowered = kernel.module.lower(kernel.name, target)
        for instrument in self.instruments:
            instrument.apply(lowered)
            after_pass(instrument.name, lowered)
        return build_program(lowered)

    def _run_with_extras(self, launch: Launch, prepared: _Prepared) -> None:
        tools, begun = (ctypes.c_uint64 * TOOL_SLOTS)(), []
        workspace, address = ctypes.create_string_buffer(_WORKSPACE_STRIDE), 0
        try:
            if launch.cooperative:
                address = _WORKSPACE + next(self._numbers) % (1 << 24) * _WORKSPACE_STRIDE
                blocks = launch.grid[0] * launch.grid[1] * launch.grid[2]
                ctypes.c_uint32.from_buffer(workspace, _WORKSPACE_BLOCKS).value = blocks
                self.map(address, _WORKSPACE_STRIDE, ctypes.addressof(workspace))
            for instrument in self.instruments:
                tools[instrument.slot] = instrument.begin(launch, prepared.variant.details.notes)
                begun.append(instrument)
            self._run(launch, prepared, ctypes.addressof(tools), address)
        finally:
            if address:
                self.unmap(address)
            for instrument in reversed(begun):
                instrument.end(launch, tools[instrument.slot])

    def _take_worker(self) -> WorkerMemory:
        try:
            return self._idle.pop()
        except IndexError:
            worker = WorkerMemory(self._table)
            worker.state.order, worker.state.seed = self.options.order, self.options.seed
            return worker

    def _run(self, launch: Launch, prepared: _Prepared, tools: int, workspace: int) -> None:
        kernel, grid, block, parameters, dynamic_shared, cluster, cooperative, stack_bytes, _ = launch
        variant = prepared.variant
        if kernel.complete_parameters:
            facts = LaunchFacts(grid, block, dynamic_shared, kernel.symbols, workspace)
            parameters = kernel.complete_parameters(parameters, facts)
        worker = self._take_worker()
        try:
            shape = prepared, grid, dynamic_shared, cluster, cooperative, stack_bytes, len(parameters), tools, workspace
            if shape != worker.shape:
                _describe_grid(worker, launch, prepared, len(parameters), tools, workspace)
                worker.shape = shape
            worker.grid_words[_NEXT_CLUSTER], worker.grid_words[_NUMBER] = 0, next(self._numbers)
            worker.parameters[: len(parameters)] = parameters
            schedule = self._schedule_briefly if variant.last_seconds < _BRIEF_SECONDS else self._schedule
            began = time.perf_counter()
            status = schedule(worker.address, worker.grid_address, _FIRST_QUOTA)
            variant.account(time.perf_counter() - began)
            if status:
                _LongRun(self, launch, variant, worker.grid_address).finish(worker, status, prepared.workers)
        finally:
            self._idle.append(worker)


def _describe_grid(
    worker: WorkerMemory, launch: Launch, prepared: _Prepared, parameter_bytes: int, tools: int, workspace: int
) -> None:
    grid, hardware = launch.grid, launch.kernel.hardware
    resident = grid[0] * grid[1] * grid[2] if launch.cooperative else prepared.resident_blocks
    _pack_grid(
        worker.grid_words, 0, 0, prepared.code, prepared.symbols_address, tools, *grid, *launch.block,
        *(launch.cluster or _ONE), launch.cluster is not None, launch.dynamic_shared, launch.stack_bytes, 0, workspace,
        hardware.multiprocessors, hardware.clock_mhz, resident, prepared.workers, parameter_bytes,
    )  # fmt: skip


class _LongRun:
    """A launch that did not end in its first slice."""

    def __init__(self, engine: Engine, launch: Launch, variant: Variant, grid: int) -> None:
        self._engine = engine
        self._launch = launch
        self._variant = variant
        self._grid = Grid(grid)
        self._errors: list[tuple[Dim3, BaseException]] = []
        self._steps: dict[int, int] = {}

    def finish(self, worker: WorkerMemory, status: int, workers: int) -> None:
        unclaimed = worker.state.clusters - self._grid.next_cluster
        wait = self._engine._helpers.start(self._help, min(workers - 1, unclaimed) if status != Status.FAULTED else 0)
        try:
            self._work(worker, status)
        finally:
            wait()
        if self._errors:
            raise min(self._errors, key=lambda error: error[0])[1]

    def _help(self) -> None:
        try:
            worker = self._engine._take_worker()
        except VgpuError:
            return
        self._work(worker, self._engine._schedule(worker.address, self._grid.address, 0))
        self._engine._idle.append(worker)

    def _work(self, worker: WorkerMemory, status: int) -> None:
        quota = _FIRST_QUOTA
        try:
            while status != Status.DONE and self._may_go_on(worker, status):
                began = time.perf_counter()
                status = self._engine._schedule(worker.address, 0, quota)
                seconds = time.perf_counter() - began
                self._variant.account(seconds)
                if status == Status.PAUSED:
                    quota = max(int(quota * min(_SLICE_SECONDS / (seconds + 1e-9), 16)), 1)
        except BaseException as error:
            self._errors.append((error.block[::-1] if isinstance(error, KernelFault) else (0, 0, 0), error))
            # Blocks that are claimed run on, so that the fault reported is the first in the grid's order.
            self._grid.next_cluster = worker.state.clusters
        worker.shrink()

    def _may_go_on(self, worker: WorkerMemory, status: int) -> bool:
        engine, state = self._engine, worker.state
        if status == Status.HOST:
            locate = engine._native("memory", "locate_for_host", 5)
            HostServer(self._launch, self._variant, locate).serve(state)
        elif status == Status.PAUSED and engine.options.max_steps:
            self._steps[worker.address] = state.steps
            if sum(list(self._steps.values())) > engine.options.max_steps:
                engine._native("scheduler", "blame", 2)(worker.address, FaultKind.STEP_LIMIT)
                status = Status.FAULTED
        if status == Status.FAULTED:
            raise fault_of(state, self._variant, self._launch)
        if engine._cancelled:
            raise KernelFault(FaultKind.CANCELLED)
        if not self._errors:
            return True
        # A block that waits may be waiting for the one that failed.
        block = state.block
        is_earlier = not block or (block.z, block.y, block.x) < min(place for place, _ in self._errors)
        return is_earlier and not state.queued


def variant_of(launch: Launch) -> Variant:
    """Of a launch that has begun."""
    prepared = launch.kernel.variants[launch.block]
    assert isinstance(prepared, _Prepared)
    return prepared.variant


def _target(capability: int, block: Dim3) -> Target:
    """Shapes that split evenly into warps get code of their own; the others share."""
    flat, width = block[1] == block[2] == 1, block[0]
    regular = width % 32 == 0 or (width.bit_count() == 1 and not flat)
    return Target(capability, block if regular else None, flat)
