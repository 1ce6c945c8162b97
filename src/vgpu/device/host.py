"""What the device needs from the program that it serves."""

from __future__ import annotations

import enum
import threading
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from vgpu.device.python_stacks import PythonStacks

Span = tuple[int, int]  # address, size

CALLBACK_THREAD = (1 << 32) - 1


class Trait(enum.Enum):
    """What a call is for, where that matters beyond the call itself. Each library declares which calls have which."""

    QUERY = enum.auto()  # a program can do without the answer, so refusing it leaves no work undone
    WORK = enum.auto()  # a launch, a copy or a fill: refusing it unnoticed leaves the program with wrong data
    ASYNCHRONOUS = enum.auto()  # the form of a call that takes a stream and does not wait
    ASYNCHRONOUS_COPY = enum.auto()
    KERNEL_LAUNCH = enum.auto()
    CONFIGURATION_FIRST = enum.auto()  # a launch whose kernel is its second argument
    GRAPH_LAUNCH = enum.auto()
    COMPUTED_ON_HOST = enum.auto()  # a card would run the vendor's kernels for it


class CallSite(NamedTuple):
    """Where the program made an API call. `System.symbols` turns it into source lines."""

    call: str
    frames: bytes  # return addresses, innermost first
    thread: int  # numbered in the order of the threads' first calls, or CALLBACK_THREAD
    from_kernel: bool = False  # a kernel that the call launched is making a call of its own
    traits: frozenset[Trait] = frozenset()
    python_stack: int = 0  # its number in `Host.python_stacks`, for a call from Python


class HostClock(threading.local):
    """The program's clock under `--timing model`, as each of its threads has it during an API call.

    The shim stops that clock for the call, and starts it again from what the call left here.
    """

    now = 0  # on the monotonic clock, in nanoseconds
    charged = False  # the call has paid for submitting work


class Host(Protocol):
    """Addresses are the program's unless named local. A bad one raises `DeviceError`."""

    pid: int
    python_stacks: PythonStacks
    clock: HostClock

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def transfer(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> None:
        """Copies between spans of equal sizes, to the program if `outward`."""

    def reserve(self, address: int, size: int) -> int | None:
        """Sets addresses aside, at `address` if it is free. Touching them faults."""

    def map_shared(self, address: int, size: int, descriptor: int, offset: int) -> None: ...

    def unmap_shared(self, address: int, size: int) -> None:
        """The range goes back to being reserved."""

    def share_pages(self, address: int, size: int, descriptor: int, offset: int) -> None:
        """Moves pages that are in use into a file, with their contents."""

    def unshare_pages(self, address: int, size: int, still_mapped: bool) -> None: ...

    def call_back(self, function: int, *arguments: int) -> int:
        """Calls the program's function on its callback thread, and waits."""

    def buffer_output(self, text: bytes, descriptor: int = 1) -> None:
        """Keeps a kernel's output for the next `flush_output`."""

    def flush_output(self) -> None: ...

    def revoke_permits(self) -> None:
        """Call after any change that could make a launch, accepted earlier, fail or mean something else."""
