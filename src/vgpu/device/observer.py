"""How the checks and the profiler follow what a program does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from collections.abc import Iterable

    from vgpu.device.host import CallSite
    from vgpu.device.memory import Allocation
    from vgpu.device.memory.pieces import Piece
    from vgpu.device.work.streams import Stream, StreamContext, Touch, Work
    from vgpu.ir.code_module import CodeModule


class UnwrittenMemory(Protocol):
    """What the check for uninitialised data offers to libraries, and to a framework that computes its operators itself.

    A byte of `bits` is not 0 where that byte of memory is unwritten.
    """

    def computed_with(self, site: CallSite, moment: int, touches: Iterable[Touch]) -> None:
        """The result of a library's call depends on every byte of these."""

    def is_in(self, local: int, size: int) -> bool: ...

    def bits(self, local: int, size: int) -> bytes: ...

    def origin_for(self, site: CallSite, address: int, local: int) -> int:
        """Names whoever first read an unwritten byte, which is the operator at `site` if nobody has."""

    def add_bits(self, local: int, bits: bytes, origin: int) -> None: ...

    def decided_answer(self, site: CallSite, origin: int) -> None:
        """The host has got an answer that depends on unwritten memory."""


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

    def piece_allocated(self, piece: Piece) -> None:
        """Work that was submitted earlier may still be using its memory, as another piece."""

    def exposed(self, allocation: Allocation) -> None:
        """Other processes may write it from now on."""

    def code_found(self, code: CodeModule) -> None:
        """Before any of its kernels runs, if one ever does. It may be called again for the same code."""

    def submitted(self, stream: Stream, work: Work) -> None:
        """In the order of the stream, before the work starts."""

    def started(self, stream: Stream, work: Work) -> None:
        """On the thread that does the work."""

    def finished(self, stream: Stream, work: Work) -> None:
        """Also after a fault."""

    def taking_turn(self, stream: Stream) -> None:
        """The stream is idle, and the program is about to compute its next item itself."""

    def host_waiting(self, begins: bool) -> None:
        """A host thread begins or stops waiting for streams. A query is a wait that stops at once."""

    def host_waited(self, site: CallSite, stream: Stream, position: int) -> None:
        """A host thread has learnt that the stream's first `position` items are done."""

    def context_ending(self, context: StreamContext) -> None:
        """On a reset or destruction, while its allocations are still there."""

    def work_settled(self) -> None:
        """A test has ended, and its runner is about to read the journal."""

    def program_ending(self) -> None:
        """Once. The program's memory is still there, unless it crashed."""
