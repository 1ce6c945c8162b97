"""What the device needs from the program that it serves."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from vgpu.alignment import align_up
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


class ApiCall(NamedTuple):
    name: str
    thread: int
    arguments: tuple[object, ...]  # as C passed them: numbers, and the bytes of structures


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

    def copy_within(self, target: int, source: int, size: int) -> bool:
        """Has the program copy its own memory to a valid place. False, with nothing done, if that gains nothing."""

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


class HostAccess(NamedTuple):
    """A load or store of the program's own, or what one of its system calls has moved."""

    address: int
    size: int  # 1 for an instruction, of which only the first byte is known
    writes: bool
    is_atomic: bool
    frames: bytes  # return addresses, innermost first, and then zeros
    python_stack: int

    @property
    def stack(self) -> bytes:
        return self.frames[: align_up(len(self.frames.rstrip(b"\0")), 8)]


class Watch(Protocol):
    """Notes the program's accesses to pages that it shares with us. Each range of pages has a key."""

    def obstacle(self) -> str:
        """Why this program cannot be watched, if it cannot. Ask before the first `watch`."""

    def watch(self, key: int, pages: Span, delta: int, reads: bool, steps: int) -> None:
        """Notes the next `steps` accesses, and then the first in each of as many pages. `delta` leads to our addresses.

        Like `unwatch` and `obstacle`, it is for a thread that is answering a call.
        """

    def unwatch(self, key: int) -> None: ...

    def forget(self, key: int) -> None:
        """The pages are about to be shared no longer."""

    def take_accesses(self) -> list[HostAccess]:
        """Those since the last time."""


@runtime_checkable
class WatchableHost(Protocol):
    """A program in a process of its own."""

    def start_watch(self, before_return: Callable[[], None]) -> Watch:
        """`before_return` is called at the end of each of the program's calls."""
