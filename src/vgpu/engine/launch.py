"""What goes into a kernel launch, and what can come out of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from vgpu.ir.code_module import CodeModule
from vgpu.ir.module import Dim3, Source
from vgpu.runtime.codes import FaultKind, Order


class KernelFault(Exception):
    """A kernel stopped early. The device layer knows the allocations, so it writes the diagnostic."""

    def __init__(
        self,
        kind: FaultKind,
        detail: str = "",
        source: Source | None = None,
        block: Dim3 = (0, 0, 0),
        thread: Dim3 = (0, 0, 0),
        address: int = 0,
        size: int = 0,
        space: str = "",
        access: str = "",
        limit: int = 0,
        pointer: int = 0,
    ) -> None:
        super().__init__(detail or kind.name)
        self.kind = kind
        self.detail = detail
        self.source = source
        self.block = block
        self.thread = thread
        self.address = address  # an offset, unless the space is global or constant
        self.size = size
        self.space = space  # global, constant, shared, local or parameter
        self.access = access  # read, write or atomic
        self.limit = limit  # the size of the shared, local or parameter space
        self.pointer = pointer  # the argument that the address was made from, if that is known
        self.moments = (0, 0)  # for the device layer, which notes here how the kernel saw the pieces of pools


class HostCall(Protocol):
    """One thread's call to a service that runs in Python, such as printf."""

    @property
    def launch(self) -> Launch: ...

    @property
    def arguments(self) -> tuple[int, ...]: ...

    @property
    def block(self) -> Dim3: ...

    @property
    def thread(self) -> Dim3: ...

    @property
    def source(self) -> Source | None: ...

    def read(self, address: int, size: int) -> bytes:
        """Reads at a generic address as the thread sees it. Raises `KernelFault`."""

    def read_string(self, address: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def in_order(self, write: Callable[[], None]) -> None:
        """Has output written once all earlier blocks have ended, which may be now."""


# Returns the call's result. It may raise KernelFault, which ends the kernel.
Service = Callable[[HostCall], int]


class Hardware(NamedTuple):
    """The figures of a card that a running kernel can observe."""

    capability: int  # 90 for 9.0
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    clock_mhz: int = 1500


class LoadedKernel:
    """A kernel of a module that is loaded on one device. Make one and keep it: compiled code hangs on it."""

    __slots__ = ("complete_parameters", "hardware", "module", "name", "services", "symbols", "variants")

    def __init__(
        self,
        module: CodeModule,
        name: str,
        symbols: Mapping[str, int],
        hardware: Hardware,
        services: Mapping[str, Service],
    ) -> None:
        self.module = module
        self.name = name
        self.symbols = symbols  # the address of each of the module's variables
        self.hardware = hardware
        self.services = services  # by the name of the extern function: vprintf, __assertfail, malloc, free ...
        self.complete_parameters = module.signature(name).complete_parameters
        self.variants: dict[Dim3, object] = {}  # the engine's own, by block shape


class Launch(NamedTuple):
    """A launch whose shape the device layer has validated."""

    kernel: LoadedKernel
    grid: Dim3
    block: Dim3
    parameters: bytes
    dynamic_shared: int = 0
    cluster: Dim3 | None = None
    cooperative: bool = False
    stack_bytes: int = 1024
    origin: object = None  # the device layer's record of the stream and the host call, for services and tools
    pieces: tuple[int, int] | None = None  # `Grid.pieces` and `Grid.captured_pieces`


class EngineOptions(NamedTuple):
    threads: int = 0  # 0 uses every core
    unordered: bool = False
    lenient: bool = False  # as hardware: an access near a mapping goes through
    max_steps: int = 0  # loop iterations that one launch may take; 0 sets no limit
    tier: int = 0  # 1 or 2 holds every kernel in that tier
    order: Order = Order.DETERMINISTIC
    seed: int = 0
