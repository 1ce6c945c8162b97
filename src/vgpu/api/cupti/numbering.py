"""The numbers by which CUPTI knows calls, contexts, streams, events and graphs."""

import re
from typing import Annotated, NamedTuple

from vgpu.api.cuda.driver.contexts import find_context
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.graphs.handles import executables, graphs, nodes
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cupti.abi import Domain
from vgpu.api.cupti.library import cupti, listed
from vgpu.device.status import Status, require
from vgpu.device.work.streams import StreamContext
from vgpu.server.accepted import Choice
from vgpu.server.binding import Binding
from vgpu.server.handles import LEGACY_STREAM, PER_THREAD_STREAM, streams
from vgpu.server.thread import Thread
from vgpu.server.types import Byte, Out, Pointer, UInt, ULong, handle

NAMES = {
    Domain.DRIVER_API: ["<invalid>", *listed("driver_calls.txt")],
    Domain.RUNTIME_API: ["<invalid>", *listed("runtime_calls.txt")],
}
_DOMAINS = {driver: Domain.DRIVER_API, runtime: Domain.RUNTIME_API}
_SINCE = re.compile(r"(\w+?)(?:_v(\d\d?)\d\d\d)?")  # a runtime's call ends in the version that brought it


class CallId(NamedTuple):
    domain: Domain
    number: int
    name: str


def _numbers_by_name(domain: Domain) -> dict[str, list[tuple[int, int]]]:
    """The major version and the number of each form of a call."""
    forms: dict[str, list[tuple[int, int]]] = {}
    for number, name in enumerate(NAMES[domain]):
        if parts := _SINCE.fullmatch(name):
            forms.setdefault(parts[1], []).append((int(parts[2] or 0), number))
    return forms


_FORMS = {domain: _numbers_by_name(domain) for domain in NAMES}


def call_id(binding: Binding) -> CallId | None:
    """None for a call that is neither the runtime's nor the driver's."""
    domain = _DOMAINS.get(binding.entry.library)
    if not domain:
        return None
    name = binding.name.removeprefix("__")  # a card shows <<<...>>> as cudaLaunchKernel
    forms = _FORMS[domain].get(name) or _FORMS[domain].get(name.replace("_v2", ""), [])
    known = [form for form in forms if form[0] <= binding.version]
    return CallId(domain, max(known)[1], name) if known else None


def context_id(context: StreamContext) -> int:
    """As cuCtxGetId gives it."""
    return context.legacy_stream.serial


def id_of_handle(value: int) -> int:
    """Handles are 64 bytes apart, and never used again."""
    return value >> 6 & 0xFFFF_FFFF


def _context(thread: Thread, value: int) -> StreamContext | None:
    return find_context(thread, value) if value else thread.current


def _stream_id(thread: Thread, context: StreamContext | None, value: int) -> int:
    if value == PER_THREAD_STREAM:
        return thread.own_stream.serial
    require(context or value > LEGACY_STREAM, "there is no context", Status.INVALID_CONTEXT)
    return (context.legacy_stream if context and value <= LEGACY_STREAM else streams.find(thread, value)).serial


GivenContext = Annotated[StreamContext | None, handle(_context)]
Names = Annotated[list[str], Choice("domain", {int(domain): names for domain, names in NAMES.items()})]


@cupti.entry
def cuptiGetCallbackName(thread: Thread, names: Names, number: UInt, name: Out[Pointer]) -> None:
    require(number < len(names), "there is no such call")
    name.set(thread.client.intern(names[number]))


@cupti.entry
def cuptiGetContextId(thread: Thread, context: GivenContext, number: Out[UInt]) -> None:
    number.set(context_id(context) if context else 0)


@cupti.entry
def cuptiGetDeviceId(thread: Thread, context: GivenContext, ordinal: Out[UInt]) -> None:
    require(context, "there is no context", Status.INVALID_CONTEXT)
    ordinal.set(context.gpu.ordinal if context else 0)


@cupti.entry
def cuptiGetStreamId(thread: Thread, context: GivenContext, stream: Pointer, number: Out[UInt]) -> None:
    number.set(_stream_id(thread, context, stream))


@cupti.entry
def cuptiGetStreamIdEx(thread: Thread, context: GivenContext, stream: Pointer, own: Byte, number: Out[UInt]) -> None:
    number.set(_stream_id(thread, context, stream or (PER_THREAD_STREAM if own else LEGACY_STREAM)))


@cupti.entry
def cuptiGetGraphId(thread: Thread, graph: Pointer, number: Out[UInt]) -> None:
    graphs.find(thread, graph)
    number.set(id_of_handle(graph))


@cupti.entry
def cuptiGetGraphExecId(thread: Thread, executable: Pointer, number: Out[UInt]) -> None:
    executables.find(thread, executable)
    number.set(id_of_handle(executable))


@cupti.entry
def cuptiGetGraphNodeId(thread: Thread, node: Pointer, number: Out[ULong]) -> None:
    nodes.find(thread, node)
    number.set(id_of_handle(node))
