"""What a capture forbids, for calls that do not submit work."""

from typing import Annotated

from vgpu.device.work.streams import Stream
from vgpu.server.handles import find_stream
from vgpu.server.thread import Thread
from vgpu.server.types import handle


def _live_stream(thread: Thread, value: int) -> Stream:
    stream = find_stream(thread, value)
    if thread.on_nvidia:
        stream.check_capture()
    return stream


def _uncaptured_stream(thread: Thread, value: int) -> Stream:
    stream = find_stream(thread, value)
    if thread.on_nvidia:
        if stream.capture:
            stream.capture.refuse(f"{thread.site.call} is not allowed on a stream that is being captured")
        stream.check_capture()
    return stream


def guard_unsafe_call(thread: Thread) -> None:
    if thread.on_nvidia:
        thread.system.guard_unsafe_call(thread.site)


LiveStream = Annotated[Stream, handle(_live_stream)]  # it may be in a capture that has not failed
UncapturedStream = Annotated[Stream, handle(_uncaptured_stream)]
