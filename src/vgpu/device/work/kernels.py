"""Launching kernels: which shapes a card accepts, and the work that runs one."""

from __future__ import annotations

import enum
import math
import operator
import struct
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from vgpu.device.limits import Limit
from vgpu.device.status import Status, require
from vgpu.device.work.occupancy import largest_cluster, resident_blocks
from vgpu.device.work.streams import LONGEST_BACKLOG, Stream, Work
from vgpu.engine.launch import KernelFault, Launch
from vgpu.profiles import occupancy

if TYPE_CHECKING:
    from vgpu.device.context_state import ContextState
    from vgpu.device.host import CallSite, Span
    from vgpu.device.memory.pieces import PieceTable
    from vgpu.device.work.children import ChildWork
    from vgpu.device.work.modules import Function
    from vgpu.ir.module import Dim3

# An enum's member and a named tuple's constructor each cost a noticeable part of an empty launch.
_STACK = Limit.STACK
_new_tuple = tuple.__new__


class LaunchAttributeId(enum.IntEnum):
    IGNORE = 0
    ACCESS_POLICY_WINDOW = 1
    COOPERATIVE = 2
    SYNCHRONIZATION_POLICY = 3
    CLUSTER_DIMENSION = 4
    CLUSTER_SCHEDULING_POLICY_PREFERENCE = 5
    PROGRAMMATIC_STREAM_SERIALIZATION = 6
    PROGRAMMATIC_EVENT = 7
    PRIORITY = 8
    MEM_SYNC_DOMAIN_MAP = 9
    MEM_SYNC_DOMAIN = 10
    PREFERRED_CLUSTER_DIMENSION = 11
    LAUNCH_COMPLETION_EVENT = 12
    DEVICE_UPDATABLE_KERNEL_NODE = 13
    PREFERRED_SHARED_MEMORY_CARVEOUT = 14
    NVLINK_UTIL_CENTRIC_SCHEDULING = 16


class Shape(NamedTuple):
    grid: Dim3
    block: Dim3
    dynamic_shared: int = 0
    cluster: Dim3 | None = None
    cooperative: bool = False
    attributes: Mapping[int, bytes] | None = None  # launch attributes, the stream's included, as the API's bytes

    def attribute(self, number: int) -> int:
        """One that is a single number, and 0 unless it is set."""
        return int.from_bytes((self.attributes or {}).get(number, b"")[:4], "little", signed=True)


class Origin(NamedTuple):
    """`Launch.origin`."""

    work: KernelWork
    stream: Stream
    child_work: ChildWork | None = None  # for code that can call the device runtime

    @property
    def site(self) -> CallSite:
        return self.work.site

    @property
    def moment(self) -> int:
        return self.stream.moment


