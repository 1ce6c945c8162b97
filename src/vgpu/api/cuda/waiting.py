"""Copies and fills come in pairs: one call takes a stream, and the other may wait."""

from collections.abc import Callable
from typing import Annotated

from vgpu.api.cuda.devices import SYNCHRONOUS_COPIES
from vgpu.device.memory import HOST_VISIBLE_KINDS
from vgpu.device.work.copies import Copy, Fill
from vgpu.device.work.streams import Stream
from vgpu.server.handles import find_stream
from vgpu.server.library import Function, Library
from vgpu.server.thread import Thread
from vgpu.server.types import handle

Queue = Annotated[Stream | None, handle(find_stream)]  # None in the call that may wait


def pair(library: Library, names: str, *, traced: bool = False) -> Callable[[Function], Function]:
    """Exports a function whose last parameter is `stream: Queue`. The last name takes it, and the others do not."""
    *waiting, asynchronous = names.split()

    def declare(function: Function) -> Function:
        def entry(*arguments: object) -> None:
            function(*arguments, None)

        entry.__annotations__ = {name: hint for name, hint in function.__annotations__.items() if name != "stream"}
        library.entry(*waiting, traced=traced)(entry)
        return library.entry(asynchronous, traced=traced)(function)

    return declare


def _made_synchronous(stream: Stream, work: Copy | Fill) -> bool:
    """A context's flag, or an allocation's attribute, makes the calls that may wait always do so."""
    places = (work.destination, work.source) if isinstance(work, Copy) else (work.destination,)
    allocations = (stream.context.system.memory.find(place.region.address) for place in places)
    return bool(stream.context.flags & SYNCHRONOUS_COPIES) or any(each and each.synchronous for each in allocations)


def start(thread: Thread, work: Copy | Fill | None, stream: Stream | None) -> None:
    queue = stream or thread.default_stream
    if isinstance(work, Copy) and stream is None and work.source.kind is None and queue.context.all_streams.observers:
        is_upload = work.destination.kind not in (None, *HOST_VISIBLE_KINDS)
        work.may_return_early = is_upload and not _made_synchronous(queue, work)
    if work:
        work.start(queue, wait=stream is None)
        if stream is None and queue.backlog and _made_synchronous(queue, work):
            queue.synchronize(work.site)
