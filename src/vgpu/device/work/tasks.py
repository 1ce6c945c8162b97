"""Work that calls a function: one of ours, or one of the program's."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgpu.device.host import CallSite, Span
from vgpu.device.work.streams import Stream, Work


class Task(Work):
    """Python code in stream order, such as a library's computation."""

    __slots__ = ("function", "written")

    computes = True

    def __init__(self, site: CallSite, function: Callable[[], None], written: Sequence[Span] | None = None) -> None:
        super().__init__(site)
        self.function = function
        self.written = written

    def writes(self) -> Sequence[Span] | None:
        return self.written

    def run(self, stream: Stream) -> None:
        self.function()


class HostFunction(Work):
    """A function of the program's. With `stream_handle` it is the older kind, which also gets the status."""

    __slots__ = ("data", "function", "stream_handle")

    survives_fault = True

    def __init__(self, site: CallSite, function: int, data: int, stream_handle: int | None = None) -> None:
        super().__init__(site)
        self.function = function
        self.data = data
        self.stream_handle = stream_handle

    def run(self, stream: Stream) -> None:
        host, fault = stream.context.system.host, stream.context.fault
        host.flush_output()
        if self.stream_handle is not None:
            host.call_back(self.function, self.stream_handle, fault or 0, self.data)
        elif not fault:
            host.call_back(self.function, self.data)