class KernelWork(Work):
    __slots__ = ("asked", "captured_pieces", "function", "parameters", "shape")

    computes = runs_kernels = True

    def __init__(
        self, site: CallSite, function: Function, shape: Shape, parameters: bytes, asked: Shape | None = None
    ) -> None:
        """`shape` is what `validate` made of the shape that the program `asked` for."""
        self.asked = asked or shape
        self.site = site
        self.function = function
        self.shape = shape
        self.parameters = parameters
        self.captured_pieces: PieceTable | None = None

    @property
    def kernel_symbol(self) -> str:
        return self.function.name

    @property
    def captured_moment(self) -> int:
        return self.captured_pieces.moment if self.captured_pieces else 0

    def made_at(self, site: CallSite) -> KernelWork:
        return KernelWork(site, self.function, self.shape, self.parameters, self.asked)

    def repeat(self, stream: Stream, each_parameters: list[bytes]) -> None:
        """Submits the launch again for each set of parameters. The host is not waiting for an answer."""
        require(not stream.closed, "another thread destroyed its stream", Status.INVALID_HANDLE)
        if len(each_parameters) == 1 or stream.capture or self.function.module.image.services:
            for parameters in each_parameters:
                stream.submit(KernelWork(self.site, self.function, self.shape, parameters, self.asked))
        else:
            stream.submit(RepeatedKernel(self, each_parameters))
        if stream.backlog > LONGEST_BACKLOG:
            stream.context.system.host.revoke_permits()  # its next launch waits for room

    def run(self, stream: Stream) -> None:
        if self.function.module.image.services:
            self._run_with_descendants(stream)
        else:
            self.run_grids(stream, (self.parameters,))

    def _run_with_descendants(self, stream: Stream) -> None:
        """Depth first: a grid is complete only when its descendants are."""
        pending = self.run_and_collect_children(stream)[::-1]
        while pending and not stream.context.fault:
            work = pending.pop()
            try:
                stream.execute(work)
            except Exception as error:
                stream.context.fail(work, error)
            else:
                if isinstance(work, ChildKernel):
                    pending += reversed(work.launched)

    def run_and_collect_children(self, stream: Stream) -> list[Work]:
        """Runs the grid, and returns the work that its threads started."""
        from vgpu.device.work.children import ChildWork

        child_work = ChildWork(stream.context)
        try:
            self.run_grids(stream, (self.parameters,), child_work)
        finally:
            launched = child_work.close()
        return launched

    def run_grids(self, stream: Stream, each_parameters: Iterable[bytes], child_work: ChildWork | None = None) -> None:
        context, kernel = self.function.module.context, self.function.kernel
        grid, block, shared, cluster, cooperative, _ = self.shape
        stack, origin = context.limits[_STACK], _new_tuple(Origin, (self, stream, child_work))
        run, faults_affect_kernels = context.gpu.engine.run, context.gpu.injector.affects_kernels
        table, captured = stream.piece_table, self.captured_pieces
        pieces = (table.address, captured.address if captured else 0) if table else None
        for parameters in each_parameters:
            fields = (kernel, grid, block, parameters, shared, cluster, cooperative, stack, origin, pieces)
            launch = _new_tuple(Launch, fields)
            try:
                if faults_affect_kernels():
                    _run_with_faults(context, launch)
                else:
                    run(launch)
            except KernelFault as fault:
                fault.moments = stream.moment, self.captured_moment
                raise
            if context.fault:
                break


def _run_with_faults(context: ContextState, launch: Launch) -> None:
    context.gpu.injector.before_kernel()
    context.check()
    start = time.monotonic()
    context.gpu.engine.run(launch)
    context.gpu.injector.after_kernel(time.monotonic() - start, _writable_arguments(context, launch.parameters))


