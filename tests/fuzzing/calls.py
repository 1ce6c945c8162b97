"""Feeds entry points the messages of a program that passes nonsense. The program is a stand-in, in this process."""

import ctypes
import re
import struct
from unittest import mock

from vgpu import messages
from vgpu.device.status import DeviceError, Status
from vgpu.python.own_process import OwnProcess
from vgpu.server import binding, dispatch, failures, protocol
from vgpu.server.client import Client
from vgpu.server.library import wire_order
from vgpu.server.session import Session
from vgpu.server.thread import Thread
from vgpu.settings import Settings
from vgpu.shim.generate import all_libraries

BASE, SIZE = 0x10000, 0x4000
# These reach files, descriptors and other processes, or wait for what only a real program could do.
OUTWARD = re.compile(r"Ipc|Share|Import|Export|WaitValue|BatchMemOp|File|DotPrint|ModuleLoad$|Register|External|^__")
NUMBERS = [0, 0, 1, 1, 2, 3, 4, 8, 16, 64, 256, 4096, 1 << 21, (1 << 31) - 1, 1 << 31, -1, -2, 1 << 63]


class StandIn(Client):
    """Its memory is one small buffer, and it runs none of its own functions."""

    def __init__(self):
        environment = BASE + SIZE - 8
        shared_state = environment - protocol.SHARED_STATE.size
        super().__init__(protocol.HELLO.pack(1 << 22, shared_state, environment, 0), None, None)
        self.memory = ctypes.create_string_buffer(SIZE)

    def transfer(self, local, remote, outward):
        if any(size and not BASE <= address <= BASE + SIZE - size for address, size in remote):
            raise DeviceError(Status.INVALID_VALUE, "no such host memory")
        shifted = [(address - BASE + ctypes.addressof(self.memory), size) for address, size in remote]
        OwnProcess().transfer(local, shifted, outward)

    def environment(self):
        return {}

    def reserve(self, address, size):
        return address if size < 1 << 36 else None

    def call(self, *arguments):
        return BASE

    symbol = call_here = call_back = send_descriptor = _lent = call

    def flush_output(self):
        self._output.clear()


ENTRIES = [
    f"{entry.module} {entry.key} {entry.names[0]} {max(entry.versions or library.files)}"
    for library in all_libraries()
    if library.title in ("CUDA runtime", "CUDA driver")
    for entry in library.entries
    if not OUTWARD.search(entry.names[0]) and not entry.deferred
]
BINDINGS = [binding.Binding(description) for description in ENTRIES]
SESSION = Session(StandIn(), Settings(gpu="nvidia/t4", count=2, vram_mb=64))


def _fail(doing, error):
    raise error


def _argument(code, choice, memory):
    """A number, a pointer, or what an earlier call left at one of those pointers: a handle, with luck."""
    kind, index = divmod(choice, 32)
    slot = 256 * (index % 8)
    number = [NUMBERS[index % len(NUMBERS)], BASE + slot, struct.unpack_from("<Q", memory, slot)[0]][kind % 3]
    size = struct.calcsize(code)
    return (struct.pack("<Q", number % (1 << 64)) * (size // 8 + 1))[:size]


def replay(data):
    choices, thread, memory = iter(data), Thread(SESSION, 1), SESSION.client.memory
    ctypes.memset(memory, 0, SIZE)
    with mock.patch.object(failures, "internal_error", _fail), mock.patch.object(messages, "os"):
        thread.binding = BINDINGS[0]
        system = SESSION._start()
        for high, low in zip(choices, choices, strict=False):
            called = BINDINGS[(high << 8 | low) % len(BINDINGS)]
            parameters = called.entry.signature()[0]
            message = b"".join(
                _argument(parameters[at].code, next(choices, 0), memory) for at in wire_order(parameters)
            )
            assert isinstance(dispatch.call(called, thread, message, 0), int)
        for capture in list(system.captures):
            capture.abandon()
        for context in list(system.contexts):
            context.reset()
