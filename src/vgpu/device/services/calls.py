"""The functions that kernels call and the device provides: printf, assert, malloc and free."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Protocol, cast

from vgpu.alignment import align_up
from vgpu.device.context_state import ContextState
from vgpu.device.kernel_faults import AssertionFailed, BadHeapFree
from vgpu.device.limits import Limit
from vgpu.device.memory import Kind
from vgpu.engine.launch import HostCall, KernelFault, Service
from vgpu.runtime.codes import FaultKind

if TYPE_CHECKING:
    from vgpu.device.host import CallSite

Services = Mapping[str, Callable[[ContextState, HostCall], int]]

HEAP_GRANULE = 16
STANDARD_ERROR = 2


class _HasSite(Protocol):
    @property
    def site(self) -> CallSite: ...


def _launch_site(call: HostCall) -> CallSite:
    """The engine carries a launch's origin without knowing its type."""
    return cast(_HasSite, call.launch.origin).site


def _vprintf(context: ContextState, call: HostCall) -> int:
    from vgpu.device.services.printf import format_packed

    template, values = call.arguments[:2]
    if not template:
        return -1 % (1 << 32)
    text, count = format_packed(
        call.read_string(template), lambda at, size: call.read(values + at, size), call.read_string
    )
    call.in_order(partial(context.system.host.buffer_output, text))
    return count


def _assert_failed(context: ContextState, call: HostCall) -> int:
    condition, file, line, function = call.arguments[:4]
    block, thread = (",".join(map(str, index)).encode() for index in (call.block, call.thread))
    text = b"%s:%d: %s: block: [%s], thread: [%s] Assertion `%s` failed.\n" % (
        call.read_string(file),
        line & 0xFFFFFFFF,
        call.read_string(function),
        block,
        thread,
        call.read_string(condition),
    )
    call.in_order(partial(context.system.host.buffer_output, text, STANDARD_ERROR))
    detail = f"the assertion `{call.read_string(condition).decode(errors='replace')}` failed"
    raise AssertionFailed(FaultKind.TRAP, detail, call.source, call.block, call.thread)


def _malloc(context: ContextState, call: HostCall) -> int:
    return allocate_on_heap(context, call, call.arguments[0])


def allocate_on_heap(context: ContextState, call: HostCall, size: int) -> int:
    with context.lock:
        used = (context.heap_used or 0) + align_up(size, HEAP_GRANULE)
        if not size or used > context.limits[Limit.HEAP]:
            return 0
        context.heap_used = used
    return context.system.memory.allocate(Kind.HEAP, size, context, _launch_site(call)).address


def _free(context: ContextState, call: HostCall) -> int:
    address = call.arguments[0]
    if not address:
        return 0
    with context.lock:
        allocation = context.system.memory.find(address)
        if not allocation or allocation.kind is not Kind.HEAP or allocation.address != address:
            raise BadHeapFree(FaultKind.ILLEGAL, "", call.source, call.block, call.thread, address)
        allocation.free_site = _launch_site(call)
        context.system.memory.free(allocation)
        context.heap_used = (context.heap_used or 0) - align_up(allocation.size, HEAP_GRANULE)
    return 0


def _set_condition(context: ContextState, call: HostCall) -> int:
    handle, value = call.arguments[:2]
    condition = context.system.conditions.find(handle)
    if not condition:
        raise KernelFault(FaultKind.TRAP, "the conditional handle is not valid", call.source, call.block, call.thread)
    condition.value = value & 0xFFFFFFFF
    return 0


def _hostcall(context: ContextState, call: HostCall) -> int:
    from vgpu.device.services.hostcalls import server_of

    server_of(context).serve(call, call.arguments[0])
    return 0


# By the name of the extern function. Each also gets the context of the kernel that calls it.
SERVICES = {
    "vprintf": _vprintf,
    "__assertfail": _assert_failed,
    "malloc": _malloc,
    "free": _free,
    "hostcall": _hostcall,
    "cudaGraphSetConditional": _set_condition,
}


def services_for(context: ContextState, more: Services) -> dict[str, Service]:
    return {name: partial(service, context) for name, service in {**SERVICES, **more}.items()}
