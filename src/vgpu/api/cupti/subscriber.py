"""Calls the program's function as each chosen call begins and ends."""

from __future__ import annotations

import contextlib
import ctypes
import struct
from collections.abc import Sequence

from vgpu.api.cuda.driver.contexts import context_handle
from vgpu.api.cupti.abi import CallData, Domain
from vgpu.api.cupti.numbering import CallId, context_id
from vgpu.device.host import Trait
from vgpu.device.status import DeviceError
from vgpu.errors import VgpuError
from vgpu.server.registry import find_function
from vgpu.server.thread import Thread
from vgpu.server.types import Passed

_OWN_WORDS = struct.Struct("<QQ")  # the program's word for this call, and the call's result


class Subscriber:
    def __init__(self, function: int, user_data: int) -> None:
        self.function, self.user_data = function, user_data
        self.enabled: set[tuple[Domain, int]] = set()

    def tell(self, thread: Thread, domain: Domain, number: int, data: int) -> None:
        if (domain, number) in self.enabled:
            thread.call_back(self.function, self.user_data, domain, number, data)


class Callback:
    """What the program is told of one call. It is on the program's heap from the call's start to its end."""

    def __init__(self, thread: Thread, call: CallId, arguments: Sequence[object], correlation: int) -> None:
        self._thread, self._call, client = thread, call, thread.client
        parameters = _as_structure(thread.binding.entry.signature()[0], arguments)
        self._address = client.allocate(bytes(ctypes.sizeof(CallData) + _OWN_WORDS.size) + parameters)
        own_words = self._address + ctypes.sizeof(CallData)
        self._data = CallData(
            functionName=client.intern(call.name),
            functionParams=own_words + _OWN_WORDS.size,
            functionReturnValue=own_words + 8,
            symbolName=_kernel_name(thread, arguments),
            correlationData=own_words,
            correlationId=correlation,
        )

    def enter(self, subscriber: Subscriber) -> None:
        self._tell(subscriber)

    def leave(self, subscriber: Subscriber, result: int) -> None:
        self._data.callbackSite = 1
        self._thread.client.write(self._data.functionReturnValue, (result % (1 << 64)).to_bytes(8, "little"))
        self._tell(subscriber)
        self._thread.client.call("free", self._address)

    def _tell(self, subscriber: Subscriber) -> None:
        thread = self._thread
        self._data.context = context_handle(thread, thread.current)
        self._data.contextUid = context_id(thread.current) if thread.current else 0
        thread.client.write(self._address, bytes(self._data))
        subscriber.tell(thread, self._call.domain, self._call.number, self._address)


def _as_structure(parameters: Sequence[Passed], arguments: Sequence[object]) -> bytes:
    """A call's arguments, laid out as C does the fields of its `_params` structure."""
    data = b""
    for passed, argument in zip(parameters, arguments, strict=True):
        field = struct.pack("<" + passed.code, argument)
        alignment = len(field) & -len(field) if isinstance(passed.c_type, str) else ctypes.alignment(passed.c_type)
        data += bytes(-len(data) % alignment) + field
    return data


def _kernel_name(thread: Thread, arguments: Sequence[object]) -> int:
    """As a C string, or null if the call launches no kernel."""
    traits = thread.binding.traits
    if Trait.KERNEL_LAUNCH in traits:
        kernel = arguments[1 if Trait.CONFIGURATION_FIRST in traits else 0]
        assert isinstance(kernel, int)
        with contextlib.suppress(DeviceError, VgpuError):  # the call itself will fail for that
            return thread.client.intern(find_function(thread, kernel).name)
    return 0
