"""The two calls that the shim's clock library makes around every other, under `--timing model`."""

from vgpu.server.library import internal
from vgpu.server.thread import Thread
from vgpu.server.types import Size


@internal.entry
def begin_call(thread: Thread, now: Size) -> None:
    clock = thread.client.clock
    clock.now, clock.charged = now, False


@internal.entry
def end_call(thread: Thread) -> int:
    return thread.client.clock.now