def _writable_arguments(context: ContextState, parameters: bytes) -> Iterator[Span]:
    """The allocations that the parameters point into."""
    words = (word for (word,) in struct.iter_unpack("<Q", parameters[: len(parameters) // 8 * 8]))
    for target in dict.fromkeys(map(context.system.memory.find, words)):
        if target and target.local and target.writable:
            yield target.local, target.size


class ChildKernel(KernelWork):
    """A launch by a kernel. It leaves its own to the first kernel's loop: chains can be too long for recursion."""

    __slots__ = ("launched",)

    def run(self, stream: Stream) -> None:
        self.launched = self.run_and_collect_children(stream)


class RepeatedKernel(KernelWork):
    """Launches in a row that differ only in their parameters."""

    __slots__ = ("each_parameters", "positions")

    def __init__(self, model: KernelWork, each_parameters: list[bytes]) -> None:
        super().__init__(model.site, model.function, model.shape, each_parameters[0])
        self.each_parameters, self.positions = each_parameters, len(each_parameters)

    def run(self, stream: Stream) -> None:
        self.run_grids(stream, self.each_parameters)


def _as_directed(function: Function, shape: Shape) -> Shape:
    """A block of one thread stands for the kernel's own size, and a `__block_size__` kernel's grid counts clusters."""
    signature = function.signature
    if signature.required_block and shape.block == (1, 1, 1) and function.module.context.gpu.profile.vendor == "nvidia":
        shape = shape._replace(block=signature.required_block)
    if signature.grid_counts_clusters and signature.required_cluster:
        x, y, z = map(operator.mul, shape.grid, signature.required_cluster)
        shape = shape._replace(grid=(x, y, z))
    return shape


def validate(function: Function, shape: Shape, bad_shape: Status = Status.INVALID_VALUE) -> Shape:
    """Returns the shape that a launch from the host runs with. APIs differ in their status for a `bad_shape`."""
    signature = function.signature
    shape = fitted(function, _as_directed(function, shape), bad_shape, Status.INVALID_VALUE)
    require(signature.required_block in (None, shape.block), f"the kernel needs blocks of {signature.required_block}")
    return shape


def fitted(function: Function, shape: Shape, bad_shape: Status, over_limit: Status) -> Shape:
    """Checks a shape against the GPU, and the kernel's limits. Fills in the kernel's own cluster size."""
    profile, signature = function.module.context.gpu.profile, function.signature
    threads = math.prod(shape.block)
    for name, sizes, limits in (
        ("grid", shape.grid, profile.grid_dimensions),
        ("block", shape.block, profile.block_dimensions),
    ):
        fits = all(0 < size <= limit for size, limit in zip(sizes, limits, strict=True))
        require(fits, f"the {name} is {sizes}; each side must be from 1 to {limits}", bad_shape)
    if profile.vendor == "amd":
        fits = all(blocks * side < 1 << 32 for blocks, side in zip(shape.grid, shape.block, strict=True))
        require(fits, "a side of the grid has 2^32 threads or more", bad_shape)
    require(threads <= profile.threads_per_block, f"a block of {threads} threads is too large", bad_shape)
    most = signature.max_threads or threads
    require(threads <= most, f"the kernel allows {most} threads", over_limit)
    require(
        shape.dynamic_shared <= function.max_dynamic_shared,
        f"{shape.dynamic_shared} bytes of dynamic shared memory are more than the kernel's limit of "
        f"{function.max_dynamic_shared}",
        Status.COOPERATIVE_LAUNCH_TOO_LARGE if shape.cooperative else over_limit,
    )
    _check_registers(function, threads)
    shape = with_cluster(function, shape)
    if shape.cooperative:
        room = resident_blocks(function, threads, shape.dynamic_shared) * profile.multiprocessors
        require(math.prod(shape.grid) <= room, f"only {room} blocks fit at once", Status.COOPERATIVE_LAUNCH_TOO_LARGE)
    return shape


def _check_registers(function: Function, threads: int) -> None:
    """An assembler takes time, so it is asked only about a kernel that might not fit."""

    def fit(registers: int) -> bool:
        return occupancy.block_limits(function.module.context.gpu.profile, threads, registers, 0).registers > 0

    most = min(function.signature.most_registers, function.module.context.gpu.profile.registers_per_thread)
    if function.known_resources or not fit(most):
        registers = function.resources.registers
        reason = f"{threads} threads with {registers} registers each are more than a block can have"
        require(fit(registers), reason, Status.LAUNCH_OUT_OF_RESOURCES)


def is_made_of(whole: Dim3, part: Dim3) -> bool:
    return all(side and total % side == 0 for total, side in zip(whole, part, strict=True))


def with_cluster(function: Function, shape: Shape) -> Shape:
    status, required = Status.INVALID_CLUSTER_SIZE, function.required_cluster
    cluster = shape.cluster or (required if any(required) else None)
    if preferred := (shape.attributes or {}).get(LaunchAttributeId.PREFERRED_CLUSTER_DIMENSION):
        x, y, z = struct.unpack("3I", preferred)
        fits = cluster and is_made_of((x, y, z), cluster) and is_made_of(shape.grid, (x, y, z))
        require(fits, "the preferred cluster must be made of clusters, and the grid of it", status)
    if not cluster:
        return shape
    agrees = all(needed in (0, side) for needed, side in zip(required, cluster, strict=True))
    require(agrees, f"the kernel needs clusters of {required}", status)
    most = min(max(largest_cluster(function), 1), function.signature.max_cluster or math.inf)
    require(0 < math.prod(cluster) <= most, f"a cluster cannot be {cluster}: it has from 1 to {most} blocks", status)
    require(is_made_of(shape.grid, cluster), f"the grid {shape.grid} is not made of clusters of {cluster}", status)
    return shape._replace(cluster=cluster)


def require_cluster(function: Function, shape: Shape) -> None:
    """A card holds launches to this, but not nodes that the program adds to a graph."""
    given = shape.cluster or not function.signature.needs_cluster
    require(given, "the kernel must be launched with a cluster size", Status.INVALID_CLUSTER_SIZE)
