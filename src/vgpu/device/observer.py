"""How the checks and the profiler follow what a program does."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.memory import Allocation
    from vgpu.device.work.streams import Stream, StreamContext, Work


class Observer:
    """Override what you need, and add the observer in `vgpu.tools.attach`.

    Calls come from many threads.

    Kernels, copies, fills, event records, waits for events, callbacks and stream-ordered frees are all `Work`.
    The order between the legacy stream and `blocking` streams is implied, and is not shown as work.
    """

    def allocated(self, allocation: Allocation) -> None:
        """Before any kernel can see it."""

    def freed(self, allocation: Allocation) -> None:
        """`allocation.free_site` is None when its context or module took it along."""

    def exposed(self, allocation: Allocation) -> None:
        """Other processes may write it from now on."""

    def submitted(self, stream: Stream, work: Work) -> None:
        """In the order of the stream, before the work starts."""

    def started(self, stream: Stream, work: Work) -> None:
        """On the thread that does the work."""

    def finished(self, stream: Stream, work: Work) -> None:
        """Also after a fault."""

    def host_waiting(self, begins: bool) -> None:
        """A host thread begins or stops waiting for streams. A query is a wait that stops at once."""

    def host_waited(self, site: CallSite, stream: Stream, position: int) -> None:
        """A host thread has learnt that the stream's first `position` items are done."""

    def context_ending(self, context: StreamContext) -> None:
        """On a reset or destruction, while its allocations are still there."""

    def program_ending(self) -> None:
        """Once. The program's memory is still there, unless it crashed."""
