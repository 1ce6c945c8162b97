"""Answers the requests of AMD's device library: printf, failed assertions, and memory for its heap."""

from __future__ import annotations

from vgpu.amdgpu.hostcall import PrintfValues, Server
from vgpu.device.context_state import ContextState
from vgpu.device.host import CallSite
from vgpu.device.memory import Kind
from vgpu.device.services.printf import format_values
from vgpu.device.status import DeviceError

_SLAB_BYTES = 2 << 20  # the library finds a slab from an address inside it, so slabs are aligned to their size


def server_of(context: ContextState) -> Server:
    with context.lock:
        if not context.hostcall_server:
            context.hostcall_server = _new_server(context)
        return context.hostcall_server


def _new_server(context: ContextState) -> Server:
    memory = context.system.memory

    def print_text(template: bytes, values: PrintfValues, to_standard_error: bool) -> int:
        text = format_values(template, values)
        context.system.host.buffer_output(text, 2 if to_standard_error else 1)
        return len(text)

    def change_memory(address: int, size: int) -> int:
        if address:
            if (found := memory.find(address)) and found.kind is Kind.HEAP:
                memory.free(found)
            return 0
        try:
            allocation = memory.create(Kind.HEAP, size, context, CallSite("malloc", b"", 0), _SLAB_BYTES)
        except DeviceError:
            return 0
        memory.add(allocation)
        return allocation.address

    return Server(print_text, change_memory)
