"""A thread of the program, as its entry points see it."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import Structure
from typing import TYPE_CHECKING, Any

from vgpu.device.host import CallSite
from vgpu.device.status import DeviceError, NotDone, Status, require
from vgpu.findings.records import Cause
from vgpu.server.channel import ProgramEnded
from vgpu.server.protocol import Order
from vgpu.server.types import Ref, element_of

if TYPE_CHECKING:
    from vgpu.device.context import Context
    from vgpu.device.gpu import Gpu
    from vgpu.device.system import System
    from vgpu.device.work.streams import Stream
    from vgpu.server.binding import Binding
    from vgpu.server.session import Session

NO_PERMIT = (0, 0, b"")


class Thread:
    binding: Binding  # of the call in progress
    answer_calls: Callable[[], bool]  # the server's loop for this thread

    def __init__(self, session: Session, number: int) -> None:
        self.session = session
        self.client = session.client
        self.number = number
        self.frames = b""
        self.python_stack = 0
        self.permit_slot = 0
        self.permit = NO_PERMIT  # for the answer: its epoch, the size of the parameters and their layout
        self.current: Context | None = None
        self.state: dict[object, Any] = {}  # what is declared `PerThread`
        self._own_streams: dict[Context, Stream] = {}

    @property
    def system(self) -> System:
        library = self.binding.entry.library
        if not self.session.started:
            require(library.starts_implicitly, "cuInit has not been called", Status.NOT_INITIALIZED)
        system = self.session.system
        if library.vendor and library.vendor != system.profile.vendor:
            reason = f"the {library.title} finds no GPU on {system.profile.id}."
            reason += f" Choose one with --gpu {library.vendor}/..."
            if library.vendor in self.session.vendors_with_code:
                raise NotDone(Status.NO_DEVICE, reason, Cause.NO_CODE)
            raise DeviceError(Status.NO_DEVICE, reason, tell_user=True)  # a program may look for either vendor's
        return system

    @property
    def site(self) -> CallSite:
        binding = self.binding
        return CallSite(
            binding.plain_name, self.frames, self.number, traits=binding.traits, python_stack=self.python_stack
        )

    @property
    def version(self) -> int:
        """The major version of the library that the program called."""
        return self.binding.version

    @property
    def on_nvidia(self) -> bool:
        """HIP shares CUDA's entry points, but not the refusals that only NVIDIA's cards are known to make."""
        return self.binding.entry.library.vendor == "nvidia"

    @property
    def gpu(self) -> Gpu:
        return self.current.gpu if self.current else self.system.gpu(0)

    @property
    def context(self) -> Context:
        """The current context, or GPU 0's primary one, as the runtime has it. Raises that context's fault."""
        context = self.current
        if not context or not context.active:
            context = context or self.system.primaries[self.gpu]
            status = Status.CONTEXT_DESTROYED if self.current else Status.INVALID_CONTEXT
            require(self.binding.entry.library.starts_implicitly, "no live context is current", status)
            self.current = context
            context.activate()
        context.held_by_runtime |= self.binding.entry.library.starts_implicitly
        context.check()
        return context

    def layout(self, structure: type[Structure]) -> type[Structure]:
        """A structure of CUDA's, or the one with the same fields that the library called has in its place."""
        return self.binding.entry.library.layouts.get(structure, structure)

    def reference(self, annotation: Any, address: int) -> Ref[Any]:
        """For a pointer that is not a parameter, such as one in a structure."""
        return Ref(self.client, element_of(annotation), address)

    def call_back(self, function: int, *arguments: int) -> None:
        """Calls the program's function on this thread. Unlike with `Client.call_here`, it may call the API."""
        of_this_call = {name: value for name, value in vars(self).items() if name != "current"}
        self.client.serving.channel.send_order(Order.CALL, function, *arguments)
        if not self.answer_calls():
            raise ProgramEnded
        vars(self).update(of_this_call)

    def make_current(self, context: Context | None) -> None:
        if context is not self.current:
            self.current = context
            self.client.revoke_permits()

    @property
    def own_stream(self) -> Stream:
        """The per-thread stream."""
        context = self.context
        stream = self._own_streams.get(context)
        if not stream or stream.closed:
            stream = self._own_streams[context] = context.create_stream()
        return stream

    @property
    def default_stream(self) -> Stream:
        """What a null stream means in this call."""
        return self.own_stream if self.binding.per_thread else self.context.legacy_stream

    def close(self) -> None:
        for stream in self._own_streams.values():
            stream.close()
