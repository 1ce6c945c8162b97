"""The program, seen from its device process: its memory, and the orders that its shim obeys."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import itertools
import mmap
import os
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from vgpu.device.host import HostClock, Span
from vgpu.device.memory.address_space import MAP_FAILED, MAP_FIXED, PRIVATE, view
from vgpu.device.python_stacks import PythonStacks
from vgpu.device.sizes import PAGE
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.findings.records import Cause
from vgpu.server import protocol
from vgpu.server.channel import Channel, ProgramEnded
from vgpu.server.protocol import Order
from vgpu.server.staging import SMALLEST_COPY, Staging
from vgpu.settings.options import MOST_GPUS

if TYPE_CHECKING:
    from vgpu.server.page_watch import PageWatch

MOST_SPANS = 1024  # IOV_MAX
LARGEST_TRANSFER = 1 << 30
LARGEST_READ = 1 << 32
LONGEST_STRING = 1 << 30
OUTPUT_BUFFER_BYTES = 8 << 20
# Output appears when the host next waits, so that its order is repeatable; or after this long, if the host never does.
OUTPUT_DELAY_SECONDS = 1.0
PROT_NONE = 0

_libc = ctypes.CDLL(None, use_errno=True)
_TRANSFERS = (_libc.process_vm_readv, _libc.process_vm_writev)
for _function in _TRANSFERS:
    _function.restype = ctypes.c_ssize_t
    _function.argtypes = (
        ctypes.c_int,
        ctypes.c_char_p,
        ctypes.c_ulong,
        ctypes.c_char_p,
        ctypes.c_ulong,
        ctypes.c_ulong,
    )
_SPAN = struct.Struct("QQ")


def _string_at(address: int, rest_of_page: Callable[[int], bytes]) -> bytes:
    pages = []
    for _ in range(LONGEST_STRING // PAGE):
        text, end, _rest = rest_of_page(address).partition(b"\0")
        pages.append(text)
        if end:
            return b"".join(pages)
        address += len(text)
    raise DeviceError(Status.INVALID_VALUE, "a string has no end")


class Client:
    """Implements `vgpu.device.host.Host`."""

    def __init__(self, hello: bytes, callbacks: Channel, memory_file: int | None) -> None:
        self.pid, self._state_address, self._environ_address, self.forked_after_use = protocol.HELLO.unpack(hello)
        self.python_stacks = PythonStacks()
        self.clock = HostClock()
        self.serving = threading.local()  # `.channel` and `.thread`, on the threads that answer calls
        self._callbacks = callbacks
        self._memory_file = memory_file
        self._may_transfer = True
        self._staging = Staging(self)
        self._watch: PageWatch | None = None
        self.before_return: Callable[[], None] | None = None  # from each call
        self._output: deque[tuple[int, bytes]] = deque()
        self._output_bytes = 0
        self._flush_is_due = False
        self._printing = threading.Lock()
        self._state_lock = threading.Lock()
        self._descriptors: dict[int, int] = {}
        self._strings: dict[bytes, int] = {}
        self._active_primaries: dict[int, int] = {}  # the flags of those that the shim knows of, by ordinal
        self.epoch = 1
        self.permits_granted = False
        self.traces_all_calls = False
        self.uses_gpus = bool(self.forked_after_use)
        self.symbol = functools.cache(self._find_symbol)

    # Its memory

    def transfer(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> None:
        if len(local) == 1 and local[0][1] >= SMALLEST_COPY and self._copy_staged(local[0][0], *remote[0], outward):
            return
        if local and local[0][1] > LARGEST_TRANSFER // min(len(local), MOST_SPANS):
            for (here, size), (there, _) in zip(local, remote, strict=True):
                for done in range(0, size, LARGEST_TRANSFER):
                    part = min(size - done, LARGEST_TRANSFER)
                    self._transfer([(here + done, part)], [(there + done, part)], outward)
        else:
            for start in range(0, len(local), MOST_SPANS):
                self._transfer(local[start : start + MOST_SPANS], remote[start : start + MOST_SPANS], outward)

    def copy_within(self, target: int, source: int, size: int) -> bool:
        if size < SMALLEST_COPY or self._channel is self._callbacks:
            return False
        for end in (0, size - 1):  # a bad range should fail the call, not crash the program
            self.read(source + end, 1)
        self.call("memcpy", target, source, size)
        return True

    def _copy_staged(self, local: int, remote: int, size: int, outward: bool) -> bool:
        if self._channel is self._callbacks:
            return False
        for end in (0, size - 1):  # a bad range should fail the call, not crash the program
            self._transfer([(local + end, 1)], [(remote + end, 1)], outward)
        return self._staging.copy(self._channel, local, remote, size, outward)

    def _transfer(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> None:
        wanted = sum([size for _, size in local])
        if self._move(local, remote, outward) == wanted:
            return
        if self._watch:
            left = self._watch.copy_watched(local, remote, outward)
            if all(self._move([here], [there], outward) == here[1] for here, there in left):
                return
        action = "write" if outward else "read"
        raise DeviceError(Status.INVALID_VALUE, f"cannot {action} {wanted} bytes of host memory at {remote[0][0]:#x}")

    def _move(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> int:
        """Gives the bytes that it has moved."""
        if self._may_transfer:
            here, there = (b"".join(itertools.starmap(_SPAN.pack, spans)) for spans in (local, remote))
            moved = _TRANSFERS[outward](self.pid, here, len(local), there, len(remote), 0)
            if moved >= 0 or ctypes.get_errno() not in (errno.EPERM, errno.ENOSYS):
                return int(moved)
            self._may_transfer = False
        return self._transfer_through_file(local, remote, outward)

    def _transfer_through_file(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> int:
        if self._memory_file is None:
            reason = "this system lets vgpu neither call process_vm_readv nor open /proc/self/mem; allow one of them"
            raise NotDone(Status.NOT_PERMITTED, reason, Cause.HOST)
        move = os.pwritev if outward else os.preadv
        try:
            pairs = zip(local, remote, strict=True)
            return sum(move(self._memory_file, [view(*here)], there) for here, (there, _) in pairs)
        except (OSError, OverflowError):
            return -1

    def gather(self, size: int, pieces: Sequence[tuple[int, int, int]]) -> bytes:
        """Builds `size` bytes from pieces of the program's memory, each an offset, an address and a size."""
        if not 0 <= size <= LARGEST_READ:
            raise DeviceError(Status.INVALID_VALUE, f"a size of {size} bytes makes no sense")
        buffer = ctypes.create_string_buffer(size)
        start = ctypes.addressof(buffer)
        local = [(start + offset, length) for offset, _, length in pieces]
        self.transfer(local, [(address, length) for _, address, length in pieces], outward=False)
        return buffer.raw

    def read(self, address: int, size: int) -> bytes:
        return self.gather(size, [(0, address, size)])

    def write(self, address: int, data: bytes) -> None:
        buffer = ctypes.create_string_buffer(data, len(data))
        self.transfer([(ctypes.addressof(buffer), len(data))], [(address, len(data))], outward=True)

    def _rest_of_page(self, address: int) -> bytes:
        return self.read(address, PAGE - address % PAGE)

    def read_string(self, address: int) -> bytes:
        return _string_at(address, self._rest_of_page)

    def read_pointer(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def read_pointers(self, address: int) -> list[int]:
        """A list that ends with a null pointer."""
        pointers: list[int] = []
        while 0 not in pointers:
            start = address + 8 * len(pointers)
            pointers += memoryview(self.read(start, max((PAGE - start % PAGE) // 8, 1) * 8)).cast("Q")
        return pointers[: pointers.index(0)]

    def read_file(self, path: str) -> bytes:
        """A relative path starts at the program's current folder."""
        try:
            with open(os.path.join(f"/proc/{self.pid}/cwd", path), "rb") as file:
                return file.read()
        except OSError as error:
            raise DeviceError(Status.FILE_NOT_FOUND, f"cannot read {path}: {error.strerror}") from None

    def environment(self) -> dict[str, str]:
        """As it is now: a program may set CUDA_VISIBLE_DEVICES at any time before it first uses a GPU."""
        table = self.read_pointer(self._environ_address)
        page = functools.cache(self._rest_of_page)  # a few pages hold all the strings

        def rest_of_page(address: int) -> bytes:
            return page(address - address % PAGE)[address % PAGE :]

        strings = self.read_pointers(table) if table else ()
        entries = (os.fsdecode(_string_at(string, rest_of_page)) for string in strings)
        return {name: value for name, _, value in (entry.partition("=") for entry in entries)}

    # Orders

    @property
    def _channel(self) -> Channel:
        return getattr(self.serving, "channel", self._callbacks)

    def _find_symbol(self, name: str, library: str = "") -> int:
        """The address of a function in the program, or in one of the shim's libraries; 0 if there is none."""
        payload = f"{library}\0{name}\0".encode(errors="surrogateescape")
        return self._channel.order(Order.FIND_SYMBOL, payload=payload) if len(payload) < protocol.MAX_PAYLOAD else 0

    def call(self, name: str, *arguments: int) -> int:
        """Calls a function of the C library or of the shim, which must not call the API."""
        return self.call_here(self.symbol(name), *arguments)

    def call_here(self, function: int, *arguments: int) -> int:
        """Calls the program's function on the thread that is waiting. It must not call the API."""
        return self._channel.order(Order.CALL, function, *arguments)

    def call_back(self, function: int, *arguments: int) -> int:
        return self._callbacks.order(Order.CALL, function, *arguments)

    def send_descriptor(self, descriptor: int) -> int:
        """Returns the program's number for its own copy."""
        return self._channel.order(Order.TAKE_DESCRIPTOR, descriptor=descriptor)

    def receive_descriptor(self, number: int) -> int:
        """Returns our copy of one of the program's descriptors."""
        descriptor = self._channel.order(Order.GIVE_DESCRIPTOR, number)
        if descriptor < 0:
            raise DeviceError(Status.INVALID_VALUE, f"{number} is not an open file descriptor")
        return descriptor

    def allocate(self, data: bytes) -> int:
        """Puts data on the program's heap."""
        address = self.call("malloc", len(data))
        self.write(address, data)
        return address

    def intern(self, text: str) -> int:
        """A C string that lasts as long as the program."""
        data = text.encode(errors="surrogateescape") + b"\0"
        if data not in self._strings:
            self._strings[data] = self.call("vgpu_lasting_memory", len(data))
            self.write(self._strings[data], data)
        return self._strings[data]

    def _lent(self, descriptor: int) -> int:
        if descriptor not in self._descriptors:
            self._descriptors[descriptor] = self.send_descriptor(descriptor)
        return self._descriptors[descriptor]

    def reserve(self, address: int, size: int) -> int | None:
        result = self.call("mmap", address, size, PROT_NONE, PRIVATE, -1, 0)
        return None if result == MAP_FAILED else result

    def map_shared(self, address: int, size: int, descriptor: int, offset: int) -> None:
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | MAP_FIXED
        theirs = self.send_descriptor(descriptor)  # not lent for good: ours may be closed, and its number used again
        mapped = self.call("mmap", address, size, access, flags, theirs, offset)
        self.call("close", theirs)
        if mapped == MAP_FAILED:
            reason = "the program cannot map more memory (see vm.max_map_count)"
            raise NotDone(Status.OUT_OF_MEMORY, reason, Cause.HOST)
        self.call("madvise", address, size, mmap.MADV_DONTDUMP)  # a core dump would fill in all of a mirror

    def unmap_shared(self, address: int, size: int) -> None:
        self.call("mmap", address, size, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0)

    def share_pages(self, address: int, size: int, descriptor: int, offset: int) -> None:
        if self.call("vgpu_share_pages", address, size, self._lent(descriptor), offset):
            raise DeviceError(Status.OUT_OF_MEMORY, "the program cannot remap the memory")

    def unshare_pages(self, address: int, size: int, still_mapped: bool) -> None:
        self.call("vgpu_unshare_pages", address, size, still_mapped)

    def start_watch(self, before_return: Callable[[], None]) -> PageWatch:
        from vgpu.server.page_watch import PageWatch

        self._watch, self.before_return = PageWatch(self), before_return
        return self._watch

    # Kernels' output

    def buffer_output(self, text: bytes, descriptor: int = 1) -> None:
        self._output.append((descriptor, text))
        self._output_bytes += len(text)
        if self._output_bytes > OUTPUT_BUFFER_BYTES:
            self.flush_output()
        elif not self._flush_is_due:
            self._flush_is_due = True
            timer = threading.Timer(OUTPUT_DELAY_SECONDS, self._flush_late)
            timer.daemon = True
            timer.start()

    def _flush_late(self) -> None:
        self._flush_is_due = False
        with contextlib.suppress(ProgramEnded):
            self.flush_output()

    def flush_output(self) -> None:
        if not self._output and not self._printing.locked():
            return
        with self._printing:
            self._output_bytes = 0
            pieces = [self._output.popleft() for _ in range(len(self._output))]
            for descriptor, group in itertools.groupby(pieces, key=lambda piece: piece[0]):
                text = b"".join(piece for _, piece in group)
                for start in range(0, len(text), protocol.MAX_PAYLOAD):
                    end = start + protocol.MAX_PAYLOAD
                    self._channel.order(Order.PRINT, descriptor, end >= len(text), payload=text[start:end])

    # The state that the shim reads without asking

    def publish_state(self) -> None:
        with self._state_lock:
            primaries = [self._active_primaries.get(ordinal, -1) + 1 for ordinal in range(MOST_GPUS)]
            state = protocol.SHARED_STATE.pack(self.epoch, self.traces_all_calls, self.uses_gpus, *primaries)
            self.write(self._state_address, state)

    def publish_active_primary(self, ordinal: int, flags: int, epoch: int) -> None:
        """`epoch` is from before the context was looked at."""
        self._active_primaries[ordinal] = flags
        self.permits_granted = True
        self.publish_state()
        if self.epoch != epoch:
            self.revoke_permits()

    def revoke_permits(self) -> None:
        self.epoch += 1
        if self.permits_granted:
            self.permits_granted = False
            self._active_primaries.clear()
            with contextlib.suppress(DeviceError):  # the program has ended
                self.publish_state()

    def allow_permits(self) -> None:
        if not self.permits_granted:
            self.permits_granted = True
            self.publish_state()
